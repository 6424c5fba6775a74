package rollout_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/testing/helmtest"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

const (
	web         = "deployments/web"
	value       = "{.data.v}"
	deployments = "{apiVersion: apps/v1, kind: Deployment}"
	withData    = "{apiVersion: v1, kind: ConfigMap}, {apiVersion: v1, kind: PersistentVolumeClaim}"
	withJobs    = "{apiVersion: v1, kind: ConfigMap}, {apiVersion: batch/v1, kind: Job}"
)

var claim = manifest.Object("v1", "PersistentVolumeClaim", "data", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")

// fleet is a hub whose canary is east, and whose production, west, needs an approval.
type fleet struct {
	*hubtest.Hub
	t *testing.T
}

func TestAClusterThatIsNotDueGetsNothingNewAndLosesNothing(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"}, hubtest.Member{Name: "west"})
	for name, test := range map[string]func(fleet){
		"a renamed ConfigMap that the policy does not select":      renamedDependency,
		"additions and deletions, undone at once":                  additionsAndDeletions,
		"a Deployment that is made anew":                           madeAnew,
		"a deleted Deployment that was scaled":                     deletedWorkload,
		"a deletion that is taken back":                            deletionTakenBack,
		"a renamed ConfigMap, and a policy that takes over":        renamedUnderAnotherPolicy,
		"a renamed ConfigMap, and an edit without the policy":      renamedWithoutPolicy,
		"an old ConfigMap that an edit begins to use":              newlyNeeded,
		"a claim that is made anew, and a policy that takes over":  madeAnewUnderAnotherPolicy,
		"a workload that is scaled while its ConfigMap is not due": scaledWithoutDependency,
		"a workload that moves while its ConfigMap is not due":     movedWithoutDependency,
		"a release that is removed":                                removedRelease,
		"a Job":                                                    hookJob,
		"a hook whose release fails for another cause":             failedHook,
		"a template that is withdrawn and claimed again":           reclaimed,
		"a mistyped selector, and a policy that is made anew":      mistypedSelector,
		"a template that passes to another policy, and back":       handedOver,
		"a release that comes in two halves":                       twoHalves,
		"a revert to a revision that completed":                    revert,
	} {
		h.Run(name, func(t *testing.T, h *hubtest.Hub) { test(fleet{h, t}) })
	}
	h.Run("a chart's CRDs", func(t *testing.T, h *hubtest.Hub) { chartCRDs(fleet{h, t}) })
	h.Run("a chart's CRD, under a cluster policy", func(t *testing.T, h *hubtest.Hub) { chartCRDUnderClusterPolicy(fleet{h, t}) })
	h.Run("a policy that is deleted while it is blocked", func(t *testing.T, h *hubtest.Hub) { deletedWhileBlocked(fleet{h, t}) })
	h.RunAlone("a relabel", func(t *testing.T, h *hubtest.Hub) { relabel(fleet{h, t}) })
}

func gated(selectors string) string {
	return manifest.Object("fleet.skein.dev/v1alpha1", "RolloutPolicy", "web", "spec: {resourceSelectors: ["+selectors+`], onFailure: Rollback,
		stages: [{name: canary, clusters: {clusterNames: [east]}}, {name: prod, requireApproval: true}]}`)
}

func everywhere(selectors, spec string) string {
	return manifest.Policy("all", strings.Trim(selectors, "{}"), spec+"propagateDeps: true, placement: {}")
}

// begin makes the templates revision 1. Each of refs must reach both members.
func (f fleet) begin(selectors, templates string, refs ...string) {
	f.Fleet.Apply(templates + everywhere(selectors, "") + gated(selectors))
	for _, ref := range refs {
		_, name, _ := strings.Cut(ref, "/")
		f.AwaitAcross(ref, manifest.Name, name+" "+name)
	}
	f.Fleet.Await(policy, progress, "Complete 1 1")
}

// ask sends a status to the approval subresource.
func (f fleet) ask(status string) error {
	_, err := versioned.NewForConfigOrDie(f.Fleet.Config).FleetV1alpha1().RolloutPolicies(f.Fleet.Field(policy, "{.metadata.namespace}")).
		Patch(f.t.Context(), "web", types.MergePatchType, []byte(`{"status": `+status+`}`), metav1.PatchOptions{}, "approval")
	return err
}

func (f fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fleet) awaitApproval() {
	f.t.Helper()
	f.Fleet.Await(policy, "{.status.phase}", "AwaitingApproval")
}

func (f fleet) approve() {
	f.t.Helper()
	f.awaitApproval()
	f.must(f.ask(`{"approvals": [{"stage": "prod", "revision": ` + f.Fleet.Field(policy, "{.status.revision}") + `}]}`))
}

func (f fleet) becomeReady(name string, replicas int) {
	member := f.Member(name)
	member.PatchStatus(web, manifest.Ready(member.Field(web, "{.metadata.generation}"), replicas))
}

// production returns a check that nothing has been written to west, in this namespace, since the call.
func (f fleet) production() (unchanged func()) {
	f.CatchUp()
	match := hubtest.Match{Target: "west", Namespace: f.Fleet.Field(policy, "{.metadata.namespace}")}
	match.If = func(w hubtest.Write) bool { return w.Resource != "serviceaccounts" } // CatchUp sends those.
	before := len(f.Writes(match))
	return func() {
		f.t.Helper()
		f.CatchUp()
		if writes := f.Writes(match)[before:]; len(writes) > 0 {
			f.t.Fatalf("Production was written to:\n%s", writes)
		}
	}
}

func using(name string) string {
	return manifest.Deployment("web", 1, "envFrom: [{configMapRef: {name: "+name+"}}]")
}

// renameConfigMap brings the canary a release in which a Deployment's ConfigMap has a new name.
func (f fleet) renameConfigMap() (unchanged func()) {
	f.begin(deployments, manifest.ConfigMap("settings-a", "")+using("settings-a"), web, "configmaps/settings-a")
	unchanged = f.production()
	f.Fleet.Apply(manifest.ConfigMap("settings-b", "") + using("settings-b"))
	f.Fleet.Delete("configmaps/settings-a")
	f.AwaitAcross("configmaps/settings-b", manifest.Name, "settings-b -")
	f.AwaitAcross("configmaps/settings-a", manifest.Name, "- settings-a")
	return unchanged
}

// takeOver applies a policy that outranks the first, by its name, and waits until it has a revision to approve.
func (f fleet) takeOver(selectors string) {
	f.Fleet.Apply(manifest.Object("fleet.skein.dev/v1alpha1", "RolloutPolicy", "other", "spec: {resourceSelectors: ["+selectors+"], stages: [{name: all, requireApproval: true}]}"))
	f.Fleet.Await("rolloutpolicies/other", "{.status.phase}", "AwaitingApproval")
}

func renamedUnderAnotherPolicy(f fleet) {
	// The removal of a second release, which is later, shows that the time for a removal has passed.
	const clock = "configmaps/clock"
	unchanged := f.renameConfigMap()
	f.takeOver(deployments)
	f.Fleet.Apply(manifest.ConfigMap("clock", "") + manifest.Policy("clock", "apiVersion: v1, kind: ConfigMap, name: clock", manifest.To("east")))
	f.Member("east").AwaitPresent(clock)
	f.Fleet.Apply(manifest.Object("fleet.skein.dev/v1alpha1", "RolloutPolicy", "clock", "spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: clock}], stages: [{name: all}]}"))
	f.Fleet.Await("rolloutpolicies/clock", progress, "Complete 1")
	f.Fleet.Delete(clock)
	f.Member("east").AwaitGone(clock)
	unchanged()
}

func renamedWithoutPolicy(f fleet) {
	f.renameConfigMap()
	f.Fleet.Delete(policy)
	f.Fleet.AwaitGone(policy)
	f.Fleet.Patch(web, "spec: {minReadySeconds: 1}")
	f.AwaitAcross(web, "{.spec.minReadySeconds}", "1 1")
	f.AwaitAcross("configmaps/settings-b", manifest.Name, "settings-b settings-b")
}

func newlyNeeded(f fleet) {
	f.begin(deployments, manifest.ConfigMap("idle", "")+manifest.Deployment("web", 1, ""), web)
	unchanged := f.production()
	f.Fleet.Apply(using("idle"))
	f.Member("east").Await(web, "{..envFrom[0].configMapRef.name}", "idle")
	f.AwaitAcross("configmaps/idle", manifest.Name, "idle -")
	unchanged()
}

func scaledWithoutDependency(f fleet) {
	f.begin(deployments, manifest.Deployment("web", 1, "envFrom: [{configMapRef: {name: extras, optional: true}}]"), web)
	f.Fleet.Apply(manifest.ConfigMap("extras", ""))
	f.Member("east").AwaitPresent("configmaps/extras")
	f.Fleet.Patch(web, "spec: {replicas: 2}")
	f.AwaitAcross(web, manifest.Replicas, "2 2")
	f.WantAcross("configmaps/extras", manifest.Name, "extras -")
}

func movedWithoutDependency(f fleet) {
	f.begin(deployments, manifest.Deployment("web", 1, "envFrom: [{configMapRef: {name: extras, optional: true}}]"), web)
	f.Fleet.Patch("propagationpolicies/all", "spec: {"+manifest.To("east")+"}")
	f.AwaitAcross(web, manifest.Name, "web -")
	f.Fleet.Apply(manifest.ConfigMap("extras", ""))
	f.Member("east").AwaitPresent("configmaps/extras")
	f.becomeReady("east", 1)
	f.awaitApproval()
	f.Fleet.Patch("propagationpolicies/all", "spec: {"+manifest.To("west")+"}")
	f.AwaitAcross(web, manifest.Name, "- web")
	f.Member("west").WantAbsent("configmaps/extras")
}

func deletionTakenBack(f fleet) {
	const ref = "persistentvolumeclaims/data"
	f.begin(withData, manifest.ConfigMap("kept", "")+claim, "configmaps/kept", ref)
	uid := f.Member("west").Field(ref, manifest.UID)
	f.Member("west").PatchStatus(ref, "{phase: Bound}")
	f.Fleet.Delete(ref)
	f.Member("east").AwaitGone(ref)
	f.awaitApproval()
	f.Fleet.Apply(claim)
	f.Member("east").AwaitPresent(ref)
	f.Member("east").PatchStatus(ref, "{phase: Bound}")
	f.approve()
	f.Fleet.Await(policy, progress, "Complete 3 3")
	f.Member("west").Want(ref, manifest.UID+"{.metadata.deletionTimestamp}", uid)
}

func madeAnewUnderAnotherPolicy(f fleet) {
	const ref = "persistentvolumeclaims/data"
	f.begin(withData, manifest.ConfigMap("kept", "")+claim, "configmaps/kept", ref)
	uid := f.Member("west").Field(ref, manifest.UID)
	f.Fleet.Delete(ref)
	f.Member("east").AwaitGone(ref)
	f.Fleet.Apply(claim)
	f.Member("east").AwaitPresent(ref)
	f.takeOver(withData)
	f.CatchUp()
	f.Member("west").Want(ref, manifest.UID+"{.metadata.deletionTimestamp}", uid)
}

func renamedDependency(f fleet) {
	unchanged := f.renameConfigMap()

	// The canary fails, and gets its ConfigMap back.
	f.Fleet.Patch(policy, "spec: {stages: [{name: canary, clusters: {clusterNames: [east]}, deadlineSeconds: 1}, {name: prod, requireApproval: true}]}")
	f.Fleet.Await(policy, "{.status.phase} "+manifest.Condition("Stalled", "status"), "RolledBack True")
	f.AwaitAcross("configmaps/settings-a", manifest.Name, "settings-a settings-a")
	f.AwaitAcross("configmaps/settings-b", manifest.Name, "- -")
	f.Fleet.Await(web, "{.status.observedGeneration} "+manifest.Condition("Progressing", "reason")+" "+manifest.Condition("Stalled", "reason"), "2 ProgressDeadlineExceeded RolloutFailed")
	unchanged()

	// The failure is no news of the next edit.
	f.Fleet.Patch(policy, "spec: {paused: true}")
	f.Fleet.Patch(web, "spec: {minReadySeconds: 1}")
	f.Fleet.Await(web, manifest.Condition("Progressing", "status")+manifest.Condition("Stalled", "status"), "True")
}

func additionsAndDeletions(f fleet) {
	f.begin(withData, manifest.ConfigMap("kept", "")+manifest.ConfigMap("old", "v: a"), "configmaps/kept", "configmaps/old")
	unchanged := f.production()
	f.Fleet.Apply(manifest.ConfigMap("new", "") + claim)
	f.Fleet.Delete("configmaps/old")
	f.Member("east").AwaitPresent("persistentvolumeclaims/data")
	f.Member("east").PatchStatus("persistentvolumeclaims/data", "{phase: Bound}")
	f.awaitApproval()
	f.WantAcross("configmaps/new", manifest.Name, "new -")
	f.WantAcross("configmaps/old", manifest.Name, "- old")
	f.Fleet.Await("resourcebindings/new-configmap", manifest.Condition("FullyApplied", "reason"), "Held")
	unchanged()

	f.approve()
	f.Member("west").AwaitPresent("persistentvolumeclaims/data")
	f.Member("west").PatchStatus("persistentvolumeclaims/data", "{phase: Bound}")
	f.Fleet.Await(policy, "{.status.phase}", "Complete")
	f.Fleet.AwaitGone("resourcebindings/old-configmap")

	if err := f.ask(`{"undo": {"revision": 7}}`); err == nil || !strings.Contains(err.Error(), "status.undo.revision") {
		f.t.Errorf("an undo to a revision that never was: %v", err)
	}
	f.must(f.ask(`{"undo": {"revision": 1}}`))
	f.AwaitAcross("configmaps/old", value, "a a")
	f.AwaitAcross("configmaps/new", manifest.Name, "- -")
	f.Fleet.Await(policy, progress+"{.status.undo}", "RolledBack 1 1")
	f.CatchUp()
	f.WantAcross("persistentvolumeclaims/data", "{.metadata.name}{.metadata.deletionTimestamp}", "data data")
}

func madeAnew(f fleet) {
	f.begin(deployments, manifest.Deployment("web", 1, ""), web)
	unchanged, east, west := f.production(), f.Member("east").Field(web, manifest.UID), f.Member("west").Field(web, manifest.UID)
	f.must(f.Fleet.TryDelete(web, metav1.DeletePropagationForeground))
	f.Fleet.AwaitGone(web)
	f.Fleet.Apply(manifest.Deployment("web", 1, "workingDir: /new"))
	const dir = "{.spec.template.spec.containers[0].workingDir}"
	f.Member("east").Await(web, dir, "/new")
	f.becomeReady("east", 1)
	f.awaitApproval()
	unchanged()
	f.approve()
	f.Member("west").Await(web, dir, "/new")
	if now := f.Across(web, manifest.UID); strings.Contains(now, east) || strings.Contains(now, west) {
		f.t.Errorf("a copy was edited, and not made anew: %s", now)
	}
}

func deletedWorkload(f fleet) {
	f.begin("{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: ConfigMap}", manifest.Deployment("web", 1, "")+manifest.ConfigMap("kept", ""), web, "configmaps/kept")
	f.Fleet.Patch(web, "spec: {replicas: 3}")
	f.AwaitAcross(web, manifest.Replicas, "3 3")
	unchanged := f.production()
	f.Fleet.Delete(web)
	f.awaitApproval()
	f.AwaitAcross(web, manifest.Replicas, "- 3")
	unchanged()

	// Placement does not wait, also for what is deleted.
	f.Fleet.Patch("propagationpolicies/all", "spec: {"+manifest.To("east")+"}")
	f.AwaitAcross(web, manifest.Replicas, "- -")
	f.Fleet.Patch("propagationpolicies/all", "spec: {placement: {clusterAffinity: null}}")
	f.AwaitAcross(web, manifest.Replicas, "- 3")
}

func removedRelease(f fleet) {
	of := func(release, name string) string {
		return manifest.ConfigMap(name+", annotations: {meta.helm.sh/release-name: "+release+"}", "")
	}
	f.begin(withData, of("shop", "a")+of("shop", "b")+of("blog", "c"), "configmaps/a", "configmaps/b", "configmaps/c")
	f.Fleet.Delete("configmaps/a")
	f.Fleet.Delete("configmaps/b")
	f.AwaitAcross("configmaps/a", manifest.Name, "- -")
	f.AwaitAcross("configmaps/b", manifest.Name, "- -")
	f.Fleet.Await(policy, "{.status.phase}", "Complete")
	f.WantAcross("configmaps/c", manifest.Name, "c c")
}

func hookJob(f fleet) {
	const ref, began = "jobs/migrate", "{startTime: '2026-01-01T00:00:00Z', "
	job := manifest.Object("batch/v1", "Job", "migrate", "spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}")
	succeed := func(name string) {
		f.Member(name).AwaitPresent(ref)
		f.Member(name).PatchStatus(ref, began+"completionTime: '2026-01-01T00:01:00Z', succeeded: 1, conditions: [{type: SuccessCriteriaMet, status: 'True'}, {type: Complete, status: 'True'}]}")
	}
	f.begin(withJobs, manifest.ConfigMap("kept", ""), "configmaps/kept")
	f.Fleet.Apply(job)
	f.Fleet.AwaitContaining(policy, "{.status.clusters[0].message}", "has not succeeded yet")
	succeed("east")
	f.awaitApproval()
	f.WantAcross(ref, manifest.Name, "migrate -")
	f.Fleet.Want(ref, manifest.Condition("Complete", "status"), "")
	f.approve()
	succeed("west")
	f.Fleet.Await(ref, manifest.Condition("Complete", "status"), "True")
	f.Fleet.Await(policy, progress, "Complete 2 2")

	// The next release's hook fails in the canary. The rollback runs neither Job again.
	unchanged, first := f.production(), f.Member("east").Field(ref, manifest.UID)
	f.Fleet.Delete(ref)
	f.Fleet.Apply(job)
	var second string
	f.Eventually("the canary has the new Job", func() bool {
		second, _ = f.Member("east").Lookup(ref, manifest.UID)
		return second != "" && second != first
	})
	f.Fleet.Want(ref, manifest.Condition("Complete", "status"), "")
	f.Member("east").PatchStatus(ref, began+"failed: 1, conditions: [{type: FailureTarget, status: 'True'}, {type: Failed, status: 'True'}]}")
	f.Fleet.Await(policy, progress, "RolledBack 2 2")
	f.Fleet.Await(ref, manifest.Condition("Failed", "status"), "True")
	unchanged()
	f.Member("east").Want(ref, manifest.UID, second)

	// Cleaning it up needs no approval.
	f.Fleet.Delete(ref)
	f.AwaitAcross(ref, manifest.Name, "- -")
	f.Fleet.Await(policy, "{.status.phase}", "Complete")
}

func failedHook(f fleet) {
	const ref = "jobs/migrate"
	f.begin(withJobs+", "+deployments, manifest.ConfigMap("kept", ""), "configmaps/kept")
	unchanged := f.production()
	f.Fleet.Apply(manifest.Deployment("web, "+helmtest.Of("$NS", "shop"), 1, "") +
		manifest.Object("batch/v1", "Job", "migrate, "+helmtest.Hook, "spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}"))
	f.Member("east").AwaitPresent(ref)
	f.Member("east").AwaitPresent(web)
	f.Fleet.Patch(policy, "spec: {stages: [{name: canary, clusters: {clusterNames: [east]}, deadlineSeconds: 1}, {name: prod}]}")
	f.Fleet.Await(ref, manifest.Condition("Failed", "status")+" "+manifest.Condition("Failed", "reason"), "True RolloutFailed")
	f.Fleet.AwaitContaining(policy, "{.status.message}", "`helm rollback shop -n "+f.Namespace+"`")

	f.Fleet.Patch(policy, "spec: {retry: 1, stages: [{name: canary, clusters: {clusterNames: [east]}}, {name: prod}]}")
	f.Fleet.AwaitContaining(policy, "{.status.message}", "/migrate is a hook that failed with the first try")
	unchanged()

	// The next release does not wait for it.
	f.Fleet.Apply(manifest.ConfigMap("kept", "v: next"))
	f.Member("east").Await("configmaps/kept", value, "next")
	f.Member("east").AwaitPresent(web)
	f.becomeReady("east", 1)
	f.AwaitAcross("configmaps/kept", value, "next next")
	f.Member("west").WantAbsent(ref)
}

func (f fleet) holdAnEdit() {
	f.begin(withData, manifest.ConfigMap("web", "v: old"), "configmaps/web")
	f.Fleet.Apply(manifest.ConfigMap("web", "v: new"))
	f.Fleet.Await(policy, progress, "AwaitingApproval 2 1")
}

func reclaimed(f fleet) {
	f.holdAnEdit()
	f.Fleet.Apply(everywhere(withData, "withdrawOnDeletion: true, "))
	f.Fleet.Await("resourcebindings/web-configmap", "{.spec.withdrawOnDeletion}", "true")
	f.Fleet.Delete("propagationpolicies/all")
	f.Fleet.AwaitGone("resourcebindings/web-configmap")
	f.Fleet.Await(policy, progress, "AwaitingApproval ")
	f.Fleet.Apply(everywhere(withData, ""))
	f.AwaitAcross("configmaps/web", value, "new old")
	f.Fleet.Await(policy, progress, "AwaitingApproval 2 1")
}

func mistypedSelector(f fleet) {
	f.holdAnEdit()
	unchanged := f.production()
	f.Fleet.Apply(gated("{apiVersion: v1, kind: ConfigMap, name: wbe}"))
	f.Fleet.Await(policy, "{.status.observedGeneration} "+progress, "2 AwaitingApproval 2 1")
	f.Fleet.Delete(policy)
	f.Fleet.AwaitGone(policy)
	f.Fleet.Apply(gated(withData))
	f.Fleet.Await(policy, "{.status.observedGeneration} "+progress, "1 AwaitingApproval 2 1")
	unchanged()
	f.approve()
	f.AwaitAcross("configmaps/web", value, "new new")
}

func handedOver(f fleet) {
	const other = "rolloutpolicies/other"
	f.holdAnEdit()
	unchanged := f.production()
	f.Fleet.Apply(manifest.Object("fleet.skein.dev/v1alpha1", "RolloutPolicy", "other",
		"spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: web}], stages: [{name: all, requireApproval: true}]}"))
	f.Fleet.Await(other, "{.status.phase}", "AwaitingApproval")
	f.Fleet.Await(policy, progress, "AwaitingApproval ")
	f.Fleet.Delete(other)
	f.Fleet.Await(policy, progress, "AwaitingApproval 2 1")
	unchanged()
}

func twoHalves(f fleet) {
	f.begin(withData, manifest.ConfigMap("a", "v: old")+manifest.ConfigMap("b", "v: old"), "configmaps/a", "configmaps/b")
	f.Fleet.Apply(manifest.ConfigMap("a", "v: new"))
	f.Fleet.AwaitContaining(policy, "{.status.history[-1].changes}", "/a")
	f.Fleet.Apply(manifest.ConfigMap("b", "v: new"))
	f.Fleet.Await(policy, progress+" {.status.history[*].phase}", "AwaitingApproval 3 1 Complete Replaced AwaitingApproval")
	f.Member("east").Want("configmaps/b", value, "new")
}

func revert(f fleet) {
	f.begin(withData, manifest.ConfigMap("kept", "")+manifest.ConfigMap("a", "v: a"), "configmaps/kept", "configmaps/a")
	swap := func(from, to string) {
		f.Fleet.Apply(manifest.ConfigMap(to, "v: "+to))
		f.Fleet.Delete("configmaps/" + from)
		f.AwaitAcross("configmaps/"+from, manifest.Name, "- "+from)
	}
	swap("a", "b")
	f.approve()
	f.Fleet.Await(policy, "{.status.phase}", "Complete")
	swap("b", "a")
	f.Fleet.AwaitContaining(policy, "{.status.message}", "--now --to-revision 1")
	f.must(f.ask(`{"undo": {"revision": 1}}`))
	f.AwaitAcross("configmaps/a", value, "a a")
	f.AwaitAcross("configmaps/b", value, "- -")
	f.Fleet.Await(policy, "{.status.phase}", "Complete")
}

func relabel(f fleet) {
	const channel = "{.metadata.annotations.channel}"
	f.begin(withData, manifest.ConfigMap("web", "")+manifest.Object("policy.karmada.io/v1alpha1", "OverridePolicy", "next", `spec: {overrideRules: [{
		targetCluster: {labelSelector: {matchLabels: {channel: next}}}, overriders: {annotationsOverrider: [{operator: add, value: {channel: next}}]}}]}`), "configmaps/web")
	unchanged := f.production()
	f.Fleet.Patch("clusters/west", "metadata: {labels: {channel: next}}")
	f.Fleet.Await(policy, "{.status.phase} {.status.revision}", "AwaitingApproval 2")
	unchanged()
	f.approve()
	f.Member("west").Await("configmaps/web", channel, "next")
	f.Fleet.Await(policy, progress, "Complete 2 2")
	f.must(f.ask(`{"undo": {"revision": 1}}`))
	f.Member("west").Await("configmaps/web", channel, "")
}

// install applies one revision of the release shop, as Helm does. It has a ConfigMap, and a CRD for each group.
func (f fleet) install(revision int, groups ...string) {
	files := map[string]string{}
	for _, group := range groups {
		files["crds/"+group+".yaml"] = manifest.GadgetCRD(group)
		f.Fleet.Apply(manifest.GadgetCRD(group))
	}
	f.Fleet.Apply(helmtest.Record("shop", revision, files) + manifest.ConfigMap("web, "+helmtest.Of("$NS", "shop"), fmt.Sprint("v: v", revision)))
}

func chartCRDs(f fleet) {
	const first, second = "customresourcedefinitions/gadgets.first.example", "customresourcedefinitions/gadgets.second.example"
	f.Fleet.Apply(gated("{helmRelease: shop}") + manifest.Policy("all", "helmRelease: shop", "placement: {}"))
	f.Fleet.Await(policy, "{.status.phase}", "Complete")
	f.install(1, "first.example")
	f.awaitApproval()
	f.WantAcross(first, "{.spec.group}", "first.example -")
	f.Fleet.Await("clusterresourcebindings/gadgets.first.example-customresourcedefinition", manifest.Condition("FullyApplied", "reason"), "Held")
	f.approve()
	f.Fleet.Await(policy, progress, "Complete 2 2")
	f.WantAcross(first, "{.spec.group}", "first.example first.example")

	f.install(2, "first.example", "second.example")
	f.awaitApproval()
	f.WantAcross(second, "{.spec.group}", "second.example -")

	// A cluster that is placed again does not wait for the CRD that its revision lacks.
	f.Fleet.Patch("propagationpolicies/all", "spec: {"+manifest.To("east")+"}")
	f.AwaitAcross("configmaps/web", value, "v2 -")
	f.Fleet.Patch("propagationpolicies/all", "spec: {placement: {clusterAffinity: null}}")
	f.AwaitAcross("configmaps/web", value, "v2 v1")
	f.WantAcross(second, "{.spec.group}", "second.example -")
	f.approve()
	f.AwaitAcross(second, "{.spec.group}", "second.example second.example")
}

func chartCRDUnderClusterPolicy(f fleet) {
	const ref, crd, shortName = "clusterrolloutpolicies/$NS", "customresourcedefinitions/gadgets.wide.example", "{.spec.names.shortNames[*]}"
	setApproval := func(required bool) {
		f.Fleet.Apply(manifest.Object("fleet.skein.dev/v1alpha1", "ClusterRolloutPolicy", "$NS", fmt.Sprintf(`spec: {resourceSelectors: [{helmRelease: shop, namespace: $NS}],
		stages: [{name: canary, clusters: {clusterNames: [east]}}, {name: prod, requireApproval: %t}]}`, required)))
	}
	setApproval(true)
	f.Fleet.Apply(manifest.Policy("all", "helmRelease: shop", "placement: {}"))
	f.Fleet.Await(ref, "{.status.phase}", "Complete")
	f.install(1, "wide.example")
	f.Fleet.Await(ref, "{.status.phase}", "AwaitingApproval")
	f.WantAcross(crd, "{.spec.group}", "wide.example -")
	setApproval(false)
	f.AwaitAcross("configmaps/web", value, "v1 v1")
	f.Fleet.Await(ref, "{.status.phase}", "Complete")

	setApproval(true)
	f.Fleet.Patch(crd, "spec: {names: {shortNames: [gad]}}")
	f.Fleet.Await(ref, "{.status.phase}", "AwaitingApproval")
	f.WantAcross(crd, "short="+shortName, "short=gad short=")
}

func deletedWhileBlocked(f fleet) {
	const selectors = "{apiVersion: v1, kind: ConfigMap}, {apiVersion: blocked.example/v1, kind: Gadget}"
	f.Fleet.Apply(manifest.GadgetCRD("blocked.example") + manifest.Object("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "$NS", `spec: {
		target: {apiVersion: blocked.example/v1, kind: Gadget}, customizations: {
		replicaResource: {luaScript: "function GetReplicas(g) return g.spec.count, nil end"},
		replicaRevision: {luaScript: "function ReviseReplica(g, n) if g.spec.sick then error('sick') end; g.spec.count = n; return g end"}}}`))
	gadget := func(spec string) string {
		return manifest.Object("blocked.example/v1", "Gadget", "one", "spec: {count: 2, "+spec+"}")
	}
	f.Eventually("the kind is served", func() bool { return f.Fleet.TryApply(gadget("")) == nil })
	f.begin(selectors, manifest.ConfigMap("web", "v: old"), "configmaps/web")
	f.Fleet.Await("resourcebindings/one-gadget", "{.spec.replicas} "+manifest.Condition("FullyApplied", "status"), "2 True")
	f.Fleet.Apply(gadget("sick: true"))
	f.Fleet.Await(policy, "{.status.phase}", "Blocked")
	f.Fleet.Apply(manifest.ConfigMap("web", "v: new"))

	// An edit that the policy never recorded counts as the next one.
	f.Fleet.Delete(policy)
	f.Fleet.AwaitGone(policy)
	f.AwaitAcross("configmaps/web", value, "new new")
}
