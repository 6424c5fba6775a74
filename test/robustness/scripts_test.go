package robustness

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// A script writes a short, fixed history of one rule. It rests between its steps, so that no other step can excuse a deletion.
type script struct{ history }

var scripts = map[string]func(*script){
	"moved-claim": func(s *script) {
		s.create(files, api, archive, records)
		for _, where := range []string{"member1", pullMember, "member1"} {
			s.then(s.place(api, where), s.place(archive, where), s.place(records, where), settle{})
		}
		s.then(remove{object: api}, remove{object: ref{"Cluster", "member1"}}, settle{}, join{"member1"})
	},
	"moved-statefulset": func(s *script) {
		s.create(db)
		s.then(s.place(db, "member1"), settle{}, s.place(db, pullMember), settle{quiet: true}, remove{object: db})
	},
	"typo": func(s *script) {
		s.create(token, web, settings)
		s.then(s.place(web, "member1", pullMember), s.place(settings, "member2"), settle{})
		s.then(s.place(web, "membre1"), apply{newPolicy(settings, labelled(tierLabel, "glod"))}, settle{quiet: true})
		s.then(edit{web, s.version()})
	},
	"lost-nodes": func(s *script) {
		s.create(settings)
		s.then(apply{newPolicy(settings, labelled(factLabel, "true"))}, settle{})
		s.then(fault{loseNodes, "member1"}, fault{loseNodes, pullMember}, settle{quiet: true})
	},
	"dependencies": func(s *script) {
		s.create(token, api, front, web)
		s.then(s.place(api, "member1"), s.place(web, "member2"), settle{})
		// The orphans go on using the Secret.
		s.then(s.place(api, pullMember), remove{web, metav1.DeletePropagationOrphan}, settle{quiet: true})
	},
	"refused-dependency": func(s *script) {
		s.create(token, web)
		s.then(settle{}, allowSecrets{"member1", false}, s.place(web, "member1", pullMember))
		s.then(awaitCopy{place{pullMember, web}, "v1, 2 replicas"}, allowSecrets{"member1", true})
	},
	"evicted-with-service": func(s *script) {
		s.create(api, front)
		s.then(s.place(api, "member1"), settle{}, taint{"member1", corev1.TaintEffectNoExecute}, settle{quiet: true})
	},
	"orphan": func(s *script) {
		s.create(web, db)
		first := s.history
		s.then(s.place(web, "member1"), s.place(db, pullMember), settle{})
		s.then(remove{web, metav1.DeletePropagationOrphan}, settle{}, remove{db, metav1.DeletePropagationOrphan}, settle{quiet: true})
		s.history = append(s.history, first...) // successors, which adopt the pods as they are
		s.then(settle{})
	},
	"foreground": func(s *script) {
		s.create(web)
		s.then(s.place(web, "member1", pullMember), settle{})
		s.then(fault{cut, "member1"}, remove{web, metav1.DeletePropagationForeground}, awaitCopy{place{pullMember, web}, absent}, awaitOutage{"member1"})
	},
	"preserved": func(s *script) {
		s.create(manual, keeper)
		s.then(s.place(keeper, "member1", pullMember), settle{}, remove{object: keeper}, settle{quiet: true})
	},
	"suspended": func(s *script) {
		s.create(settings, notes)
		policy := newPolicy(settings, nil)
		policy.Spec.Suspension = &policyv1alpha1.Suspension{DispatchingOnClusters: &policyv1alpha1.SuspendClusters{ClusterNames: []string{"member1"}}}
		s.then(apply{policy}, awaitCopy{place{pullMember, settings}, "v0"})
	},
	"swept-job": func(s *script) {
		s.create(once)
		s.then(s.place(once, "member1", pullMember), settle{}, sweep{"member1"}, sweep{pullMember}, settle{quiet: true})
		s.then(s.place(once, "member2"), fault{kill, leader}, fault{kill, agent})
	},
	"host-namespace": func(s *script) {
		s.create(web, archive)
		s.then(s.place(web, members...), s.place(archive, "member1"), settle{}, deleteHostNamespace{})
	},
	"member-goes-back": func(s *script) {
		s.create(settings, notes)
		s.then(s.place(settings, "member1"), s.place(notes, "member1"), settle{}, saveMember{"member1"}, churn{"member1"})
		s.then(edit{settings, s.version()}, remove{object: notes}, settle{}, fault{goBack, "member1"})
	},
	"hub-goes-back": func(s *script) {
		s.create(token, web, settings)
		s.then(s.place(web, "member1", pullMember), s.place(settings, members...), settle{}, backUp{})
		s.then(edit{token, s.version()}, edit{settings, s.version()})
		s.create(archive)
		s.then(s.place(archive, "member2"), settle{quiet: true}, restoreHub{})
		afresh := s.version()
		s.then(edit{settings, afresh}, awaitCopy{place{"member1", settings}, afresh}, awaitCopy{place{pullMember, settings}, afresh}, releaseHold{})
	},
	"name-clash": func(s *script) {
		s.create(legacy, notes)
		s.then(s.place(legacy, members...), s.place(notes, members...), settle{})
	},
	"deleted-in-outage": func(s *script) {
		s.create(settings)
		s.then(s.place(settings, "member1", pullMember), settle{}, fault{cut, "member1"}, awaitOutage{"member1"})
		s.then(remove{object: settings}, awaitCopy{place{pullMember, settings}, absent})
	},
	"long-outages": func(s *script) {
		s.create(token, web)
		s.then(s.place(web, "member1", "member2", pullMember), settle{}, fault{kill, "member2"}, awaitDoubt{place{"member2", web}})
		s.then(fault{stall, "member1"}, fault{kill, agent}, edit{web, s.version()})
		s.then(awaitDoubt{place{"member1", web}}, awaitDoubt{place{pullMember, web}}, awaitDoubt{place{"member1", token}}, awaitDoubt{place{pullMember, token}})
	},
	"release": func(s *script) {
		s.guardRelease()
		s.then(remove{object: leaflet}, remove{kiosk, metav1.DeletePropagationForeground})
		s.create(flyer)
		s.then(edit{banner, s.version()})
		s.then(edit{theme, s.version()})
		// The next leader has never seen the deleted templates.
		s.then(awaitGate{}, fault{kill, leader}, heal{})
		version := s.version()
		s.then(edit{banner, version}, awaitCopy{place{"member1", banner}, version}, awaitGate{})
	},
	"release-without-dependency": func(s *script) {
		s.guardRelease()
		s.then(remove{object: theme}, awaitCopy{place{"member1", theme}, absent}, awaitGate{})
		version := s.version()
		s.then(edit{kiosk, version}, awaitCopy{place{"member1", kiosk}, version + ", 2 replicas"})
	},
	"edited-in-outage": func(s *script) {
		s.create(settings)
		s.then(s.place(settings, "member1", pullMember), settle{}, fault{cut, "member1"})
		version := s.version()
		s.then(edit{settings, version}, awaitCopy{place{pullMember, settings}, version})
	},
}

// scripted returns the fixed history of a name, or nil.
func scripted(name string) history {
	var s script
	if write := scripts[name]; write != nil {
		write(&s)
	}
	return s.history
}

func (s *script) then(actions ...action) {
	for _, a := range actions {
		s.history = append(s.history, step{action: a})
	}
}

func (s *script) version() string { return fmt.Sprint("v", len(s.history)) }

func (s *script) create(templates ...ref) {
	for _, r := range templates {
		s.then(insist{apply{newTemplate(r, s.version(), 2)}})
	}
}

// guardRelease puts the guarded release in place, with member1 as its canary.
func (s *script) guardRelease() {
	s.create(firstRelease...)
	s.then(insist{apply{everywhere(newPolicy(banner, nil))}}, awaitRelease{})
	s.then(insist{apply{newRolloutPolicy(gated, "member1", guarded...)}}, awaitFirstRevision{})
}

func (s *script) place(template ref, clusters ...string) action {
	return insist{apply{newPolicy(template, named(clusters...))}}
}

// awaitCopy waits until a member holds some content.
type awaitCopy struct {
	place
	content string
}

func (a awaitCopy) String() string { return fmt.Sprintf("wait until %s holds %s", a.place, a.content) }

func (a awaitCopy) play(ctx context.Context, p *player) error {
	return p.await(ctx, func(ctx context.Context) error {
		held, err := get(ctx, p.members[a.member], a.ref)
		if err == nil && content(held) != a.content {
			return delivery.broken("%s holds %s, not %s", a.place, content(held), a.content)
		}
		return err
	})
}

// awaitOutage waits until the hub has found a member down.
type awaitOutage struct{ member string }

func (a awaitOutage) String() string { return "wait until " + a.member + " is not ready" }

func (a awaitOutage) play(ctx context.Context, p *player) error {
	return p.await(ctx, func(ctx context.Context) error {
		if cluster, _ := peek(ctx, p.hub, ref{"Cluster", a.member}).(*clusterv1alpha1.Cluster); cluster == nil || checkReady(cluster) == nil {
			return honestStatus.broken("%s is still said to be ready", a.member)
		}
		return nil
	})
}

// allowSecrets has a member's quota admit Secrets in the namespace, or refuse them.
type allowSecrets struct {
	member string
	allow  bool
}

func (a allowSecrets) String() string {
	return fmt.Sprintf("allow Secrets in %s: %t", a.member, a.allow)
}

func (a allowSecrets) play(ctx context.Context, p *player) error {
	member := p.members[a.member]
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "no-secrets"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceSecrets: resource.MustParse("0")}},
	}
	if a.allow {
		return member.Delete(ctx, quota)
	}
	if err := member.Create(ctx, quota); err != nil {
		return err
	}
	// A creationTimestamp has whole seconds. The check of order excuses a workload that may be older than the last rest.
	nextSecond := time.Now().Truncate(time.Second).Add(time.Second)
	return p.await(ctx, func(ctx context.Context) error {
		if time.Now().Before(nextSecond) {
			return errors.New("the second of the last rest has not ended")
		}
		if err := member.Create(ctx, token.blank(), client.DryRunAll); !apierrors.IsForbidden(err) {
			return errors.Join(fmt.Errorf("%s does not enforce its quota yet", a.member), err)
		}
		return nil
	})
}

// churn takes a member's store so far ahead that its own controllers will not soon bring an older copy of it back there.
type churn struct{ member string }

const churnedRevisions = 500

func (c churn) String() string {
	return fmt.Sprintf("write %d times in %s", churnedRevisions, c.member)
}

func (c churn) play(ctx context.Context, p *player) error {
	busy := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: p.namespace.name}}
	member := p.fleet.members[c.member].client
	err := member.Create(ctx, busy)
	for i := 0; i < churnedRevisions && err == nil; i++ {
		setVersion(busy, fmt.Sprint(i))
		err = member.Update(ctx, busy)
	}
	return err
}

func scriptNames() []string { return sets.List(sets.KeySet(scripts)) }
