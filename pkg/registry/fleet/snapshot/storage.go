// Package snapshot stores RolloutSnapshots and ClusterRolloutSnapshots.
// It reads no other object, and its table shows nothing of their content.
package snapshot

import (
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type snapshot = fleetv1alpha1.Snapshot

var rules = store.Rules[snapshot, fleetv1alpha1.SnapshotSpec, store.None]{
	Spec:           snapshot.GetSpec,
	MachineWritten: true,
	Validate:       policyvalidation.ValidateSnapshot,
	ValidateChange: policyvalidation.ValidateSnapshotChange,
	Columns: []store.Column[snapshot]{
		store.Text("Source", "The object that was recorded.",
			func(s snapshot) string { return s.GetSpec().Source.Kind + "/" + s.GetSpec().Source.Name }),
		store.Text("Revision", "The first revision that a template's snapshot belongs to.", revision),
		store.Age[snapshot](),
	},
}

func revision(s snapshot) string {
	if t := s.GetSpec().Template; t != nil {
		return strconv.FormatInt(t.Revision, 10)
	}
	return store.Empty
}

// NewStorage returns the storage of both kinds, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	namespaced, clusterScoped, err := store.NewPair(scheme, getter,
		store.Kind[snapshot]{Object: &fleetv1alpha1.RolloutSnapshot{}, List: &fleetv1alpha1.RolloutSnapshotList{}},
		store.Kind[snapshot]{Object: &fleetv1alpha1.ClusterRolloutSnapshot{}, List: &fleetv1alpha1.ClusterRolloutSnapshotList{}},
		store.Names{
			Plural:   fleetv1alpha1.Resource("rolloutsnapshots"),
			Singular: "rolloutsnapshot",
		}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(namespaced, clusterScoped), nil
}
