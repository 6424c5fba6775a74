package v1alpha1

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	defaultDeadlineSeconds      int32 = 600
	defaultCheckIntervalSeconds int32 = 30
	defaultHistoryLimit         int32 = 10
)

func addDefaults(scheme *runtime.Scheme) {
	for _, kind := range []Rollout{&RolloutPolicy{}, &ClusterRolloutPolicy{}} {
		scheme.AddTypeDefaultingFunc(kind, func(obj any) { defaultRollout(obj.(Rollout)) })
	}
}

func defaultRollout(policy Rollout) {
	spec := policy.GetSpec()
	spec.OnFailure = cmp.Or(spec.OnFailure, FailureHalt)
	spec.RevisionHistoryLimit = cmp.Or(spec.RevisionHistoryLimit, new(defaultHistoryLimit))
}

// WithDefaults returns the stage as it takes effect. Stages are stored as they were written, because their list is atomic.
func (s RolloutStage) WithDefaults() RolloutStage {
	s.MaxConcurrent = cmp.Or(s.MaxConcurrent, new(intstr.FromString("100%")))
	s.DeadlineSeconds = cmp.Or(s.DeadlineSeconds, new(defaultDeadlineSeconds))
	s.SoakSeconds = cmp.Or(s.SoakSeconds, new(int32(0)))
	s.RequireApproval = cmp.Or(s.RequireApproval, new(false))
	return s
}

// WithDefaults returns the check as it takes effect.
func (c RolloutCheck) WithDefaults() RolloutCheck {
	c.IntervalSeconds = cmp.Or(c.IntervalSeconds, new(defaultCheckIntervalSeconds))
	return c
}
