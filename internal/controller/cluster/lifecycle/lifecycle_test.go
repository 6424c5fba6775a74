package lifecycle_test

import (
	"fmt"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/skein-dev/skein/internal/controller/cluster/lifecycle"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	east      = "clusters/east"
	namespace = "namespaces/karmada-es-east"
	taints    = "{range .spec.taints[*]}{.key}:{.effect} {end}"
)

// start returns once the cluster east has its finalizer and its execution namespace.
func start(t *testing.T) (*fakehub.Hub, *clocktesting.FakePassiveClock) {
	t.Helper()
	t.Parallel()
	h, now := fakehub.New(t), clocktesting.NewFakePassiveClock(time.Now())
	h.Run(lifecycle.New(h.Cache, now).Run)
	h.Fleet.Apply(manifest.Cluster("east", ""))
	h.Fleet.AwaitPresent(namespace)
	h.Fleet.Want(east, "{.metadata.finalizers[*]}", "fleet.skein.dev/unjoin")
	return h, now
}

func setReady(h *fakehub.Hub, status string) {
	h.Fleet.PatchStatus(east, "{conditions: [{type: Ready, status: '"+status+"', lastTransitionTime: '2020-01-01T00:00:00Z'}]}")
}

// addWork stores a Work for a ConfigMap, which is a template's or an owned one, and returns its ref.
func addWork(h *fakehub.Hub, name string, ofTemplate bool) string {
	metadata := name + ", namespace: karmada-es-east, finalizers: [" + workmeta.Finalizer + "]"
	if ofTemplate {
		metadata += fmt.Sprintf(", annotations: {%s: %q}", workmeta.TemplateAnnotation, template.NewKey("v1", "ConfigMap", "shop", name))
	}
	h.Fleet.Apply(manifest.Object("work.karmada.io/v1alpha1", "Work", metadata,
		"spec: {workload: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: "+name+"}}]}}"))
	h.Eventually("the cache has the Work", func() bool { return h.Cache.Works.Get("karmada-es-east", name) != nil })
	return "works/karmada-es-east/" + name
}

func TestAnExecutionNamespaceThatGoesIsMadeAgain(t *testing.T) {
	h, _ := start(t)
	h.Fleet.Delete(namespace)
	h.Fleet.AwaitPresent(namespace)
}

func TestReadinessSetsOneNoScheduleTaintAndLeavesTheOthers(t *testing.T) {
	h, _ := start(t)
	h.Fleet.Patch(east, "spec: {taints: [{key: cluster.karmada.io/not-ready, effect: NoExecute}]}")
	const others = "cluster.karmada.io/not-ready:NoExecute "
	setReady(h, "False")
	h.Fleet.Await(east, taints+"{.spec.taints[*].timeAdded}", others+"cluster.karmada.io/not-ready:NoSchedule 2020-01-01T00:00:00Z")
	setReady(h, "Unknown")
	h.Fleet.Await(east, taints, others+"cluster.karmada.io/unreachable:NoSchedule ")
	setReady(h, "True")
	h.Fleet.Await(east, taints, others)
}

func TestALateTaintPolicyAddsAndRemovesItsTaint(t *testing.T) {
	h, _ := start(t)
	setReady(h, "False")
	h.Fleet.AwaitContaining(east, taints, "not-ready")
	h.Fleet.Apply(manifest.Object("policy.karmada.io/v1alpha1", "ClusterTaintPolicy", "down", `spec: {taints: [{key: down, effect: NoExecute}],
  addOnConditions: [{conditionType: Ready, operator: In, statusValues: ["False"]}], removeOnConditions: [{conditionType: Ready, operator: In, statusValues: ["True"]}]}`))
	h.Fleet.AwaitContaining(east, taints, "down:NoExecute")
	setReady(h, "True")
	h.Fleet.Await(east, taints, "")
}

func TestAnUnjoinDeletesOnlyOwnedWorksAndWaitsForAllOfThem(t *testing.T) {
	h, _ := start(t)
	owned, templates := addWork(h, "owned", false), addWork(h, "templates", true)
	h.Fleet.Delete(east)
	h.Fleet.AwaitContaining(owned, "{.metadata.deletionTimestamp}", "T")
	h.Fleet.Want(east, manifest.Name, "east")
	h.Fleet.WantRequests("delete namespaces", 0)

	h.Fleet.Patch(owned, "metadata: {finalizers: null}")
	h.Fleet.Patch(templates, "metadata: {finalizers: null}")
	h.Fleet.Delete(templates)
	h.Fleet.AwaitGone(east)
	h.Fleet.WantAbsent(namespace)
	h.Fleet.WantRequests("delete works karmada-es-east/templates", 0)
	h.Fleet.WantRequests("create events", 0)
}

func TestAnUnjoinThatMakesNoProgressGivesUpAndNamesWhatStayed(t *testing.T) {
	h, now := start(t)
	work := addWork(h, "settings", true)
	h.Fleet.Delete(east)
	h.Eventually("the Work is given up", func() bool {
		now.SetTime(now.Now().Add(time.Minute))
		return h.Fleet.Get(work) == nil
	})
	h.Fleet.AwaitEvent("east", "LeftBehind: east did not remove these within 20s, so they may still be there: ConfigMap shop/settings")
	h.Fleet.AwaitGone(east)
}

func TestAnExecutionNamespaceThatCannotGoDoesNotKeepItsCluster(t *testing.T) {
	h, now := start(t)
	h.Fleet.Patch(namespace, "metadata: {finalizers: [example.com/stuck]}")
	h.Fleet.Delete(east)
	h.Fleet.AwaitContaining(namespace, "{.metadata.deletionTimestamp}", "T")
	h.Fleet.Want(east, manifest.Name, "east")
	now.SetTime(time.Now().Add(time.Minute))
	h.Fleet.AwaitGone(east)
}

func TestARebuiltClusterNamesItsLostDataUntilThatIsAcknowledged(t *testing.T) {
	lost, message := manifest.Condition("DataLost", "status"), manifest.Condition("DataLost", "message")
	h, _ := start(t)
	h.Fleet.Patch(east, "metadata: {annotations: {fleet.skein.dev/rebuilt: first}}")
	h.Fleet.Await(east, lost, "False")

	for name, copied := range map[string]string{
		"claim":     "apiVersion: v1, kind: PersistentVolumeClaim",
		"db":        "apiVersion: apps/v1, kind: StatefulSet, spec: {volumeClaimTemplates: [{}]}",
		"stateless": "apiVersion: apps/v1, kind: StatefulSet",
		"settings":  "apiVersion: v1, kind: ConfigMap",
	} {
		work := addWork(h, name, true)
		h.Fleet.Patch(work, "spec: {workload: {manifests: [{metadata: {namespace: shop, name: "+name+"}, "+copied+"}]}}")
		h.Fleet.PatchStatus(work, "{manifestStatuses: [{uid: placed}]}")
		h.Eventually("the cache has the copy", func() bool { return workmeta.HasCopy(h.Cache.Works.Get("karmada-es-east", name)) })
	}
	h.Fleet.Patch(east, "metadata: {annotations: {fleet.skein.dev/rebuilt: second}}")
	h.Fleet.Await(east, lost, "True")
	h.Fleet.AwaitContaining(east, message, "the data of PersistentVolumeClaim shop/claim, StatefulSet shop/db. Restore")

	h.Fleet.Patch(east, "metadata: {annotations: {fleet.skein.dev/rebuilt: null}}")
	h.Fleet.Await(east, lost, "")
}

func TestAClusterThatWasNeverReachedLeavesWithoutAWait(t *testing.T) {
	h, _ := start(t)
	h.Fleet.PatchStatus(east, "{conditions: [{type: Connected, status: 'False', lastTransitionTime: '2020-01-01T00:00:00Z'}]}")
	addWork(h, "unsent", true)
	h.Fleet.Delete(east)
	h.Fleet.AwaitGone(east)
}
