package scheduler

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/skein-dev/skein/internal/plan/placement"
)

// Options are the operator's choices.
type Options struct {
	placement.Settings
	// EvictionRate is how many templates may be evicted in a second.
	EvictionRate float64
}

// AddFlags binds to flags the options that --controllers does not set.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	defaults := placement.DefaultSettings().Failover
	flags.Float64Var(&o.EvictionRate, "eviction-rate", 2, "How many templates may be evicted in a second, in the whole fleet.")
	flags.DurationVar(&o.Failover.SettleTime, "eviction-settle-time", defaults.SettleTime,
		"How long after a member's readiness changes evictions wait, to see whether the other members follow.")
	flags.DurationVar(&o.Failover.UnschedulableTime, "unschedulable-threshold", defaults.UnschedulableTime,
		"How long replicas that are divided by capacity may wait for a node before they move to another member, or 0 for ever.")
}

// Validate refuses a rate at which nothing would ever be evicted.
func (o *Options) Validate() error {
	if o.EvictionRate > 0 {
		return nil
	}
	return fmt.Errorf("--eviction-rate: %v is no rate: give one above 0, such as 0.5", o.EvictionRate)
}
