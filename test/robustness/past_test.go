package robustness

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// lag is how long Skein may go on acting on an object that has been replaced, while nothing is faulted.
const lag = 5 * time.Second

// A past is what a history has done to the fleet, and when. The player writes it from its own requests, and asks Skein nothing.
type past struct {
	// writes has each write that was not refused, in order.
	writes map[ref][]write
	faults []faulted
	// rests are the moments at which the fleet had caught up with every write.
	rests []time.Time
	// approvals has each approval of gated that was not refused.
	approvals []approval
	// swept are the copies that the history itself deleted in a member.
	swept sets.Set[types.UID]
	// hold lasts from a restore of the hub to the operator's release, and reviewed is what the operator agreed to delete.
	hold     span
	reviewed sets.Set[place]
}

func newPast() *past {
	return &past{writes: map[ref][]write{}, swept: sets.New[types.UID](), reviewed: sets.New[place]()}
}

// A write gives an object a state, or deletes it. Its span is the time in which the hub may have had that state.
type write struct {
	span
	// object is nil for a deletion.
	object       client.Object
	cascade      metav1.DeletionPropagation
	step         int
	acknowledged bool
}

type faulted struct {
	fault
	span
}

// A span has not begun if from is zero, and has not ended if to is.
type span struct{ from, to time.Time }

func (s span) overlaps(other span) bool {
	return !s.from.IsZero() && (s.to.IsZero() || !s.to.Before(other.from)) && (other.to.IsZero() || !other.to.Before(s.from))
}

func (s span) has(t time.Time) bool { return s.overlaps(span{t, t}) }

// add enters a write. An unanswered one may be stored at any time until another replaces the version that it names.
func (p *past) add(r ref, w write, now time.Time) {
	for i, earlier := range p.writes[r] {
		if w.acknowledged && w.object != nil && earlier.to.IsZero() {
			p.writes[r][i].to = now
		}
	}
	p.writes[r] = append(p.writes[r], w)
}

func (p *past) inflict(f fault) { p.faults = append(p.faults, faulted{f, span{from: time.Now()}}) }

func (p *past) mend(mended func(fault) bool) {
	for i, f := range p.faults {
		if f.to.IsZero() && mended(f.fault) {
			p.faults[i].to = time.Now()
		}
	}
}

// horizon returns the earliest moment whose state Skein may still be acting on at t: one lag before t or before the
// faults that lead up to it, but not before the last rest.
func (p *past) horizon(t time.Time) time.Time {
	from := t.Add(-lag)
	for _, f := range slices.Backward(p.faults) {
		if f.span.overlaps(span{from, t}) && f.from.Add(-lag).Before(from) {
			from = f.from.Add(-lag)
		}
	}
	for _, rest := range p.rests {
		if rest.After(from) && rest.Before(t) {
			from = rest
		}
	}
	return from
}

// lastRest returns the last rest before t, or the zero time.
func (p *past) lastRest(t time.Time) time.Time {
	for _, rest := range slices.Backward(p.rests) {
		if rest.Before(t) {
			return rest
		}
	}
	return time.Time{}
}

// during returns the states that an object may have had at some time in a span.
func (p *past) during(r ref, s span) []write {
	return slices.DeleteFunc(slices.Clone(p.writes[r]), func(w write) bool { return !w.overlaps(s) })
}

// deletions returns the deletions of a template that came after one of its versions, and were sent by t.
func (p *past) deletions(r ref, version string, t time.Time) []write {
	return slices.DeleteFunc(slices.Clone(p.writes[r]), func(w write) bool {
		return w.object != nil || w.step <= stepOf(version) || w.from.After(t)
	})
}

func (p *past) deletedDuring(r ref, s span) bool {
	return slices.ContainsFunc(p.during(r, s), write.deletes)
}

func (p *past) everDeleted(r ref) bool { return slices.ContainsFunc(p.writes[r], write.deletes) }

func (p *past) faultedDuring(s span, h harm, targets ...string) bool {
	return slices.ContainsFunc(p.faults, func(f faulted) bool {
		return f.harm == h && slices.Contains(targets, f.target) && f.span.overlaps(s)
	})
}

// hubWentBack reports whether the hub had been restored by t.
func (p *past) hubWentBack(t time.Time) bool { return span{from: p.hold.from}.has(t) }

func (w write) deletes() bool { return w.object == nil }

func (w write) orphans() bool { return w.cascade == metav1.DeletePropagationOrphan }

func (w write) cascades() bool { return w.deletes() && !w.orphans() }
