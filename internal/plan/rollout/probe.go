package rollout

import (
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	// maxAttempts is how many requests in a row must fail before their check does.
	maxAttempts = 3
	retryDelay  = 5 * time.Second
)

// Probe is one check of one cluster during one soak. It is comparable, and has all that a verdict depends on, so a reading never
// counts for another revision, another soak or an edited check.
type Probe struct {
	Revision       int64
	Cluster, Check string
	// Query still has its variable: see promql.Expand.
	Server, Query string
	// Min and Max are infinite if they are not set.
	Min, Max float64
	Interval time.Duration
	// From and Until are the ends of the soak.
	From, Until time.Time
}

// Answer is the outcome of one request.
type Answer struct {
	Value float64
	// Missing says why there is no value. It is "" if there is one.
	Missing string
	// Transient is true if the request failed in a way that another might not.
	Transient bool
}

// Reading is what the answers to a probe add up to. The zero value means that nothing has been asked.
type Reading struct {
	// Asked is when the latest request began.
	Asked time.Time
	// Misses is how many requests in a row have failed, up to the latest.
	Misses int
	// Passed is true if a value that was asked for at the end of the soak, or later, was within bounds, as were all before it.
	Passed bool
	// Failure says why the check has failed, if it has.
	Failure string
}

// Probes returns what must be measured for a policy as it is stored: each check of each cluster that soaks.
func Probes(spec *fleetv1alpha1.RolloutSpec, status *fleetv1alpha1.RolloutStatus) []Probe {
	if Ended(status.Phase) {
		return nil
	}
	var probes []Probe
	for _, c := range status.Clusters {
		i := slices.IndexFunc(spec.Stages, func(stage fleetv1alpha1.RolloutStage) bool { return stage.Name == c.Stage })
		if i >= 0 && c.Phase == fleetv1alpha1.ClusterSoaking {
			probes = append(probes, probesOf(spec.Stages[i], c)...)
		}
	}
	return probes
}

func probesOf(stage fleetv1alpha1.RolloutStage, c fleetv1alpha1.RolloutCluster) []Probe {
	if c.HealthySince == nil {
		return nil
	}
	var probes []Probe
	from := c.HealthySince.UTC() // Equal times are equal keys only in one location.
	for _, check := range stage.Checks {
		least, most := boundsOf(check)
		probes = append(probes, Probe{
			Revision: c.Revision, Cluster: c.Name, Check: check.Name, Server: check.Server, Query: check.Query, Min: least, Max: most,
			Interval: seconds(*check.WithDefaults().IntervalSeconds), From: from, Until: from.Add(seconds(*stage.WithDefaults().SoakSeconds)),
		})
	}
	return probes
}

// Due returns when to ask next. It returns false if the reading is final.
func (p Probe) Due(r Reading) (time.Time, bool) {
	switch next := r.Asked.Add(p.Interval); {
	case r.Passed || r.Failure != "":
		return time.Time{}, false
	case r.Asked.IsZero():
		return p.From, true
	case r.Misses > 0:
		return r.Asked.Add(retryDelay), true
	case next.Before(p.Until):
		return next, true
	}
	return p.Until, true
}

// Record returns the reading after the answer to a request that began at asked.
func (p Probe) Record(r Reading, asked time.Time, a Answer) Reading {
	next, bounds := Reading{Asked: asked}, describeBounds(p.Min, p.Max)
	switch {
	case a.Transient && r.Misses+1 < maxAttempts:
		next.Misses = r.Misses + 1
	case a.Transient:
		next.Failure = fmt.Sprintf("it must be %s, and has no value after %d attempts: %s", bounds, maxAttempts, a.Missing)
	case a.Missing != "":
		next.Failure = fmt.Sprintf("it must be %s, and has no value: %s", bounds, a.Missing)
	case a.Value >= p.Min && a.Value <= p.Max: // NaN is within no bounds.
		next.Passed = !asked.Before(p.Until)
	default:
		next.Failure = fmt.Sprintf("it must be %s, and is %v", bounds, a.Value)
	}
	return next
}

func boundsOf(check fleetv1alpha1.RolloutCheck) (least, most float64) {
	return ptr.Deref(check.Min, math.Inf(-1)), ptr.Deref(check.Max, math.Inf(1))
}

func describeBounds(least, most float64) string {
	switch {
	case math.IsInf(least, -1):
		return fmt.Sprint("at most ", most)
	case math.IsInf(most, 1):
		return fmt.Sprint("at least ", least)
	}
	return fmt.Sprintf("from %v to %v", least, most)
}
