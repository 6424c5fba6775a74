// Package binding stores ResourceBindings and ClusterResourceBindings as v1alpha2, and serves their v1alpha1 view.
// It reads no other object.
package binding

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/skein-dev/skein/internal/apis/work/validation"
	"github.com/skein-dev/skein/internal/registry/store"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

type binding = workv1alpha2.Binding

var rules = store.Rules[binding, workv1alpha2.ResourceBindingSpec, workv1alpha2.ResourceBindingStatus]{
	Spec:           binding.GetSpec,
	Status:         binding.GetStatus,
	BornWithStatus: true,
	MachineWritten: true,
	Validate:       validation.ValidateBinding,
	ValidateStatus: validation.ValidateBindingStatus,
	Fields: map[string]func(binding) string{
		"spec.resource.apiVersion": func(b binding) string { return b.GetSpec().Resource.APIVersion },
		"spec.resource.kind":       func(b binding) string { return b.GetSpec().Resource.Kind },
		"spec.resource.name":       func(b binding) string { return b.GetSpec().Resource.Name },
		"spec.schedulerName":       func(b binding) string { return b.GetSpec().SchedulerName },
	},
	Columns: []store.Column[binding]{
		store.Text("Scheduled", "Whether clusters were found for the template.", condition(workv1alpha2.ConditionScheduled)),
		store.Text("FullyApplied", "Whether every chosen cluster has its copy.", condition(workv1alpha2.ConditionFullyApplied)),
		store.Age[binding](),
		store.Text("Clusters", "The chosen clusters, and their shares of the replicas.", shares),
	},
}

func condition(conditionType string) func(binding) string {
	return func(b binding) string { return store.ConditionStatus(b.GetStatus().Conditions, conditionType) }
}

func shares(b binding) string {
	spec := b.GetSpec()
	cells := make([]string, len(spec.Clusters))
	for i, cluster := range spec.Clusters {
		cells[i] = cluster.Name
		if spec.Replicas > 0 || cluster.Replicas > 0 {
			cells[i] = fmt.Sprintf("%s=%d", cluster.Name, cluster.Replicas)
		}
	}
	return cmp.Or(strings.Join(cells, ","), store.Empty)
}

// NewStorage returns the storage of both kinds, by path, for each version. The versions share their objects.
func NewStorage(
	scheme *runtime.Scheme, getter generic.RESTOptionsGetter,
) (v1alpha1, v1alpha2 map[string]rest.Storage, err error) {
	namespaced, clusterScoped, err := store.NewTwins(scheme, getter,
		store.Kind[binding]{Object: &workv1alpha2.ResourceBinding{}, List: &workv1alpha2.ResourceBindingList{}},
		store.Kind[binding]{Object: &workv1alpha2.ClusterResourceBinding{}, List: &workv1alpha2.ClusterResourceBindingList{}},
		store.Names{
			Plural:     workv1alpha2.Resource("resourcebindings"),
			Singular:   "resourcebinding",
			Short:      []string{"rb"},
			Categories: []string{store.Category},
		}, rules)
	if err != nil {
		return nil, nil, err
	}
	v1alpha1 = store.Paths(store.View(namespaced, restore), store.View(clusterScoped, restore))
	return v1alpha1, store.Paths(namespaced, clusterScoped), nil
}
