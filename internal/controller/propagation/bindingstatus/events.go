package bindingstatus

import (
	"fmt"
	"slices"

	"github.com/skein-dev/skein/internal/plan/drift"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// newDrift returns an Event message for each drift that is in items and not in previous.
func newDrift(items, previous []workv1alpha2.AggregatedStatusItem) (messages []string) {
	for _, item := range items {
		if item.Drift == nil || slices.ContainsFunc(previous, func(old workv1alpha2.AggregatedStatusItem) bool {
			return old.ClusterName == item.ClusterName && old.Drift != nil && old.Drift.DetectedAt.Equal(&item.Drift.DetectedAt)
		}) {
			continue
		}
		outcome := "has been repaired"
		if drift.Lasts(item.Drift) {
			outcome = "has not been repaired"
		}
		messages = append(messages, fmt.Sprintf("The copy in %s %s, and %s", item.ClusterName, drift.Summary(item.Drift), outcome))
	}
	return messages
}

// newFailures returns, by reason, a message for each copy that is not healthy for a new reason. A copy that is only on its way to
// health is no news.
func newFailures(items, previous []workv1alpha2.AggregatedStatusItem) map[string][]string {
	before, failures := map[string]string{}, map[string][]string{}
	for _, item := range previous {
		before[item.ClusterName] = item.HealthReason
	}
	for _, item := range items {
		switch item.HealthReason {
		case before[item.ClusterName], "", workv1alpha2.HealthReasonProgressing, workv1alpha2.HealthReasonOutdated:
		default:
			failures[item.HealthReason] = append(failures[item.HealthReason], item.ClusterName+": "+item.HealthMessage)
		}
	}
	return failures
}
