package interpreter

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

const (
	jobComplete  = string(batchv1.JobComplete)
	jobFailed    = string(batchv1.JobFailed)
	jobSuspended = string(batchv1.JobSuspended)
)

type jobMember = member[batchv1.JobStatus]

// Aggregate keeps to Kubernetes' rules for a Job's status: counters never fall, the start time is
// fixed unless the Job is suspended, and a Job finishes once, with nothing active.
func (job) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	type status = batchv1.JobStatus
	j, err := decode[batchv1.Job](in.Template)
	if err != nil {
		return nil, err
	}
	s, err := newStatusSet[status](in)
	if err != nil {
		return nil, err
	}
	before, err := decode[commonStatus](in.Template, "status")
	if err != nil {
		return nil, err
	}
	t := s.tally(func(s status) int32 { return s.Succeeded })
	now := &status{
		Succeeded:      max(j.Status.Succeeded, t.sum(func(s status) int32 { return s.Succeeded })),
		Failed:         max(j.Status.Failed, t.sum(func(s status) int32 { return s.Failed })),
		Ready:          new(int32(0)),
		StartTime:      j.Status.StartTime,
		CompletionTime: j.Status.CompletionTime,
	}
	if before.Conditions.isTrue(jobComplete) || before.Conditions.isTrue(jobFailed) {
		return encode(now, before.Conditions)
	}
	if outcome := finishJob(s, &j.Spec, now); outcome != nil {
		return encode(now, outcome)
	}

	now.Active = t.sum(func(s status) int32 { return s.Active })
	now.Ready = new(t.sum(func(s status) int32 { return ptr.Deref(s.Ready, 0) }))
	if ptr.Deref(j.Spec.Suspend, false) {
		now.StartTime = nil
	}
	// Wait until every member has started: only then is the earliest start known, and startTime cannot be changed later.
	if now.StartTime == nil && s.all(func(m jobMember) bool { return m.status.StartTime != nil }) {
		now.StartTime = earliestStart(s)
	}
	cs := s.reconciling()
	if s.all(func(m jobMember) bool { return m.Conditions.isTrue(jobSuspended) }) {
		cs = append(cs, s.condition(jobSuspended, metav1.ConditionTrue, "JobSuspended", "suspended in every member"))
	}
	return encode(now, cs)
}

// FailedWithRollout reports whether a template is a hook Job that counts as failed because its rollout did.
func FailedWithRollout(template *unstructured.Unstructured) bool {
	status, err := decode[outcome](template, "status")
	return err == nil && status.Conditions.isTrue(jobFailed) && status.Conditions.get(jobFailed).Reason == reasonRolloutFailed
}

// finishJob returns the conditions of a Job that has failed in any member or completed in all, or of a hook whose rollout has
// failed, and fills in its times. It returns nil for a Job that is still running.
func finishJob(s *statusSet[batchv1.JobStatus], spec *batchv1.JobSpec, status *batchv1.JobStatus) conditions {
	var end condition
	// Kubernetes requires SuccessCriteriaMet together with Complete, and FailureTarget together with Failed.
	var lead batchv1.JobConditionType
	// A copy that has failed its rollout is no longer current once its cluster is rolled back.
	failed := func(m jobMember) bool { return (m.observed() || s.Stalled != "") && m.Conditions.isTrue(jobFailed) }
	if s.all(func(m jobMember) bool { return m.observed() && m.Conditions.isTrue(jobComplete) }) {
		end = s.condition(jobComplete, metav1.ConditionTrue, batchv1.JobReasonCompletionsReached, "complete in every member")
		lead = batchv1.JobSuccessCriteriaMet
		if lostCompletions(s, spec, status.Succeeded) {
			end.Type, end.Reason, lead = jobFailed, "CompletionsLost", batchv1.JobFailureTarget
			end.Message = fmt.Sprintf("every remaining copy is complete, but only %d of %d completions succeeded: "+
				"a copy's completions cannot grow when another cluster loses its share", status.Succeeded, *spec.Completions)
		}
	} else if i := slices.IndexFunc(s.members, failed); i >= 0 {
		end = s.members[i].Conditions.get(jobFailed).from(s.members[i].Cluster)
		lead = batchv1.JobFailureTarget
	} else if s.Hook && s.Stalled != "" { // It will not reach the remaining clusters, and Helm reads no other sign of that.
		end, lead = s.condition(jobFailed, metav1.ConditionTrue, reasonRolloutFailed, s.Stalled), batchv1.JobFailureTarget
	} else {
		return nil
	}

	status.StartTime = cmp.Or(status.StartTime, earliestStart(s), &end.LastTransitionTime)
	if end.Type == jobComplete {
		status.CompletionTime = status.StartTime
		for _, m := range s.members {
			status.CompletionTime = later(status.CompletionTime, m.status.CompletionTime)
		}
	}
	announcement := end
	announcement.Type = string(lead)
	return conditions{announcement, end}
}

// lostCompletions reports whether the completed copies of a divided Job succeeded fewer times than the template asks for.
func lostCompletions(s *statusSet[batchv1.JobStatus], spec *batchv1.JobSpec, succeeded int32) bool {
	// A single copy that was never resized got all of the completions, so only an override can have lowered its count.
	undivided := len(s.members) == 1 && s.members[0].Generation == 1
	return s.Mode == Divided && !undivided && spec.SuccessPolicy == nil && succeeded < ptr.Deref(spec.Completions, 0)
}

func earliestStart(s *statusSet[batchv1.JobStatus]) *metav1.Time {
	var earliest *metav1.Time
	for _, m := range s.members {
		if earliest == nil || m.status.StartTime.Before(earliest) {
			earliest = m.status.StartTime
		}
	}
	return earliest
}
