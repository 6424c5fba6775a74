package overview

import (
	"maps"
	"reflect"
	"slices"
)

// Patch is the difference between two overviews. It is zero if they are equal.
type Patch struct {
	Source    *Source            `json:"source,omitempty"`
	Summary   *Summary           `json:"summary,omitempty"`
	Troubles  Changes[*Trouble]  `json:"troubles,omitzero"`
	Clusters  Changes[*Cluster]  `json:"clusters,omitzero"`
	Workloads Changes[*Workload] `json:"workloads,omitzero"`
	Rollouts  Changes[*Rollout]  `json:"rollouts,omitzero"`
	Drift     Changes[*Drift]    `json:"drift,omitzero"`
}

// Changes are the rows of a list that are new or differ, and the IDs of those that are gone.
type Changes[T entry] struct {
	Put  []T      `json:"put,omitempty"`
	Drop []string `json:"drop,omitempty"`
}

// Diff returns what has changed.
func Diff(from, to *Overview) Patch {
	p := Patch{
		Troubles: changes(from.Troubles, to.Troubles), Clusters: changes(from.Clusters, to.Clusters), Workloads: changes(from.Workloads, to.Workloads),
		Rollouts: changes(from.Rollouts, to.Rollouts), Drift: changes(from.Drift, to.Drift),
	}
	if !reflect.DeepEqual(from.Source, to.Source) {
		p.Source = &to.Source
	}
	if from.Summary != to.Summary {
		p.Summary = &to.Summary
	}
	return p
}

// Empty reports whether nothing has changed.
func (p Patch) Empty() bool { return reflect.ValueOf(p).IsZero() }

func changes[T entry](from, to []T) (c Changes[T]) {
	old := make(map[string]T, len(from))
	for _, e := range from {
		old[e.row().ID] = e
	}
	for _, e := range to {
		// Most rows are the same pointer in both overviews, so DeepEqual returns at once.
		if !reflect.DeepEqual(old[e.row().ID], e) {
			c.Put = append(c.Put, e)
		}
		delete(old, e.row().ID)
	}
	c.Drop = slices.Sorted(maps.Keys(old))
	return c
}
