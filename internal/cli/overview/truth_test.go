package overview

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/testing/apitest"
	"github.com/skein-dev/skein/internal/testing/overviewtest"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// webTemplate is the Deployment shop/web with more metadata.
func webTemplate(t *testing.T, metadata string) *Template {
	t.Helper()
	obj := &metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	if err := yaml.UnmarshalStrict([]byte(metadata), obj); err != nil {
		t.Fatal(err)
	}
	return TemplateOf(schema.GroupKind{Group: "apps", Kind: "Deployment"}, obj)
}

func TestTheHeadlineClaimsNoMoreThanIsKnown(t *testing.T) {
	b := overviewtest.Deployment("shop", "web")
	overviewtest.Place(b, "frankfurt", 1)
	well := []metav1.Object{overviewtest.Sample(t)[0], b}
	plus := func(name string) []metav1.Object {
		waiting := overviewtest.Waiting(t)
		return append(slices.Clone(well), waiting[slices.IndexFunc(waiting, func(obj metav1.Object) bool { return obj.GetName() == name })])
	}
	for _, tc := range []struct {
		objects []metav1.Object
		source  Source
		want    string
	}{
		{well, Source{}, "OK 1 cluster, 1 workload: no troubles"},
		{well, Source{Namespaces: []string{"shop"}}, "OK 1 cluster, 1 workload in namespace shop: no troubles"},
		{well, Source{Unread: []string{"Works"}}, "Info 1 cluster, 1 workload: nothing wrong in the part that could be read"},
		{well, Source{Outage: "away"}, "Info 1 cluster, 1 workload: not up to date"},
		{well[1:], Source{}, "Info 1 cluster, 1 workload: 1 not known"},
		{plus("lima"), Source{}, "Info 2 clusters, 1 workload: 1 not known"},
		{plus("default"), Source{}, "Warning 1 cluster, 1 workload: 1 waiting for a person"},
		{plus("books"), Source{}, "Warning 1 cluster, 1 workload: 1 waiting for a person"},
		{plus("lagos"), Source{Unread: []string{"Works"}}, "Error 2 clusters, 1 workload: 1 trouble in the part that could be read"},
	} {
		if s := NewFleet(tc.objects...).Overview(tc.source).Summary; fmt.Sprint(s.Severity, " ", s.Headline) != tc.want {
			t.Errorf("got %+v, want %s", s, tc.want)
		}
	}
}

func TestWhatWaitsForAPersonHasItsCommand(t *testing.T) {
	got := regexp.MustCompile(` +`).ReplaceAllString(table(t, slices.Concat(overviewtest.Sample(t)[:3], overviewtest.Waiting(t))...), " ")
	const want = `6 clusters, 4 workloads: 4 troubles, 3 waiting for a person, 2 not known.

TROUBLE STATE WHY
Cluster lagos Not ready Its API server cannot be reached
 To find the cause: skein doctor
RolloutPolicy media/player Rolled back Revision 5 failed in stage broad: frankfurt missed its deadline of 10m0s
 To undo the edit: skein rollout undo player -n media
 To try it again: skein rollout resume player -n media
Cluster oregon Degraded 7 of 8 nodes are ready
Deployment media/encoder Drifted + Unhealthy frankfurt: Changed .spec.template.spec.containers[name="encoder"].image by kubectl-set; 1 of 3 replicas are ready; ImagePullBackOff in 2 pods: registry.example/media/encoder:hotfix is not found

WAITS FOR A PERSON STATE WHY
Fleet default On hold Nothing is deleted or rolled back in a member until an operator has seen it
 To see what a release would change, and get the command that releases it: skein restore review
RolloutPolicy billing/books Needs approval Stage audit needs an approval of revision 2
 To approve it: skein rollout approve books -n billing --stage audit --revision 2
ConfigMap media/codecs Suspended paris: An edit waits, as dispatching to it is suspended
 To resume all that its policy has suspended: kubectl patch propagationpolicy.policy.karmada.io/codecs -n media --type=merge -p '{"spec":{"suspension":null}}'

NOT KNOWN STATE WHY
Cluster lima Joining It has not reported yet
Gadget media/cache Unknown oregon: Its health is not known
`
	if !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestATemplatesMetadataCorrectsWhatItsBindingSays(t *testing.T) {
	const (
		none     = ""
		placed   = "spec: {clusters: [{name: frankfurt}]}\nstatus: {templateGeneration: 2, aggregatedStatus: [{clusterName: frankfurt, applied: true, health: Healthy}]}"
		held     = "spec: {clusters: [{name: frankfurt}]}\nstatus: {aggregatedStatus: [{clusterName: frankfurt, appliedReason: Held, health: Unknown}]"
		nowhere  = "metadata: {annotations: {propagationpolicy.karmada.io/name: ''}}"
		deleting = `{deletionTimestamp: "2026-03-02T00:00:00Z", finalizers: [example.com/keep]}`
	)
	for _, tc := range []struct{ template, binding, want string }{
		{"{}", none, "trouble Unclaimed"},
		{"{annotations: {fleet.skein.dev/unplaced: 'true'}}", none, ""},
		{deleting, none, "trouble Deleting"},
		{"{}", nowhere, "trouble Unclaimed, workload Unclaimed"},
		{"{}", nowhere + "\nspec: {requiredBy: [{name: user}]}", "workload Idle"},
		{"{generation: 2}", placed, "workload Healthy, copy Healthy"},
		{"{}", held + ", withheldCopies: [{clusterName: frankfurt, reason: Held}]}", "workload Behind, copy Behind"},
		{"{}", held + "}", "workload Unknown, copy Unknown"},
		{"{generation: 3}", placed, "workload Pending, copy Pending"},
		{"{generation: 1, uid: anew}", placed, "workload Pending, copy Pending"},
		{deleting, placed, "trouble Deleting, workload Deleting, copy Healthy"},
	} {
		fleet := NewFleet(overviewtest.Sample(t)[0])
		if b := overviewtest.Deployment("shop", "web"); tc.binding != none {
			if err := yaml.UnmarshalStrict([]byte(tc.binding), b); err != nil {
				t.Fatal(err)
			}
			fleet.Put(b)
		}
		fleet.Overview(Source{}) // What is kept from this one must not outlast the template's arrival.
		fleet.Put(webTemplate(t, tc.template))
		o := fleet.Overview(Source{})
		var got []string
		for _, trouble := range o.Troubles {
			got = append(got, "trouble "+trouble.State)
		}
		for _, w := range o.Workloads {
			got = append(got, "workload "+w.State)
			for _, copies := range w.Copies {
				got = append(got, "copy "+copies.State)
			}
		}
		if strings.Join(got, ", ") != tc.want {
			t.Errorf("%s with %s: got %q, want %s", tc.template, tc.binding, got, tc.want)
		}
	}
}

func TestNoAnnotationOfATemplateIsKept(t *testing.T) {
	kept, err := json.Marshal(webTemplate(t, "annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}"))
	if err != nil || strings.Contains(string(kept), "hunter2") {
		t.Errorf("got %v and %s", err, kept)
	}
}

func TestAWorkloadNamesTheRolloutThatSelectsItNow(t *testing.T) {
	policy := func(tier string) metav1.Object {
		return apitest.Parse[fleetv1alpha1.RolloutPolicy](t, "metadata: {namespace: shop, name: front}, "+
			"spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {tier: "+tier+"}}}]}")
	}
	fleet := NewFleet(overviewtest.Deployment("shop", "web"), webTemplate(t, "labels: {tier: front}"))
	for _, tier := range []string{"back", "front", "back"} {
		fleet.Put(policy(tier))
		if got := fleet.Overview(Source{}).Workloads[0].Rollout; (got == "RolloutPolicy.fleet.skein.dev/shop/front") != (tier == "front") {
			t.Errorf("selecting %s, it follows %q", tier, got)
		}
	}
}
