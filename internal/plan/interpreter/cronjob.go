package interpreter

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

type cronJob struct{ podBearing }

func (cronJob) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	return toRaw(pick(live, "active", "lastScheduleTime", "lastSuccessfulTime"))
}

func (cronJob) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	s, err := newStatusSet[batchv1.CronJobStatus](in)
	if err != nil {
		return nil, err
	}
	var status batchv1.CronJobStatus
	for _, m := range s.members {
		status.Active = append(status.Active, m.status.Active...)
		status.LastScheduleTime = later(status.LastScheduleTime, m.status.LastScheduleTime)
		status.LastSuccessfulTime = later(status.LastSuccessfulTime, m.status.LastSuccessfulTime)
	}
	return encode(&status, nil)
}
