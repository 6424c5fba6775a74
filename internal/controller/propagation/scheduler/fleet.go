package scheduler

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/schedule"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// The indexes of bindings.
const (
	byDependency = "dependency"
	byGrouped    = "grouped"
	byWaiting    = "waiting"
)

var priorityClasses = placement.PriorityClassKey("").GroupKind()

func indexBindings(h *hubcache.Hub) {
	h.Bindings.Index(byDependency, func(b workv1alpha2.Binding) (keys []string) {
		for _, key := range bindingmeta.RecordOf(b).Dependencies {
			keys = append(keys, key.String())
		}
		return keys
	})
	h.Bindings.Index(byGrouped, func(b workv1alpha2.Binding) []string {
		if b.GetSpec().WorkloadAffinityGroups == nil {
			return nil
		}
		return []string{b.GetNamespace()}
	})
	h.Bindings.Index(byWaiting, func(b workv1alpha2.Binding) []string {
		if !meta.IsStatusConditionFalse(b.GetStatus().Conditions, workv1alpha2.ConditionScheduled) {
			return nil
		}
		return []string{byWaiting}
	})
}

// fleet answers the questions of placement.Plan from the caches and from the assumed bindings.
type fleet struct {
	hub          *hubcache.Hub
	interpreters *hubcache.Interpreters
	reservations *reservations
	// clusters reads and sorts them once, so a fleet serves one plan.
	clusters func() []*clusterv1alpha1.Cluster
}

func (r *Reconciler) newFleet() fleet {
	return fleet{r.hub, r.interpreters, r.reservations, sync.OnceValue(func() []*clusterv1alpha1.Cluster {
		clusters := r.hub.Clusters.All()
		slices.SortFunc(clusters, func(a, b *clusterv1alpha1.Cluster) int { return strings.Compare(a.Name, b.Name) })
		return clusters
	})}
}

func (f fleet) Policies() *claim.Index { return f.hub.Claims }

func (f fleet) Interpreter(kind schema.GroupVersionKind) interpreter.Kind {
	return f.interpreters.For(kind)
}

func (f fleet) Works(key template.Key) ([]*workv1alpha1.Work, bool) { return f.hub.WorksOf(key), true }

func (f fleet) Clusters() []*clusterv1alpha1.Cluster { return f.clusters() }

func (f fleet) Limit(namespace string) tenancy.Limit { return f.hub.Limit(namespace) }

func (f fleet) NameTaken(namespace, name string) bool {
	return f.hub.Bindings.Get(namespace, name) != nil
}

func (f fleet) Binding(key template.Key) workv1alpha2.Binding { return f.hub.Binding(key) }

func (f fleet) Users(key template.Key) []workv1alpha2.Binding {
	return f.hub.Bindings.ByIndex(byDependency, key.String())
}

func (f fleet) Grouped(namespace string) []workv1alpha2.Binding {
	cached := func() []workv1alpha2.Binding { return f.hub.Bindings.ByIndex(byGrouped, namespace) }
	return f.reservations.withAssumed(namespace, cached, func(a *assumption) bool { return a.binding.GetSpec().WorkloadAffinityGroups != nil })
}

func (f fleet) Reservations() map[string][]schedule.Demand { return f.reservations.byCluster() }

func (f fleet) OverrideExists(namespace, name string) bool {
	return f.hub.OverrideExists(namespace, name)
}

func (f fleet) Overrides(namespace string) []policyv1alpha1.Overrider {
	return f.hub.OverridesFor(namespace)
}

func (f fleet) PriorityClass(name string) (*template.Template, error) {
	return f.hub.Templates.Get(placement.PriorityClassKey(name), false)
}
