package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/schedule"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Outcome is a binding as it should be, and why.
type Outcome struct {
	// Binding is nil if the template is placed nowhere and has no copy left. Otherwise it is a new object, or a changed deep
	// copy of the current binding.
	Binding workv1alpha2.Binding
	Claim   claim.Decision
	// UsesQuota is true if the plan uses more of a quota than before, or is waiting to. The caller must make and store such
	// plans one at a time, or two could spend the same quota.
	UsesQuota bool
	// Schedule is the result of scheduling. It is nil if Skein did not schedule the binding: the Scheduled condition says why.
	Schedule *schedule.Result
	// Contended is true if the placement depends on free capacity or on where other workloads are. The caller must make such
	// plans one at a time, so that each sees the one before.
	Contended bool
	// Failure is the error of an interpreter script or webhook. If it is set, Binding differs from the current binding only in
	// the Scheduled condition, which reports the error.
	Failure error
	// Evicted are the evictions that this plan begins.
	Evicted []workv1alpha2.GracefulEvictionTask
	// Next is when to plan again even if no input changes, because a timer runs out. It is zero if there is no timer.
	Next time.Time
}

// planner is the state of one call of Plan.
type planner struct {
	Input
	Outcome
	spec   *workv1alpha2.ResourceBindingSpec
	record bindingmeta.Record
}

// Plan computes a template's binding. It does not modify its input, and it is idempotent: planning again with the resulting
// binding as Current gives the same binding.
func Plan(ctx context.Context, in Input) (Outcome, error) {
	if why := in.whySuspended(); why != "" {
		unchanged := Outcome{Claim: claim.Decision{Why: why}}
		if in.Current != nil {
			unchanged.Binding = in.Current.DeepCopyObject().(workv1alpha2.Binding)
		}
		return unchanged, nil
	}
	wanted, err := draft(ctx, in)
	if err != nil || wanted.Binding == nil {
		return wanted, err
	}
	return in.withinQuota(ctx, wanted)
}

// draft computes the binding as if there were no quota.
func draft(ctx context.Context, in Input) (Outcome, error) {
	p := &planner{Input: in}
	p.begin()
	p.recordDepartedRuns()
	var err error
	policySpec, lazy := p.claim(ctx)
	switch {
	case policySpec == nil:
		p.release()
	case lazy:
		err = p.postponePolicy(ctx, policySpec)
	default:
		err = p.applyPolicy(ctx, policySpec)
	}
	if errors.Is(err, interpreter.ErrCustomization) {
		return p.fail(err), nil
	}
	if err != nil {
		return Outcome{}, fmt.Errorf("planning %s: %w", in.Template.Key(), err)
	}
	p.recordScaledFrom()
	p.setRequiredBy()
	p.expose()

	// The binding is kept, empty, for as long as there are copies to remove. Only an empty binding removes a copy. A missing
	// one never does, since it may be missing only from a cache.
	nowhere := !p.record.Claimed() && len(p.spec.Clusters) == 0 && len(p.spec.RequiredBy) == 0 && p.spec.Placement == nil
	// A withdrawn workload keeps its binding until its last copy has gone, since what was placed beside it waits for that.
	withdrawing := p.record.WithdrawnBy != "" && p.HasWorks
	if nowhere && len(p.Copies) == 0 && !withdrawing {
		return Outcome{Claim: p.Claim}, nil
	}
	// A recreated binding keeps its mark, which retains the copies that it found, until it has been scheduled.
	unscheduled := p.record.Claimed() && len(p.spec.Clusters) == 0 && !p.scaledToZero() || p.Schedule != nil && p.Schedule.Failure != nil
	p.record.Recreated = p.recreated() && (nowhere || unscheduled)
	p.recordBasis(ctx)
	p.record.WriteTo(p.Binding)
	return p.Outcome, nil
}

// recreated reports whether the template's binding was deleted while it had copies, and the template has not been scheduled
// since. See bindingmeta.Record.Recreated.
func (in Input) recreated() bool {
	if in.Current == nil {
		return len(in.Copies) > 0
	}
	return bindingmeta.RecordOf(in.Current).Recreated
}

func (p *planner) scaledToZero() bool {
	return p.Schedule != nil && p.Schedule.Failure == nil && bindingmeta.Divided(p.spec) && p.spec.Replicas == 0
}

// fail discards the plan, and reports err in the Scheduled condition. The binding keeps its old basis, so an edit that could
// not be interpreted is not sent.
func (p *planner) fail(err error) Outcome {
	owner := p.record.Policy
	if p.Current != nil {
		p.Binding = p.Current.DeepCopyObject().(workv1alpha2.Binding)
	} else {
		*p.spec = workv1alpha2.ResourceBindingSpec{Resource: p.spec.Resource}
		bindingmeta.Record{Policy: owner, OnHost: p.Template.OnHost, Recreated: p.recreated()}.WriteTo(p.Binding)
	}
	p.setScheduled(metav1.ConditionFalse, workv1alpha2.ReasonSchedulerError, err.Error())
	return Outcome{Binding: p.Binding, Claim: p.Claim, Failure: err}
}

// begin starts the plan from a deep copy of the current binding, or from a new binding.
func (p *planner) begin() {
	t := p.Template
	if p.Current != nil {
		p.Binding, p.record = p.Current.DeepCopyObject().(workv1alpha2.Binding), bindingmeta.RecordOf(p.Current)
	} else {
		name := bindingmeta.Name(t.Key(), func(name string) bool { return p.Fleet.NameTaken(t.GetNamespace(), name) })
		meta := metav1.ObjectMeta{Namespace: t.GetNamespace(), Name: name}
		if meta.Namespace == "" {
			p.Binding = &workv1alpha2.ClusterResourceBinding{ObjectMeta: meta}
		} else {
			p.Binding = &workv1alpha2.ResourceBinding{ObjectMeta: meta}
		}
	}
	if p.record.Revision == bindingmeta.ImportedRevision {
		p.endMigrationWait()
	}
	p.spec = p.Binding.GetSpec()
	p.spec.Resource = workv1alpha2.ObjectReference{
		APIVersion: t.GetAPIVersion(), Kind: t.GetKind(), Namespace: t.GetNamespace(), Name: t.GetName(), UID: t.GetUID(),
	}
	p.record.OnHost, p.record.DedicatedHost = t.OnHost, template.IsFromDedicatedHost(t.Unstructured)
	p.recordHook()
}

// dropDeparted removes the shares and eviction tasks of clusters that have left the fleet, or are leaving. It is for the paths
// that skip scheduling, which would otherwise do this.
func (p *planner) dropDeparted() {
	p.spec.Clusters = slices.DeleteFunc(p.spec.Clusters, func(share workv1alpha2.TargetCluster) bool { return p.departed(share.Name) })
	p.spec.GracefulEvictionTasks = slices.DeleteFunc(p.spec.GracefulEvictionTasks, func(t workv1alpha2.GracefulEvictionTask) bool { return p.departed(t.FromCluster) })
}

func (p *planner) departed(name string) bool {
	cluster := p.cluster(name)
	return cluster == nil || cluster.DeletionTimestamp != nil
}

// outside reports whether a cluster is in the fleet, and a limit does not allow it.
func (p *planner) outside(limit tenancy.Limit, name string) bool {
	if !limit.Limits() {
		return false
	}
	cluster := p.cluster(name)
	return cluster != nil && !limit.Allows(cluster)
}

// cluster returns the named cluster, or nil.
func (in Input) cluster(name string) *clusterv1alpha1.Cluster {
	clusters := in.Fleet.Clusters()
	i, found := slices.BinarySearchFunc(clusters, name, func(c *clusterv1alpha1.Cluster, name string) int { return strings.Compare(c.Name, name) })
	if !found {
		return nil
	}
	return clusters[i]
}
