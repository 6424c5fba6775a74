package view

import (
	"context"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

// A Source has the views of one resource that the fleet also stores.
type Source interface {
	// Look is that of a Reader.
	Look(ctx context.Context, namespace string) (Sight, error)
	// MayName reports whether a view could have that name. It spares requests for other names all work.
	MayName(name string) bool
	// Get returns the view of that name in the request's namespace, or nil.
	Get(ctx context.Context, name string) (runtime.Object, error)
	// Delete deletes what a view shows, or refuses to.
	Delete(ctx context.Context, view runtime.Object, options *metav1.DeleteOptions) (runtime.Object, error)
}

type hiddenKey struct{}

// Hide hides all views from Skein's own programs, which would take them for templates, and claim, prune or collect them. It must
// run after authentication.
func Hide(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, _ := request.UserFrom(r.Context())
		if name := caller.GetName(); name == hubconfig.ControllerUser || name == user.APIServerUser || r.Header.Get(hubconfig.TemplatesOnlyHeader) != "" {
			r = r.WithContext(context.WithValue(r.Context(), hiddenKey{}, true))
		}
		next.ServeHTTP(w, r)
	})
}

// Hidden reports whether a request is to see no views.
func Hidden(ctx context.Context) bool { return ctx.Value(hiddenKey{}) != nil }

// Storage serves a resource's templates and its views. DeleteCollection is the store's own, and so deletes only templates.
type Storage struct {
	*genericregistry.Store
	original rest.Storage
	source   Source
}

// Merge adds a source's views to original, whose store is store.
func Merge(original rest.Storage, store *genericregistry.Store, source Source) *Storage {
	return &Storage{store, original, source}
}

// ShortNames are the original's.
func (s *Storage) ShortNames() []string {
	if provider, ok := s.original.(rest.ShortNamesProvider); ok {
		return provider.ShortNames()
	}
	return nil
}

// Categories are the original's.
func (s *Storage) Categories() []string {
	if provider, ok := s.original.(rest.CategoriesProvider); ok {
		return provider.Categories()
	}
	return nil
}

// readerFor returns the store alone if a request can select no view.
func (s *Storage) readerFor(ctx context.Context, options *metainternalversion.ListOptions) Stored {
	_, byField := Selectors(options)
	if name, named := byField.RequiresExactMatch(metav1.ObjectNameField); Hidden(ctx) || named && !s.source.MayName(name) {
		return s.Store
	}
	return Reader{Stored: s.Store, Look: s.source.Look, Predicate: s.PredicateFunc, NewObject: s.NewFunc, NewItems: s.NewListFunc}
}

// List lists templates and views.
func (s *Storage) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	return s.readerFor(ctx, options).List(ctx, options)
}

// Watch watches templates and views.
func (s *Storage) Watch(ctx context.Context, options *metainternalversion.ListOptions) (watch.Interface, error) {
	return s.readerFor(ctx, options).Watch(ctx, options)
}

// view returns the view of that name, or nil if there is none or a template has the name.
func (s *Storage) view(ctx context.Context, name string) (runtime.Object, error) {
	if Hidden(ctx) || !s.source.MayName(name) {
		return nil, nil
	}
	if _, err := s.Store.Get(ctx, name, &metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return nil, err
	}
	return s.source.Get(ctx, name)
}

// Get returns a template or a view.
func (s *Storage) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	if view, err := s.view(ctx, name); view != nil || err != nil {
		return view, err
	}
	return s.Store.Get(ctx, name, options)
}

// Create refuses the name of a view, so that a tool which writes back what it has read makes no template of it.
func (s *Storage) Create(ctx context.Context, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	name := obj.(metav1.Object).GetName()
	if view, err := s.view(ctx, name); err != nil {
		return nil, err
	} else if view != nil {
		return nil, apierrors.NewAlreadyExists(s.DefaultQualifiedResource, name)
	}
	return s.Store.Create(ctx, obj, validate, options)
}

// Update refuses to change a view.
func (s *Storage) Update(
	ctx context.Context, name string, update rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc,
	validateUpdate rest.ValidateObjectUpdateFunc, mayCreate bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	if view, err := s.view(ctx, name); err != nil {
		return nil, false, err
	} else if view != nil {
		return nil, false, ReadOnly(s.DefaultQualifiedResource, view.(metav1.Object))
	}
	return s.Store.Update(ctx, name, update, validateCreate, validateUpdate, mayCreate, options)
}

// Delete deletes a template, or has the source delete what a view shows.
func (s *Storage) Delete(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	view, err := s.view(ctx, name)
	if err != nil {
		return nil, false, err
	} else if view == nil {
		return s.Store.Delete(ctx, name, validate, options)
	}
	if err := validate(ctx, view); err != nil {
		return nil, false, err
	}
	deleted, err := s.source.Delete(ctx, view, options)
	return deleted, false, err
}

// ReadOnly is the refusal of a change to a view, which has an owner.
func ReadOnly(resource schema.GroupResource, view metav1.Object) error {
	owner := metav1.GetControllerOfNoCopy(view)
	return apierrors.NewForbidden(resource, view.GetName(), fmt.Errorf("the fleet only shows it, for %s %s: change the template instead", owner.Kind, owner.Name))
}
