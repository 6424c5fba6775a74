package execution_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/skein-dev/skein/internal/cli/review"
	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// heldFleet is a hub with the member east, to which every ConfigMap and volume claim goes.
type heldFleet struct {
	*hubtest.Hub
	t      *testing.T
	east   *hubtest.Server
	client versioned.Interface
}

func startHeldFleet(t *testing.T) heldFleet {
	h := hubtest.Start(t, hubtest.Member{Name: "east"})
	h.Fleet.Apply(`
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: all}
spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap}, {apiVersion: v1, kind: PersistentVolumeClaim}], placement: {}}`)
	return heldFleet{h, t, h.Member("east"), versioned.NewForConfigOrDie(h.Fleet.Config)}
}

func (f heldFleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f heldFleet) works() (works []*workv1alpha1.Work) {
	list, err := f.client.WorkV1alpha1().Works("karmada-es-east").List(f.t.Context(), metav1.ListOptions{})
	f.must(err)
	for i := range list.Items {
		works = append(works, &list.Items[i])
	}
	return works
}

func (f heldFleet) awaitStrays(want string) (strays []strayreport.Copy) {
	f.t.Helper()
	f.Eventually("the strays are "+want, func() bool {
		strays = strayreport.StraysOf(f.works())
		return fmt.Sprint(strays) == want
	})
	return strays
}

// awaitReview waits for a complete review that shows these losses, rollbacks and data.
func (f heldFleet) awaitReview(want string) (r *review.Review) {
	f.t.Helper()
	f.Eventually("the review shows "+want, func() bool {
		var err error
		r, err = review.Read(f.t.Context(), f.client)
		f.must(err)
		return len(r.Silent) == 0 && fmt.Sprint(r.Losses, r.Rollbacks, r.Data) == want
	})
	return r
}

func TestStraysAreListedAtAnyTimeAndGoOnlyWhenAsked(t *testing.T) {
	f := startHeldFleet(t)
	const claim = "persistentvolumeclaims/shop/data"
	f.Fleet.Apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: a}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: b}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: c}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	for _, ref := range []string{"configmaps/shop/a", "configmaps/shop/b", "configmaps/shop/c", claim} {
		f.east.AwaitPresent(ref)
	}

	t.Log("Works are lost while no controller runs")
	f.StopControllers()
	if writes := f.Writes(hubtest.Match{Name: strayreport.ReportName}); len(writes) > 0 {
		t.Errorf("A member without strays has a report:\n%s", writes)
	}
	for _, ref := range []string{"configmaps/shop/a", "configmaps/shop/b", "configmaps/shop/c", claim} {
		f.Fleet.Delete(ref)
	}
	for _, work := range f.works() {
		if ref := "works/karmada-es-east/" + work.Name; strayreport.Copies(work)[0].Namespace == "shop" {
			f.Fleet.Patch(ref, "metadata: {finalizers: null}")
			f.Fleet.Delete(ref)
		}
	}
	f.StartControllers()
	strays := f.awaitStrays("[ConfigMap shop/a ConfigMap shop/b ConfigMap shop/c PersistentVolumeClaim shop/data]")
	if writes := f.Writes(hubtest.Match{Target: "east", Verb: "delete"}); len(writes) > 0 {
		t.Errorf("Nobody asked for this:\n%s", writes)
	}

	t.Log("One is deleted by name, and one in the member")
	f.must(review.DeleteStray(t.Context(), f.client, "east", strays[0]))
	f.east.AwaitGone("configmaps/shop/a")
	f.east.Delete("configmaps/shop/b")
	f.Eventually("the report is up to date", func() bool {
		works := f.works()
		i := slices.IndexFunc(works, func(w *workv1alpha1.Work) bool { return w.Name == strayreport.ReportName })
		return len(strayreport.Copies(works[i])) == 2
	})

	t.Log("A release leaves data, and the namespace that it is in")
	f.must(review.Hold(t.Context(), f.client))
	f.awaitReview("[{east ConfigMap shop/c}] [] [{east PersistentVolumeClaim shop/data}]")
	f.Fleet.Delete("namespaces/shop")
	f.awaitStrays("[ConfigMap shop/c Namespace shop PersistentVolumeClaim shop/data]") // The review shows the namespace before its Work has gone.
	f.must(f.awaitReview("[{east ConfigMap shop/c} {east Namespace shop}] [] [{east PersistentVolumeClaim shop/data}]").Release(t.Context(), f.client, false))
	strays = f.awaitStrays("[Namespace shop PersistentVolumeClaim shop/data]")
	if writes := f.Writes(hubtest.Match{Target: "east", Verb: "delete", If: func(w hubtest.Write) bool { return w.Resource != "configmaps" }}); len(writes) > 0 {
		t.Errorf("The release deleted data:\n%s", writes)
	}
	f.must(review.DeleteStray(t.Context(), f.client, "east", strays[1]))
	f.AwaitWrite(hubtest.Match{Target: "east", Verb: "delete", Resource: "persistentvolumeclaims"})
	f.awaitStrays("[Namespace shop]")
}

// writeAsSkein stands for a write in a history that the hub has lost.
func (f heldFleet) writeAsSkein(name, value, stamp string) {
	f.t.Helper()
	client := kubernetes.NewForConfigOrDie(f.east.Config).CoreV1().ConfigMaps("default")
	live, err := client.Get(f.t.Context(), name, metav1.GetOptions{})
	f.must(err)
	config, err := corev1ac.ExtractConfigMap(live, member.FieldManager)
	f.must(err)
	config.Data["v"], config.Annotations[hold.StampAnnotation] = value, stamp
	if stamp == "" {
		delete(config.Annotations, hold.StampAnnotation)
	}
	_, err = client.Apply(f.t.Context(), config, metav1.ApplyOptions{FieldManager: member.FieldManager, Force: true})
	f.must(err)
}

func TestANewerCopyIsOverwrittenOnlyAfterAReviewHasShownIt(t *testing.T) {
	f := startHeldFleet(t)
	for _, name := range []string{"stamped", "old", "old-and-newer"} {
		f.Fleet.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {v: "1"}}`)
		f.Fleet.Await("resourcebindings/default/"+name+"-configmap", `{.status.conditions[?(@.type=="FullyApplied")].status}`, "True")
	}

	t.Log("The hold is released while the member has not been heard")
	f.StopControllers()
	f.writeAsSkein("stamped", "2", "other.1.1")
	f.writeAsSkein("old", "1", "") // as a release that knew no stamps wrote them
	f.writeAsSkein("old-and-newer", "2", "")
	f.must(review.Hold(t.Context(), f.client))
	silent, err := review.Read(t.Context(), f.client)
	f.must(err)
	f.must(silent.Release(t.Context(), f.client, false))
	f.StartControllers()
	f.Eventually("both newer copies are noticed", func() bool {
		return len(slices.DeleteFunc(f.works(), func(w *workv1alpha1.Work) bool { return hold.Newer(&w.Status) == nil })) == 2
	})
	const both = "[] [{east ConfigMap default/old-and-newer} {east ConfigMap default/stamped}] []"
	f.awaitReview(both)

	f.must(review.Hold(t.Context(), f.client))
	r := f.awaitReview(both)
	if got := f.east.Field("configmaps/default/stamped", "{.data.v}") + f.east.Field("configmaps/default/old-and-newer", "{.data.v}"); got != "22" {
		t.Errorf("Before the release, the newer copies have %q", got)
	}
	f.must(r.Release(t.Context(), f.client, false))
	f.east.Await("configmaps/default/stamped", "{.data.v}", "1")
	f.east.Await("configmaps/default/old-and-newer", "{.data.v}", "1")
	if annotations := f.east.Field("configmaps/default/old", "{.metadata.annotations}"); strings.Contains(annotations, hold.StampAnnotation) {
		t.Errorf("A copy was written only to be stamped: %s", annotations)
	}

	t.Log("A member whose stamps are ignored cannot begin a hold")
	const held = `{.status.conditions[?(@.type=="DeletionsHeld")].reason}`
	f.Fleet.Patch("clusters/east", `metadata: {annotations: {`+hold.IgnoreStampsAnnotation+`: "true"}}`)
	f.writeAsSkein("stamped", "3", "other.9000000000.1")
	f.east.Await("configmaps/default/stamped", "{.data.v}", "1")
	f.Fleet.Await("fleets/default", held, "Released")
	f.Fleet.Patch("clusters/east", `metadata: {annotations: null}`)
	f.RestartControllers()
	f.writeAsSkein("stamped", "4", "other.9000000000.2")
	f.Fleet.Await("fleets/default", held, hold.ReasonHubIsOlder)
	f.awaitReview("[] [{east ConfigMap default/stamped}] []")
}
