package rollout

import (
	"fmt"
	"slices"
	"strings"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// failIfCheckFailed fails the rollout, and reports true, if a check has failed in a cluster that soaks. It does so during a pause
// too, since the soak goes on then. It must come before examine, by which lost health would start the soak again, and so erase
// the failure.
func (s *step) failIfCheckFailed() bool {
	for _, m := range s.members {
		for _, probe := range probesOf(s.stages[m.stage], m.RolloutCluster) {
			if failure := s.Readings[probe].Failure; failure != "" {
				m.HealthySince, m.Message = nil, fmt.Sprintf("failed check %s: %s", probe.Check, failure)
				s.fail(m.RolloutCluster, m.Message)
				return true
			}
		}
	}
	return false
}

// checksPassed reports whether every check of a cluster's stage has passed for the cluster's present soak.
func (s *step) checksPassed(m *member) bool {
	return !slices.ContainsFunc(probesOf(s.stages[m.stage], m.RolloutCluster), func(p Probe) bool { return !s.Readings[p].Passed })
}

// updating says which clusters are under way, and by which checks they are being judged. It gives no values, which would cost
// a write of the status for each sample.
func (s *step) updating() string {
	message := "Updating " + s.names((*member).busy)
	i := slices.IndexFunc(s.members, func(m *member) bool {
		return m.Phase == fleetv1alpha1.ClusterSoaking && len(s.stages[m.stage].Checks) > 0
	})
	if i < 0 {
		return message
	}
	var checks []string
	for _, check := range s.stages[s.members[i].stage].Checks {
		checks = append(checks, check.Name+" is "+describeBounds(boundsOf(check)))
	}
	return message + ", and checking that " + strings.Join(checks, " and ")
}
