package apply

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/template"
)

// dryRunClient remembers the namespaces that a dry run would have created. The server has not stored them, and so answers NotFound
// for the objects in them. The client ignores that error.
type dryRunClient struct {
	client.Client
	namespaces sets.Set[string]
}

func (r dryRunClient) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	return r.ignoreMissingNamespace(obj, r.Client.Create(ctx, obj, options...))
}

func (r dryRunClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, options ...client.ApplyOption) error {
	return r.ignoreMissingNamespace(obj.(client.Object), r.Client.Apply(ctx, obj, options...)) // only unstructured objects are applied
}

func (r dryRunClient) ignoreMissingNamespace(obj client.Object, err error) error {
	if err == nil && obj.GetObjectKind().GroupVersionKind().GroupKind() == template.NamespaceKind {
		r.namespaces.Insert(obj.GetName())
	}
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if missing := refusal.Status().Details; missing != nil && missing.Kind == "namespaces" && r.namespaces.Has(missing.Name) {
			return nil
		}
	}
	return err
}
