package interpreter

import (
	"fmt"
	"testing"
)

func TestATemplateHasItsWorstMembersConditions(t *testing.T) {
	const (
		able     = "{type: AbleToScale, status: 'True', reason: ScaleDownStabilized, message: recent recommendations were higher}"
		active   = "{type: ScalingActive, status: 'True', reason: ValidMetricFound}"
		blind    = "{type: ScalingActive, status: 'False', reason: FailedGetResourceMetric, message: no metrics}"
		free     = "{type: ScalingLimited, status: 'False', reason: DesiredWithinRange}"
		limited  = "{type: ScalingLimited, status: 'True', reason: TooManyReplicas}"
		allowed  = "{type: DisruptionAllowed, status: 'True', reason: SufficientPods}"
		tight    = "{type: DisruptionAllowed, status: 'False', reason: InsufficientPods}"
		unsynced = "{type: DisruptionAllowed, status: 'False', reason: SyncFailed}"
	)
	for _, tt := range []struct {
		kind         string
		copies, want []string
	}{
		{"HorizontalPodAutoscaler", []string{"", ""}, nil},
		{"HorizontalPodAutoscaler", []string{able, able}, []string{"AbleToScale is True: ReadyForNewScale"}},
		{"HorizontalPodAutoscaler", []string{able, ""}, []string{"AbleToScale is Unknown: WaitingForMembers: waiting for member1"}},
		{"HorizontalPodAutoscaler", []string{active + "," + limited, blind + "," + free},
			[]string{"ScalingActive is False: FailedGetResourceMetric: member1: no metrics", "ScalingLimited is True: TooManyReplicas: member0"}},
		{"PodDisruptionBudget", []string{allowed, allowed}, []string{"DisruptionAllowed is True: SufficientPods"}},
		{"PodDisruptionBudget", []string{allowed, tight, unsynced}, []string{"DisruptionAllowed is False: SyncFailed: member2"}},
	} {
		in := Aggregation{Template: object(t, tt.kind, ""), Placed: true}
		for i, listed := range tt.copies {
			in.Reports = append(in.Reports, reportOf(t, fmt.Sprint("member", i), 0, object(t, tt.kind, "status: {conditions: ["+listed+"]}")))
		}
		status, err := kindOf(in.Template).Aggregate(t.Context(), in)
		must(t, err)
		var got []string
		for _, c := range ConditionsIn(status) {
			got = append(got, c.String())
		}
		equal(t, tt.want, got)
	}
}
