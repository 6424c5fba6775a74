// Package fleet stores the one Fleet. The server creates it, through Ensure, and clients can neither create nor delete one.
package fleet

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/skein-dev/skein/internal/model/hold"
	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type fleet = *fleetv1alpha1.Fleet

var rules = store.Rules[fleet, fleetv1alpha1.FleetSpec, fleetv1alpha1.FleetStatus]{
	Spec:     func(f fleet) *fleetv1alpha1.FleetSpec { return &f.Spec },
	Status:   func(f fleet) *fleetv1alpha1.FleetStatus { return &f.Status },
	Validate: policyvalidation.ValidateFleet,
	ValidateStatus: func(s *fleetv1alpha1.FleetStatus) field.ErrorList {
		return metavalidation.ValidateConditions(s.Conditions, field.NewPath("status", "conditions"))
	},
	Columns: []store.Column[fleet]{
		store.Text("UID", "The mark on the copies that this fleet manages.", func(f fleet) string { return string(f.UID) }),
		store.Text("Held-Since", "When the fleet was restored, if its deletions are still on hold.", hold.Since),
		store.Age[fleet](),
	},
}

// served is the part of a store that is served: a verb exists only if the storage has its method.
type served interface {
	rest.Storage
	rest.Scoper
	rest.SingularNameProvider
	rest.Getter
	rest.Lister
	rest.Watcher
	rest.Updater
	rest.ResetFieldsStrategy
}

// Storage serves get, list, watch, update and patch of Fleets.
type Storage struct {
	served
	creator rest.Creater
	status  rest.Updater
}

// NewStorage returns the storage of Fleets and their status, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	fleets, err := store.New(scheme, getter, &fleetv1alpha1.Fleet{}, &fleetv1alpha1.FleetList{}, store.Names{
		Plural:   fleetv1alpha1.Resource("fleets"),
		Singular: "fleet",
	}, rules)
	if err != nil {
		return nil, err
	}
	paths := store.Paths(fleets)
	paths["fleets"] = &Storage{served: fleets, creator: fleets, status: paths["fleets/status"].(rest.Updater)}
	return paths, nil
}

// Update never creates, though a server-side apply asks it to.
func (s *Storage) Update(
	ctx context.Context, name string, update rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc,
	validateUpdate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.served.Update(ctx, name, update, validateCreate, validateUpdate, false, options)
}

// Ensure stores the default Fleet unless it exists, and returns its UID. Servers that start at once agree on it.
func (s *Storage) Ensure(ctx context.Context) (types.UID, error) {
	ctx = request.WithNamespace(ctx, metav1.NamespaceNone)
	first := &fleetv1alpha1.Fleet{ObjectMeta: metav1.ObjectMeta{Name: fleetv1alpha1.DefaultFleet}}
	stored, err := s.creator.Create(ctx, first, rest.ValidateAllObjectFunc, &metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		stored, err = s.Get(ctx, fleetv1alpha1.DefaultFleet, &metav1.GetOptions{})
	}
	if err != nil {
		return "", fmt.Errorf("storing the fleet's identity: %w", err)
	}
	return stored.(fleet).UID, nil
}

// Hold puts the default Fleet on hold.
func (s *Storage) Hold(ctx context.Context) error {
	place := rest.DefaultUpdatedObjectInfo(nil, func(_ context.Context, _, old runtime.Object) (runtime.Object, error) {
		held := old.(fleet).DeepCopy()
		hold.Place(held, time.Now())
		return held, nil
	})
	_, _, err := s.status.Update(request.WithNamespace(ctx, metav1.NamespaceNone), fleetv1alpha1.DefaultFleet, place,
		rest.ValidateAllObjectFunc, rest.ValidateAllObjectUpdateFunc, false, &metav1.UpdateOptions{})
	return err
}
