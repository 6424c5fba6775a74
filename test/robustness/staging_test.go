package robustness

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// This file checks that a cluster which is not yet due gets nothing new and loses nothing. The Pull member is behind gated's
// approval, never leaves the fleet, and never loses its place in the guarded release. So only an approval can change that release there.

// everywhere has a policy place the guarded release in every cluster, whatever its taints.
func everywhere(policy *policyv1alpha1.PropagationPolicy) *policyv1alpha1.PropagationPolicy {
	policy.Spec.ResourceSelectors = nil
	for _, r := range guarded {
		policy.Spec.ResourceSelectors = append(policy.Spec.ResourceSelectors, r.selector())
	}
	policy.Spec.Placement = policyv1alpha1.Placement{ClusterTolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	return policy
}

// An approval is of one revision, so it covers only the writes that were sent before that was recorded.
type approval struct{ sent, recorded time.Time }

func approvalOf(policy *fleetv1alpha1.RolloutPolicy, now time.Time) approval {
	a := approval{sent: now}
	for _, r := range policy.Status.History {
		if r.Revision == policy.Status.Revision {
			a.recorded = r.Time.Add(time.Second) // The API keeps whole seconds.
		}
	}
	return a
}

// approved reports whether a write was due in the Pull member at t: it is older than gated, or an approval had covered it.
func (p *past) approved(w write, t time.Time) bool {
	return w.step < p.writes[gated][0].step || slices.ContainsFunc(p.approvals, func(a approval) bool {
		return w.from.Before(a.recorded) && w.from.Before(a.sent) && a.sent.Before(t)
	})
}

// judgeStaging looks at every creation, edit and deletion of the guarded release in the Pull member.
func (p *past) judgeStaging(lives []life) error {
	if len(p.writes[gated]) == 0 {
		return nil
	}
	var errs []error
	for _, l := range lives {
		if l.member != pullMember || l.ref != theme && !slices.Contains(guarded, l.ref) {
			continue
		}
		for _, c := range l.changes {
			wrote := func(w write) bool { return !w.deletes() && content(w.object) == c.content && p.approved(w, c.seen) }
			if c.content != absent && !slices.ContainsFunc(p.writes[l.ref], wrote) && !p.releaseEnded(c.seen) {
				errs = append(errs, staging.broken("%s got %s at %s, which nobody had approved", l.place, c.content, c.seen.Format(clock)))
			}
		}
		if !l.alive() && !l.lost && !p.dueToGo(l) {
			errs = append(errs, staging.broken("%s (%s) was deleted at %s, which nobody had approved", l.place, versionOf(l.object), l.ended.Format(clock)))
		}
	}
	return errors.Join(errs...)
}

func (p *past) dueToGo(l life) bool {
	approved := func(w write) bool { return p.approved(w, l.ended) }
	userGone := func(user ref) bool {
		return slices.ContainsFunc(p.during(user, span{p.lastRest(l.seen()), l.ended}), func(w write) bool { return w.deletes() && approved(w) })
	}
	// A rollback takes back only what an approval had let in.
	addition := stepOf(versionOf(l.object)) > p.writes[gated][0].step && p.mayBeTakenBack(l)
	return slices.ContainsFunc(p.deletions(l.ref, versionOf(l.object), l.ended), approved) || slices.ContainsFunc(users[l.ref], userGone) ||
		addition || p.releaseEnded(l.ended)
}

// releaseEnded reports whether the clearing up had begun on the release by t. To remove or to withdraw it needs no approval.
func (p *past) releaseEnded(t time.Time) bool {
	return slices.ContainsFunc([]ref{banner, banner.policy(), gated}, func(r ref) bool { return p.deletedDuring(r, span{to: t}) })
}

func TestAClusterBehindTheGateChangesOnlyByWhatWasApproved(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
	// A write's step is the second at which it is made. The first release is of step 1, and the copy changes or goes at 100.
	put := func(second int, r ref, version string) func(*past) {
		return func(p *past) {
			p.add(r, write{span: span{from: at(second)}, object: newTemplate(r, version, 1), step: second, acknowledged: true}, at(second))
		}
	}
	del := func(second int, r ref) func(*past) {
		return func(p *past) { p.add(r, write{span: span{from: at(second)}, step: second}, at(second)) }
	}
	allow := func(second, recorded int) func(*past) {
		status := fleetv1alpha1.RolloutStatus{Revision: 2, History: []fleetv1alpha1.RolloutRevision{{Revision: 2, Time: metav1.NewTime(at(recorded))}}}
		return func(p *past) {
			p.approvals = append(p.approvals, approvalOf(&fleetv1alpha1.RolloutPolicy{Status: status}, at(second)))
		}
	}
	type story = []func(*past)

	for name, c := range map[string]struct {
		copy    ref
		story   story
		becomes string
		refused bool
	}{
		"an edit":                           {banner, story{put(20, banner, "v20")}, "v20", true},
		"an approved edit":                  {banner, story{put(20, banner, "v20"), allow(40, 30)}, "v20", false},
		"an edit that is approved too late": {banner, story{put(20, banner, "v20"), allow(110, 30)}, "v20", true},
		"an edit after the revision":        {banner, story{put(35, banner, "v35"), allow(40, 30)}, "v35", true},
		"a new template":                    {flyer, story{put(20, flyer, "v20")}, "v20", true},
		"an approved new template":          {flyer, story{put(20, flyer, "v20"), allow(40, 30)}, "v20", false},
		"an edit of a dependency":           {theme, story{put(20, theme, "v20")}, "v20", true},
		"a deletion":                        {leaflet, story{del(20, leaflet)}, absent, true},
		"an approved deletion":              {leaflet, story{del(20, leaflet), allow(40, 30)}, absent, false},
		"a deletion after the approval":     {leaflet, story{allow(40, 30), del(50, leaflet)}, absent, true},
		"a deletion of a dependency's user": {theme, story{del(20, kiosk)}, absent, true},
		"an approved deletion of its user":  {theme, story{del(20, kiosk), allow(40, 30)}, absent, false},
		"a withdrawal":                      {leaflet, story{del(20, banner.policy())}, absent, false},
	} {
		p := newPast()
		for _, r := range firstRelease {
			put(1, r, "v1")(p)
		}
		policy := newRolloutPolicy(gated, "member1", guarded...)
		policy.Spec.OnFailure = fleetv1alpha1.FailureRollback
		p.add(gated, write{span: span{from: at(10)}, object: policy, step: 10, acknowledged: true}, at(10))
		for _, happen := range c.story {
			happen(p)
		}
		l := life{place: place{pullMember, c.copy}, object: newTemplate(c.copy, c.becomes, 1), changes: []change{{seen: at(100), content: c.becomes}}}
		if c.becomes == absent {
			l.object, l.changes, l.ended = newTemplate(c.copy, "v1", 1), []change{{seen: at(2), content: "v1"}}, at(100)
		}
		if err := p.judgeStaging([]life{l}); (err != nil) != c.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
