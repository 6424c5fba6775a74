// Package drain says what emptying a cluster does to each of its workloads, and follows that to its end.
// It runs the controller's own plan over snapshots of the fleet.
// It writes nothing: a drain is only a taint.
package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/failover"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/schedule"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

type fate int

const (
	moves fate = iota
	// stays is for a workload that is meant to stay, and blocked for one that should leave and cannot.
	stays
	blocked
)

// waits begins the text of a workload that moves once its disruption budget allows.
const waits = "waits. "

type entry struct {
	key  template.Key
	fate fate
	text string
}

func (e entry) String() string { return e.key.Title() + " " + e.text }

// A Forecast is what becomes of the workloads that a cluster still has.
type Forecast struct {
	cluster string
	entries []entry
}

// Survey forecasts the drain of a cluster, whether or not it has begun.
func Survey(ctx context.Context, hub *simulate.Hub, cluster string) (Forecast, error) {
	f, _, err := survey(ctx, hub, cluster)
	return f, err
}

func survey(ctx context.Context, hub *simulate.Hub, cluster string) (Forecast, *simulate.Snapshot, error) {
	f := Forecast{cluster: cluster}
	stored, err := simulate.Read(ctx, hub, nil, time.Now())
	if err != nil {
		return f, nil, err
	}
	keys, err := stored.Bound(ctx, metav1.NamespaceAll)
	if err != nil {
		return f, nil, err
	}
	if unread := stored.Unread(); len(unread) > 0 {
		return f, nil, fmt.Errorf("a drain needs the right to read the whole fleet, and cannot read %s", unread[0])
	}
	fleet, err := withTaint(stored.Settled(), cluster)
	if err != nil {
		return f, nil, err
	}
	// Plan workloads first: their dependencies, and the objects placed beside them, follow where they end up.
	keys = slices.DeleteFunc(keys, func(key template.Key) bool { return !hasCopy(stored.Binding(key), cluster) })
	slices.SortStableFunc(keys, func(a, b template.Key) int {
		return cmp.Compare(removal.RoleOf(stored.Binding(b).GetSpec()), removal.RoleOf(stored.Binding(a).GetSpec()))
	})
	for _, key := range keys {
		if err := f.add(ctx, fleet, key); err != nil {
			return f, nil, err
		}
	}
	slices.SortFunc(f.entries, func(a, b entry) int { return a.key.Compare(b.key) })
	return f, stored, nil
}

// hasCopy reports whether a binding has a copy in the cluster that matters to a drain.
func hasCopy(b workv1alpha2.Binding, cluster string) bool {
	retained := slices.ContainsFunc(b.GetStatus().RetainedCopies, func(c workv1alpha2.RetainedCopy) bool { return c.ClusterName == cluster })
	return !bindingmeta.RecordOf(b).Automatic && (retained || targets(b, cluster))
}

func targets(b workv1alpha2.Binding, cluster string) bool {
	return slices.ContainsFunc(bindingmeta.Targets(b), func(t bindingmeta.Target) bool { return t.Cluster == cluster })
}

// add forecasts one template, and updates the snapshot as if the template had moved.
func (f *Forecast) add(ctx context.Context, fleet *simulate.Snapshot, key template.Key) error {
	t, err := fleet.Template(ctx, key)
	if t == nil {
		return err // it has been deleted, and its copies are on their way out
	}
	stored := fleet.Binding(key).GetSpec()
	ownShare := includes(bindingmeta.Footprint(stored), f.cluster)
	plan, err := fleet.Place(ctx, t)
	if err != nil {
		return err
	}
	e := entry{key: key}
	if ownShare {
		e.fate, e.text = fateOf(t, stored, plan.Binding, f.cluster, fleet.Settings().Failover)
	}
	if ownShare && e.fate == moves && plan.Binding != nil {
		spec := plan.Binding.GetSpec()
		spec.Clusters = slices.DeleteFunc(spec.Clusters, func(share workv1alpha2.TargetCluster) bool { return share.Name == f.cluster })
		spec.GracefulEvictionTasks = slices.DeleteFunc(spec.GracefulEvictionTasks, func(t workv1alpha2.GracefulEvictionTask) bool { return t.FromCluster == f.cluster })
	}
	if err := fleet.Keep(t, plan); err != nil { // so that the next template finds this capacity taken
		return err
	}

	switch decision := fleet.Withdrawal(t, plan.Binding, f.cluster); {
	case targets(plan.Binding, f.cluster):
	case decision.Action == removal.Keep && ownShare:
		e.fate, e.text = stays, e.text+"; its copy here "+decision.String()
	case decision.Action == removal.Keep:
		e.fate, e.text = stays, decision.String()
	case key.GroupKind() == removal.StatefulSetKind && ownShare:
		e.text += "; its volume claims stay here"
	}
	if e.text != "" { // A dependency that simply follows its workload needs no line.
		f.entries = append(f.entries, e)
	}
	return nil
}

// withTaint returns the fleet as it is once the cluster has been draining for longer than any tolerationSeconds.
func withTaint(fleet *simulate.Snapshot, name string) (*simulate.Snapshot, error) {
	cluster := find(fleet, name).DeepCopy()
	if cluster == nil {
		return nil, fmt.Errorf("the fleet has no cluster %q: see `kubectl get clusters`", name)
	}
	cluster.SetGroupVersionKind(clusterv1alpha1.SchemeGroupVersion.WithKind("Cluster"))
	cluster.Spec.Taints = append(cluster.Spec.Taints, corev1.Taint{
		Key: clusterv1alpha1.TaintDraining, Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.Unix(0, 0)),
	})
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(cluster)
	if err != nil {
		return nil, err
	}
	return fleet.With(&unstructured.Unstructured{Object: fields})
}

func find(fleet *simulate.Snapshot, name string) *clusterv1alpha1.Cluster {
	if i := slices.IndexFunc(fleet.Clusters(), func(c *clusterv1alpha1.Cluster) bool { return c.Name == name }); i >= 0 {
		return fleet.Clusters()[i]
	}
	return nil
}

func includes(shares []workv1alpha2.TargetCluster, cluster string) bool {
	return slices.ContainsFunc(shares, func(share workv1alpha2.TargetCluster) bool { return share.Name == cluster })
}

// fateOf says what the drain does to a template, given its stored spec and its planned binding.
func fateOf(t *template.Template, stored *workv1alpha2.ResourceBindingSpec, b workv1alpha2.Binding, cluster string, settings failover.Settings) (fate, string) {
	if b == nil {
		return moves, "is being withdrawn"
	}
	spec, conditions := b.GetSpec(), b.GetStatus().Conditions
	var task *workv1alpha2.GracefulEvictionTask
	if i := slices.IndexFunc(spec.GracefulEvictionTasks, func(t workv1alpha2.GracefulEvictionTask) bool { return t.FromCluster == cluster }); i >= 0 {
		task = &spec.GracefulEvictionTasks[i]
	}
	scheduled, stillPlaced := meta.FindStatusCondition(conditions, workv1alpha2.ConditionScheduled), includes(spec.Clusters, cluster)
	budget := meta.FindStatusCondition(conditions, bindingmeta.ConditionMoveHeld)
	// While a scale-up waits for quota, the replicas that the workload has already can still move.
	movesOverQuota := bindingmeta.OverQuota(b) && !stillPlaced && task != nil && !bindingmeta.Stranded(*task)
	switch {
	case !bindingmeta.RecordOf(b).Claimed():
		return blocked, "cannot move: no policy claims it"
	case b.GetAnnotations()[bindingmeta.SuspendedAnnotation] != "":
		return blocked, "cannot move: its binding has the annotation " + bindingmeta.SuspendedAnnotation
	case bindingmeta.Migrating(t.Unstructured):
		return blocked, "cannot move: `skein migrate` has not finished with it"
	case stillPlaced && (placement.Finished(t) || placement.EndedIn(b).Has(cluster)):
		return stays, "stays: it has finished, and would run again"
	case stillPlaced && meta.IsStatusConditionTrue(conditions, bindingmeta.ConditionEvictionPaused):
		return blocked, "cannot move: evictions are paused while most clusters are not ready"
	case stillPlaced && toleratesDrain(spec.Placement):
		return stays, "stays: its policy tolerates the taint " + clusterv1alpha1.TaintDraining
	case stillPlaced && settings.IgnoreTaints:
		return blocked, "cannot move: the controller `cluster` is turned off, so no taint evicts"
	case stillPlaced && budget != nil:
		return moves, waits + budget.Message
	case scheduled != nil && scheduled.Status == metav1.ConditionFalse && !movesOverQuota:
		return blocked, "cannot move: " + scheduled.Message
	case task != nil && bindingmeta.Suppressed(*task):
		return blocked, "cannot move: its old copy is kept until its eviction task's suppressDeletion is set to false"
	case task != nil && bindingmeta.KeepsCopy(*task) && settings.KeepOldCopies:
		return blocked, "cannot move: the controller `gracefulEviction` is turned off, so its old copy is kept"
	case spec.SchedulerName != policyv1alpha1.DefaultSchedulerName:
		return moves, "waits for the scheduler " + spec.SchedulerName
	case task != nil && task.CreationTimestamp == nil:
		return blocked, "cannot move: dispatching is suspended where it would go"
	}
	return moves, destination(stored, spec, task)
}

// destination says where the replicas of a template that leaves a cluster go. The eviction task may be nil.
func destination(stored, planned *workv1alpha2.ResourceBindingSpec, task *workv1alpha2.GracefulEvictionTask) string {
	// Once the drain has begun the stored spec has the new clusters too, and only the task knows which were there before.
	isNew := func(cluster string) bool {
		if task != nil && len(task.ClustersBeforeFailover) > 0 {
			return !slices.Contains(task.ClustersBeforeFailover, cluster)
		}
		return !includes(stored.Clusters, cluster)
	}
	divided := bindingmeta.Divided(planned) && planned.Replicas > 0
	var receiving, unchanged []bindingmeta.Target
	for _, share := range planned.Clusters {
		if target := (bindingmeta.Target{Cluster: share.Name, Replicas: share.Replicas}); divided || isNew(share.Name) {
			receiving = append(receiving, target)
		} else {
			unchanged = append(unchanged, target)
		}
	}
	switch {
	case len(receiving) > 0:
		return "moves to " + bindingmeta.Summarize(receiving)
	case len(unchanged) > 0:
		return "loses its copy here, which no cluster replaces; it stays in " + bindingmeta.Summarize(unchanged)
	}
	return "loses its copy here, and is placed nowhere else"
}

func toleratesDrain(placement *policyv1alpha1.Placement) bool {
	taint := corev1.Taint{Key: clusterv1alpha1.TaintDraining, Effect: corev1.TaintEffectNoExecute, TimeAdded: &metav1.Time{}}
	_, forever := schedule.ToleratedUntil(placement.ClusterTolerations, &taint)
	return forever
}

func (f Forecast) with(wanted fate) []entry {
	return slices.DeleteFunc(slices.Clone(f.entries), func(e entry) bool { return e.fate != wanted })
}

// String has a line for each workload.
func (f Forecast) String() string {
	var text strings.Builder
	for _, e := range f.entries {
		fmt.Fprintln(&text, e)
	}
	return text.String()
}

// Blocked returns an error that names the workloads which cannot move, if there are any.
func (f Forecast) Blocked() error {
	if stuck := f.with(blocked); len(stuck) > 0 {
		return fmt.Errorf("cluster %q cannot be emptied, since these cannot move, and keep running there: %s", f.cluster, titles(stuck))
	}
	return nil
}

// Waits reports whether a disruption budget delays any workload.
func (f Forecast) Waits() bool {
	return slices.ContainsFunc(f.entries, func(e entry) bool { return strings.HasPrefix(e.text, waits) })
}

func titles(entries []entry) string {
	var names []string
	for _, e := range entries {
		names = append(names, e.key.Title())
	}
	return bindingmeta.Abridge(names)
}
