package claim

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Decision says who owns a template.
type Decision struct {
	// Owner is nil if no policy may claim the template.
	Owner policyv1alpha1.Propagator
	// Why is a sentence on why Owner won, or why there is none.
	Why string
	// Lost lists the other policies that match, best first. For a host object or a Helm release's record the list may have
	// entries even if there is no Owner.
	Lost []Loss
}

// Loss is a policy that matches a template but does not own it.
type Loss struct {
	Policy policyv1alpha1.Propagator
	Why    string
}

// Decide says which policy owns a template. Current is the policy that has owned it so far, or the zero reference. OnHost says
// that the template is a host object.
func (x *Index) Decide(template *unstructured.Unstructured, current policyv1alpha1.PolicyReference, onHost bool) Decision {
	allowed, refused := x.sift(template, onHost)
	d := decide(allowed, current)
	for _, c := range refused {
		if !slices.ContainsFunc(allowed, func(a Candidate) bool { return a.Policy == c.Policy }) {
			d.Lost = append(d.Lost, Loss{c.Policy, c.refusal})
		}
	}
	if d.Owner == nil && len(d.Lost) > 0 {
		d.Why = d.Lost[0].Why
	}
	return d
}

// sift returns the policies with a matching selector that may claim the template, and those with one that may not. Both are ranked.
func (x *Index) sift(template *unstructured.Unstructured, onHost bool) (allowed, refused []Candidate) {
	for _, r := range x.lookUp(template) {
		c := r.Candidate
		if c.refusal = r.whyRefused(template, onHost); c.refusal == "" {
			allowed = append(allowed, c)
		} else {
			refused = append(refused, c)
		}
	}
	return ranked(allowed), ranked(refused)
}

func decide(candidates []Candidate, current policyv1alpha1.PolicyReference) Decision {
	if len(candidates) == 0 {
		return Decision{Why: "no policy matches it"}
	}
	winner, why := choose(candidates, current)
	owner := candidates[winner]
	d := Decision{Owner: owner.Policy, Why: why}
	for i, c := range candidates {
		switch {
		case i > winner:
			d.Lost = append(d.Lost, Loss{c.Policy, describe(owner) + " " + advantage(owner, c)})
		case i < winner && preempts(c):
			d.Lost = append(d.Lost, Loss{c.Policy, describe(owner) + " has the claim, and preemption needs a higher priority"})
		case i < winner:
			d.Lost = append(d.Lost, Loss{c.Policy, describe(owner) + " has the claim, and this policy's preemption is not Always"})
		}
	}
	return d
}

// choose returns the position of the owner among ranked candidates, and why it is the owner.
func choose(candidates []Candidate, current policyv1alpha1.PolicyReference) (int, string) {
	currentAt := slices.IndexFunc(candidates, func(c Candidate) bool { return Reference(c.Policy) == current })
	if currentAt > 0 {
		owner := candidates[currentAt]
		for i, c := range candidates[:currentAt] {
			if preempts(c) && compareScopeAndPriority(c, owner) < 0 {
				return i, fmt.Sprintf("it preempts %s, as it %s", describe(owner), advantage(c, owner))
			}
		}
		return currentAt, fmt.Sprintf("it selects the template by %s and has the claim, which no better policy preempts", owner.Closeness)
	}
	best := candidates[0]
	if len(candidates) == 1 {
		return 0, fmt.Sprintf("it selects the template by %s, and no other policy can claim it", best.Closeness)
	}
	return 0, fmt.Sprintf("it beats %s, as it %s", describe(candidates[1]), advantage(best, candidates[1]))
}

// ranked sorts candidates best first, and keeps each policy's closest match.
func ranked(candidates []Candidate) []Candidate {
	byName := func(a, b Candidate) int { return cmp.Compare(a.Policy.GetName(), b.Policy.GetName()) }
	closest := func(a, b Candidate) int { return cmp.Compare(b.Closeness, a.Closeness) }

	slices.SortFunc(candidates, func(a, b Candidate) int { return cmp.Or(compareScopeAndPriority(a, b), byName(a, b), closest(a, b)) })
	candidates = slices.CompactFunc(candidates, func(a, b Candidate) bool { return a.Policy == b.Policy })
	slices.SortFunc(candidates, func(a, b Candidate) int { return cmp.Or(compareScopeAndPriority(a, b), closest(a, b), byName(a, b)) })
	return candidates
}

// compareScopeAndPriority orders candidates by the two things that let one policy preempt another: scope, and then priority.
func compareScopeAndPriority(a, b Candidate) int {
	switch {
	case namespaced(a.Policy) == namespaced(b.Policy):
		return cmp.Compare(priority(b), priority(a))
	case namespaced(a.Policy):
		return -1
	default:
		return 1
	}
}

// advantage says why a ranks above b, as a phrase that follows a's name.
func advantage(a, b Candidate) string {
	switch {
	case namespaced(a.Policy) != namespaced(b.Policy):
		return "is namespaced, which outranks any cluster policy"
	case priority(a) != priority(b):
		return fmt.Sprintf("has the higher priority (%d against %d)", priority(a), priority(b))
	case a.Closeness != b.Closeness:
		return fmt.Sprintf("has the closer selector (by %s against by %s)", a.Closeness, b.Closeness)
	default:
		return "comes first by name, all else being equal"
	}
}

func describe(c Candidate) string { return Reference(c.Policy).Kind + " " + c.Policy.GetName() }

func namespaced(p policyv1alpha1.Propagator) bool { return p.GetNamespace() != "" }

func priority(c Candidate) int32 { return c.Policy.GetSpec().Priority }

func preempts(c Candidate) bool { return c.Policy.GetSpec().Preemption == policyv1alpha1.PreemptAlways }
