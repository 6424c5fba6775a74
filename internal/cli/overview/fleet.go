package overview

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/advice"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/claim"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Fleet summarizes each object when it is added, so that the next overview costs little however large the fleet. It is not safe for
// concurrent use.
type Fleet struct {
	clusters  map[string]Cluster
	bindings  map[types.NamespacedName]*binding
	templates map[template.Key]*Template
	rollouts  map[types.NamespacedName]*Rollout
	// selectors rises whenever a template may have passed to another rollout policy.
	selectors int
	// strays names, by cluster, the objects that have the fleet's mark and no Work.
	strays map[string][]string
	// hold is the trouble of a fleet that is on hold, or nil.
	hold *Trouble
}

// NewFleet returns a fleet of these objects.
func NewFleet(objects ...metav1.Object) *Fleet {
	f := &Fleet{
		clusters: map[string]Cluster{}, bindings: map[types.NamespacedName]*binding{}, templates: map[template.Key]*Template{},
		rollouts: map[types.NamespacedName]*Rollout{}, strays: map[string][]string{},
	}
	for _, obj := range objects {
		f.Put(obj)
	}
	return f
}

// Put adds or replaces the Fleet, a cluster, a binding, a Template, a rollout policy or a report of strays.
func (f *Fleet) Put(obj metav1.Object) {
	switch obj := obj.(type) {
	case *clusterv1alpha1.Cluster:
		f.clusters[obj.Name] = clusterOf(obj)
	case workv1alpha2.Binding:
		f.bindings[nameOf(obj)] = bindingOf(obj)
	case *Template:
		f.templates[obj.key] = obj
	case fleetv1alpha1.Rollout:
		if old := f.rollouts[nameOf(obj)]; old == nil || !reflect.DeepEqual(claim.SelectorsOf(old.policy), claim.SelectorsOf(obj)) {
			f.selectors++
		}
		f.rollouts[nameOf(obj)] = rolloutOf(obj)
	case *workv1alpha1.Work:
		f.strays[workmeta.ClusterOf(obj)] = straysIn(obj)
	case *fleetv1alpha1.Fleet:
		f.hold = holdOf(obj)
	}
}

// Delete undoes Put.
func (f *Fleet) Delete(obj metav1.Object) {
	switch obj := obj.(type) {
	case *clusterv1alpha1.Cluster:
		delete(f.clusters, obj.GetName())
	case workv1alpha2.Binding:
		delete(f.bindings, nameOf(obj))
	case *Template:
		delete(f.templates, obj.key)
	case fleetv1alpha1.Rollout:
		delete(f.rollouts, nameOf(obj))
		f.selectors++
	case *workv1alpha1.Work:
		delete(f.strays, workmeta.ClusterOf(obj))
	case *fleetv1alpha1.Fleet:
		f.hold = nil
	}
}

func nameOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Overview returns the fleet as it is now.
func (f *Fleet) Overview(source Source) *Overview {
	o := &Overview{Source: source, Workloads: []*Workload{}, Drift: []*Drift{}, Rollouts: slices.AppendSeq([]*Rollout{}, maps.Values(f.rollouts))}
	var policies []fleetv1alpha1.Rollout
	for _, r := range o.Rollouts {
		policies = append(policies, r.policy)
	}
	listed := make(map[template.Key]bool, len(f.bindings))
	for _, b := range f.bindings {
		w := b.workload(f.templates[b.key], policies, f.selectors)
		o.Drift = append(o.Drift, b.drift...)
		// Every namespace is propagated to every cluster automatically, so one is listed only when that fails.
		if !b.automatic || w.Severity == Error {
			o.Workloads, listed[b.key] = append(o.Workloads, w), true
		}
	}
	o.Clusters = f.clustersUnder(o.Workloads, len(source.Unread) > 0)
	o.Troubles = f.troubles(o)
	for key, t := range f.templates {
		if t.trouble != nil && !listed[key] {
			o.Troubles = append(o.Troubles, t.trouble)
		}
	}
	troublesFirst(o.Troubles)
	troublesFirst(o.Clusters)
	troublesFirst(o.Workloads)
	troublesFirst(o.Rollouts)
	troublesFirst(o.Drift)
	o.Summary = o.summarize()
	return o
}

// clustersUnder returns the clusters with their counts of workloads, and those that only a workload names. In a partial
// overview those do not count as not known, since the summary says already that much is missing.
func (f *Fleet) clustersUnder(workloads []*Workload, partial bool) []*Cluster {
	byName := map[string]*Cluster{}
	for name, cluster := range f.clusters {
		cluster.Status = withStrays(cluster.Status, f.strays[name])
		byName[name] = &cluster
	}
	for _, w := range workloads {
		for _, copies := range w.Copies {
			for _, name := range copies.Clusters {
				cluster := byName[name]
				if cluster == nil {
					cluster = unreadCluster(name)
					cluster.Unknown = !partial
					byName[name] = cluster
				}
				cluster.Workloads++
			}
		}
	}
	return slices.AppendSeq([]*Cluster{}, maps.Values(byName))
}

func (f *Fleet) troubles(o *Overview) []*Trouble {
	troubles := []*Trouble{}
	if f.hold != nil {
		troubles = append(troubles, f.hold)
	}
	for _, c := range o.Clusters {
		if !c.Severity.troubled() {
			continue
		}
		t := &Trouble{Row: c.Row, Clusters: []string{c.Name}}
		if c.Severity == Error && c.Workloads > 0 {
			t.Message += fmt.Sprintf(" (workloads there: %d)", c.Workloads)
		}
		troubles = append(troubles, t)
	}
	for _, r := range o.Rollouts {
		if r.needsAttention() {
			troubles = append(troubles, &Trouble{Row: r.Row, Clusters: r.clusters()})
		}
	}
	for _, w := range o.Workloads {
		if !w.needsAttention() {
			continue
		}
		// A cluster that is down counts as one trouble, not as one more for each workload in it.
		where := w.troubledClusters()
		if w.State != unreachable || len(w.Next) > 0 || slices.ContainsFunc(where, func(name string) bool { return f.clusters[name].Severity != Error }) {
			troubles = append(troubles, &Trouble{Row: w.Row, Clusters: where})
		}
	}
	return troubles
}

func holdOf(fleet *fleetv1alpha1.Fleet) *Trouble {
	held := meta.FindStatusCondition(fleet.Status.Conditions, fleetv1alpha1.ConditionDeletionsHeld)
	if held == nil || held.Status != metav1.ConditionTrue {
		return nil
	}
	why, _, _ := strings.Cut(held.Message, ": run `") // Next has the command.
	row := newRow(template.Key{Group: fleetv1alpha1.GroupName, Kind: "Fleet", Name: fleet.Name}, waits(Warning, "On hold", why))
	row.Next = advice.ForHold()
	return &Trouble{Row: row}
}
