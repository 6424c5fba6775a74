package rollout

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/testing/apitest"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// trackFixture is a Deployment in clusters a and b, with its Works and snapshots.
type trackFixture struct {
	t          *testing.T
	policy     *fleetv1alpha1.RolloutPolicy
	generation int
	image      string
	replicas   int
	// shares are those of a divided Deployment, and tag is what an override makes of the image's.
	shares, tag string
	snapshots   []fleetv1alpha1.Snapshot
	works       []*workv1alpha1.Work
}

func newTrackFixture(t *testing.T) *trackFixture {
	b := &trackFixture{t: t, image: "app:1", replicas: 4}
	b.policy = apitest.Parse[fleetv1alpha1.RolloutPolicy](t, "metadata: {namespace: shop, name: web, uid: p}, status: {revision: 1, goodRevision: 1}")
	b.dispatch(nil)
	return b
}

func (b *trackFixture) track() *Track {
	obj := apitest.Parse[unstructured.Unstructured](b.t, fmt.Sprintf(`apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web, uid: t, generation: %d},
spec: {replicas: %d, template: {spec: {containers: [{name: app, image: %q}]}}}`, b.generation, b.replicas, b.image))
	t := &Track{
		Policy: b.policy, Template: &template.Template{Unstructured: obj}, Kind: interpreter.NewRegistry().For(obj.GroupVersionKind()),
		History: HistoryOf(&b.policy.Status, b.snapshots),
		Find: func(namespace, name string) fleetv1alpha1.Snapshot {
			for _, s := range b.snapshots {
				if s.GetNamespace() == namespace && s.GetName() == name {
					return s
				}
			}
			return nil
		},
	}
	if b.tag != "" {
		t.Overrides = append(t.Overrides, apitest.Parse[policyv1alpha1.ClusterOverridePolicy](b.t, fmt.Sprintf(`metadata: {name: tag, uid: o%s},
spec: {overrideRules: [{overriders: {imageOverrider: [{component: Tag, operator: replace, value: %[1]s}]}}]}`, b.tag)))
	}
	return t
}

// plan goes by a track or, given nil, by no rollout.
func (b *trackFixture) plan(staged *Track) dispatch.Outcome {
	spec := fmt.Sprintf("clusters: [{name: a, replicas: %d}, {name: b, replicas: %[1]d}]", b.replicas)
	if b.shares != "" {
		spec = "placement: {replicaScheduling: {replicaSchedulingType: Divided}}, clusters: " + b.shares
	}
	t := b.track()
	in := dispatch.Input{
		Template: t.Template, Kind: t.Kind, Overrides: t.Overrides, Works: b.works,
		Binding: apitest.Parse[workv1alpha2.ResourceBinding](b.t, "metadata: {annotations: {clusterpropagationpolicy.karmada.io/name: p}}, spec: {"+spec+"}"),
		Cluster: func(name string) *clusterv1alpha1.Cluster {
			return &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
		},
	}
	if staged != nil {
		in.Staged = staged.Version
	}
	return dispatch.Plan(b.t.Context(), in)
}

// dispatch stores the Works, and sums them up as "app:2x4 app:1x4(behind)".
func (b *trackFixture) dispatch(staged *Track) string {
	var copies []string
	steps := b.plan(staged).Steps
	b.works = nil
	for _, step := range steps {
		if step.Err != nil {
			b.t.Fatal(step.Err)
		}
		b.works = append(b.works, step.Wanted)
		obj, _, _ := copyIn(step.Wanted)
		replicas, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
		text := fmt.Sprintf("%sx%d", interpreter.Containers(obj)[0]["image"], replicas)
		if origin, _ := workmeta.OriginOf(step.Wanted); origin.Behind {
			text += "(behind)"
		}
		copies = append(copies, text)
	}
	return strings.Join(copies, " ")
}

func (b *trackFixture) sends(want string) {
	b.t.Helper()
	if got := b.dispatch(b.track()); got != want {
		b.t.Fatalf("got %s, want %s", got, want)
	}
}

func (b *trackFixture) record(revision int64) {
	b.snapshots = append(b.snapshots, b.track().Record(revision)...)
}

// release commits a revision, and puts cluster a at it.
func (b *trackFixture) release(revision int64) {
	b.policy.Status.Revision, b.policy.Status.Clusters = revision, []fleetv1alpha1.RolloutCluster{{Name: "a", Revision: revision}}
}

func TestAnEditReachesOnlyTheClustersAtItsRevisionAndScalingReachesAll(t *testing.T) {
	b := newTrackFixture(t)
	unstaged := b.works[1].Spec
	b.record(1)
	b.sends("app:1x4 app:1x4")
	b.image, b.generation = "app:2", 2
	b.sends("app:1x4(behind) app:1x4(behind)")
	b.record(2)
	b.sends("app:1x4(behind) app:1x4(behind)")
	b.release(2)
	b.sends("app:2x4 app:1x4(behind)")
	if !reflect.DeepEqual(b.works[1].Spec, unstaged) {
		t.Errorf("the copy that is behind changed from %s to %s", unstaged.Workload.Manifests[0].Raw, b.works[1].Spec.Workload.Manifests[0].Raw)
	}
	b.replicas, b.generation = 0, 3
	b.sends("app:2x0 app:1x0(behind)")
	b.replicas, b.shares = 7, "[{name: a, replicas: 1}, {name: b, replicas: 2}, {name: new, replicas: 4}]"
	b.sends("app:2x1 app:1x2(behind) app:1x4(behind)")
}

func TestAnOverrideIsStagedLikeAnEdit(t *testing.T) {
	b := newTrackFixture(t)
	b.tag = "old"
	b.record(1)
	b.tag = "new"
	b.sends("app:oldx4(behind) app:oldx4(behind)")
	b.tag = ""
	b.record(2)
	b.release(2)
	b.sends("app:1x4 app:oldx4(behind)")
}

func TestAnEditThatCameWithThePolicyIsStagedAndCanBeRolledBack(t *testing.T) {
	b := newTrackFixture(t)
	b.replicas = 5
	if kept, err := b.track().Outdated(t.Context(), b.plan(nil), 1); len(kept) > 0 || err != nil {
		t.Fatalf("scaling alone made %d copies outdated: %v", len(kept), err)
	}
	b.image = "app:2"
	b.snapshots, _ = b.track().Outdated(t.Context(), b.plan(nil), 1)
	b.record(2)
	b.release(2)
	b.sends("app:2x5 app:1x5(behind)")
	b.policy.Status.Clusters = nil
	b.sends("app:1x5(behind) app:1x5(behind)")
	b.shares = "[{name: a, replicas: 2}, {name: new, replicas: 3}]"
	b.works = b.works[:1]
	b.sends("app:1x2(behind) app:1x3(behind)")
}

func TestAnOverrideThatCameWithThePolicyIsStaged(t *testing.T) {
	b := newTrackFixture(t)
	b.tag = "new"
	b.snapshots, _ = b.track().Outdated(t.Context(), b.plan(nil), 1)
	if b.track().Newest() != nil {
		t.Fatal("the copies pass for the template, which has yet to be recorded")
	}
	b.record(2)
	b.release(2)
	b.sends("app:newx4 app:1x4(behind)")
}

func TestOnlyTheSnapshotsOfKeptRevisionsAreNeeded(t *testing.T) {
	b := newTrackFixture(t)
	for _, revision := range []int64{1, 2, 3, 6, 8} {
		b.record(revision)
	}
	b.release(8)
	b.policy.Status.History = []fleetv1alpha1.RolloutRevision{{Revision: 2}, {Revision: 7}, {Revision: 8}}
	var got []int64
	for _, s := range b.track().History.Needed(&b.policy.Status) {
		got = append(got, s.GetSpec().Template.Revision)
	}
	if want := []int64{2, 6, 8}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHealthIsNeverThatOfAnEarlierCopy(t *testing.T) {
	b := newTrackFixture(t)
	b.record(1)
	b.sends("app:1x4 app:1x4")
	b.record(2)
	work, first, second := b.works[0], b.snapshots[0], b.snapshots[1]
	work.Status = *apitest.Parse[workv1alpha1.WorkStatus](t, "conditions: [{type: Applied, status: 'True'}], manifestStatuses: [{health: Healthy}]")
	edited := work.DeepCopy()
	edited.Generation++
	for name, tc := range map[string]struct{ got, want string }{
		"its own":            {unhealthy(work, first, bindingmeta.Target{Replicas: 4}), ""},
		"another snapshot":   {unhealthy(work, second, bindingmeta.Target{Replicas: 4}), "has not been sent"},
		"another share":      {unhealthy(work, first, bindingmeta.Target{Replicas: 5}), "has not been sent"},
		"another generation": {unhealthy(edited, first, bindingmeta.Target{Replicas: 4}), "is not applied: it is on its way"},
	} {
		if tc.got != tc.want {
			t.Errorf("%s: got %q, want %q", name, tc.got, tc.want)
		}
	}
}

func TestOverlappingPoliciesRankByScopeThenClosenessThenName(t *testing.T) {
	var policies []fleetv1alpha1.Rollout
	for _, p := range [][3]string{{"shop", "b", ""}, {"shop", "a", ""}, {"shop", "c", "web"}, {"", "d", ""}, {"other", "e", ""}, {"", "f", "api"}} {
		policies = append(policies, apitest.Parse[fleetv1alpha1.RolloutPolicy](t, fmt.Sprintf(
			"metadata: {namespace: %q, name: %s}, spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: %q}]}", p[0], p[1], p[2])))
	}
	web := newTrackFixture(t).track().Template
	const want = "Deployment shop/web follows ClusterRolloutPolicy d, not RolloutPolicy shop/c or RolloutPolicy shop/a or RolloutPolicy shop/b"
	if got := Overlap(web.Key(), Selecting(policies, web.Unstructured)); got != want {
		t.Errorf("got %s", got)
	}
}
