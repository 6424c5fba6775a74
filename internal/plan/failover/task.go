package failover

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"
)

// These are stored in tasks, so they must not change.
const (
	// reasonRescheduled marks a task that is no eviction: nothing is wrong with its cluster. The task only keeps the old
	// replicas running until their replacements are healthy.
	reasonRescheduled = "Rescheduled"

	producerScheduler   = "Scheduler"
	producerApplication = "ApplicationFailover"
)

// defaultGracePeriod applies to a task without gracePeriodSeconds.
const defaultGracePeriod = 600 * time.Second

func (s *step) task(cluster string) *task {
	if i := slices.IndexFunc(s.Tasks, func(t task) bool { return t.FromCluster == cluster }); i >= 0 {
		return &s.Tasks[i]
	}
	return nil
}

// addTask records a task for a cluster that runs the given replicas, in place of any task that the cluster already has.
func (s *step) addTask(t task, replicas int32) task {
	for _, before := range s.Spec.Clusters {
		t.ClustersBeforeFailover = append(t.ClustersBeforeFailover, before.Name)
	}
	earlier := s.task(t.FromCluster)
	if earlier != nil {
		replicas = max(replicas, ptr.Deref(earlier.Replicas, 0))
	}
	if replicas > 0 {
		t.Replicas = &replicas
	}
	if earlier != nil {
		*earlier = t
	} else {
		s.Tasks = append(s.Tasks, t)
	}
	return t
}
