package explain

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/cli/review"
	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/apitest"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// printed returns an explanation's table, with its columns joined by single spaces.
func printed(t *testing.T, e *Explanation) string {
	t.Helper()
	var out strings.Builder
	if err := e.WriteTable(&out); err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(` +`).ReplaceAllString(out.String(), " ")
}

func TestAReportIsAProblemOnlyIfSomethingWentWrong(t *testing.T) {
	s := subject{stored: &workv1alpha2.ResourceBinding{}, template: &template.Template{Unstructured: &unstructured.Unstructured{}}}
	for report, want := range map[string]string{
		"applied: true, health: Healthy, status: {specReplicas: 2}":                   "Healthy [] []",
		"applied: true, health: Healthy, status: {specReplicas: 5}":                   "Healthy [] [] east keeps its own replicas: its copy has 5, and its share is 2",
		"appliedReason: Pending, status: {specReplicas: 5}":                           "Unknown [] [Its copy is not applied yet]",
		"applied: true, health: Unhealthy, healthMessage: OOMKilled in 1 pod":         "Unhealthy [Unhealthy: OOMKilled in 1 pod] []",
		"applied: true, health: Unhealthy":                                            "Unhealthy [Unhealthy: it is not healthy, and its cluster gives no reason] []",
		"applied: true, health: Unknown, healthMessage: its Secret is on its way":     "Unknown [] [Its health is not known: its Secret is on its way]",
		"applied: true, healthReason: DependencyNotApplied, healthMessage: no Secret": "Unknown [no Secret] []",
		"appliedReason: Failed, appliedMessage: refused, health: Healthy":             "Unknown [refused] []",
		"appliedReason: OverrideFailed, appliedMessage: no path, health: Healthy":     "Unknown [no path] []",
		"appliedReason: Held, appliedMessage: behind, health: Healthy":                "Healthy [] [behind]",
		"appliedReason: Suspended, appliedMessage: suspended, healthMessage: old":     "Unknown [] [suspended]",

		"appliedReason: Drifted, appliedMessage: changed, health: Unhealthy, healthMessage: ill": "Unhealthy [changed Unhealthy: ill] []",
	} {
		c := Cluster{Name: "east", Chosen: true, Replicas: 2}
		s.addReport(&c, apitest.Parse[workv1alpha2.AggregatedStatusItem](t, report))
		got := fmt.Sprintf("%s %v %v", c.Health, c.Problems, c.Waits)
		if c.MemberReplicas != nil {
			got += " " + c.ownReplicas()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", report, got, want)
		}
	}
}

func TestWhatCouldNotBeReadComesLastInOneLine(t *testing.T) {
	got := printed(t, &Explanation{
		Clusters: []Cluster{{Name: "east", Reason: "it is full"}},
		Unread:   []string{"Clusters: only names are known", "the Fleet: defaults are assumed", "Works: they are worked out", "a: b", "c"},
	})
	if !strings.HasSuffix(got, "it is full\n\nCould not read: Clusters, the Fleet, Works and 2 more (-o json says what that leaves out)\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestWhatWaitsForAPersonIsExplainedWithItsCommand(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"})
	explained := func(name string, texts ...string) (got string) {
		t.Helper()
		h.Eventually(fmt.Sprintf("%q in the explanation of %s", texts, name), func() bool {
			hub, err := simulate.Connect(t.Context(), hubconfig.New(h.Fleet.Config))
			if err != nil {
				t.Fatal(err)
			}
			fleet, err := simulate.Read(t.Context(), hub, nil, time.Now())
			if err != nil {
				t.Fatal(err)
			}
			e, err := Template(t.Context(), fleet, template.Key{Kind: "ConfigMap", Namespace: "default", Name: name})
			if err != nil {
				t.Fatal(err)
			}
			got = printed(t, e)
			for _, text := range texts {
				if !strings.Contains(got, text) {
					return false
				}
			}
			return true
		})
		return got
	}
	named := func(name string) string { return "apiVersion: v1, kind: ConfigMap, name: " + name }
	h.Fleet.Apply(manifest.ConfigMap("stuck, finalizers: [example.com/keep]", "") +
		manifest.ConfigMap("paused", "") + manifest.Policy("paused", named("paused"), "suspension: {dispatching: true}, "+manifest.To("east")) +
		manifest.ConfigMap("staged", "v: one") + manifest.Policy("staged", named("staged"), manifest.To("east")) +
		manifest.ConfigMap("patched", "") + manifest.Policy("patched", named("patched"), manifest.To("east")) +
		manifest.Object("fleet.skein.dev/v1alpha1", "RolloutPolicy", "gate", "spec: {resourceSelectors: [{"+named("staged")+"}], stages: [{name: all, requireApproval: true}]}"))

	explained("stuck", "Policy: none", "kubectl annotate configmap/stuck -n default fleet.skein.dev/unplaced=true")
	h.Fleet.Delete("configmaps/stuck")
	explained("stuck", "Note: It is deleted, and waits for the finalizer example.com/keep", "kubectl patch configmap/stuck -n default")

	explained("staged", "east yes - - Healthy", "revision 1 is Complete")
	h.Fleet.Apply(manifest.ConfigMap("staged", "v: two"))
	for _, got := range []string{
		explained("staged", "Waiting: east: A rollout keeps it at revision 1", "Next: To approve it: skein rollout approve gate -n default --stage all --revision 2"),
		explained("paused", "Waiting: east: ", "kubectl patch propagationpolicy.policy.karmada.io/paused -n default"),
	} {
		if strings.Contains(got, "Problem:") {
			t.Errorf("a planned hold is a problem:\n%s", got)
		}
	}

	explained("patched", "east yes - - Healthy")
	h.StopControllers() // The binding goes on saying Healthy.
	h.Fleet.Apply(manifest.Object("policy.karmada.io/v1alpha1", "OverridePolicy", "bad",
		"spec: {resourceSelectors: [{"+named("patched")+"}], overrideRules: [{overriders: {plaintext: [{path: /nope, operator: remove}]}}]}"))
	explained("patched", "Problem: east: An override failed", " Unknown ")

	if err := review.Hold(t.Context(), versioned.NewForConfigOrDie(h.Fleet.Config)); err != nil {
		t.Fatal(err)
	}
	explained("staged", "Note: The fleet is on hold", "skein restore review")
}
