package claim

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func TestMain(m *testing.M) {
	// The properties get the same cases on every run, unless -rapid.seed says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// policy makes "namespace/name", or a cluster policy "name", that selects Deployments.
// Each selector is the YAML of its other fields.
func policy(id, spec string, selectors ...string) policyv1alpha1.Propagator {
	var p policyv1alpha1.Propagator = &policyv1alpha1.ClusterPropagationPolicy{}
	if namespace, name, ok := strings.Cut(id, "/"); ok {
		p, id = &policyv1alpha1.PropagationPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}, name
	}
	p.SetName(id)
	text := "{resourceSelectors: ["
	for _, s := range selectors {
		text += "{apiVersion: apps/v1, kind: Deployment, " + s + "},"
	}
	if err := yaml.UnmarshalStrict([]byte(text+"], "+spec+"}"), p.GetSpec()); err != nil {
		panic(err)
	}
	return p
}

func deployment(namespace, name string, labels map[string]string) *unstructured.Unstructured {
	t := &unstructured.Unstructured{}
	t.SetAPIVersion("apps/v1")
	t.SetKind("Deployment")
	t.SetNamespace(namespace)
	t.SetName(name)
	t.SetLabels(labels)
	return t
}

const byLabel = "labelSelector: {matchLabels: {app: web}}"

var web = deployment("shop", "web", map[string]string{"app": "web"})

func TestMatchGivesTheClosestSelector(t *testing.T) {
	for selectors, want := range map[string]Closeness{
		"{apiVersion: apps/v1, kind: Deployment}":                                                     ByKind,
		"{apiVersion: apps/v1beta2, kind: Deployment, namespace: shop}":                               ByKind,
		"{apiVersion: example.com/v1, kind: Deployment}":                                              NoMatch,
		"{apiVersion: apps/v1, kind: StatefulSet}":                                                    NoMatch,
		"{apiVersion: apps/v1, kind: Deployment, namespace: bank}":                                    NoMatch,
		"{apiVersion: apps/v1, kind: Deployment, " + byLabel + "}":                                    ByLabels,
		"{apiVersion: apps/v1, kind: Deployment, name: api, " + byLabel + "}":                         NoMatch,
		"{apiVersion: apps/v1, kind: Deployment, name: web, labelSelector: {matchLabels: {app: db}}}": ByName,
		"{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchExpressions: [{key: app}]}}":    NoMatch,
		"{apiVersion: apps/v1, kind: Deployment, name: web}, {apiVersion: apps/v1, kind: Deployment}": ByName,
	} {
		var parsed []policyv1alpha1.ResourceSelector
		if err := yaml.UnmarshalStrict([]byte("["+selectors+"]"), &parsed); err != nil {
			t.Fatal(err)
		}
		if got := Match(parsed, web); got != want {
			t.Errorf("%s matches by %s, want by %s", selectors, got, want)
		}
	}
}

func TestDecideNamesOneOwnerAndSaysWhy(t *testing.T) {
	type policies = []policyv1alpha1.Propagator
	terminating := policy("shop/old", "priority: 9", "")
	terminating.SetDeletionTimestamp(&metav1.Time{})
	for _, tc := range []struct {
		name     string
		policies policies
		current  string
		onHost   bool
		want     string // the owner, then the losers
		says     string
	}{
		{name: "another namespace's policy", policies: policies{policy("bank/p", "", "", "namespace: shop")}, want: "none", says: "no policy matches"},
		{name: "scope before priority", policies: policies{policy("all", "priority: 99", "name: web"), policy("shop/own", "", "")}, want: "own all", says: "is namespaced"},
		{name: "priority before closeness", policies: policies{policy("shop/close", "priority: 1", "name: web"), policy("shop/loud", "priority: 5", "")},
			want: "loud close", says: "close: PropagationPolicy loud has the higher priority (5 against 1)"},
		{name: "closeness before name", policies: policies{policy("a", "", ""), policy("b", "", byLabel), policy("c", "", "", "name: web")}, want: "c b a", says: "by name against by labels"},
		{name: "name last", policies: policies{policy("b", "", ""), policy("a", "", "")}, want: "a b", says: "first by name"},
		{name: "a claim stands against a better latecomer", policies: policies{policy("old", "", ""), policy("shop/new", "priority: 9", "name: web")}, current: "old",
			want: "old new", says: "preemption is not Always"},
		{name: "equal priority does not preempt", policies: policies{policy("old", "priority: 5", ""), policy("new", "priority: 5, preemption: Always", "name: web")}, current: "old",
			want: "old new", says: "needs a higher priority"},
		{name: "the best preempting policy takes over", current: "old", want: "pushy polite old", says: "it preempts ClusterPropagationPolicy old",
			policies: policies{policy("old", "priority: 5", ""), policy("polite", "priority: 9", ""), policy("pushy", "priority: 6, preemption: Always", "name: web")}},
		{name: "a namespaced policy preempts at any priority", policies: policies{policy("old", "priority: 9", ""), policy("shop/new", "priority: -1, preemption: Always", "name: web")},
			current: "old", want: "new old"},
		{name: "a cluster policy never preempts a namespaced one", policies: policies{policy("shop/old", "", ""), policy("new", "priority: 9, preemption: Always", "name: web")},
			current: "shop/old", want: "old new"},
		{name: "an owner that stopped matching", policies: policies{policy("old", "priority: 9", "name: api"), policy("next", "", "")}, current: "old", want: "next"},
		{name: "an owner that is being deleted", policies: policies{terminating, policy("next", "", "")}, current: "shop/old", want: "next"},
		{name: "a host object under a policy for all namespaces", policies: policies{policy("all", "", "name: web")}, current: "all", onHost: true,
			want: "none all", says: "only if its selector names the namespace, shop"},
		{name: "a host object in a namespace that is named", onHost: true, want: "a all b",
			policies: policies{policy("all", "priority: 9", ""), policy("b", "", "namespace: shop", "name: web"), policy("a", "", "namespace: shop, name: web")}},
		{name: "a host object by its kind or labels", policies: policies{policy("shop/own", "", "", byLabel)}, current: "shop/own", onHost: true,
			want: "none own", says: "gives its name, or has hostObjects: true"},
		{name: "a host object by its name", policies: policies{policy("shop/own", "", "name: web")}, onHost: true, want: "own"},
		{name: "a host object under a selector that opts in", policies: policies{policy("all", "", "hostObjects: true")}, onHost: true, want: "all"},
		{name: "a host object that the selector which opts in misses", onHost: true, want: "none own",
			policies: policies{policy("shop/own", "", "", "hostObjects: true, labelSelector: {matchLabels: {app: db}}")}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var current policyv1alpha1.PolicyReference
			if tc.current != "" {
				current = Reference(policy(tc.current, ""))
			}
			d := NewIndex(tc.policies...).Decide(web, current, tc.onHost)
			got, said := "none", d.Why
			if d.Owner != nil {
				got = d.Owner.GetName()
			}
			for _, l := range d.Lost {
				got += " " + l.Policy.GetName()
				said += "\n" + l.Policy.GetName() + ": " + l.Why
			}
			if got != tc.want || !strings.Contains(said, tc.says) {
				t.Errorf("got %q, want %q and the words %q in:\n%s", got, tc.want, tc.says, said)
			}
		})
	}
}

func TestLoweringTheOwnersPriorityLetsAPreemptingPolicyIn(t *testing.T) {
	owner, pushy := policy("owner", "priority: 5", ""), policy("pushy", "priority: 3, preemption: Always", "name: web")
	x := NewIndex(owner, pushy)
	if d := x.Decide(web, Reference(owner), false); d.Owner != owner {
		t.Fatalf("the claim moved early: %s", d.Why)
	}
	x.Set(policy("owner", "priority: 2", ""))
	if d := x.Decide(web, Reference(owner), false); d.Owner != pushy {
		t.Errorf("the claim stayed: %s", d.Why)
	}
}

func anyPolicy(t *rapid.T) policyv1alpha1.Propagator {
	selector := rapid.SampledFrom([]string{
		"", "name: web", "name: api", "namespace: shop", "namespace: bank, name: web", byLabel, "labelSelector: {}",
		"labelSelector: {matchLabels: {app: web, env: prod}}",
		"labelSelector: {matchExpressions: [{key: app, operator: In, values: [db, web, web]}]}",
		"labelSelector: {matchExpressions: [{key: app, operator: NotIn, values: [db]}]}",
		"labelSelector: {matchExpressions: [{key: env, operator: Exists}, {key: app, operator: DoesNotExist}]}",
	})
	return policy(
		rapid.SampledFrom([]string{"a", "b", "c", "shop/a", "shop/b", "bank/a"}).Draw(t, "id"),
		fmt.Sprintf("priority: %d, preemption: %s", rapid.IntRange(0, 2).Draw(t, "priority"), rapid.SampledFrom([]string{"Never", "Always"}).Draw(t, "preemption")),
		rapid.SliceOfN(selector, 1, 3).Draw(t, "selectors")...)
}

func TestTheIndexFindsWhatAScanFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, all := NewIndex(), map[policyv1alpha1.PolicyReference]policyv1alpha1.Propagator{}
		for range 20 {
			p := anyPolicy(t)
			if rapid.IntRange(0, 3).Draw(t, "event") == 3 {
				x.Delete(Reference(p))
				delete(all, Reference(p))
			} else {
				x.Set(p)
				all[Reference(p)] = p
			}
			if got, _ := x.Get(Reference(p)); got != all[Reference(p)] {
				t.Fatalf("Get gave %v", got)
			}
			labels := rapid.MapOf(rapid.SampledFrom([]string{"app", "env"}), rapid.SampledFrom([]string{"web", "db", "prod"})).Draw(t, "labels")
			template := deployment(rapid.SampledFrom([]string{"shop", "bank", ""}).Draw(t, "namespace"), "web", labels)
			var want []Candidate
			for _, p := range all {
				if c := Match(p.GetSpec().ResourceSelectors, template); c != NoMatch && (!namespaced(p) || p.GetNamespace() == template.GetNamespace()) {
					want = append(want, Candidate{Policy: p, Closeness: c})
				}
			}
			if got := x.Matching(template); !slices.Equal(got, ranked(want)) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		for ref := range all {
			x.Delete(ref)
		}
		if len(x.buckets) > 0 {
			t.Fatalf("an empty index still has %v", x.buckets)
		}
	})
}

func TestAClaimMovesOnlyByPreemptionWhileItsPolicyMatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := NewIndex()
		var current policyv1alpha1.PolicyReference
		for range 20 {
			x.Set(anyPolicy(t))
			d := x.Decide(web, current, false)
			if (d.Owner == nil) != (len(x.Matching(web)) == 0) {
				t.Fatalf("the owner is %v among %v", d.Owner, x.Matching(web))
			}
			if d.Owner == nil {
				current = policyv1alpha1.PolicyReference{}
				continue
			}
			if old, ok := x.Get(current); ok && old != d.Owner && Match(old.GetSpec().ResourceSelectors, web) != NoMatch {
				stronger := namespaced(d.Owner) && !namespaced(old) ||
					namespaced(d.Owner) == namespaced(old) && d.Owner.GetSpec().Priority > old.GetSpec().Priority
				if !stronger || d.Owner.GetSpec().Preemption != policyv1alpha1.PreemptAlways {
					t.Fatalf("%v took the claim from %v", d.Owner, old)
				}
			}
			current = Reference(d.Owner)
			if again := x.Decide(web, current, false); again.Owner != d.Owner {
				t.Fatalf("deciding again moved the claim: %s", again.Why)
			}
		}
	})
}

func TestAPolicyBeingReplacedIsNeverSeenMissing(t *testing.T) {
	versions := []policyv1alpha1.Propagator{policy("shop/p", "", "name: web"), policy("shop/p", "", byLabel)}
	x := NewIndex(versions[0])
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := range 2000 {
			x.Set(versions[i%2])
		}
	})
	for range 2000 {
		if got := x.Matching(web); len(got) != 1 {
			t.Fatalf("got %v", got)
		}
	}
}

func BenchmarkDecideAmong10000Policies(b *testing.B) {
	for _, bc := range []struct{ name, id, selector string }{
		{"a-namespace-each", "app-N/p", ""},
		{"one-namespace-by-name", "app-7/p-N", "name: app-N"},
		{"one-namespace-by-label", "app-7/p-N", "labelSelector: {matchLabels: {all: same, app: app-N}}"},
	} {
		b.Run(bc.name, func(b *testing.B) {
			x := NewIndex()
			for i := range 10_000 {
				number := strings.NewReplacer("N", fmt.Sprint(i))
				x.Set(policy(number.Replace(bc.id), "", number.Replace(bc.selector)))
			}
			template := deployment("app-7", "app-7", map[string]string{"all": "same", "app": "app-7", "team": "shop", "version": "1"})
			b.ReportAllocs()
			for b.Loop() {
				if d := x.Decide(template, policyv1alpha1.PolicyReference{}, false); d.Owner == nil {
					b.Fatal(d.Why)
				}
			}
		})
	}
}
