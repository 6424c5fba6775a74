package bindingstatus

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	reasonApplied     = "FullyAppliedSuccess"
	reasonUnscheduled = "Unscheduled"
)

// freshFor is how long to wait for a new copy to report a status, before concluding that its kind has none.
const freshFor = 5 * time.Second

// summary is what the members report of one template.
type summary struct {
	items        []workv1alpha2.AggregatedStatusItem
	fullyApplied metav1.Condition
	reports      []interpreter.Report
	retained     []workv1alpha2.RetainedCopy
	// placed is true if the binding's clusters are a result of scheduling the present template, and every copy could be rendered.
	placed bool
	// noReports is true if the binding is new and no member has reported yet. That is not worth a write.
	noReports bool
}

// mayWait reports whether the write may be delayed, because some members are ahead of others. Bad news never waits for them: a
// refused copy, or any change while the stored items are all healthy, since a tool might take that stale health for success.
func (s summary) mayWait(stored []workv1alpha2.AggregatedStatusItem) bool {
	allHealthy := len(stored) > 0 && !slices.ContainsFunc(stored, func(item workv1alpha2.AggregatedStatusItem) bool {
		return item.Health != workv1alpha2.ResourceHealthy
	})
	return !allHealthy && s.fullyApplied.Reason != bindingmeta.ReasonApplyFailed && slices.ContainsFunc(s.reports, func(r interpreter.Report) bool {
		return r.Current != s.reports[0].Current || r.Health != s.reports[0].Health
	})
}

// input is all that a summary is made from.
type input struct {
	template *template.Template
	revision string
	binding  workv1alpha2.Binding
	// planned is true if the scheduler has seen the template as it is now.
	planned      bool
	works        []*workv1alpha1.Work
	dependencies []dependency
	// refersTo reports whether a Work's own copy needs a dependency.
	refersTo func(*workv1alpha1.Work, template.Key) bool
	// cluster and override return nil for what does not exist.
	cluster  func(name string) *clusterv1alpha1.Cluster
	override func(namespace, name string) policyv1alpha1.Overrider
	now      time.Time
}

// gather summarizes the status of a template's Works.
func gather(in input) summary {
	b := in.binding
	conditions, targets := b.GetStatus().Conditions, bindingmeta.Targets(b)
	workIn, withheld := make(map[string]*workv1alpha1.Work, len(in.works)), map[string]workv1alpha2.WithheldCopy{}
	for _, work := range in.works {
		if origin, _ := workmeta.OriginOf(work); workmeta.Active(work) && !origin.SupersededBy(in.template) {
			workIn[workmeta.ClusterOf(work)] = work
		}
	}
	for _, c := range b.GetStatus().WithheldCopies {
		withheld[c.ClusterName] = c
	}

	unrendered := meta.IsStatusConditionFalse(conditions, bindingmeta.ConditionRendered)
	s := summary{noReports: len(targets) > 0 && !unrendered && meta.FindStatusCondition(conditions, workv1alpha2.ConditionFullyApplied) == nil}
	s.retained = retained(in.works, targets)
	staying := make([]workv1alpha2.AggregatedStatusItem, 0, len(targets))
	s.items, s.reports = slices.Grow(s.items, len(targets)), slices.Grow(s.reports, len(targets))
	for _, target := range targets {
		c := in.readCopy(target, workIn[target.Cluster], withheld[target.Cluster])
		s.items, s.noReports = append(s.items, c.item), s.noReports && !c.answered
		if !target.Leaving {
			staying, s.reports = append(staying, c.item), append(s.reports, c.report)
		} else if c.report.Status != nil && !deletionSuppressed(b, target.Cluster) {
			// A copy that is being removed counts as a Deployment's old pods do, unless it has no status, as when its cluster is
			// down, or its deletion is suppressed.
			s.reports = append(s.reports, c.report)
		}
	}
	if b.GetSpec().Resource.UID == in.template.GetUID() && interpreter.MayRunOnce(in.template.Key().GroupKind()) {
		for _, run := range bindingmeta.RecordOf(b).DepartedRuns {
			s.reports = append(s.reports, reportOf(run))
		}
	}

	// If there are no targets, only the Scheduled condition shows that none are wanted.
	s.placed = in.planned && !unrendered && (meta.IsStatusConditionTrue(conditions, workv1alpha2.ConditionScheduled) ||
		len(targets) > 0 && !meta.IsStatusConditionFalse(conditions, workv1alpha2.ConditionScheduled))
	s.fullyApplied = metav1.Condition{Type: workv1alpha2.ConditionFullyApplied, Status: metav1.ConditionFalse, ObservedGeneration: b.GetGeneration()}
	s.fullyApplied.Reason, s.fullyApplied.Message = in.whyNotFullyApplied(staying)
	if s.fullyApplied.Reason == "" {
		s.fullyApplied.Status, s.fullyApplied.Reason, s.fullyApplied.Message = metav1.ConditionTrue, reasonApplied, "Every cluster has its copy"
	}
	return s
}

// whyNotFullyApplied returns the gravest reason, or none. The items are those of the copies that are not being evicted.
func (in input) whyNotFullyApplied(items []workv1alpha2.AggregatedStatusItem) (reason, message string) {
	problems, pending := map[string][]string{}, []string{}
	for _, item := range items {
		if !item.Applied {
			problems[item.AppliedReason] = append(problems[item.AppliedReason], item.ClusterName+": "+item.AppliedMessage)
			pending = append(pending, item.ClusterName)
		}
	}
	conditions := in.binding.GetStatus().Conditions
	if failed := problems[workv1alpha2.AppliedReasonFailed]; failed != nil {
		return bindingmeta.ReasonApplyFailed, bindingmeta.Abridge(failed)
	}
	if rendered := meta.FindStatusCondition(conditions, bindingmeta.ConditionRendered); rendered != nil && rendered.Status == metav1.ConditionFalse {
		return rendered.Reason, rendered.Message
	}
	for _, reason := range []string{
		workv1alpha2.AppliedReasonOutsideTenant, workv1alpha2.AppliedReasonDrifted, workv1alpha2.AppliedReasonUnreachable, workv1alpha2.AppliedReasonFrozen,
		workv1alpha2.AppliedReasonSuspended, workv1alpha2.AppliedReasonHeld,
	} {
		if problems[reason] != nil {
			return reason, bindingmeta.Abridge(problems[reason])
		}
	}
	switch scheduled := meta.FindStatusCondition(conditions, workv1alpha2.ConditionScheduled); {
	case len(items) > 0 && scheduled != nil && scheduled.Status == metav1.ConditionFalse && !hasItsReplicas(in.binding, scheduled.Reason):
		return reasonUnscheduled, "The copies keep their earlier replicas, since the template is not scheduled: " + scheduled.Reason
	case len(pending) > 0:
		return workv1alpha2.AppliedReasonPending, "Not yet applied in " + bindingmeta.Abridge(pending)
	case len(items) == 0 && (scheduled == nil || scheduled.Status != metav1.ConditionTrue):
		return workv1alpha2.AppliedReasonPending, "The template is placed in no cluster"
	case len(items) == 0 && !in.planned:
		return workv1alpha2.AppliedReasonPending, "The template's latest edit is not scheduled yet"
	}
	return "", ""
}

// hasItsReplicas reports whether the clusters that a binding keeps, after scheduling has failed for that reason, still run the
// template's replicas. They do after a typo in a placement, and do not after a scale-up that found no room.
func hasItsReplicas(b workv1alpha2.Binding, reason string) bool {
	var placed int32
	for _, share := range b.GetSpec().Clusters {
		placed += share.Replicas
	}
	return reason != workv1alpha2.ReasonQuotaExceeded && (!bindingmeta.Divided(b.GetSpec()) || placed == b.GetSpec().Replicas)
}

// retained lists the copies that stay in clusters which are not among the targets.
func retained(works []*workv1alpha1.Work, targets []bindingmeta.Target) (copies []workv1alpha2.RetainedCopy) {
	for _, work := range works {
		cluster, why := workmeta.ClusterOf(work), workmeta.Retained(work)
		if why != "" && !slices.ContainsFunc(targets, func(t bindingmeta.Target) bool { return t.Cluster == cluster }) {
			copies = append(copies, workv1alpha2.RetainedCopy{ClusterName: cluster, Message: why})
		}
	}
	slices.SortFunc(copies, func(a, b workv1alpha2.RetainedCopy) int { return cmp.Compare(a.ClusterName, b.ClusterName) })
	return copies
}
