package bindingmeta

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// ConditionEvictionPaused is on a binding only while an eviction is due but paused, because most of the fleet looks down.
const ConditionEvictionPaused = "EvictionPaused"

// ConditionMoveHeld is on a binding only while a move waits for its disruption budget.
const ConditionMoveHeld = "MoveHeld"

// ReasonWaitingForTemplateChange is the Scheduled condition's reason while a Lazy policy has yet to take effect.
const ReasonWaitingForTemplateChange = "WaitingForTemplateChange"

// MessageClusterDown replaces a cluster's own report in a binding's aggregated status while that cluster is not ready.
const MessageClusterDown = "The cluster is not ready"

// OverQuota reports whether a binding, which may be nil, is waiting for quota.
func OverQuota(b workv1alpha2.Binding) bool {
	return b != nil && slices.ContainsFunc(b.GetStatus().Conditions, func(c metav1.Condition) bool {
		return c.Type == workv1alpha2.ConditionScheduled && c.Reason == workv1alpha2.ReasonQuotaExceeded
	})
}

// ConditionRendered is on a binding only while there is a problem: a copy could not be rendered or has to wait, or an override
// was not allowed to apply.
const ConditionRendered = "Rendered"

// ReasonWaitingForOverrides is the Rendered condition's reason while a dependent override is missing.
const ReasonWaitingForOverrides = "WaitingForOverrides"

// ReasonWaitingForDependencies is the Rendered condition's reason while a dependency cannot be applied in some cluster.
const ReasonWaitingForDependencies = "WaitingForDependencies"

// ReasonCustomizationFailed is the reason of a condition that is False because an interpreter script or webhook failed.
const ReasonCustomizationFailed = "CustomizationFailed"

// Abridge joins problems, usually one for each cluster, into a message that stays short however many there are.
func Abridge(problems []string) string {
	const most, longest = 10, 1000
	var shown []string
	for _, problem := range problems[:min(len(problems), most)] {
		shown = append(shown, fmt.Sprintf("%.*s", longest, problem))
	}
	if more := len(problems) - most; more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(shown, "; ")
}

// ConditionStatusAggregated is on a binding only while its template's status cannot be written.
const ConditionStatusAggregated = "StatusAggregated"

// ReasonApplyFailed is the FullyApplied condition's reason while a member refuses its copy.
const ReasonApplyFailed = "ApplyFailed"

// ReasonHostKindOff is the reason of the conditions Rendered and FullyApplied while the template is a host object of a kind that
// Skein may not read.
const ReasonHostKindOff = "HostKindOff"
