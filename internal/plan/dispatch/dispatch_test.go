package dispatch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestMain(m *testing.M) {
	// The properties get the same cases on every run, unless -rapid.seed says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const (
	// These are parts of a binding's spec.
	inA     = "clusters: [{name: a, replicas: 6}],"
	inBoth  = "clusters: [{name: a, replicas: 6}, {name: b, replicas: 6}],"
	divided = "clusters: [{name: a, replicas: 2}, {name: b, replicas: 4}], placement: {replicaScheduling: {replicaSchedulingType: Divided}},"

	// These are its annotations.
	claimed   = "propagationpolicy.karmada.io/name: p"
	unclaimed = "fleet.skein.dev/revision: r"
	awaiting  = claimed + ", fleet.skein.dev/dependent-overrides: tuning"

	// These are rules of an override policy.
	nineInB  = "{targetCluster: {clusterNames: [b]}, overriders: {plaintext: [{path: /spec/replicas, operator: replace, value: 9}]}}"
	failsInB = "{targetCluster: {clusterNames: [b]}, overriders: {plaintext: [{path: /spec/nope, operator: replace, value: 9}]}}"
)

// state is a Deployment of six replicas, its binding and at most one override.
type state struct {
	metadata, annotations, spec, rule string
}

func (s state) input(works []*workv1alpha1.Work) Input {
	t := fixture.Parse[unstructured.Unstructured](fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web, %s}, spec: {replicas: 6}}", s.metadata))
	in := Input{
		Template: &template.Template{Unstructured: t}, Kind: interpreter.NewRegistry().For(t.GroupVersionKind()), Fleet: "fleet", Works: works,
		Binding: fixture.Parse[workv1alpha2.ResourceBinding](fmt.Sprintf("{metadata: {namespace: shop, name: web, annotations: {%s}}, spec: {%s replicas: 6}}",
			cmp.Or(s.annotations, claimed), s.spec)),
		Cluster: func(name string) *clusterv1alpha1.Cluster {
			cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
			if name == "leaving" {
				cluster.DeletionTimestamp = &metav1.Time{}
			}
			return cluster
		},
	}
	if s.rule != "" {
		in.Overrides = append(in.Overrides, fixture.Parse[policyv1alpha1.OverridePolicy](fmt.Sprintf("{metadata: {namespace: shop, name: tuning}, spec: {overrideRules: [%s]}}", s.rule)))
	}
	return in
}

// carryOut returns the Works as the steps leave them.
func carryOut(works []*workv1alpha1.Work, out Outcome) []*workv1alpha1.Work {
	works = slices.Clone(works)
	for _, step := range out.Steps {
		works = slices.DeleteFunc(works, func(w *workv1alpha1.Work) bool { return w == step.Current })
		if step.Wanted != nil {
			works = append(works, step.Wanted)
		}
	}
	return works
}

func describe(t *testing.T, works []*workv1alpha1.Work, out Outcome) string {
	var words []string
	for _, work := range works {
		manifests, err := workmeta.Manifests(work)
		if err != nil {
			t.Fatal(err)
		}
		replicas, _, _ := unstructured.NestedInt64(manifests[0].Object, "spec", "replicas")
		words = append(words, fmt.Sprintf("%s=%d", workmeta.ClusterOf(work), replicas))
		if work.Spec.SuspendDispatching {
			words = append(words, "suspended")
		}
		if work.Spec.PreserveResourcesOnDeletion {
			words = append(words, "preserved")
		}
		if workmeta.OnConflict(work) == policyv1alpha1.ConflictOverwrite {
			words = append(words, "adopts")
		}
	}
	if condition := out.Condition(); condition != nil {
		words = append(words, condition.Reason)
	}
	return strings.Join(words, " ")
}

func TestWorksFollowTheBinding(t *testing.T) {
	conflict := func(word string) string { return "annotations: {work.karmada.io/conflict-resolution: " + word + "}" }
	for name, tc := range map[string]struct {
		history []state
		want    string
	}{
		"each cluster gets its share":             {[]state{{spec: divided}}, "a=2 b=4"},
		"an override has the last word":           {[]state{{spec: divided, rule: nineInB}}, "a=2 b=9"},
		"a cluster that loses its place":          {[]state{{spec: inBoth}, {spec: inA}}, "a=6"},
		"a leaving cluster gets nothing":          {[]state{{spec: "clusters: [{name: a}, {name: leaving}],"}}, "a=6"},
		"a failing override blocks one cluster":   {[]state{{spec: inBoth, rule: failsInB}}, "a=6 OverrideFailed"},
		"which keeps the copy that it has":        {[]state{{spec: inBoth}, {spec: divided, rule: failsInB}}, "a=2 b=6 OverrideFailed"},
		"frozen copies are not rendered again":    {[]state{{spec: inBoth}, {spec: inBoth, annotations: unclaimed, rule: nineInB}}, "a=6 b=6"},
		"a dependency needs no claim":             {[]state{{spec: "requiredBy: [{name: user, clusters: [{name: b}]}],", annotations: unclaimed}}, "b=6"},
		"nothing changes before its overrides":    {[]state{{spec: inA}, {spec: divided, annotations: awaiting}}, "a=6 WaitingForOverrides"},
		"and all does after":                      {[]state{{spec: divided, annotations: awaiting, rule: nineInB}}, "a=2 b=9"},
		"an earlier template's copy goes first":   {[]state{{spec: inA, metadata: "uid: old"}, {spec: divided, metadata: "uid: new"}}, "a=6 b=4"},
		"suspension is by cluster":                {[]state{{spec: inBoth + "suspension: {dispatchingOnClusters: {clusterNames: [a]}},"}}, "a=6 suspended b=6"},
		"the policy's settings reach the Work":    {[]state{{spec: inA + "preserveResourcesOnDeletion: true, conflictResolution: Overwrite,"}}, "a=6 preserved adopts"},
		"the template can forbid adoption":        {[]state{{spec: inA + "conflictResolution: Overwrite,", metadata: conflict("abort")}}, "a=6"},
		"and can ask for what the policy forbids": {[]state{{spec: inA + "conflictResolution: Abort,", metadata: conflict("overwrite")}}, "a=6 adopts"},
	} {
		t.Run(name, func(t *testing.T) {
			var works []*workv1alpha1.Work
			var out Outcome
			for _, s := range tc.history {
				out = Plan(t.Context(), s.input(works))
				works = carryOut(works, out)
			}
			if got := describe(t, works, out); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestPlanChangesNothingItIsGivenAndIsIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(what string, among ...string) string { return rapid.SampledFrom(among).Draw(t, what) }
		var works []*workv1alpha1.Work
		for range 4 {
			in := state{
				metadata:    pick("metadata", "uid: one", "uid: one, labels: {tier: web}", "uid: two"),
				annotations: pick("annotations", claimed, unclaimed, awaiting),
				spec:        pick("clusters", "", inA, inBoth, divided) + pick("settings", "", "suspension: {dispatching: true},", "conflictResolution: Overwrite,"),
				rule:        pick("rule", "", nineInB, failsInB),
			}.input(works)
			given := func() string {
				text, err := json.Marshal([]any{in.Template, in.Binding, in.Overrides, in.Works})
				if err != nil {
					t.Fatal(err)
				}
				return string(text)
			}
			before := given()
			works = carryOut(works, Plan(t.Context(), in))
			if given() != before {
				t.Fatalf("the input changed from\n%s\nto\n%s", before, given())
			}
			in.Works = works
			for _, step := range Plan(t.Context(), in).Steps {
				if !reflect.DeepEqual(step.Current, step.Wanted) {
					t.Fatalf("a second plan changes %s from\n%v\nto\n%v", step.Cluster, step.Current, step.Wanted)
				}
			}
		}
	})
}

func TestAWorkWithTheDefaultsIsLeftUntilTheNextEditUnlessItWasRefused(t *testing.T) {
	plan := func(recorded bool, generation int64, works []*workv1alpha1.Work) Step {
		in := state{spec: inA}.input(works)
		written := authored.FieldsIn(in.Template.Object)
		in.Template.Object = authored.Completed(in.Template.Object, in.Kind.WithDefaults)
		in.Template.SetGeneration(generation)
		if recorded {
			authored.Record(in.Template.Unstructured, written)
		}
		return Plan(t.Context(), in).Steps[0]
	}
	hasDefaults := func(step Step) bool {
		return bytes.Contains(step.Wanted.Spec.Workload.Manifests[0].Raw, []byte("revisionHistoryLimit"))
	}
	stored := []*workv1alpha1.Work{plan(false, 1, nil).Wanted}
	if step := plan(true, 1, stored); step.Writes() || !hasDefaults(step) {
		t.Error("the Work was rewritten with no edit")
	}
	if hasDefaults(plan(true, 2, stored)) {
		t.Error("an edit was sent with the defaults")
	}
	stored[0].Status.Conditions = []metav1.Condition{{Type: workv1alpha1.ConditionApplied, Status: metav1.ConditionFalse, Reason: "AppliedFailed"}}
	if hasDefaults(plan(true, 1, stored)) {
		t.Error("a refused Work kept the defaults")
	}
}

func TestEndpointsKeepAnOverrideThatIsNoLongerAllowed(t *testing.T) {
	plan := func(allowed string, works ...*workv1alpha1.Work) Step {
		in := state{spec: inA}.input(works)
		in.Template.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Endpoints"))
		in.Kind = interpreter.NewRegistry().For(in.Template.GroupVersionKind())
		in.Overrides = append(in.Overrides, fixture.Parse[policyv1alpha1.OverridePolicy](`{metadata: {namespace: shop, name: local, annotations: {fleet.skein.dev/may-override: `+allowed+`}},
			spec: {overrideRules: [{overriders: {plaintext: [{path: /subsets, operator: add, value: [{addresses: [{ip: 192.0.2.1}]}]}]}}]}}`))
		return Plan(t.Context(), in).Steps[0]
	}
	step := plan("Role", plan("Endpoints").Wanted)
	if step.Writes() || step.Err == nil || !bytes.Contains(step.Wanted.Spec.Workload.Manifests[0].Raw, []byte("192.0.2.1")) {
		t.Errorf("the error is %v, and the manifest %s", step.Err, step.Wanted.Spec.Workload.Manifests[0].Raw)
	}
}
