package clusterstatus

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// Probing says how often a member is probed, and how long the probes must agree before Ready flips.
type Probing struct {
	Interval         time.Duration
	FailureThreshold time.Duration
	SuccessThreshold time.Duration
}

// AddFlags binds the settings to flags, and gives them their defaults.
func (p *Probing) AddFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&p.Interval, "cluster-status-update-frequency", 5*time.Second, "How often a member is probed.")
	flags.DurationVar(&p.FailureThreshold, "cluster-failure-threshold", 30*time.Second, "How long a member must fail its probes before it is no longer Ready.")
	flags.DurationVar(&p.SuccessThreshold, "cluster-success-threshold", 30*time.Second, "How long a member that has failed must pass its probes before it is Ready again.")
}

// Validate refuses an interval at which probes would never pause.
func (p *Probing) Validate() error {
	if p.Interval <= 0 {
		return fmt.Errorf("--cluster-status-update-frequency: %s is no interval: give one such as 5s", p.Interval)
	}
	return nil
}

// thresholdMet reports whether probes have passed, or failed, for long enough to decide a cluster's readiness. A cluster that has
// never answered before is Ready as soon as one probe passes.
func (p *Probing) thresholdMet(cluster *clusterv1alpha1.Cluster, passed bool, lasted time.Duration) bool {
	switch {
	case passed == isReady(cluster):
		return true
	case passed:
		return lasted >= p.SuccessThreshold || cluster.Status.KubernetesVersion == ""
	default:
		return lasted >= p.FailureThreshold
	}
}

// streak is a run of probes with one outcome.
type streak struct {
	passed bool
	since  time.Time
}

// extend notes a probe, and returns how long its outcome has lasted.
func (s *streak) extend(passed bool, now time.Time) time.Duration {
	if s.since.IsZero() || s.passed != passed {
		*s = streak{passed, now}
	}
	return now.Sub(s.since)
}
