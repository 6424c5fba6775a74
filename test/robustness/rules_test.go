package robustness

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func TestADeletionNeedsItsRule(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
	// A write's step is the second at which it is made. The copy is in member1 from 100 to 200, and has the version of step 90.
	put := func(second int, obj client.Object) func(*past) {
		return func(p *past) {
			p.add(refOf(obj), write{span: span{from: at(second)}, object: obj, step: second, acknowledged: true}, at(second))
		}
	}
	del := func(second int, r ref) func(*past) {
		return func(p *past) { p.add(r, write{span: span{from: at(second)}, step: second}, at(second)) }
	}
	cluster := func(name, tier string, effect corev1.TaintEffect) client.Object {
		c := freshCluster(name)
		c.Labels[tierLabel] = tier
		setTaint(c, effect)
		return c
	}
	gold := labelled(tierLabel, "gold")
	dividing := newPolicy(web, gold)
	dividing.Spec.Placement.ReplicaScheduling = &policyv1alpha1.ReplicaSchedulingStrategy{}
	outage := func(p *past) { p.faults = append(p.faults, faulted{fault{cut, controllers}, span{at(40), at(99)}}) }
	type story = []func(*past)

	for name, c := range map[string]struct {
		copy   ref
		story  story
		broken promise
	}{
		"nothing happened":                   {web, nil, deletionAsked},
		"its template was deleted":           {web, story{del(150, web)}, promise{}},
		"an earlier template was deleted":    {web, story{del(89, web)}, deletionAsked},
		"its template was deleted too late":  {web, story{del(201, web)}, deletionAsked},
		"its policy named another cluster":   {web, story{put(150, newPolicy(web, named("member2")))}, promise{}},
		"its policy had a typo":              {web, story{put(150, newPolicy(web, named("membre1")))}, deletionAsked},
		"its cluster was relabelled":         {web, story{put(150, cluster("member1", "silver", ""))}, promise{}},
		"another cluster was relabelled":     {web, story{put(150, cluster("member2", "silver", ""))}, deletionAsked},
		"its cluster was cordoned":           {web, story{put(150, cluster("member1", "gold", corev1.TaintEffectNoSchedule))}, deletionAsked},
		"it was evicted":                     {web, story{put(150, cluster("member1", "gold", corev1.TaintEffectNoExecute))}, promise{}},
		"a relabel was undone long before":   {web, story{put(50, cluster("member1", "silver", "")), put(60, freshCluster("member1"))}, deletionAsked},
		"a relabel was undone amid a fault":  {web, story{put(50, cluster("member1", "silver", "")), put(60, freshCluster("member1")), outage}, promise{}},
		"a divided one was scaled":           {web, story{put(10, dividing), put(150, newTemplate(web, "v90", 1))}, promise{}},
		"a divided one's label went":         {web, story{put(10, dividing), put(150, cluster("member1", "silver", ""))}, deletionAsked},
		"a dependency's user left":           {token, story{put(150, newPolicy(web, named("member2")))}, promise{}},
		"a claim's user was deleted":         {files, story{del(150, api)}, dataStays},
		"a claim's cluster was unjoined":     {archive, story{del(150, ref{"Cluster", "member1"})}, dataStays},
		"a claim's template was deleted":     {archive, story{del(150, archive)}, promise{}},
		"a protected template was moved":     {records, story{put(150, newPolicy(records, named("member2")))}, dataStays},
		"a preserved template was deleted":   {keeper, story{del(150, keeper)}, deletionAsked},
		"a finished Job's policy was edited": {once, story{put(150, newPolicy(once, named("member2")))}, deletionAsked},
		"the fleet was on hold":              {web, story{del(150, web), func(p *past) { p.hold.from = at(160) }}, hold},
	} {
		obj := newTemplate(c.copy, "v90", 2)
		p := newPast()
		for _, happen := range append(story{put(0, freshCluster("member1")), put(0, newPolicy(web, gold)), put(90, obj)}, c.story...) {
			happen(p)
		}
		obj.SetCreationTimestamp(metav1.NewTime(at(100)))
		err := errors.Join(p.judge([]life{{place: place{"member1", c.copy}, object: obj, changes: []change{{seen: at(100)}}, ended: at(200)}})...)
		if found, _ := errors.AsType[breach](err); found.promise != c.broken {
			t.Errorf("%s: want a breach of %q, got %v", name, c.broken.name, err)
		}
	}
}

func TestAWitnessMissesNoDeletionInAnOutageAndBlamesNoneOnARestore(t *testing.T) {
	object := func(r ref) client.Object {
		obj := newTemplate(r, "v1", 0)
		obj.SetUID(types.UID(r.name))
		return obj
	}
	w := newWitness("member1", "", nil)
	w.watched(watch.Added, object(settings))
	w.watched(watch.Added, object(records))
	saved := w.record()[1].seen()
	w.watched(watch.Added, object(notes))
	w.lives[2].changes[0].seen = saved.Add(time.Second)

	successor := object(settings)
	successor.SetUID("successor")
	w.listed("ConfigMap", []client.Object{successor, object(records), object(notes)}, time.Time{})
	if lives := w.record(); len(lives) != 4 || lives[0].alive() || lives[0].lost || !lives[3].alive() {
		t.Fatalf("a copy that was made anew in an outage has the lives %+v", lives)
	}

	// The store goes back to before notes. It had records, so someone has deleted that since.
	w.listed("ConfigMap", []client.Object{object(settings)}, saved)
	if lives := w.record(); len(lives) != 5 || lives[1].alive() || lives[1].lost || !lives[2].lost || !lives[4].alive() || !lives[4].rewound {
		t.Errorf("after the restore the lives are %+v", lives)
	}
}

func TestGoodNewsMayBeStaleOnlyForAWhileOrWhileTheHubIsFaulted(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		open    []fault
		seen    []bool // a reading every 15 seconds
		refused bool
	}{
		"briefly":                 {seen: []bool{true, true}},
		"for long":                {seen: []bool{true, true, true}, refused: true},
		"twice briefly":           {seen: []bool{true, true, false, true, true}},
		"while a member is cut":   {open: []fault{{cut, "member1"}}, seen: []bool{true, true, true}, refused: true},
		"while the agent is dead": {open: []fault{{kill, agent}}, seen: []bool{true, true, true}, refused: true},
		"while nobody leads":      {open: []fault{{kill, leader}}, seen: []bool{true, true, true}},
	} {
		a := auditor{open: c.open}
		for i, seen := range c.seen {
			a.record(start.Add(time.Duration(i)*15*time.Second), map[bool][]string{true: {"a claim"}}[seen])
		}
		if err := a.verdict(); (err != nil) != c.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
