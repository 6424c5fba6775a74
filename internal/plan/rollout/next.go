package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/plan/affinity"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Cluster is what is known of a cluster that has copies of some of the policy's templates.
type Cluster struct {
	*clusterv1alpha1.Cluster
	// Changed is true if the newest revision would give the cluster different copies than its current revision does, or than
	// the last good revision does.
	Changed bool
	// Leaving is true if all the cluster's copies are being evicted.
	Leaving bool
	// Problem says why the cluster does not have healthy copies of its current revision. It is "" if it does.
	Problem string
	// Final is true if no wait will mend the problem, as when a Job has failed.
	Final bool
}

// Input is all that a rollout's next state is computed from.
type Input struct {
	// Policy names the policy in the commands that the status gives.
	Policy types.NamespacedName
	Spec   *fleetv1alpha1.RolloutSpec
	// Status must already have a revision for the templates' current content: see Begin.
	Status     *fleetv1alpha1.RolloutStatus
	Generation int64
	Clusters   []Cluster
	// Unproven says that some template differs from its last good revision.
	Unproven bool
	// Releases are the Helm releases of those templates, in any order.
	Releases []helm.Release
	// Incomplete says that more of the newest revision's release may be about to come. See Settling.
	Incomplete bool
	// Overlaps has the text of Overlap for each template that other policies select too.
	Overlaps []string
	// Disturb counts a cluster against the templates' disruption budgets, and returns "".
	// If some budget does not allow that, it says which.
	Disturb func(cluster string) (obstacle string)
	// Readings has what is known of the Probes. A cluster does not pass while one of its own is missing.
	Readings map[Probe]Reading
	// No timer runs out before Informed, which gives the members time to report to a controller that has just started.
	Now, Informed time.Time
}

// member is a cluster's place in the rollout, with what is known of it.
type member struct {
	fleetv1alpha1.RolloutCluster
	seen  Cluster
	stage int
}

// park puts a cluster at a revision, with no timers. It keeps its result and, if the revision failed there, the cause.
func (m *member) park(revision int64, phase fleetv1alpha1.RolloutClusterPhase) {
	before := m.RolloutCluster
	reset(&m.RolloutCluster, revision, phase)
	if m.Result = before.Result; m.Result == fleetv1alpha1.ClusterFailed {
		m.Message = before.Message
	}
}

// step is the state of one call of Next.
type step struct {
	Input
	status *fleetv1alpha1.RolloutStatus
	// stages are the policy's stages, and then an implicit last stage for the clusters that match none. They have their defaults.
	stages []fleetv1alpha1.RolloutStage
	// members are sorted by stage, then by name.
	members []*member
	wake    time.Time
}

// Next returns a rollout's next status. It also returns when to call it again because a timer runs out, or zero if there is no timer.
func Next(in Input) (*fleetv1alpha1.RolloutStatus, time.Time) {
	s := &step{Input: in, status: in.Status.DeepCopy()}
	for _, stage := range append(slices.Clone(in.Spec.Stages), fleetv1alpha1.RolloutStage{Name: fleetv1alpha1.LastStage}) {
		s.stages = append(s.stages, stage.WithDefaults())
	}
	s.assignStages()
	if Failed(s.status.Phase) && (ptr.Deref(in.Spec.Retry, 0) != s.status.ObservedRetry || s.nothingToRollOut()) {
		s.retry()
	}
	if !Ended(s.status.Phase) {
		s.advance()
	}
	s.conclude()
	s.report()
	return s.status, s.wake
}

// assignStages puts each cluster in the first stage that matches it. This is computed afresh each time, so an edit of the
// stages or of a cluster's labels needs no special handling.
func (s *step) assignStages() {
	selectors := make([]affinity.Selector, len(s.stages))
	for i, stage := range s.stages {
		selectors[i] = affinity.New(stage.Clusters)
	}
	before := map[string]fleetv1alpha1.RolloutCluster{}
	for _, c := range s.status.Clusters {
		before[c.Name] = c
	}
	for _, c := range s.Clusters {
		m := &member{seen: c, stage: slices.IndexFunc(selectors, func(selector affinity.Selector) bool { return selector.Matches(c.Cluster) })}
		if stored, known := before[c.Name]; known {
			m.RolloutCluster = stored
		} else {
			m.RolloutCluster = fleetv1alpha1.RolloutCluster{Name: c.Name, Revision: s.status.GoodRevision, Phase: fleetv1alpha1.ClusterWaiting}
		}
		m.Stage = s.stages[m.stage].Name
		switch {
		case c.Leaving, !m.sent() && !c.Changed:
			m.park(m.Revision, fleetv1alpha1.ClusterSkipped)
		case !m.sent():
			m.park(m.Revision, fleetv1alpha1.ClusterWaiting)
		}
		s.members = append(s.members, m)
	}
	slices.SortFunc(s.members, func(a, b *member) int { return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.Name, b.Name)) })
}

// nothingToRollOut reports whether the change has ceased to exist, as when the edited template has been deleted.
func (s *step) nothingToRollOut() bool {
	return !s.Unproven && !slices.ContainsFunc(s.members, func(m *member) bool { return m.Phase != fleetv1alpha1.ClusterSkipped })
}

// retry resumes a failed rollout where it stopped. The clusters have not been checked since then, so their timers start again.
func (s *step) retry() {
	s.status.Phase = fleetv1alpha1.RolloutProgressing
	for _, m := range s.members {
		if m.busy() {
			s.send(m)
		} else {
			m.DeadlineFrom, m.Result, m.Message = nil, "", ""
		}
	}
}

// conclude finishes a rollout that has ended. Every cluster goes to the new revision if the rollout is complete, and to the
// last good revision if it is rolled back.
func (s *step) conclude() {
	status := s.status
	if status.Phase == fleetv1alpha1.RolloutHalted && s.Spec.OnFailure == fleetv1alpha1.FailureRollback {
		status.Phase = fleetv1alpha1.RolloutRolledBack
	}
	if status.Phase == fleetv1alpha1.RolloutComplete {
		status.GoodRevision, status.Stage, status.Message = status.Revision, "", "Every cluster is at the newest revision"
		status.RevertsTo = 0
	}
	if Ended(status.Phase) {
		status.StoppedAt, s.wake = nil, time.Time{}
	}
	for _, m := range s.members {
		switch {
		case status.Phase == fleetv1alpha1.RolloutComplete:
			reset(&m.RolloutCluster, status.Revision, fleetv1alpha1.ClusterUpdated)
		case status.Phase == fleetv1alpha1.RolloutRolledBack && m.Revision != status.GoodRevision:
			m.park(status.GoodRevision, fleetv1alpha1.ClusterWaiting)
		}
	}
}

func (s *step) report() {
	status := s.status
	status.ObservedGeneration, status.ObservedRetry, status.Clusters = s.Generation, ptr.Deref(s.Spec.Retry, 0), nil
	for _, m := range s.members {
		status.Clusters = append(status.Clusters, m.RolloutCluster)
	}
	updateHistory(status, *s.Spec.RevisionHistoryLimit)

	var empty []string
	for i, stage := range s.Spec.Stages {
		if len(s.members) > 0 && !slices.ContainsFunc(s.members, func(m *member) bool { return m.stage == i }) {
			empty = append(empty, stage.Name)
		}
	}
	s.condition(fleetv1alpha1.RolloutConditionReady, status.Phase == fleetv1alpha1.RolloutComplete, string(status.Phase), status.Message)
	s.warn(fleetv1alpha1.RolloutConditionStalled, Failed(status.Phase), string(status.Phase), status.Message)
	s.warn(fleetv1alpha1.RolloutConditionEmptyStages, len(empty) > 0, "NoClusterMatches",
		"No cluster that has the templates is in stage "+strings.Join(empty, " or "))
	s.warn(fleetv1alpha1.RolloutConditionOverlapping, len(s.Overlaps) > 0, "SelectedBySeveral",
		fmt.Sprintf("%s. %s", bindingmeta.Abridge(s.Overlaps), overlapRule))
}

// warn sets a condition to True while active is, and removes it otherwise.
func (s *step) warn(conditionType string, active bool, reason, message string) {
	if active {
		s.condition(conditionType, true, reason, message)
	} else {
		meta.RemoveStatusCondition(&s.status.Conditions, conditionType)
	}
}

func (s *step) condition(conditionType string, active bool, reason, message string) {
	condition := metav1.Condition{
		Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message,
		ObservedGeneration: s.Generation, LastTransitionTime: metav1.NewTime(s.Now).Rfc3339Copy(),
	}
	if active {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&s.status.Conditions, condition)
}
