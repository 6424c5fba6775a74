package fleetendpoint

import (
	"errors"
	"io"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/apiserver/conversion"
	"github.com/skein-dev/skein/internal/model/template"
)

// This file stores a custom resource whose CRD has a conversion webhook in the version that it was written in. The other versions
// serve views of it: see template.View. views.go says what may be written through a view.

// withoutConversion changes a CRD as Kubernetes' CRD server caches it, so that this never calls a webhook. The stored CRD keeps
// its webhook, for the members.
func withoutConversion(obj any) (any, error) {
	if crd, ok := obj.(*apiextensionsv1.CustomResourceDefinition); ok && crd.Spec.Conversion != nil {
		crd.Spec.Conversion.Strategy = apiextensionsv1.NoneConverter
	}
	return obj, nil
}

// unconvertible reports whether only a member can convert the resources of a cached CRD.
func unconvertible(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return crd.Spec.Conversion != nil && crd.Spec.Conversion.Webhook != nil
}

// writtenVersionOptions gives the stores of such a CRD, of which there is one for each version, a writtenVersionCodec, and wraps
// them in a convertingStore.
type writtenVersionOptions struct {
	generic.RESTOptionsGetter
	members conversion.Members
	// crds is set once the server that has them exists.
	crds listers.CustomResourceDefinitionLister
}

func (w *writtenVersionOptions) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, optionsErr := w.RESTOptionsGetter.GetRESTOptions(resource, example)
	crd, crdErr := w.crds.Get(resource.String())
	if err := errors.Join(optionsErr, crdErr); err != nil || !unconvertible(crd) {
		return options, err
	}
	// The CRD server sets the codec after this returns, so it can be replaced only when the store is opened.
	open := options.Decorator
	options.Decorator = func(
		config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		version := newObject().GetObjectKind().GroupVersionKind().GroupVersion()
		config.Codec = writtenVersionCodec{config.Codec, version}
		store, destroy, err := open(config, prefix, key, newObject, newList, attributes, triggers, indexers)
		return convertingStore{store, version.WithResource(resource.Resource), w.members}, destroy, err
	}
	return options, nil
}

// writtenVersionCodec is the codec of one version's store. The codec that it embeds would prune a resource by another version's schema.
type writtenVersionCodec struct {
	runtime.Codec
	version schema.GroupVersion
}

func (c writtenVersionCodec) Encode(obj runtime.Object, w io.Writer) error {
	// A deletion that waits for finalizers stores the view that it has read.
	if resource, ok := obj.(*unstructured.Unstructured); ok {
		obj = template.AsWritten(resource)
	}
	return unstructured.UnstructuredJSONScheme.Encode(obj, w)
}

func (c writtenVersionCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	stored := &unstructured.Unstructured{}
	if err := stored.UnmarshalJSON(data); err != nil {
		return nil, nil, err
	}
	if stored.GetAPIVersion() == c.version.String() {
		return c.Codec.Decode(data, defaults, into)
	}
	view := template.View(stored, c.version)
	// A server-side apply in this version can then change and remove the labels that it set in the other.
	view.SetManagedFields(metadataManagers(stored.GetManagedFields(), c.version))
	if target, ok := into.(*unstructured.Unstructured); ok {
		target.Object, view = view.Object, target
	}
	return view, new(view.GroupVersionKind()), nil
}

var metadataField = fieldpath.NewSet(fieldpath.MakePathOrDie("metadata"))

// metadataManagers returns the entries for the fields of the metadata, which are the same in every version.
func metadataManagers(entries []metav1.ManagedFieldsEntry, version schema.GroupVersion) (managers []metav1.ManagedFieldsEntry) {
	for _, entry := range entries {
		fields := managedBy(entry)
		if fields = fields.Difference(fields.RecursiveDifference(metadataField)); !fields.Empty() {
			entry.APIVersion, entry.FieldsV1 = version.String(), encodeFields(fields)
			managers = append(managers, entry)
		}
	}
	return managers
}
