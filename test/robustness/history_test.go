package robustness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// An action is a write or a fault.
type action interface {
	fmt.Stringer
	play(context.Context, *player) error
}

type step struct {
	action
	// hangUp, unless it is zero, is how soon the user stops waiting for the answer to a write.
	hangUp time.Duration
	// pause follows the action. A short one has the next action meet this one's effects on their way.
	pause time.Duration
}

// A history is all that a seed does to a fleet. It ends with faults still open.
type history []step

func (s step) String() string {
	if s.hangUp > 0 {
		return fmt.Sprintf("%s, and hang up after %s", s.action, s.hangUp)
	}
	return s.action.String()
}

func (h history) String() string {
	var text strings.Builder
	for i, s := range h {
		fmt.Fprintf(&text, "%3d  %s  (%s)\n", i, s, s.pause)
	}
	return text.String()
}

const (
	// rounds is how many writes follow the opening, which applies every template and policy.
	rounds = 36
	// faultsPerHistory is a mean.
	faultsPerHistory = 6
)

type generator struct {
	*rand.Rand
	history history
	ha      bool
	outages []outage

	// templates are those that the history writes, and placed those of them that have a policy of their own.
	templates, placed []ref
	// policies has the last one that was meant, for each template.
	policies map[ref]*policyv1alpha1.PropagationPolicy
	// These say what else it plays. Most cost seconds, so each history has only a few.
	suspensions, job, facts, goesBack bool
}

// An outage is a fault that lasts until a round.
type outage struct {
	fault
	until int
}

// generate returns the history of a seed, for a hub that is highly available or has the embedded store.
func generate(seed uint64, ha bool) history {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), ha: ha, policies: map[ref]*policyv1alpha1.PropagationPolicy{}}
	staged, memberGoesBack := seed%2 == 0, g.oneIn(10)
	hubGoesBack := g.oneIn(3) && !ha && !staged && !memberGoesBack
	g.goesBack, g.job, g.facts = memberGoesBack || hubGoesBack, g.oneIn(4), g.oneIn(5)
	g.chooseTemplates()
	g.opening(staged)

	// These are played once, each before a round.
	due := map[int][]func(){}
	at := func(round int, f func()) { due[round] = append(due[round], f) }
	switch victim := pick(g, members...); {
	case memberGoesBack:
		g.open(saveMember{victim})
		at(rounds/2+g.IntN(rounds/2), func() { g.interrupt(fault{goBack, victim}, 0) })
	case hubGoesBack:
		g.open(backUp{})
	case g.oneIn(3): // A member takes seconds to leave, so it does so early. Half of those that leave come back.
		leaver := pick(g, pushMembers...)
		at(g.IntN(rounds/4), func() { g.add(remove{object: ref{"Cluster", leaver}}) })
		if g.oneIn(2) {
			at(rounds*3/4, func() {
				g.restore(func(outage) bool { return true })
				g.add(join{leaver})
			})
		}
	}
	if staged {
		at(g.IntN(rounds), func() { g.add(apply{newTemplate(flyer, g.version(), 1)}) })
		at(g.IntN(rounds), func() { g.add(remove{object: leaflet}) })
	}
	if g.facts {
		round := g.IntN(rounds / 3)
		at(round, func() { g.interrupt(fault{loseNodes, pick(g, members...)}, round+rounds/3) })
	}
	if g.oneIn(6) && !hubGoesBack {
		at(g.IntN(rounds/4), func() { g.add(deleteHostNamespace{}) })
	}

	for round := range rounds {
		g.restore(func(o outage) bool { return o.until <= round })
		for _, f := range due[round] {
			f()
		}
		if staged && g.oneIn(3) {
			g.add(g.rolloutWrite())
		} else {
			g.add(g.write())
		}
		if g.oneIn(8) {
			g.history[len(g.history)-1].hangUp = g.millis(1, 12)
		}
		if g.oneIn(rounds / faultsPerHistory) {
			g.inflict(round + 2 + g.IntN(rounds/2))
		}
	}
	if hubGoesBack {
		for _, a := range []action{heal{}, settle{quiet: true}, restoreHub{}, releaseHold{}} {
			g.open(a)
		}
	}
	return g.history
}

func (g *generator) chooseTemplates() {
	g.templates = []ref{token, web, api, legacy, settings, notes}
	for _, group := range [][]ref{{files, archive}, {records}, {db}, {front}, {manual, keeper}} {
		if g.oneIn(3) {
			g.templates = append(g.templates, group...)
		}
	}
	g.placed = slices.DeleteFunc(slices.Clone(g.templates), func(r ref) bool { return users[r] != nil || r == front })
}

// opening applies every template and policy. Most histories then let them arrive, so that there is something to lose.
func (g *generator) opening(staged bool) {
	rests, suspensions := !g.oneIn(3) || g.job || g.goesBack, g.oneIn(3)
	g.suspensions = suspensions && !rests
	for _, r := range g.templates {
		g.open(insist{g.template(r)})
	}
	for _, r := range g.placed {
		g.open(insist{g.policy(r)})
	}
	if g.job {
		g.open(insist{g.template(once)})
		g.open(insist{g.policy(once)})
	}
	if staged {
		g.openRollouts()
	}
	if rests {
		g.open(settle{})
	}
	g.suspensions = suspensions
}

func (g *generator) open(a action) { g.history = append(g.history, step{action: a}) }

func (g *generator) add(a action) {
	g.history = append(g.history, step{action: a, pause: pick(g, g.millis(0, 20), g.millis(50, 300))})
}

func (g *generator) write() action {
	if g.job && g.oneIn(8) {
		return pick[action](g, sweep{pick(g, members...)}, sweep{pick(g, members...)}, g.policy(once))
	}
	switch n := g.IntN(100); {
	case n < 15:
		return g.template(pick(g, g.templates...))
	case n < 28:
		return edit{pick(g, g.templates...), g.version()}
	case n < 33:
		return release{edit{pick(g, web, api), g.version()}}
	case n < 42:
		return scale{g.pickFrom(g.templates, hasReplicas), g.Int32N(6)}
	case n < 52:
		return g.removal()
	case n < 69:
		return g.policy(pick(g, g.placed...))
	case n < 75:
		return g.typo(pick(g, g.placed...))
	case n < 77:
		// Without its policy keeper would freeze, at whichever version had arrived.
		return remove{object: g.pickFrom(g.placed, func(r ref) bool { return r != keeper }).policy()}
	case n < 83:
		return g.override(pick(g, "a", "b"))
	case n < 85:
		return remove{object: ref{"OverridePolicy", pick(g, "a", "b")}}
	case n < 93:
		return relabel{pick(g, members...), pick(g, tiers...)}
	default:
		return taint{pick(g, members...), pick(g, "", "", corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectNoExecute)}
	}
}

func (g *generator) removal() action {
	// Kubernetes deletes no claim that a pod mounts, so files would be terminating for good.
	r := g.pickFrom(g.templates, func(r ref) bool { return r != files && r != manual })
	switch {
	case r == web || r == api || r == db:
		return remove{r, pick(g, "", metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan)}
	case r != keeper && g.oneIn(3):
		return remove{r, metav1.DeletePropagationForeground}
	}
	return remove{object: r}
}

func (g *generator) pickFrom(refs []ref, suits func(ref) bool) ref {
	return pick(g, slices.DeleteFunc(slices.Clone(refs), func(r ref) bool { return !suits(r) })...)
}

// version is the number of the step being made, so that a stale copy tells which write it is from.
func (g *generator) version() string { return fmt.Sprint("v", len(g.history)) }

func (g *generator) template(r ref) action { return apply{newTemplate(r, g.version(), 1+g.Int32N(4))} }

// newPolicy returns a template's policy, which duplicates it.
func newPolicy(template ref, clusters *policyv1alpha1.ClusterAffinity) *policyv1alpha1.PropagationPolicy {
	policy := template.policy().blank().(*policyv1alpha1.PropagationPolicy)
	policy.Spec = policyv1alpha1.PropagationSpec{
		ResourceSelectors: []policyv1alpha1.ResourceSelector{template.selector()},
		PropagateDeps:     new(true),
		// Otherwise the copies would freeze, at whichever version had arrived.
		WithdrawOnDeletion: new(true),
		DriftPolicy:        policyv1alpha1.DriftRepair,
		Placement:          policyv1alpha1.Placement{ClusterAffinity: clusters},
		Failover:           &policyv1alpha1.FailoverBehavior{Cluster: &policyv1alpha1.ClusterFailoverBehavior{PurgeMode: policyv1alpha1.PurgeModeDirectly}},
	}
	switch template {
	case api:
		policy.Spec.ResourceSelectors = append(policy.Spec.ResourceSelectors, front.selector())
	case keeper: // a successor takes over what was preserved
		policy.Spec.WithdrawOnDeletion, policy.Spec.PreserveResourcesOnDeletion = nil, new(true)
		policy.Spec.ConflictResolution = policyv1alpha1.ConflictOverwrite
	}
	return policy
}

func (g *generator) plainPolicy(template ref) *policyv1alpha1.PropagationPolicy {
	policy := newPolicy(template, g.clusters())
	// Unless a store goes back nobody edits the copies, so the two must come to the same: Skein's own writes are never drift.
	if !g.goesBack {
		policy.Spec.DriftPolicy = pick(g, policyv1alpha1.DriftRepair, policyv1alpha1.DriftReport)
	}
	policy.Spec.Failover.Cluster.PurgeMode = pick(g, policyv1alpha1.PurgeModeGracefully, policyv1alpha1.PurgeModeDirectly)
	policy.Spec.Failover.MakeBeforeBreak = new(g.oneIn(3))
	return policy
}

func (g *generator) policy(template ref) action {
	policy := g.plainPolicy(template)
	if hasReplicas(template) && !g.oneIn(3) {
		policy.Spec.Placement.ReplicaScheduling = &policyv1alpha1.ReplicaSchedulingStrategy{WeightPreference: g.weights()}
	}
	if g.facts && g.oneIn(2) {
		policy.Spec.Placement.ClusterAffinity = labelled(factLabel, "true")
	}
	if g.suspensions && template != once && g.oneIn(2) {
		policy.Spec.Suspension = pick(g, &policyv1alpha1.Suspension{Dispatching: new(true)},
			&policyv1alpha1.Suspension{DispatchingOnClusters: &policyv1alpha1.SuspendClusters{ClusterNames: []string{pick(g, members...)}}})
	}
	g.policies[template] = policy
	return apply{policy}
}

// typo applies a template's last policy again, with a slip in its affinity.
func (g *generator) typo(template ref) action {
	policy := g.policies[template].DeepCopy()
	policy.Spec.Placement.ClusterAffinity = pick(g, labelled(tierLabel, "glod"), named("membre1"))
	return apply{policy}
}

func labelled(key, value string) *policyv1alpha1.ClusterAffinity {
	return &policyv1alpha1.ClusterAffinity{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}}
}

func named(names ...string) *policyv1alpha1.ClusterAffinity {
	return &policyv1alpha1.ClusterAffinity{ClusterNames: sets.List(sets.New(names...))}
}

func (g *generator) weights() *policyv1alpha1.ClusterPreferences {
	if g.oneIn(3) {
		return &policyv1alpha1.ClusterPreferences{DynamicWeight: policyv1alpha1.DynamicWeightByAvailableReplicas}
	}
	var weights []policyv1alpha1.StaticClusterWeight
	for _, name := range members {
		weights = append(weights, policyv1alpha1.StaticClusterWeight{TargetCluster: policyv1alpha1.ClusterAffinity{ClusterNames: []string{name}}, Weight: 1 + g.Int64N(3)})
	}
	return &policyv1alpha1.ClusterPreferences{StaticWeightList: weights}
}

// override annotates every template's copies in some clusters.
func (g *generator) override(name string) action {
	stamp := policyv1alpha1.LabelAnnotationOverrider{Operator: policyv1alpha1.OverriderOpAdd, Value: map[string]string{stampPrefix + name: g.version()}}
	return apply{&policyv1alpha1.OverridePolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1alpha1.OverrideSpec{OverrideRules: []policyv1alpha1.RuleWithCluster{{
			TargetCluster: g.clusters(),
			Overriders:    policyv1alpha1.Overriders{AnnotationsOverrider: []policyv1alpha1.LabelAnnotationOverrider{stamp}},
		}}},
	}}
}

func (g *generator) clusters() *policyv1alpha1.ClusterAffinity {
	return pick(g, nil, labelled(tierLabel, "gold"), named(pick(g, members...), pick(g, members...)))
}

func (g *generator) inflict(until int) {
	server, store := hubServer, hubServer
	if g.ha {
		server, store = pick(g, hubServer, "hub-apiserver2"), pick(g, "hub-store1", "hub-store2", "hub-store3")
	}
	harm := func(link string) fault { return fault{pick(g, cut, cut, stall, slow), link} }
	f := pick(g, fault{kill, server}, fault{kill, store}, fault{kill, leader}, fault{kill, leader}, fault{kill, agent},
		harm("member1"), harm("member2"), harm(agent), harm(controllers))
	if g.oneIn(20) { // a member takes the longest to start again
		f = fault{kill, pick(g, members...)}
	}
	if !slices.ContainsFunc(g.outages, func(o outage) bool { return o.overlaps(f) }) {
		g.outages = append(g.outages, outage{f, until})
		g.add(f)
	}
}

// interrupt inflicts a fault for certain, by ending any that it would overlap.
func (g *generator) interrupt(f fault, until int) {
	g.restore(func(o outage) bool { return o.overlaps(f) })
	g.outages = append(g.outages, outage{f, until})
	g.add(f)
}

func (g *generator) restore(due func(outage) bool) {
	for _, o := range g.outages {
		if due(o) {
			g.add(restore{o.fault})
		}
	}
	g.outages = slices.DeleteFunc(g.outages, due)
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) millis(least, most int) time.Duration {
	return time.Duration(least+g.IntN(most-least+1)) * time.Millisecond
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func TestASeedAlwaysGivesTheSameHistoryAndAnotherSeedAnother(t *testing.T) {
	if first, second := generate(1, true), generate(1, true); !reflect.DeepEqual(first, second) || first.String() != second.String() {
		t.Errorf("seed 1 gave\n%s\nand then\n%s", first, second)
	}
	if generate(1, true).String() == generate(2, true).String() {
		t.Error("seeds 1 and 2 give the same history")
	}
}

func TestTheSoaksSeedsPlayEveryWriteAndEveryFault(t *testing.T) {
	var played strings.Builder
	for seed := range uint64(50) {
		played.WriteString(generate(seed+1, true).String())
		if embedded := generate(seed+1, false).String(); strings.Contains(embedded, restoreHub{}.String()) {
			played.WriteString(embedded)
		}
	}
	for _, want := range []string{
		"apply Deployment", "edit Secret", "release", "scale", "delete ConfigMap", "apply PropagationPolicy", "delete PropagationPolicy",
		"apply OverridePolicy", "delete OverridePolicy", "relabel", "taint member", "delete Cluster", "join", "hang up",
		"apply RolloutPolicy/ungated", "delete RolloutPolicy", "edit ConfigMap/banner", "pause", "approve",
		"apply " + flyer.String(), "delete " + leaflet.String(), "delete " + kiosk.String(), "edit " + theme.String(), "delete " + theme.String(),
		"kill hub-apiserver2", "kill hub-store", "kill " + leader, "kill " + agent, "kill member1", "cut", "stall", "slow", "restore",
		"apply " + files.String(), "delete " + archive.String(), "delete " + records.String(), "scale " + db.String(), "delete " + db.String(),
		"apply " + front.String(), "delete " + keeper.String(), "cascade Foreground", "cascade Orphan", "to tier=glod", "to membre1", "suspended in",
		"to " + factLabel, "sweep", deleteHostNamespace{}.String(), string(loseNodes), string(goBack), restoreHub{}.String(),
	} {
		if !strings.Contains(played.String(), " "+want) {
			t.Errorf("no history has %q", want)
		}
	}
}
