// Package binding stores ResourceBindings and ClusterResourceBindings. It reads no other object.
package binding

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	workvalidation "github.com/skein-dev/skein/internal/validation/work"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type binding = workv1alpha2.Binding

var rules = store.Rules[binding, workv1alpha2.ResourceBindingSpec, workv1alpha2.ResourceBindingStatus]{
	Spec:               binding.GetSpec,
	Status:             binding.GetStatus,
	KeepStatusOnCreate: true,
	MachineWritten:     true,
	Validate:           workvalidation.ValidateBinding,
	ValidateStatus:     workvalidation.ValidateBindingStatus,
	Fields: map[string]func(binding) string{
		"spec.resource.apiVersion": func(b binding) string { return b.GetSpec().Resource.APIVersion },
		"spec.resource.kind":       func(b binding) string { return b.GetSpec().Resource.Kind },
		"spec.resource.name":       func(b binding) string { return b.GetSpec().Resource.Name },
		"spec.schedulerName":       func(b binding) string { return b.GetSpec().SchedulerName },
	},
	Columns: []store.Column[binding]{
		store.Text("Scheduled", "Whether clusters were found for the template, or Dependency if it only goes where others need it.", scheduled),
		store.Text("FullyApplied", "Whether every chosen cluster has its copy.", condition(workv1alpha2.ConditionFullyApplied)),
		store.Age[binding](),
		store.Text("Clusters", "The clusters that should have a copy, and their shares of the replicas.", shares),
	},
}

func condition(conditionType string) func(binding) string {
	return func(b binding) string { return store.ConditionStatus(b.GetStatus().Conditions, conditionType) }
}

func scheduled(b binding) string {
	if len(b.GetSpec().RequiredBy) > 0 && !bindingmeta.RecordOf(b).Claimed() {
		return "Dependency"
	}
	return condition(workv1alpha2.ConditionScheduled)(b)
}

func shares(b binding) string {
	var cells []string
	for _, target := range bindingmeta.Targets(b) {
		switch {
		case target.Leaving:
		case b.GetSpec().Replicas > 0 || target.Replicas > 0:
			cells = append(cells, fmt.Sprintf("%s=%d", target.Cluster, target.Replicas))
		default:
			cells = append(cells, target.Cluster)
		}
	}
	return cmp.Or(strings.Join(cells, ","), store.Empty)
}

// NewStorage returns the storage of both kinds, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	namespaced, clusterScoped, err := store.NewPair(scheme, getter,
		store.Kind[binding]{Object: &workv1alpha2.ResourceBinding{}, List: &workv1alpha2.ResourceBindingList{}},
		store.Kind[binding]{Object: &workv1alpha2.ClusterResourceBinding{}, List: &workv1alpha2.ClusterResourceBindingList{}},
		store.Names{
			Plural:     workv1alpha2.Resource("resourcebindings"),
			Singular:   "resourcebinding",
			Short:      []string{"rb"},
			Categories: []string{store.Category},
		}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(namespaced, clusterScoped), nil
}
