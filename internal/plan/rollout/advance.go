package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func (m *member) waiting() bool { return m.Phase == fleetv1alpha1.ClusterWaiting }

// busy reports whether a cluster has been sent the newest revision, and is still updating or soaking.
func (m *member) busy() bool {
	return m.Phase == fleetv1alpha1.ClusterUpdating || m.Phase == fleetv1alpha1.ClusterSoaking
}

func (m *member) sent() bool { return m.busy() || m.Phase == fleetv1alpha1.ClusterUpdated }

// degraded reports whether a cluster was updated successfully, and has become unhealthy since.
func (m *member) degraded() bool {
	return m.Phase == fleetv1alpha1.ClusterUpdated && m.seen.Problem != ""
}

// advance moves a rollout that has not ended.
func (s *step) advance() {
	status := s.status
	failed := s.failIfClusterLost() || s.failIfCheckFailed()
	if failed {
		return
	}
	for _, m := range s.members {
		if m.sent() {
			s.examine(m)
		}
	}
	stage, unapproved := s.current()
	if stage != 0 && s.Incomplete && !s.nothingToRollOut() {
		s.run()
		status.Stage = s.stages[0].Name
		s.say("Waiting in case more of the release is on its way")
		return
	}
	if stage < 0 {
		status.Phase = fleetv1alpha1.RolloutComplete
		return
	}
	status.Stage = s.stages[stage].Name
	switch waits, outside := s.outsideWindow(stage); {
	case ptr.Deref(s.Spec.Paused, false):
		s.stop(fleetv1alpha1.RolloutPaused, "The rollout is paused")
	case unapproved:
		s.stop(fleetv1alpha1.RolloutAwaitingApproval, fmt.Sprintf("Stage %s needs an approval of revision %d", status.Stage, status.Revision))
	case outside:
		s.awaitWindow(waits)
	default:
		s.run()
		overdue := s.failIfOverdue()
		if !overdue {
			s.release(stage)
		}
	}
}

// failIfClusterLost fails the rollout, and reports true, if a cluster lost its copies before they became healthy. Otherwise a
// failover away from a broken canary would leave its stage with no unhealthy cluster, and the stage would pass.
func (s *step) failIfClusterLost() bool {
	for _, c := range s.Status.Clusters {
		stays := func(m *member) bool { return m.Name == c.Name && m.sent() }
		if c.Phase == fleetv1alpha1.ClusterUpdating && !Failed(s.Status.Phase) && !slices.ContainsFunc(s.members, stays) && !s.nothingToRollOut() {
			s.fail(c, "lost its copies before they were healthy")
			return true
		}
	}
	return false
}

// fail halts the rollout because of one cluster, and records how each that had the revision had fared.
func (s *step) fail(c fleetv1alpha1.RolloutCluster, why string) {
	s.status.Phase, s.status.Stage = fleetv1alpha1.RolloutHalted, c.Stage
	s.say(fmt.Sprintf("Revision %d failed in stage %s: %s %s", s.status.Revision, c.Stage, c.Name, why))
	for _, m := range s.members {
		switch {
		case m.Name == c.Name:
			m.Result = fleetv1alpha1.ClusterFailed
		case m.busy(), m.degraded():
			m.Result = fleetv1alpha1.ClusterInterrupted
		case m.sent():
			m.Result = fleetv1alpha1.ClusterPassed
		}
	}
}

// examine updates the phase and timers of a cluster that has been sent the revision, according to its health.
func (s *step) examine(m *member) {
	m.Message = m.seen.Problem
	soak := seconds(*s.stages[m.stage].SoakSeconds)
	switch healthy := m.seen.Problem == ""; {
	case m.degraded():
		m.DeadlineFrom = cmp.Or(m.DeadlineFrom, s.timestamp())
	case !healthy:
		m.Relapsed = m.Relapsed || m.Phase == fleetv1alpha1.ClusterSoaking
		m.Phase, m.HealthySince, m.DeadlineFrom = fleetv1alpha1.ClusterUpdating, nil, cmp.Or(m.DeadlineFrom, s.timestamp())
	default:
		m.HealthySince = cmp.Or(m.HealthySince, s.timestamp())
		if m.Phase == fleetv1alpha1.ClusterUpdated || (soak == 0 || s.due(m.HealthySince.Add(soak))) && s.checksPassed(m) {
			reset(&m.RolloutCluster, m.Revision, fleetv1alpha1.ClusterUpdated)
		} else {
			m.Phase = fleetv1alpha1.ClusterSoaking
		}
	}
}

// current returns the first stage that has not passed, or -1, and whether that stage is waiting for an approval. A stage with
// no clusters still needs its approval. That protects the later stages, and also any cluster that has no copies at present:
// such a cluster returns to the last good revision, which this revision becomes once the rollout completes.
func (s *step) current() (stage int, unapproved bool) {
	for i, stage := range s.stages {
		approves := func(a fleetv1alpha1.RolloutApproval) bool {
			return a.Revision == s.status.Revision && a.Stage == stage.Name
		}
		if *stage.RequireApproval && !slices.ContainsFunc(s.status.Approvals, approves) &&
			(s.Unproven || slices.ContainsFunc(s.members, func(m *member) bool { return m.stage >= i && m.waiting() })) {
			return i, true
		}
		if slices.ContainsFunc(s.members, func(m *member) bool { return m.stage == i && (m.waiting() || m.busy()) }) {
			return i, false
		}
	}
	if i := slices.IndexFunc(s.members, (*member).degraded); i >= 0 {
		return s.members[i].stage, false
	}
	return -1, false
}

// stop pauses the rollout in the given phase. Its deadlines do not run while it is stopped.
func (s *step) stop(phase fleetv1alpha1.RolloutPhase, message string) {
	s.status.Phase, s.status.StoppedAt = phase, cmp.Or(s.status.StoppedAt, s.timestamp())
	s.say(message)
}

// run puts the rollout in the phase Progressing, and extends the deadlines by the time for which it was stopped.
func (s *step) run() {
	stopped, now := s.status.StoppedAt, s.timestamp()
	s.status.Phase, s.status.StoppedAt = fleetv1alpha1.RolloutProgressing, nil
	for _, m := range s.members {
		if stopped != nil && m.DeadlineFrom != nil {
			m.DeadlineFrom = &metav1.Time{Time: now.Add(-max(0, stopped.Sub(m.DeadlineFrom.Time)))}
		}
	}
}

// failIfOverdue fails the rollout, and reports true, if a cluster is not healthy at its deadline.
func (s *step) failIfOverdue() bool {
	for _, m := range s.members {
		if m.Phase != fleetv1alpha1.ClusterUpdating && !m.degraded() {
			continue
		}
		stage := s.stages[m.stage]
		limit := seconds(*stage.DeadlineSeconds)
		if m.Relapsed {
			limit += seconds(*stage.SoakSeconds)
		}
		if m.seen.Final {
			s.fail(m.RolloutCluster, "cannot pass: "+m.Message)
			return true
		}
		if s.due(m.DeadlineFrom.Add(limit)) {
			s.fail(m.RolloutCluster, fmt.Sprintf("missed its deadline of %s: %s", limit, m.Message))
			return true
		}
	}
	return false
}

// release sends the revision to as many of a stage's waiting clusters as maxConcurrent and the disruption budgets allow.
func (s *step) release(stage int) {
	if degraded := s.names((*member).degraded); degraded != "" {
		s.say("Waiting for " + degraded + " to be healthy again")
		return
	}
	var size, busy int
	var due []*member
	for _, m := range s.members {
		if m.Phase == fleetv1alpha1.ClusterUpdating {
			s.Disturb(m.Name) // Count it against the budgets: its bindings may not show the update yet.
		}
		if m.stage != stage || m.Phase == fleetv1alpha1.ClusterSkipped {
			continue
		}
		size++
		if m.busy() {
			busy++
		} else if m.waiting() {
			due = append(due, m)
		}
	}
	// Clusters that received an unfinished earlier revision go first, since it may have broken them.
	slices.SortStableFunc(due, func(a, b *member) int { return cmp.Compare(b.Revision, a.Revision) })
	most, _ := intstr.GetScaledValueFromIntOrPercent(s.stages[stage].MaxConcurrent, size, false) // Validation has parsed it.
	for _, m := range due {
		if busy >= max(1, most) {
			break
		}
		m.Message = s.Disturb(m.Name)
		if m.Message == "" {
			s.send(m)
			busy++
		}
	}
	if busy > 0 {
		s.say(s.updating())
		return
	}
	s.say("Waiting for the disruption budget of " + due[0].Message)
	s.reclaimBudget()
}

// reclaimBudget returns to the last good revision the waiting clusters that an unfinished earlier revision broke. They would
// otherwise use up the disruption budget until their own stage, which could then never be reached.
func (s *step) reclaimBudget() {
	for _, m := range s.members {
		if m.waiting() && m.seen.Problem != "" {
			m.Revision = s.status.GoodRevision
		}
	}
}

func (s *step) send(m *member) {
	reset(&m.RolloutCluster, s.status.Revision, fleetv1alpha1.ClusterUpdating)
	m.DeadlineFrom = s.timestamp()
	s.due(m.DeadlineFrom.Add(seconds(*s.stages[m.stage].DeadlineSeconds)))
}

// names lists the first few clusters that pass a test.
func (s *step) names(test func(*member) bool) string {
	const most = 5
	var names []string
	for _, m := range s.members {
		if test(m) {
			names = append(names, m.Name)
		}
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// due reports whether a time has come, and if it has not, asks to be woken then.
func (s *step) due(at time.Time) bool {
	if at.Before(s.Informed) {
		at = s.Informed
	}
	if !at.After(s.Now) {
		return true
	}
	if s.wake.IsZero() || at.Before(s.wake) {
		s.wake = at
	}
	return false
}

// timestamp returns the present, rounded up to the whole second that the API keeps, so that no timer is cut short.
func (s *step) timestamp() *metav1.Time {
	return &metav1.Time{Time: s.Now.Add(time.Second - 1).Truncate(time.Second)}
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
