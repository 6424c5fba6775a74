package simulate

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/schedule"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// bindingIndex is the bindings, indexed for the queries that placement makes.
type bindingIndex struct {
	byTemplate map[template.Key]workv1alpha2.Binding
	names      sets.Set[types.NamespacedName]
	users      map[template.Key]sets.Set[template.Key]
	// reserved caches each binding's reserved replicas by cluster. It is filled on demand, since few placements look at capacity.
	reserved map[template.Key]map[string]schedule.Demand
}

func newBindingIndex() *bindingIndex {
	return &bindingIndex{
		byTemplate: map[template.Key]workv1alpha2.Binding{},
		names:      sets.New[types.NamespacedName](),
		users:      map[template.Key]sets.Set[template.Key]{},
		reserved:   map[template.Key]map[string]schedule.Demand{},
	}
}

func (x *bindingIndex) clone() *bindingIndex {
	clone := newBindingIndex()
	for key, b := range x.byTemplate {
		clone.set(key, b)
	}
	return clone
}

// set replaces a template's binding. Nil removes it.
func (x *bindingIndex) set(key template.Key, b workv1alpha2.Binding) {
	if old := x.byTemplate[key]; old != nil {
		x.names.Delete(types.NamespacedName{Namespace: old.GetNamespace(), Name: old.GetName()})
		for _, dependency := range bindingmeta.RecordOf(old).Dependencies {
			x.users[dependency].Delete(key)
		}
	}
	delete(x.byTemplate, key)
	delete(x.reserved, key)
	if b == nil {
		return
	}
	x.byTemplate[key] = b
	x.names.Insert(types.NamespacedName{Namespace: b.GetNamespace(), Name: b.GetName()})
	for _, dependency := range bindingmeta.RecordOf(b).Dependencies {
		if x.users[dependency] == nil {
			x.users[dependency] = sets.New[template.Key]()
		}
		x.users[dependency].Insert(key)
	}
}

func (x *bindingIndex) NameTaken(namespace, name string) bool {
	return x.names.Has(types.NamespacedName{Namespace: namespace, Name: name})
}

func (x *bindingIndex) Binding(key template.Key) workv1alpha2.Binding { return x.byTemplate[key] }

func (x *bindingIndex) Users(key template.Key) (users []workv1alpha2.Binding) {
	for _, user := range sorted(x.users[key].UnsortedList()) {
		users = append(users, x.byTemplate[user])
	}
	return users
}

func (x *bindingIndex) BindingsIn(namespace string) (found []workv1alpha2.Binding) {
	for key, b := range x.byTemplate {
		if key.Namespace == namespace {
			found = append(found, b)
		}
	}
	return found
}

func (x *bindingIndex) Grouped(namespace string) (grouped []workv1alpha2.Binding) {
	for key, b := range x.byTemplate {
		if key.Namespace == namespace && b.GetSpec().WorkloadAffinityGroups != nil {
			grouped = append(grouped, b)
		}
	}
	return grouped
}

func (x *bindingIndex) reservations(ctx context.Context, registry interpreter.Finder) map[string][]schedule.Demand {
	var reserving []template.Key
	for key, b := range x.byTemplate {
		if x.reserved[key] == nil {
			x.reserved[key] = placement.Reservations(ctx, b, registry)
		}
		if len(x.reserved[key]) > 0 {
			reserving = append(reserving, key)
		}
	}
	all := map[string][]schedule.Demand{}
	// Use the same order as the controller, because the order decides how nodes are packed.
	slices.SortFunc(reserving, func(a, b template.Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(x.byTemplate[a].GetName(), x.byTemplate[b].GetName()))
	})
	for _, key := range reserving {
		for cluster, demand := range x.reserved[key] {
			all[cluster] = append(all[cluster], demand)
		}
	}
	return all
}

// Binding returns a template's binding, or nil.
func (s *Snapshot) Binding(key template.Key) workv1alpha2.Binding { return s.bindings.byTemplate[key] }

// Users returns the bindings of the workloads that depend on a template.
func (s *Snapshot) Users(key template.Key) []workv1alpha2.Binding {
	if t := cmp.Or(s.assumed[key], s.templates[key]); t != nil {
		return placement.Users(t, s.bindings.Users)
	}
	return s.bindings.Users(key)
}

// BoundKeys returns the sorted keys of the templates that have a binding and pass test.
func (s *Snapshot) BoundKeys(test func(template.Key) bool) []template.Key {
	var keys []template.Key
	for key := range s.bindings.byTemplate {
		if test(key) {
			keys = append(keys, key)
		}
	}
	return sorted(keys)
}
