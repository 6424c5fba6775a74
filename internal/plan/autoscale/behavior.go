package autoscale

import (
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

// Restraint is why a recommendation was not followed. Each is the reason that Kubernetes gives in a condition.
type Restraint string

// The restraints of a stabilization window, of the policies, and of the bounds.
const (
	ScaleUpStabilized   Restraint = "ScaleUpStabilized"
	ScaleDownStabilized Restraint = "ScaleDownStabilized"
	ScaleUpLimit        Restraint = "ScaleUpLimit"
	ScaleDownLimit      Restraint = "ScaleDownLimit"
	TooManyReplicas     Restraint = "TooManyReplicas"
	TooFewReplicas      Restraint = "TooFewReplicas"
)

// Decision is the number of replicas that the template should have, and why that differs from the recommendation.
type Decision struct {
	Replicas int32
	// Stabilized is set if a stabilization window changed the recommendation, and Limited if a scaling policy or a bound did.
	Stabilized, Limited Restraint
}

// History records one autoscaler's recent recommendations and changes. An empty History treats the current replicas as just
// recommended, so after a restart the autoscaler waits for a whole stabilization window.
type History struct {
	recommendations, changes []entry
}

type entry struct {
	at       time.Time
	replicas int32
}

// within returns the entries, which are in order, of the last seconds.
func within(entries []entry, seconds int32, now time.Time) []entry {
	for len(entries) > 0 && now.Sub(entries[0].at) >= time.Duration(seconds)*time.Second {
		entries = entries[1:]
	}
	return entries
}

// Decide records a recommendation, and returns how far to follow it. The spec is defaulted and valid.
func (h *History) Decide(spec *autoscalingv1alpha1.FederatedHPASpec, current, recommended int32, now time.Time) Decision {
	up, down := spec.Behavior.ScaleUp, spec.Behavior.ScaleDown
	d := Decision{Replicas: h.stabilize(*up.StabilizationWindowSeconds, *down.StabilizationWindowSeconds, current, recommended, now)}
	switch {
	case d.Replicas < recommended:
		d.Stabilized = ScaleUpStabilized
	case d.Replicas > recommended:
		d.Stabilized = ScaleDownStabilized
	}

	var longest int32
	for _, policy := range slices.Concat(up.Policies, down.Policies) {
		longest = max(longest, policy.PeriodSeconds)
	}
	h.changes = within(h.changes, longest, now)
	confine := func(least, most int32, tooFew, tooMany Restraint) {
		if d.Replicas < least {
			d.Replicas, d.Limited = least, tooFew
		} else if d.Replicas > most {
			d.Replicas, d.Limited = most, tooMany
		}
	}
	confine(h.reach(down, -1, current, now), h.reach(up, +1, current, now), ScaleDownLimit, ScaleUpLimit)
	confine(*spec.MinReplicas, spec.MaxReplicas, TooFewReplicas, TooManyReplicas)
	return d
}

// Scaled records a change that was made, for the policies to count.
func (h *History) Scaled(from, to int32, now time.Time) {
	h.changes = append(h.changes, entry{now, to - from})
}

// stabilize scales up only to the lowest recommendation in the scale-up window, and down only to the highest in the scale-down
// window.
func (h *History) stabilize(upSeconds, downSeconds, current, recommended int32, now time.Time) int32 {
	if h.recommendations == nil {
		h.recommendations = []entry{{now, current}}
	}
	lowest, highest := recommended, recommended
	for _, e := range within(h.recommendations, upSeconds, now) {
		lowest = min(lowest, e.replicas)
	}
	for _, e := range within(h.recommendations, downSeconds, now) {
		highest = max(highest, e.replicas)
	}
	h.recommendations = append(within(h.recommendations, max(upSeconds, downSeconds), now), entry{now, recommended})
	return min(max(current, lowest), highest)
}

// reach returns the furthest that the policies let the replicas go now, upwards (+1) or downwards (-1).
func (h *History) reach(rules *autoscalingv2.HPAScalingRules, direction float64, current int32, now time.Time) int32 {
	if *rules.SelectPolicy == autoscalingv2.DisabledPolicySelect {
		return current
	}
	var steps []float64
	for _, policy := range rules.Policies {
		var changed float64
		for _, change := range within(h.changes, policy.PeriodSeconds, now) {
			changed += float64(change.replicas)
		}
		allowed := float64(policy.Value)
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			allowed = math.Ceil((float64(current) - changed) * allowed / 100)
		}
		steps = append(steps, max(0, allowed-direction*changed))
	}
	step := slices.Max(steps)
	if *rules.SelectPolicy == autoscalingv2.MinChangePolicySelect {
		step = slices.Min(steps)
	}
	return count(float64(current) + direction*step)
}
