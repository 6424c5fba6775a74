package search

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/request"
	apistorage "k8s.io/apiserver/pkg/storage"
	"k8s.io/kubernetes/pkg/api/legacyscheme"

	"github.com/skein-dev/skein/internal/apiserver/authz"
	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
)

// watchTimeout is the least time that a watch lasts, as in Kubernetes' own handlers.
const watchTimeout = 30 * time.Minute

// objects are those of one resource that a call is answered from.
type objects struct {
	kind     schema.GroupVersionKind
	cache    *view.Cache
	failures members.Failures
	// unread is that of a view.Sight.
	unread []string
	// selected is true if the members have applied the call's selectors.
	selected bool
}

func entryOf(cluster string, obj *unstructured.Unstructured) view.Entry {
	return view.Entry{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), Version: obj.GetResourceVersion(), Build: func() runtime.Object {
		// The copy shares all but the metadata.
		shown := &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
		shown.Object["metadata"] = runtime.DeepCopyJSONValue(obj.Object["metadata"])
		shown.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{searchv1alpha1.CachedFromAnnotation: cluster, searchv1alpha1.ClusterAnnotation: cluster}))
		return shown
	}}
}

func clusterOf(obj runtime.Object) string {
	return obj.(metav1.Object).GetAnnotations()[searchv1alpha1.CachedFromAnnotation]
}

// only returns the object that a call names, if exactly one cluster has it. A write needs all members to have answered, or it could
// change an object other than the one that was meant.
func (o *objects) only(c call) (runtime.Object, error) {
	named, _ := o.cache.List(view.Filter{Namespace: request.NamespaceValue(c.Context()), Matches: func(obj runtime.Object) bool {
		m := obj.(metav1.Object)
		return m.GetName() == c.info.Name && m.GetNamespace() == request.NamespaceValue(c.Context())
	}})
	var clusters []string
	for _, obj := range named {
		clusters = append(clusters, clusterOf(obj))
	}
	slices.Sort(clusters)
	switch {
	case len(named) > 1:
		return nil, apierrors.NewConflict(c.resource.GroupResource(), c.info.Name, fmt.Errorf(
			"it is in the clusters %s: reach one of them at %s", strings.Join(clusters, ", "), hubconfig.ProxyPath("NAME")))
	case len(o.failures) > 0 && (len(named) == 0 || c.Method != http.MethodGet || authz.EntersPod(c.info.Subresource)):
		return nil, o.failures.Err()
	case len(named) == 0:
		return nil, apierrors.NewNotFound(c.resource.GroupResource(), c.info.Name)
	}
	return named[0], nil
}

// list answers a list or a watch.
func (o *objects) list(w http.ResponseWriter, c call) {
	reader := view.Reader{
		TableConvertor: table{o.kind},
		Look: func(context.Context, string) (view.Sight, error) {
			return view.Sight{Cache: o.cache, Unread: o.unread}, nil
		},
		Predicate: o.predicate,
		NewObject: func() runtime.Object {
			obj := &unstructured.Unstructured{}
			obj.SetGroupVersionKind(o.kind)
			return obj
		},
		NewItems: func() runtime.Object {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(o.kind.GroupVersion().WithKind(o.kind.Kind + "List"))
			return list
		},
	}
	info := *c.info
	info.Namespace = request.NamespaceValue(c.Context())
	r := c.WithContext(request.WithRequestInfo(c.Context(), &info))
	handlers.ListResource(reader, reader, o.scope(c), info.Verb == "watch", watchTimeout).ServeHTTP(w, r)
}

// get answers with one object.
func (o *objects) get(w http.ResponseWriter, c call, obj runtime.Object) {
	handlers.GetResource(constant{obj}, o.scope(c)).ServeHTTP(w, c.Request)
}

type constant struct{ obj runtime.Object }

func (c constant) Get(context.Context, string, *metav1.GetOptions) (runtime.Object, error) {
	return c.obj, nil
}

// predicate lets a field selector name any field that has a plain value.
func (o *objects) predicate(byLabel labels.Selector, byField fields.Selector) apistorage.SelectionPredicate {
	if o.selected {
		return apistorage.Everything
	}
	return apistorage.SelectionPredicate{Label: byLabel, Field: byField, GetAttrs: func(obj runtime.Object) (labels.Set, fields.Set, error) {
		u, values := obj.(*unstructured.Unstructured), fields.Set{}
		for _, requirement := range byField.Requirements() {
			if value, found, _ := unstructured.NestedFieldNoCopy(u.Object, strings.Split(requirement.Field, ".")...); found {
				values[requirement.Field] = fmt.Sprint(value)
			}
		}
		return u.GetLabels(), values, nil
	}}
}

func (o *objects) scope(c call) *handlers.RequestScope {
	asJSON, _ := runtime.SerializerInfoForMediaType(legacyscheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeJSON)
	return &handlers.RequestScope{
		Namer:      handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: request.NamespaceValue(c.Context()) == metav1.NamespaceNone},
		Serializer: runtime.NewSimpleNegotiatedSerializer(asJSON), Convertor: asItIs{}, Creater: unstructuredscheme.NewUnstructuredCreator(), TableConvertor: table{o.kind},
		Resource: c.resource, Kind: o.kind, MetaGroupVersion: metav1.SchemeGroupVersion,
	}
}

// asItIs converts nothing, since objects are served in the version that they were read in.
type asItIs struct{ runtime.ObjectConvertor }

func (asItIs) ConvertToVersion(obj runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return obj, nil
}

func (asItIs) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	return label, value, nil
}
