package placement

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/plan/failover"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Settings are the operator's options that affect a plan. They come from the controller's flags.
type Settings struct {
	// Namespaces says that namespaces go to every cluster without a policy.
	Namespaces bool
	// Exposures says that a Service is sent to the providers and consumers of its MultiClusterService.
	Exposures bool
	Failover  failover.Settings
}

// DefaultSettings returns the settings of a controller that was given no flags.
func DefaultSettings() Settings {
	return Settings{Namespaces: true, Exposures: true, Failover: failover.Settings{SettleTime: 20 * time.Second, UnschedulableTime: 5 * time.Minute}}
}

// Published returns the settings in the form that the controller stores in the Fleet's status.
func (s Settings) Published() *fleetv1alpha1.SchedulerSettings {
	return &fleetv1alpha1.SchedulerSettings{
		PropagateNamespaces:    s.Namespaces,
		PropagateServices:      s.Exposures,
		EvictForTaints:         !s.Failover.IgnoreTaints,
		EvictForHealth:         !s.Failover.IgnoreHealth,
		RemoveEvictedCopies:    !s.Failover.KeepOldCopies,
		EvictionSettleTime:     metav1.Duration{Duration: s.Failover.SettleTime},
		UnschedulableThreshold: metav1.Duration{Duration: s.Failover.UnschedulableTime},
	}
}

// SettingsOf reads the settings from a Fleet. They are the defaults until a controller has stored its own.
func SettingsOf(fleet *fleetv1alpha1.Fleet) Settings {
	s := fleet.Status.Scheduler
	if s == nil {
		return DefaultSettings()
	}
	return Settings{Namespaces: s.PropagateNamespaces, Exposures: s.PropagateServices, Failover: failover.Settings{
		IgnoreTaints:      !s.EvictForTaints,
		IgnoreHealth:      !s.EvictForHealth,
		KeepOldCopies:     !s.RemoveEvictedCopies,
		SettleTime:        s.EvictionSettleTime.Duration,
		UnschedulableTime: s.UnschedulableThreshold.Duration,
	}}
}
