package bindingmeta

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Serves reports whether a copy works, even if an edit of it, or of a dependency, has not reached its cluster.
func Serves(item workv1alpha2.AggregatedStatusItem) bool {
	return item.Health == workv1alpha2.ResourceHealthy || item.Health == workv1alpha2.ResourceUnknown &&
		(item.HealthReason == workv1alpha2.HealthReasonOutdated || item.HealthReason == workv1alpha2.HealthReasonDependency)
}

// ItemOf returns what a binding's status says of one cluster. It is empty if the cluster is not listed.
func ItemOf(status *workv1alpha2.ResourceBindingStatus, cluster string) workv1alpha2.AggregatedStatusItem {
	for _, item := range status.AggregatedStatus {
		if item.ClusterName == cluster {
			return item
		}
	}
	return workv1alpha2.AggregatedStatusItem{}
}

// WhyNotApplied returns "" if a binding shows that every cluster has that revision of its template, and otherwise what is missing.
func WhyNotApplied(b workv1alpha2.Binding, revision string) string {
	status := b.GetStatus()
	applied := meta.FindStatusCondition(status.Conditions, workv1alpha2.ConditionFullyApplied)
	switch {
	case applied == nil || applied.ObservedGeneration != b.GetGeneration() || status.TemplateRevision != revision:
		return "its latest change has not been reported on"
	case applied.Status != metav1.ConditionTrue:
		return cmp.Or(applied.Message, applied.Reason)
	}
	return ""
}

// WhyNotReady is like WhyNotApplied, but the template must be where its policy wants it, and each copy must be healthy. Those that
// are being evicted do not count.
func WhyNotReady(b workv1alpha2.Binding, revision string) string {
	conditions := b.GetStatus().Conditions
	if scheduled := meta.FindStatusCondition(conditions, workv1alpha2.ConditionScheduled); scheduled != nil && scheduled.Status == metav1.ConditionFalse {
		return "it is not scheduled: " + scheduled.Reason // The message changes with the clusters' capacity.
	}
	if why := WhyNotApplied(b, revision); why != "" {
		return why
	}
	var leaving map[string]bool
	for _, item := range b.GetStatus().AggregatedStatus {
		if item.Health == workv1alpha2.ResourceHealthy {
			continue
		}
		if leaving == nil {
			leaving = map[string]bool{}
			for _, target := range Targets(b) {
				leaving[target.Cluster] = target.Leaving
			}
		}
		if !leaving[item.ClusterName] {
			return fmt.Sprintf("%s: %s", item.ClusterName, cmp.Or(item.HealthMessage, item.AppliedMessage, "it is not known to be healthy"))
		}
	}
	if failed := meta.FindStatusCondition(conditions, ConditionStatusAggregated); failed != nil {
		return failed.Message
	}
	return ""
}
