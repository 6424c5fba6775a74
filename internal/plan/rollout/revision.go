package rollout

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// RevisionOf returns the revision that a cluster's copies are made from.
// A cluster that the status does not list gets the last good revision.
func RevisionOf(status *fleetv1alpha1.RolloutStatus, cluster string) int64 {
	for i := range status.Clusters {
		if status.Clusters[i].Name == cluster {
			return status.Clusters[i].Revision
		}
	}
	return status.GoodRevision
}

// Failed reports whether a rollout has halted, or been rolled back.
func Failed(phase fleetv1alpha1.RolloutPhase) bool {
	return phase == fleetv1alpha1.RolloutHalted || phase == fleetv1alpha1.RolloutRolledBack
}

// Ended reports whether a rollout will do no more until something is edited.
func Ended(phase fleetv1alpha1.RolloutPhase) bool {
	return phase == fleetv1alpha1.RolloutComplete || Failed(phase)
}

// Begin returns the status with a new revision, which replaces any rollout in progress and starts from the first stage. Every
// cluster keeps its revision for the moment. Revision 1 records what already runs, so it is complete and good from the start.
func Begin(status *fleetv1alpha1.RolloutStatus, changes string, now time.Time) *fleetv1alpha1.RolloutStatus {
	s := status.DeepCopy()
	if len(s.History) > 0 && !Ended(s.Phase) {
		s.History[len(s.History)-1].Phase = fleetv1alpha1.RolloutReplaced
	}
	s.Revision++
	s.Phase, s.Approvals, s.StoppedAt, s.RevertsTo = fleetv1alpha1.RolloutProgressing, nil, nil, 0
	if s.Revision == 1 {
		s.Phase, s.GoodRevision, s.Message = fleetv1alpha1.RolloutComplete, 1, "What runs is the first revision"
	}
	for i := range s.Clusters {
		reset(&s.Clusters[i], s.Clusters[i].Revision, fleetv1alpha1.ClusterWaiting)
	}
	s.History = append(s.History, fleetv1alpha1.RolloutRevision{Revision: s.Revision, Time: metav1.NewTime(now).Rfc3339Copy(), Phase: s.Phase, Changes: changes})
	return s
}

// reset puts a cluster at a revision, with no timers.
func reset(c *fleetv1alpha1.RolloutCluster, revision int64, phase fleetv1alpha1.RolloutClusterPhase) {
	*c = fleetv1alpha1.RolloutCluster{Name: c.Name, Stage: c.Stage, Revision: revision, Phase: phase}
}

// updateHistory updates the newest entry of the history, and drops the revisions that are past the limit and not in use.
func updateHistory(s *fleetv1alpha1.RolloutStatus, limit int32) {
	if n := len(s.History); n > 0 {
		s.History[n-1].Phase, s.History[n-1].Approvals = s.Phase, s.Approvals
	}
	s.History = slices.DeleteFunc(s.History, func(r fleetv1alpha1.RolloutRevision) bool {
		return r.Revision <= s.Revision-int64(limit) && r.Revision != s.GoodRevision &&
			!slices.ContainsFunc(s.Clusters, func(c fleetv1alpha1.RolloutCluster) bool { return c.Revision == r.Revision })
	})
}

// settleTime is how long a revision must stay the newest before it may leave the first stage. A tool on a busy machine can pause
// for seconds between the objects of one release, and the second half then replaces the first before that has gone far.
const settleTime = 5 * time.Second

// Settling returns how much longer the newest revision may turn out to be only a part of a release.
func Settling(status *fleetv1alpha1.RolloutStatus, now time.Time) time.Duration {
	if len(status.History) == 0 || Ended(status.Phase) {
		return 0
	}
	return status.History[len(status.History)-1].Time.Add(settleTime).Sub(now)
}
