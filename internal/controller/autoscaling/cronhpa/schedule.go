package cronhpa

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/plan/timetable"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

// run is a rule that is due, with its entry in the status.
type run struct {
	rule    *autoscalingv1alpha1.CronFederatedHPARule
	history *autoscalingv1alpha1.ExecutionHistory
	due     time.Time
}

// advance updates cron's status to now, and returns the runs that have become due, oldest first.
//
// The stored nextExecutionTime is the only state, so a restart changes nothing. If a rule has missed several times, only the last
// is run, since it would overwrite the others.
func advance(cron *autoscalingv1alpha1.CronFederatedHPA, now time.Time) ([]run, error) {
	previous := cron.Status.ExecutionHistories
	histories := make([]autoscalingv1alpha1.ExecutionHistory, len(cron.Spec.Rules))
	var runs []run
	for i := range cron.Spec.Rules {
		rule, history := new(cron.Spec.Rules[i].WithDefaults()), &histories[i]
		table, err := timetable.Parse(rule.Schedule, ptr.Deref(rule.TimeZone, ""))
		if err != nil {
			return nil, fmt.Errorf("spec.rules[%d]: %w", i, err)
		}
		history.RuleName = rule.Name
		if j := slices.IndexFunc(previous, func(h autoscalingv1alpha1.ExecutionHistory) bool { return h.RuleName == rule.Name }); j >= 0 {
			*history = previous[j]
		} else if cron.Generation == 1 {
			// The rule is as old as the object, which may have been made while no controller ran.
			history.NextExecutionTime = &metav1.Time{Time: cron.CreationTimestamp.Add(time.Second)}
		}
		trim(rule, history)

		owed := history.NextExecutionTime
		history.NextExecutionTime = nil
		if *rule.Suspend {
			continue
		}
		if next := table.Next(now); !next.IsZero() {
			history.NextExecutionTime = &metav1.Time{Time: next}
		}
		if owed != nil {
			if due := table.Latest(owed.Time, now); !due.IsZero() {
				runs = append(runs, run{rule: effective(cron, *rule), history: history, due: due})
			}
		}
	}
	cron.Status.ExecutionHistories = histories
	slices.SortStableFunc(runs, func(a, b run) int { return a.due.Compare(b.due) })
	return runs, nil
}

// effective returns a rule without the targets that do not apply to cron's kind of target.
func effective(cron *autoscalingv1alpha1.CronFederatedHPA, rule autoscalingv1alpha1.CronFederatedHPARule) *autoscalingv1alpha1.CronFederatedHPARule {
	if cron.Spec.TargetsFederatedHPA() {
		rule.TargetReplicas = nil
	} else {
		rule.TargetMinReplicas, rule.TargetMaxReplicas = nil, nil
	}
	return &rule
}

// record puts the run at the head of its history, as a failure if there was one.
func (r run) record(now time.Time, failure error) {
	due, done := &metav1.Time{Time: r.due}, &metav1.Time{Time: now}
	if failure != nil {
		r.history.FailedExecutions = slices.Insert(r.history.FailedExecutions, 0,
			autoscalingv1alpha1.FailedExecution{ScheduleTime: due, ExecutionTime: done, Message: failure.Error()})
	} else {
		r.history.SuccessfulExecutions = slices.Insert(r.history.SuccessfulExecutions, 0, autoscalingv1alpha1.SuccessfulExecution{
			ScheduleTime: due, ExecutionTime: done,
			AppliedReplicas: r.rule.TargetReplicas, AppliedMinReplicas: r.rule.TargetMinReplicas, AppliedMaxReplicas: r.rule.TargetMaxReplicas,
		})
	}
	trim(r.rule, r.history)
}

func trim(rule *autoscalingv1alpha1.CronFederatedHPARule, h *autoscalingv1alpha1.ExecutionHistory) {
	h.SuccessfulExecutions = h.SuccessfulExecutions[:min(len(h.SuccessfulExecutions), int(*rule.SuccessfulHistoryLimit))]
	h.FailedExecutions = h.FailedExecutions[:min(len(h.FailedExecutions), int(*rule.FailedHistoryLimit))]
}
