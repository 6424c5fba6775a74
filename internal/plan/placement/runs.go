package placement

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/schedule"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// This file keeps a Job, or a Pod that does not restart, from being placed anew once it has run to its end.

// Finished reports whether a template is a Job that has completed or failed, or a Pod that has succeeded. It is never evicted,
// because it would run again.
func Finished(t *template.Template) bool {
	if interpreter.PodSucceeded(t.Unstructured) {
		return true
	}
	var job batchv1.Job
	return t.Key().Group == batchv1.GroupName && t.GetKind() == "Job" &&
		runtime.DefaultUnstructuredConverter.FromUnstructured(t.Object, &job) == nil &&
		slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
		})
}

// EndedIn returns the clusters in which a binding shows that a Job's or a Pod's copy has finished, even if it still runs in others.
func EndedIn(b workv1alpha2.Binding) (clusters sets.Set[string]) {
	kind := bindingmeta.KeyOf(b).GroupKind()
	if !interpreter.MayRunOnce(kind) {
		return nil
	}
	clusters = sets.New[string]()
	for _, item := range b.GetStatus().AggregatedStatus {
		if interpreter.Ended(kind, item.Status) {
			clusters.Insert(item.ClusterName)
		}
	}
	return clusters
}

// A run is a copy that a binding answers for.
type run struct {
	workv1alpha2.TargetCluster
	// outcome is nil unless the copy has ended, and must not run again.
	outcome *runtime.RawExtension
}

// runs returns the copies of a Job or a Pod: the shares, the evicted copies that have had nowhere to go, and those that a
// recreated binding has found. A Work knows of an end before the binding's status does, so it is believed if there is one.
func (p *planner) runs() (runs []run) {
	shares := slices.Clone(p.spec.Clusters)
	add := func(cluster string, replicas int32) {
		if !slices.ContainsFunc(shares, inCluster(cluster)) {
			shares = append(shares, workv1alpha2.TargetCluster{Name: cluster, Replicas: replicas})
		}
	}
	for _, t := range p.spec.GracefulEvictionTasks {
		if bindingmeta.Stranded(t) {
			add(t.FromCluster, ptr.Deref(t.Replicas, 0))
		}
	}

	ended := map[string]*runtime.RawExtension{}
	for _, item := range p.Binding.GetStatus().AggregatedStatus {
		if interpreter.RunsOnce(p.Template.Unstructured) && p.endsForGood(item.Status) {
			ended[item.ClusterName] = item.Status
		}
	}
	works, _ := p.Fleet.Works(p.Template.Key())
	recreated := p.recreated()
	for _, work := range works {
		cluster := workmeta.ClusterOf(work)
		delete(ended, cluster)
		origin, _ := workmeta.OriginOf(work)
		if origin.UID != p.Template.GetUID() && origin.OnHost == p.Template.OnHost { // It is that of an earlier template of this name.
			continue
		}
		if recreated && work.DeletionTimestamp == nil {
			add(cluster, origin.Replicas)
		}
		if reports := work.Status.ManifestStatuses; len(reports) > 0 && p.endsForGood(reports[0].Status) && removal.RecordsRun(work) {
			ended[cluster] = reports[0].Status
		}
	}
	for _, share := range shares {
		runs = append(runs, run{share, ended[share.Name]})
	}
	return runs
}

// endsForGood reports whether a copy's status shows an end that no further run may follow. Application failover is the request to
// run a failed Pod again. It cannot be that for a Job, whose template fails with it, once and for all.
func (p *planner) endsForGood(status *runtime.RawExtension) bool {
	retries := p.spec.Failover != nil && p.spec.Failover.Application != nil
	return interpreter.Ended(p.Template.Key().GroupKind(), status) && (!retries || !interpreter.PodFailed(status))
}

// recordDepartedRuns records the runs that have ended in clusters which are leaving the fleet, before their shares are dropped.
func (p *planner) recordDepartedRuns() {
	if p.Current == nil || p.Current.GetSpec().Resource.UID != p.Template.GetUID() {
		p.record.DepartedRuns = nil
		return
	}
	departs := func(share workv1alpha2.TargetCluster) bool { return p.departed(share.Name) }
	if !interpreter.MayRunOnce(p.Template.Key().GroupKind()) || !slices.ContainsFunc(bindingmeta.Footprint(p.spec), departs) || Finished(p.Template) {
		return
	}
	for _, r := range p.runs() {
		recorded := slices.ContainsFunc(p.record.DepartedRuns, func(d bindingmeta.DepartedRun) bool { return d.Cluster == r.Name })
		if r.outcome != nil && p.departed(r.Name) && !recorded {
			p.record.DepartedRuns = append(p.record.DepartedRuns, bindingmeta.DepartedRun{Cluster: r.Name, Replicas: r.Replicas, Status: interpreter.Outcome(r.outcome)})
		}
	}
}

// addEndedRuns tells the scheduler which shares have ended. One that the binding had given up, or lost, is a share again.
func (p *planner) addEndedRuns(in *schedule.Input) {
	if !interpreter.MayRunOnce(p.Template.Key().GroupKind()) || Finished(p.Template) { // A finished template stays as a whole.
		return
	}
	for _, d := range p.record.DepartedRuns {
		in.Ended = append(in.Ended, d.Share())
	}
	for _, r := range p.runs() {
		switch {
		case slices.ContainsFunc(in.Ended, inCluster(r.Name)):
		case r.outcome == nil:
			in.Running++
		default:
			in.Ended = append(in.Ended, r.TargetCluster)
			if !slices.ContainsFunc(in.Spec.Clusters, inCluster(r.Name)) {
				in.Spec.Clusters = append(in.Spec.Clusters, r.TargetCluster)
			}
		}
	}
}

func inCluster(cluster string) func(workv1alpha2.TargetCluster) bool {
	return func(share workv1alpha2.TargetCluster) bool { return share.Name == cluster }
}
