package fleetendpoint

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/warning"

	"github.com/skein-dev/skein/internal/apiserver/conversion"
	"github.com/skein-dev/skein/internal/model/template"
)

// convertingStore fills in the view that a get, an update or a patch works on, if a member can convert the resource.
type convertingStore struct {
	storage.Interface
	resource schema.GroupVersionResource
	members  conversion.Members
}

func (s convertingStore) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	if err := s.Interface.Get(ctx, key, options, out); err != nil {
		return err
	}
	obj := out.(*unstructured.Unstructured)
	obj.Object = s.convert(ctx, obj).Object
	if info, ok := request.RequestInfoFrom(ctx); ok && info.Verb == "get" && template.IsView(obj) && !isConverted(obj) {
		warning.AddWarning(ctx, "", fmt.Sprintf("%s was written as %s, and no member can convert it: to see its fields, read it as %s.%[2]s.%[4]s",
			obj.GetName(), template.AsWritten(obj).GroupVersionKind().Version, s.resource.Resource, s.resource.Group))
	}
	return nil
}

func (s convertingStore) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, func(old runtime.Object, stored storage.ResponseMeta) (runtime.Object, *uint64, error) {
		return update(s.convert(ctx, old.(*unstructured.Unstructured)), stored)
	}, cached)
}

// convert returns a view with its content, which keeps its annotation. It returns obj if that is no view, or cannot be converted.
func (s convertingStore) convert(ctx context.Context, obj *unstructured.Unstructured) *unstructured.Unstructured {
	info, ok := request.RequestInfoFrom(ctx)
	if !template.IsView(obj) || !ok || info.Subresource != "" || info.Verb != "get" && info.Verb != "update" && info.Verb != "patch" {
		return obj
	}
	written := template.AsWritten(obj)
	// Managed fields are not converted, so an apply could not remove from the converted content what its manifest has dropped.
	if body := bodyOf(ctx); body != nil && body.isApply() && onlyManager(written, body.manager) {
		return obj
	}
	converted := s.members.Convert(ctx, written, s.resource)
	if converted == nil {
		return obj
	}
	added := converted.GetAnnotations()
	converted.Object["metadata"] = obj.DeepCopy().Object["metadata"]
	converted.SetAnnotations(labels.Merge(added, obj.GetAnnotations()))
	return converted
}

// isConverted reports whether a view has content, besides its apiVersion, kind and metadata.
func isConverted(view *unstructured.Unstructured) bool { return len(view.Object) > 3 }
