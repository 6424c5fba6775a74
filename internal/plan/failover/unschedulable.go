package failover

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/skein-dev/skein/internal/plan/schedule"
)

// recheckInterval is how often an unhealthy copy is checked again, since capacity changes without any change to the binding.
const recheckInterval = 10 * time.Second

// moveUnschedulable moves replicas whose pods find no node to other clusters of the same affinity group, as many as fit. If no
// cluster has capacity, nothing moves.
func (s *step) moveUnschedulable() {
	unmoved := s.Failure == nil && len(s.Tasks) == 0 && !s.PlacementChanged && equality.Semantic.DeepEqual(s.Shares, s.Spec.Clusters)
	if s.UnschedulableTime == 0 || !unmoved || !s.divided() || !schedule.ByCapacity(s.Spec.Placement) {
		return
	}
	for i, current := range s.Shares {
		for n := s.unschedulable(current); n > 0; n /= 2 {
			in := s.request()
			in.Spec.Clusters[i].Replicas -= n
			result := s.Schedule(in)
			if left, _ := shareOf(result.Shares, current.Name); result.Failure == nil && result.Group == s.Result.Group && left < current.Replicas {
				s.Result = result
				return // one cluster at a time: the others wait until these replicas have started
			}
		}
	}
}

// unschedulable estimates how many replicas of a share have waited too long for a node. The hub sees no pods, so it counts the
// replicas that are not ready, provided that the cluster has unscheduled pods and no capacity for one more replica.
func (s *step) unschedulable(current share) int32 {
	report, cluster := s.report(current.Name), s.cluster(current.Name)
	if report.UnhealthySince == nil || report.Status == nil || cluster == nil || s.Status.LastScheduledTime == nil ||
		!s.due(report.UnhealthySince.Add(s.UnschedulableTime)) || !s.due(s.Status.LastScheduledTime.Add(s.UnschedulableTime)) {
		return 0
	}
	s.wakeAt(s.Now.Add(recheckInterval))
	var counts struct {
		Replicas      int32 `json:"replicas"`
		ReadyReplicas int32 `json:"readyReplicas"`
	}
	summary := cluster.Status.ResourceSummary
	if json.Unmarshal(report.Status.Raw, &counts) != nil || summary == nil || schedule.Capacity(cluster, s.Spec.ReplicaRequirements) > 0 {
		return 0
	}
	return min(min(current.Replicas, counts.Replicas)-counts.ReadyReplicas, int32(summary.Allocating.Pods().Value()))
}
