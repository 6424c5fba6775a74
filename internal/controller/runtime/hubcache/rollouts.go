package hubcache

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/render"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	byHistory = "history"
	bySource  = "source"
	byKind    = "kind"
	// byRemains indexes the remains of deleted policies by their history's ID, and by the policy's namespace and name.
	byRemains = "remains"
)

func historyOf(s fleetv1alpha1.Snapshot) types.UID {
	return types.UID(s.GetLabels()[fleetv1alpha1.RolloutLabel])
}

func (h *Hub) indexRollouts() {
	h.Rollouts.Index(byHistory, func(p fleetv1alpha1.Rollout) []string { return []string{string(rollout.HistoryID(p))} })
	h.Snapshots.Index(byHistory, func(s fleetv1alpha1.Snapshot) []string { return []string{string(historyOf(s))} })
	ofTemplates := func(value func(template.Key) string) func(fleetv1alpha1.Snapshot) []string {
		return func(s fleetv1alpha1.Snapshot) []string {
			if s.GetSpec().Template == nil {
				return nil
			}
			return []string{value(rollout.SourceOf(s))}
		}
	}
	h.Snapshots.Index(bySource, ofTemplates(template.Key.String))
	h.Snapshots.Index(byKind, ofTemplates(func(key template.Key) string { return key.GroupKind().String() }))
	h.Snapshots.Index(byRemains, func(s fleetv1alpha1.Snapshot) []string {
		if s.GetSpec().Rollout == nil {
			return nil
		}
		return []string{string(historyOf(s)), s.GetNamespace() + "/" + s.GetSpec().Source.Name}
	})
	h.Snapshots.Subscribe(func(c informer.Change[fleetv1alpha1.Snapshot]) {
		if c.New == nil {
			h.standIns.Delete(c.Old.GetUID())
		}
	})
}

// Rollout returns the rollout policy that has a history, or nil. That may be a deleted one, from rollout.PolicyIn.
func (h *Hub) Rollout(history types.UID) fleetv1alpha1.Rollout {
	if found := h.Rollouts.ByIndex(byHistory, string(history)); len(found) > 0 {
		return found[0]
	}
	return h.deletedRollout(string(history))
}

// Predecessor returns a deleted policy of p's name that still holds clusters back, or nil.
func (h *Hub) Predecessor(p fleetv1alpha1.Rollout) fleetv1alpha1.Rollout {
	return h.deletedRollout(p.GetNamespace() + "/" + p.GetName())
}

func (h *Hub) deletedRollout(indexed string) fleetv1alpha1.Rollout {
	found := h.Snapshots.ByIndex(byRemains, indexed)
	if len(found) == 0 {
		return nil
	}
	return rollout.PolicyIn(slices.MaxFunc(found, func(a, b fleetv1alpha1.Snapshot) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	}))
}

// RolloutsFor returns the rollout policies that can reach a template in namespace.
func (h *Hub) RolloutsFor(namespace string) []fleetv1alpha1.Rollout {
	if namespace == "" {
		return h.Rollouts.In("")
	}
	return append(h.Rollouts.In(""), h.Rollouts.In(namespace)...)
}

// SnapshotsOf returns the snapshots of a history.
func (h *Hub) SnapshotsOf(history types.UID) []fleetv1alpha1.Snapshot {
	return h.Snapshots.ByIndex(byHistory, string(history))
}

// History returns a template's history under a policy.
func (h *Hub) History(policy fleetv1alpha1.Rollout, key template.Key) rollout.History {
	id := rollout.HistoryID(policy)
	return rollout.HistoryOf(policy.GetStatus(), slices.DeleteFunc(h.Snapshots.ByIndex(bySource, key.String()), func(s fleetv1alpha1.Snapshot) bool { return historyOf(s) != id }))
}

// Keepers returns the policies that have a history of a template: those that exist first, then the cluster-scoped, then by name.
func (h *Hub) Keepers(key template.Key) (keepers []fleetv1alpha1.Rollout) {
	var ids []types.UID
	for _, s := range h.Snapshots.ByIndex(bySource, key.String()) {
		if id := historyOf(s); !slices.Contains(ids, id) {
			ids = append(ids, id)
			if p := h.Rollout(id); p != nil && h.History(p, key).At(p.GetStatus().Revision, "") != nil {
				keepers = append(keepers, p)
			}
		}
	}
	deleted := func(p fleetv1alpha1.Rollout) int {
		if p.GetDeletionTimestamp() != nil {
			return 1
		}
		return 0
	}
	slices.SortFunc(keepers, func(a, b fleetv1alpha1.Rollout) int {
		return cmp.Or(deleted(a)-deleted(b), cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return keepers
}

// Following returns the policy that a template follows, or nil. That is the best one that selects it, else one that has its history,
// else that of a workload which takes it along as a dependency.
func (h *Hub) Following(t *template.Template) fleetv1alpha1.Rollout {
	key, policies := t.Key(), h.RolloutsFor(t.GetNamespace())
	if selecting := rollout.Selecting(policies, t.Unstructured); len(selecting) > 0 && !t.Deleted {
		return selecting[0]
	}
	if keepers := h.Keepers(key); len(keepers) > 0 {
		return keepers[0]
	}
	b := h.Binding(key)
	if b == nil || len(policies) == 0 {
		return nil
	}
	for _, user := range b.GetSpec().RequiredBy {
		theirs := h.Bindings.Get(user.Namespace, user.Name)
		if theirs == nil {
			continue
		}
		if workload, _ := h.Templates.Get(bindingmeta.KeyOf(theirs), false); workload != nil {
			if selecting := rollout.Selecting(h.RolloutsFor(user.Namespace), workload.Unstructured); len(selecting) > 0 && rollout.Reaches(selecting[0], key.Namespace) {
				return selecting[0]
			}
		}
	}
	return nil
}

// Track returns a template together with its overrides and its history under a rollout policy.
func (h *Hub) Track(policy fleetv1alpha1.Rollout, t *template.Template, kind interpreter.Kind) *rollout.Track {
	overrides, _ := render.Select(t.Unstructured, h.OverridesFor(t.GetNamespace()))
	return &rollout.Track{Policy: policy, Template: t, Kind: kind, Overrides: overrides, Find: h.Snapshots.Get, History: h.History(policy, t.Key())}
}

// OnStaging calls f with each template for which a rollout may have changed what some cluster is due, or whether it has a stand-in.
func (h *Hub) OnStaging(f func(template.Key)) {
	each := func(snapshots ...fleetv1alpha1.Snapshot) {
		for _, s := range snapshots {
			if s.GetSpec().Template != nil {
				f(rollout.SourceOf(s))
			}
		}
	}
	h.Rollouts.Subscribe(func(c informer.Change[fleetv1alpha1.Rollout]) {
		if !c.Replay && (len(c.Versions()) == 1 || reassigned(c.Old.GetStatus(), c.New.GetStatus())) {
			each(h.SnapshotsOf(rollout.HistoryID(c.Latest()))...)
		}
	})
	h.Snapshots.Subscribe(func(c informer.Change[fleetv1alpha1.Snapshot]) {
		if !c.Replay {
			each(c.Latest())
		}
	})
}

func reassigned(old, status *fleetv1alpha1.RolloutStatus) bool {
	return old.Revision != status.Revision || old.GoodRevision != status.GoodRevision ||
		!slices.EqualFunc(old.Clusters, status.Clusters, func(a, b fleetv1alpha1.RolloutCluster) bool { return a.Name == b.Name && a.Revision == b.Revision })
}
