package fleetendpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/dynamic"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/authored"
)

// otherVersions handles the requests that reach a custom resource in another version than it was written in. A change of its metadata or
// scale is passed on to the written version, and a whole manifest replaces it. Any other write needs a member to
// have converted the resource, or it would lose fields.
type otherVersions struct {
	*admission.Handler
	loopback dynamic.Interface
	// crds is set once the server that has them exists.
	crds listers.CustomResourceDefinitionLister
}

func newOtherVersions(loopback dynamic.Interface) *otherVersions {
	return &otherVersions{Handler: admission.NewHandler(admission.Create, admission.Update), loopback: loopback}
}

// route runs after authorization, which does not depend on the version.
func (v *otherVersions) route(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, ok := request.RequestInfoFrom(r.Context())
		if !ok || !info.IsResourceRequest || info.Verb == "create" || info.Verb == "watch" || strings.HasPrefix(info.Verb, "delete") {
			next.ServeHTTP(w, r)
			return
		}
		crd, err := v.crds.Get(info.Resource + "." + info.APIGroup)
		if err != nil || !unconvertible(crd) || len(crd.Spec.Versions) == 1 {
			next.ServeHTTP(w, r)
			return
		}
		switch {
		case info.Verb == "list":
			warning.AddWarning(r.Context(), "", fmt.Sprintf("the fleet cannot convert lists of %s: one that was written in another version than %s "+
				"is listed without its fields, which are in the annotation %s", crd.Name, info.APIVersion, template.WrittenAsAnnotation))
		case info.Subresource == "scale" || patchesOnlyMetadata(r):
			if written := v.writtenVersion(r.Context(), info); written != info.APIVersion && apihelpers.HasServedCRDVersion(crd, written) {
				r = inVersion(r, *info, written)
			}
		}
		next.ServeHTTP(w, r)
	})
}

// writtenVersion returns the version of the resource that a request names, or the request's own if there is no such resource.
func (v *otherVersions) writtenVersion(ctx context.Context, info *request.RequestInfo) string {
	// A get would ask the members to convert it.
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	list, err := v.loopback.Resource(resource).Namespace(info.Namespace).List(ctx, informer.Named(info.Name))
	if err != nil || len(list.Items) == 0 {
		return info.APIVersion // If it is a view after all, Admit refuses the write.
	}
	return template.AsWritten(&list.Items[0]).GroupVersionKind().Version
}

func patchesOnlyMetadata(r *http.Request) bool {
	body := bodyOf(r.Context())
	if body == nil || body.mediaType != string(types.MergePatchType) {
		return false
	}
	var start bytes.Buffer
	var patch map[string]json.RawMessage
	err := json.NewDecoder(io.TeeReader(io.LimitReader(r.Body, maxMetadataPatch), &start)).Decode(&patch)
	r.Body = readCloser{io.MultiReader(&start, r.Body), r.Body}
	return err == nil && len(patch) == 1 && patch["metadata"] != nil
}

// maxMetadataPatch leaves room for the most annotations that an object may have.
const maxMetadataPatch = 1 << 20

func inVersion(r *http.Request, info request.RequestInfo, version string) *http.Request {
	from, to := "/apis/"+info.APIGroup+"/"+info.APIVersion+"/", "/apis/"+info.APIGroup+"/"+version+"/"
	info.APIVersion, info.Path = version, strings.Replace(info.Path, from, to, 1)
	r = r.Clone(request.WithRequestInfo(r.Context(), &info))
	r.URL.Path, r.URL.RawPath = info.Path, ""
	return r
}

func (v *otherVersions) Admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	old, _ := a.GetOldObject().(*unstructured.Unstructured)
	if old == nil || !template.IsView(old) {
		if obj, err := meta.Accessor(a.GetObject()); err == nil && obj.GetAnnotations()[template.WrittenAsAnnotation] != "" {
			return admission.NewForbidden(a, fmt.Errorf("metadata.annotations: %s is the fleet's own, and shows that this was read in another "+
				"version than it was written in: write the object that the annotation contains", template.WrittenAsAnnotation))
		}
		return nil
	}
	obj, written := a.GetObject().(*unstructured.Unstructured), template.AsWritten(old)
	if !isConverted(old) && !replaces(ctx, obj, written) {
		version := written.GroupVersionKind().Version
		return admission.NewForbidden(a, fmt.Errorf("it was written as %s, and no member can convert it, so this write would lose fields: "+
			"change it as %s.%[1]s.%[3]s, or give a whole manifest in %[4]s to `kubectl replace`", version, a.GetResource().Resource, a.GetResource().Group, a.GetKind().Version))
	}
	unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", template.WrittenAsAnnotation)
	return nil
}

// replaces reports whether a write through a view says all that the resource is to be. An update does, unless it was made from the
// view. An apply does if nobody else has written any of the resource's fields.
func replaces(ctx context.Context, obj, written *unstructured.Unstructured) bool {
	body := bodyOf(ctx)
	switch {
	case body == nil: // a subresource
		return false
	case body.method == http.MethodPut:
		return !template.IsView(obj)
	}
	return (body.isApply() || hasAllOfLastApplied(obj)) && onlyManager(written, body.manager)
}

// hasAllOfLastApplied reports whether obj is the result of a client-side apply in its own version. That sends only what differs
// from the object that it has read, which a member may have converted a moment ago.
func hasAllOfLastApplied(obj *unstructured.Unstructured) bool {
	applied := &unstructured.Unstructured{}
	if applied.UnmarshalJSON([]byte(obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) != nil || applied.GetAPIVersion() != obj.GetAPIVersion() {
		return false
	}
	delete(applied.Object, "metadata")
	delete(applied.Object, "status")
	fields := authored.FieldsIn(applied.Object)
	return authored.Mentioned(fields, obj.Object).Equals(fields)
}

// onlyManager reports whether one field manager has written all of a resource's content.
func onlyManager(written *unstructured.Unstructured, manager string) bool {
	entries := written.GetManagedFields()
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != manager && entry.Subresource != "status" && !managedBy(entry).RecursiveDifference(metadataField).Empty()
	})
}

// Validate refuses an edit of a CRD that would strand a resource, or prune it by another version's schema. Kubernetes checks only the
// versions that have been marked for storage.
func (v *otherVersions) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	crd, isCRD := a.GetObject().(*apiextensions.CustomResourceDefinition)
	old, isEdit := a.GetOldObject().(*apiextensions.CustomResourceDefinition)
	byWebhook := func(crd *apiextensions.CustomResourceDefinition) bool {
		return crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensions.WebhookConverter
	}
	if !isCRD || !isEdit || !byWebhook(old) {
		return nil
	}
	for i, version := range old.Spec.Versions {
		kept := slices.ContainsFunc(crd.Spec.Versions, func(now apiextensions.CustomResourceDefinitionVersion) bool {
			return now.Name == version.Name && now.Served && (now.Storage || byWebhook(crd))
		})
		if kept || !version.Served {
			continue
		}
		list, err := v.loopback.Resource(schema.GroupVersionResource{Group: old.Spec.Group, Version: version.Name, Resource: old.Spec.Names.Plural}).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) { // The CRD was never established.
			continue
		} else if err != nil {
			return err
		}
		if j := slices.IndexFunc(list.Items, func(item unstructured.Unstructured) bool { return !template.IsView(&item) }); j >= 0 {
			return apierrors.NewInvalid(a.GetKind().GroupKind(), crd.Name, field.ErrorList{field.Forbidden(field.NewPath("spec", "versions").Index(i), fmt.Sprintf(
				"%s is written in %s, so that version and the conversion webhook must stay: first apply each such resource in a version that remains",
				template.KeyOf(&list.Items[j]).Title(), version.Name))})
		}
	}
	return nil
}
