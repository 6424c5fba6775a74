// Package contents finds out what deleting a namespace or a CRD would take with it. It serves the
// members and the host alike, and only reads metadata.
package contents

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/removal"
)

// Object is something that would be lost.
type Object struct {
	Kind schema.GroupKind
	metav1.ObjectMeta
}

func (o Object) String() string { return o.Kind.Kind + " " + o.Name }

// InNamespace returns the objects in a namespace that matter in their own right. It leaves out those that every namespace has,
// those that have an owner there, and those that are being deleted. If discovery is incomplete it returns an error.
func InNamespace(ctx context.Context, client metadata.Interface, apis *apicatalog.APIs, namespace string) ([]Object, error) {
	if !apis.Complete() {
		return nil, errIncomplete
	}
	objects, err := list(ctx, client, apis, namespace, matters)
	return slices.DeleteFunc(objects, func(o Object) bool { return o.incidental(apis) }), err
}

// Visible is InNamespace for a caller that may list only some resources. It also returns those that it did not list, because
// allowed or the server said no.
func Visible(ctx context.Context, client metadata.Interface, apis *apicatalog.APIs, namespace string, allowed func(schema.GroupResource) bool) (objects []Object, hidden []schema.GroupResource, _ error) {
	if !apis.Complete() {
		return nil, nil, errIncomplete
	}
	for _, resource := range apis.Preferred() {
		if !resource.Stored || !matters(resource) {
			continue
		}
		if allowed(resource.GroupResource()) {
			found, err := list(ctx, client, apis, namespace, func(r apicatalog.Resource) bool { return r == resource })
			if err == nil {
				objects = append(objects, found...)
				continue
			} else if !apierrors.IsForbidden(err) {
				return nil, nil, err
			}
		}
		hidden = append(hidden, resource.GroupResource())
	}
	return slices.DeleteFunc(objects, func(o Object) bool { return o.incidental(apis) }), hidden, nil
}

var errIncomplete = errors.New("some APIs do not answer, so what is in the namespace is unknown: see `kubectl get apiservices`")

func matters(r apicatalog.Resource) bool {
	return r.Namespaced && !template.IsRecord(r.GroupVersionKind().GroupKind())
}

// OfCRD returns the resources of the named CRD that are not being deleted.
func OfCRD(ctx context.Context, client metadata.Interface, apis *apicatalog.APIs, name string) ([]Object, error) {
	defined := func(r apicatalog.Resource) bool { return r.GroupResource().String() == name }
	if !slices.ContainsFunc(apis.Preferred(), defined) {
		return nil, fmt.Errorf("the CRD %s is not served, so whose resources it has is unknown: serve one of its versions, or delete it by hand", name)
	}
	return list(ctx, client, apis, metav1.NamespaceAll, defined)
}

func list(ctx context.Context, client metadata.Interface, apis *apicatalog.APIs, namespace string, wanted func(apicatalog.Resource) bool) ([]Object, error) {
	var objects []Object
	for _, resource := range apis.Preferred() {
		if !resource.Stored || !wanted(resource) {
			continue
		}
		found, err := client.Resource(resource.GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue // its CRD has just gone
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
		for _, item := range found.Items {
			if item.DeletionTimestamp == nil {
				objects = append(objects, Object{Kind: resource.GroupVersionKind().GroupKind(), ObjectMeta: item.ObjectMeta})
			}
		}
	}
	return objects, nil
}

func (o Object) incidental(apis *apicatalog.APIs) bool {
	switch o.Kind {
	case schema.GroupKind{Kind: "ServiceAccount"}:
		if o.Name == "default" {
			return true
		}
	case schema.GroupKind{Kind: "ConfigMap"}:
		if o.Name == "kube-root-ca.crt" {
			return true
		}
	case schema.GroupKind{Kind: "Endpoints"}:
		if _, made := o.Annotations[corev1.EndpointsLastChangeTriggerTime]; made || o.Labels["endpoints.kubernetes.io/managed-by"] != "" {
			return true
		}
	}
	// A volume claim always counts, because its owner may disown it and be deleted between the two lists.
	return o.Kind != removal.ClaimKind && o.Owned(apis)
}

// Owned reports whether an object has an owner in its namespace. InNamespace counts such an owner instead of the object. It does
// not see a cluster-scoped owner, so it counts that owner's dependents.
func (o Object) Owned(apis *apicatalog.APIs) bool {
	return slices.ContainsFunc(o.OwnerReferences, func(owner metav1.OwnerReference) bool {
		resource, _ := apis.Find(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
		return resource.Namespaced
	})
}
