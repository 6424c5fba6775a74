package schedule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skein-dev/skein/internal/plan/tenancy"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// These keep a Failure's message short in a large fleet: how many refusals or affinity groups it lists, how many clusters that
// lack capacity, and its length.
const (
	maxListed    = 5
	maxShortages = 10
	maxMessage   = 8000
)

// attempt is the outcome of trying one affinity group.
type attempt struct {
	group      string
	candidates []candidate // one for each cluster of the fleet
	failure    *Failure
}

func (a *attempt) shares() []workv1alpha2.TargetCluster {
	chosen := 0
	for i := range a.candidates {
		if a.candidates[i].chosen {
			chosen++
		}
	}
	shares := slices.Grow([]workv1alpha2.TargetCluster(nil), chosen)
	for i := range a.candidates {
		if c := &a.candidates[i]; c.chosen {
			shares = append(shares, workv1alpha2.TargetCluster{Name: c.cluster.Name, Replicas: int32(c.share)})
		}
	}
	return shares
}

// verdicts explains an attempt that succeeded.
func (a *attempt) verdicts() []Verdict {
	verdicts := make([]Verdict, len(a.candidates))
	for i := range a.candidates {
		c := &a.candidates[i]
		verdicts[i] = Verdict{Cluster: c.cluster.Name, Chosen: c.chosen, Reason: c.reason(c)}
		if c.chosen {
			verdicts[i].Replicas = int32(c.share)
		}
	}
	return verdicts
}

// verdictsKeeping explains shares that were left as they were, for the given cause.
func (a *attempt) verdictsKeeping(shares []workv1alpha2.TargetCluster, cause string) []Verdict {
	kept := make(map[string]int32, len(shares))
	for _, share := range shares {
		kept[share.Name] = share.Replicas
	}
	verdicts := make([]Verdict, len(a.candidates))
	for i := range a.candidates {
		c, v := &a.candidates[i], &verdicts[i]
		v.Cluster = c.cluster.Name
		v.Replicas, v.Chosen = kept[v.Cluster]
		switch {
		case v.Chosen && !c.eligible:
			v.Reason = fmt.Sprintf("it keeps its share although %s: %s", c.reason(c), cause)
		case v.Chosen && c.short != nil:
			v.Reason = fmt.Sprintf("it keeps its share: %s (%s)", c.short(c), cause)
		case v.Chosen:
			v.Reason = "it keeps its share: " + cause
		case c.short != nil:
			v.Reason = fmt.Sprintf("%s (%s)", c.short(c), cause)
		case c.eligible:
			v.Reason = "it is eligible, but " + cause
		default:
			v.Reason = c.reason(c)
		}
	}
	return verdicts
}

// refusals says why no cluster is eligible. It names none that is outside the limit.
func (a *attempt) refusals(limit tenancy.Limit) string {
	var listed []string
	total := 0
	for i := range a.candidates {
		if c := &a.candidates[i]; limit.Allows(c.cluster) {
			if total++; total <= maxListed {
				listed = append(listed, c.cluster.Name+": "+c.reason(c))
			}
		}
	}
	switch {
	case total == 0 && limit.Limits():
		return "no cluster is eligible: " + limit.Summary()
	case total == 0:
		return "the fleet has no clusters; add one with skein join"
	case limit.Limits():
		return fmt.Sprintf("no cluster is eligible (%s), and %s", abridge(listed, total), limit.Summary())
	}
	return fmt.Sprintf("no cluster is eligible (%s)", abridge(listed, total))
}

// shortages says, in brackets, what the clusters that have too little capacity lack. It is empty if there are none.
func (a *attempt) shortages() string {
	var listed []string
	total := 0
	for i := range a.candidates {
		if c := &a.candidates[i]; c.short != nil {
			if total++; total <= maxShortages {
				listed = append(listed, c.cluster.Name+": "+c.short(c))
			}
		}
	}
	if total == 0 {
		return ""
	}
	return " (" + abridge(listed, total) + ")"
}

// abridge joins the first few of total items.
func abridge(listed []string, total int) string {
	text := strings.Join(listed, "; ")
	if total > len(listed) {
		text += fmt.Sprintf("; and %d more", total-len(listed))
	}
	return text
}
