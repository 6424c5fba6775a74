package robustness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	// greenLimit is how long the hub may go on reporting as applied, healthy or ready what a member contradicts. It covers a probe
	// that times out, the threshold after it, and a busy machine.
	greenLimit = 20 * time.Second
	// auditInterval is the pause between two readings of the hub.
	auditInterval = 400 * time.Millisecond
)

// An auditor compares the hub's good news with the members all through a history, also amid its faults.
type auditor struct {
	mu sync.Mutex
	// open are the faults that have not ended. wentBack is true once a store has been put back.
	open     []fault
	wentBack bool
	// since has the time at which each false claim was first seen, for as long as it is seen without a break.
	since  map[string]time.Time
	breach error
	// longest is the longest time for which a false claim was seen.
	longest time.Duration
}

// follow takes note of the faults so far.
func (a *auditor) follow(p *past) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open = nil
	for _, f := range p.faults {
		if f.to.IsZero() {
			a.open = append(a.open, f.fault)
		}
		a.wentBack = a.wentBack || f.harm == goBack
	}
}

func (a *auditor) verdict() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.breach
}

// record takes the false claims of one reading. No time counts while the hub's own processes are faulted, since nothing can then
// correct a status. A fault of a member, of its agent or of the link to either is no excuse.
func (a *auditor) record(now time.Time, claims []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if slices.ContainsFunc(a.open, func(f fault) bool { return !strings.HasPrefix(f.target, "member") }) {
		claims = nil
	}
	before := a.since
	a.since = map[string]time.Time{}
	for _, claim := range claims {
		first, seen := before[claim]
		if !seen {
			first = now
		}
		a.since[claim], a.longest = first, max(a.longest, now.Sub(first))
		if now.Sub(first) > greenLimit && a.breach == nil {
			a.breach = falseGreen.broken("since %s, for more than %s, %s", first.Format(clock), greenLimit, claim)
		}
	}
}

func (a *auditor) dead(member string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(a.open, fault{kill, member})
}

// audit reads the hub until ctx ends.
func (p *player) audit(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, answerLimit)
		defer cancel()
		stored, err := list(ctx, p.fleet.hub, p.namespace.name, "ResourceBinding", "PropagationPolicy", "Deployment", "StatefulSet", "ConfigMap", "Secret")
		if err != nil {
			p.auditor.record(time.Now(), nil) // A hub that does not answer claims nothing.
			return
		}
		r := newReading(stored, p.lives(), p.auditor.dead)
		p.auditor.record(time.Now(), r.falseClaims())
		p.auditGenerations(ctx, r)
	}, auditInterval)
}

// auditGenerations allows no time at all for a claim that names its template's present generation: the member must already have it.
func (p *player) auditGenerations(ctx context.Context, r reading) {
	for _, b := range r.bindings {
		template := r.hub[templateOf(b)]
		if template == nil || template.GetGeneration() == 0 || template.GetUID() != b.Spec.Resource.UID || template.GetGeneration() != b.Status.TemplateGeneration {
			continue
		}
		for _, item := range b.Status.AggregatedStatus {
			at := place{item.ClusterName, templateOf(b)}
			if !item.Applied || versionOf(r.held[at]) == versionOf(template) {
				continue
			}
			held, _ := get(ctx, p.members[at.member], at.ref) // A witness may lag. A member that is down, or has lost the copy since, proves nothing.
			p.auditor.mu.Lock()
			if held != nil && stepOf(versionOf(held)) < stepOf(versionOf(template)) && !p.auditor.wentBack && p.auditor.breach == nil {
				p.auditor.breach = falseGreen.broken("generation %d (%s) is said to be applied, and %s still holds %s", template.GetGeneration(), content(template), at, content(held))
			}
			p.auditor.mu.Unlock()
		}
	}
}

func templateOf(b *workv1alpha2.ResourceBinding) ref {
	return ref{b.Spec.Resource.Kind, b.Spec.Resource.Name}
}

// A reading is what the hub says at one moment, and what the witnesses last saw in the members.
type reading struct {
	hub      map[ref]client.Object
	bindings []*workv1alpha2.ResourceBinding
	held     map[place]client.Object
	dead     func(member string) bool
}

func newReading(stored []client.Object, lives []life, dead func(string) bool) reading {
	r := reading{hub: map[ref]client.Object{}, held: map[place]client.Object{}, dead: dead}
	for _, obj := range stored {
		if b, ok := obj.(*workv1alpha2.ResourceBinding); ok {
			r.bindings = append(r.bindings, b)
		} else {
			r.hub[refOf(obj)] = obj
		}
	}
	for _, l := range lives {
		if l.alive() {
			r.held[l.place] = l.object
		}
	}
	return r
}

// falseClaims words each claim in the same way for as long as it lasts.
func (r reading) falseClaims() (claims []string) {
	for _, b := range r.bindings {
		template := r.hub[templateOf(b)]
		if template == nil || template.GetDeletionTimestamp() != nil {
			continue
		}
		policy, _ := r.hub[templateOf(b).policy()].(*policyv1alpha1.PropagationPolicy)
		ready := policy != nil && meta.IsStatusConditionPresentAndEqual(policy.Status.Conditions, policyv1alpha1.ConditionReady, metav1.ConditionTrue)
		fullyApplied := meta.IsStatusConditionTrue(b.Status.Conditions, workv1alpha2.ConditionFullyApplied)
		for _, item := range b.Status.AggregatedStatus {
			at := place{item.ClusterName, templateOf(b)}
			placed := slices.ContainsFunc(b.Spec.Clusters, func(share workv1alpha2.TargetCluster) bool { return share.Name == at.member })
			outdated, broken := versionOf(r.held[at]) != versionOf(template), !r.works(at)
			for claim, isFalse := range map[string]bool{
				"is said to be applied, and lacks " + versionOf(template):         item.Applied && outdated,
				"counts as FullyApplied, and lacks " + versionOf(template):        placed && fullyApplied && outdated,
				"is said to be healthy, and does not work":                        item.Health == workv1alpha2.ResourceHealthy && broken,
				"counts as Ready in its policy, and lacks " + versionOf(template): placed && ready && outdated,
				"counts as Ready in its policy, and does not work":                placed && ready && broken,
			} {
				if isFalse {
					claims = append(claims, fmt.Sprint(at, " ", claim))
				}
			}
		}
	}
	return claims
}

func (r reading) works(at place) bool {
	d, isDeployment := r.held[at].(*appsv1.Deployment)
	return !r.dead(at.member) && r.held[at] != nil && (!isDeployment || rolledOut(d))
}

// awaitDoubt waits until the hub no longer calls a copy healthy, for as long as the auditor allows.
type awaitDoubt struct{ at place }

func (a awaitDoubt) String() string { return fmt.Sprintf("await doubt of %s", a.at) }

func (a awaitDoubt) play(ctx context.Context, p *player) error {
	return p.await(ctx, func(ctx context.Context) error {
		stored, err := list(ctx, p.fleet.hub, p.namespace.name, "ResourceBinding")
		for _, b := range newReading(stored, nil, nil).bindings {
			for _, item := range b.Status.AggregatedStatus {
				if (place{item.ClusterName, templateOf(b)}) == a.at && item.Health == workv1alpha2.ResourceHealthy {
					return honestStatus.broken("%s is still said to be healthy", a.at)
				}
			}
		}
		return err
	})
}
