package bindingstatus_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/cli/await"
	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	web        = "deployments/web"
	webBinding = "resourcebindings/web-deployment"
	inWest     = `{.status.aggregatedStatus[?(@.clusterName=="west")]`
	westHealth = inWest + ".health} " + inWest + ".healthReason}"
)

var (
	fullyApplied = manifest.Condition("FullyApplied", "status") + " " + manifest.Condition("FullyApplied", "reason")
	ready        = manifest.Condition("Ready", "status")
)

func TestGoodNewsNeedsEvidenceOfThePresentRevision(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"}, hubtest.Member{Name: "west"})
	h.Run("an edit that a suspended cluster lacks", suspendedEdit)
	h.Run("an edit that no policy follows", frozenEdit)
	h.Run("an override that fails", failedOverride)
	h.Run("a scale-up without room", scaleUpWithoutRoom)
	h.Run("a copy that is Terminating", terminatingCopy)
	h.Run("a Job that has failed", failedJob)
	h.Run("a Job that finishes beside a refused dependency", finishedJob)
	h.Run("pods that cannot start", stuckPods)
	h.RunAlone("a wait for an override that no controller has read", unreadOverride)
	for _, spec := range []string{"propagateDeps: true, ", ""} {
		h.Run("a refused dependency, with "+spec, func(_ *testing.T, h *hubtest.Hub) { refusedDependency(h, spec) })
	}
}

// run has a Deployment in both members, where it is healthy.
func run(h *hubtest.Hub, container, policy string) {
	h.Fleet.Apply(manifest.Deployment("web", 1, container) + manifest.Propagate("apps/v1", "Deployment", policy+"placement: {}"))
	h.AwaitAcross(web, manifest.Name, "web web")
	for _, name := range []string{"east", "west"} {
		h.Member(name).PatchStatus(web, manifest.Ready("1", 1))
		h.Member(name).PatchStatus(web, "{conditions: [{type: Available, status: 'True'}, {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}]}")
	}
}

func runUntilReady(h *hubtest.Hub) {
	run(h, "", "")
	h.Fleet.Await("propagationpolicies/deployment", ready+" {.status.ready}", "True 1")
	h.Fleet.Await(web, "{.status.observedGeneration}"+manifest.Condition("Reconciling", "status"), "1")
}

func suspendedEdit(_ *testing.T, h *hubtest.Hub) {
	const settings, binding, policy = "configmaps/settings", "resourcebindings/settings-configmap", "propagationpolicies/configmap"
	const suspension = "suspension: {dispatchingOnClusters: {clusterNames: [west]}}, "
	h.Fleet.Apply(manifest.ConfigMap("settings", "v: a") + manifest.Propagate("v1", "ConfigMap", "placement: {}"))
	h.Fleet.Await(policy, ready, "True")
	h.Fleet.Apply(manifest.Propagate("v1", "ConfigMap", suspension+"placement: {}"))
	h.Fleet.Await(policy, ready+" "+manifest.Condition("Ready", "observedGeneration"), "True 2")
	before := h.Fleet.Field(binding, "{.status.templateRevision}")

	h.Fleet.Patch(settings, "data: {v: b}")
	h.Fleet.Await(binding, fullyApplied+"; "+inWest+".appliedReason} "+westHealth, "False Suspended; Suspended Unknown Outdated")
	h.Fleet.Await(policy, ready+" "+manifest.Condition("Ready", "message"), "False ConfigMap "+h.Fleet.Field(settings, "{.metadata.namespace}")+"/settings: west: Dispatching is suspended")
	h.Eventually("the status names the edit", func() bool { return h.Fleet.Field(binding, "{.status.templateRevision}") != before })

	h.Fleet.Apply(manifest.Propagate("v1", "ConfigMap", "placement: {}"))
	h.Fleet.Await(policy, ready, "True")
	h.WantAcross(settings, "{.data.v}", "b b")
}

func frozenEdit(_ *testing.T, h *hubtest.Hub) {
	runUntilReady(h)
	h.Fleet.Want(webBinding, "{.status.templateGeneration}", "1")
	h.Fleet.Delete("propagationpolicies/deployment")
	h.Fleet.Await(webBinding, `{.metadata.annotations.propagationpolicy\.karmada\.io/name}`, "")
	h.Fleet.Patch(web, "spec: {minReadySeconds: 1}")
	h.Fleet.Await(webBinding, "{.status.templateGeneration} "+fullyApplied, "2 False Frozen")
}

func override(overriders string) string {
	return manifest.Object("policy.karmada.io/v1alpha1", "OverridePolicy", "local", `spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}],
		overrideRules: [{targetCluster: {clusterNames: [west]}, overriders: {`+overriders+`}}]}`)
}

func failedOverride(_ *testing.T, h *hubtest.Hub) {
	const shown = "{.status.aggregatedStatus[*].health} {.status.aggregatedStatus[*].appliedReason}"
	runUntilReady(h)
	h.Fleet.Apply(override("plaintext: [{path: /spec/absent/field, operator: replace, value: x}]"))
	h.Fleet.Await(webBinding, shown, "Healthy Unknown OverrideFailed")
	h.Fleet.Await("propagationpolicies/deployment", ready, "False")
	h.Fleet.Await(web, manifest.Condition("Reconciling", "status"), "True")
	h.Fleet.Delete("overridepolicies/local")
	h.Fleet.Await(webBinding, shown+"{.status.withheldCopies}", "Healthy Healthy ")
}

func scaleUpWithoutRoom(_ *testing.T, h *hubtest.Hub) {
	h.Fleet.Apply(manifest.Deployment("web", 2, "resources: {requests: {cpu: 1m}}") + manifest.Propagate("apps/v1", "Deployment",
		"placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}}"))
	h.Fleet.Await(webBinding, fullyApplied, "True FullyAppliedSuccess")
	h.Fleet.Patch(web, "spec: {replicas: 100000}")
	h.Fleet.Await(webBinding, "{.status.templateGeneration} "+fullyApplied, "2 False Unscheduled")
}

func terminatingCopy(_ *testing.T, h *hubtest.Hub) {
	runUntilReady(h)
	h.Member("west").Patch(web, "metadata: {finalizers: [example.com/keep]}")
	h.Member("west").Delete(web)
	h.Fleet.Await(webBinding, westHealth, "Unhealthy Terminating")
	h.Fleet.AwaitEvent("web", "example.com/keep")
	h.Member("west").Patch(web, "metadata: {finalizers: null}")
	h.Fleet.Await(webBinding, westHealth, "Unhealthy Progressing")
}

func failedJob(_ *testing.T, h *hubtest.Hub) {
	h.Fleet.Apply(manifest.Object("batch/v1", "Job", "once", "spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}") +
		manifest.Propagate("batch/v1", "Job", "propagateDeps: true, failover: {application: {decisionConditions: {tolerationSeconds: 0}}}, "+
			"placement: {clusterAffinities: [{affinityName: a, clusterNames: [west]}, {affinityName: b, clusterNames: [east]}]}"))
	h.Member("west").AwaitPresent("jobs/once")
	const why = "status: 'True', reason: BackoffLimitExceeded"
	h.Member("west").PatchStatus("jobs/once", "{startTime: '2026-01-01T00:00:00Z', failed: 1, conditions: [{type: FailureTarget, "+why+"}, {type: Failed, "+why+"}]}")
	h.Fleet.Await("resourcebindings/once-job", westHealth, "Unhealthy Failed")
	h.Fleet.AwaitEvent("once", "BackoffLimitExceeded")
	h.CatchUp()
	h.Fleet.Want("resourcebindings/once-job", "{.spec.clusters[*].name}{.spec.gracefulEvictionTasks}", "west")
}

func finishedJob(_ *testing.T, h *hubtest.Hub) {
	west, account := h.Member("west"), manifest.Object("v1", "ServiceAccount", "robot", "")
	h.Fleet.Apply(manifest.ConfigMap("first", "") + manifest.Propagate("v1", "ConfigMap", manifest.To("west")))
	west.AwaitPresent("configmaps/first") // and so the namespace
	west.Apply(account)
	h.Fleet.Apply(account + manifest.Propagate("batch/v1", "Job", "propagateDeps: true, "+manifest.To("west")) +
		manifest.Object("batch/v1", "Job", "once", "spec: {template: {spec: {serviceAccountName: robot, restartPolicy: Never, containers: [{name: app, image: app}]}}}"))
	h.Fleet.Await("resourcebindings/once-job", westHealth, "Unknown DependencyNotApplied")
	west.PatchStatus("jobs/once", `{startTime: '2026-01-01T00:00:00Z', completionTime: '2026-01-01T00:01:00Z', succeeded: 1,
		conditions: [{type: SuccessCriteriaMet, status: 'True'}, {type: Complete, status: 'True'}]}`)
	h.Fleet.Await("jobs/once", manifest.Condition("Complete", "status"), "True")
}

func stuckPods(_ *testing.T, h *hubtest.Hub) {
	west := h.Member("west")
	h.Fleet.Apply(override("imageOverrider: [{component: Tag, operator: replace, value: typo}]"))
	h.Fleet.Apply(manifest.Deployment("web", 1, "") + manifest.Propagate("apps/v1", "Deployment", "dependentOverrides: [local], placement: {}"))
	west.Await(web, manifest.Image, "app:typo")
	west.PatchStatus(web, "{observedGeneration: 1, replicas: 1, updatedReplicas: 1}")
	h.Fleet.AwaitContaining(webBinding, inWest+".healthMessage}", "0 of 1 replicas are ready")

	// Only the pod changes from here on.
	west.Apply(manifest.Object("v1", "Pod", "web-1, labels: {app: app}", "spec: {containers: [{name: app, image: 'app:typo'}]}"))
	waiting := func(reason string) {
		west.PatchStatus("pods/web-1", fmt.Sprintf("{containerStatuses: [{name: app, image: 'app:typo', state: {waiting: {reason: %s}}}]}", reason))
	}
	waiting("ImagePullBackOff")
	h.Fleet.Await(webBinding, westHealth, "Unhealthy ImagePullBackOff")
	h.Fleet.AwaitEvent("web", "west: ImagePullBackOff in 1 pod: container app cannot pull app:typo; 0 of 1 replicas are ready; its image is set by OverridePolicy ")
	waiting("ContainerCreating")
	h.Fleet.Await(webBinding, westHealth, "Unhealthy Progressing")
}

func refusedDependency(h *hubtest.Hub, spec string) {
	const waits = "{.status.observedGeneration}/" + `{.status.conditions[?(@.type=="Reconciling")].status}`
	h.Fleet.Apply(manifest.ConfigMap("first", "") + manifest.Policy("first", "apiVersion: v1, kind: ConfigMap, name: first", manifest.To("west")))
	h.Member("west").AwaitPresent("configmaps/first") // and so the namespace
	h.Member("west").Apply(manifest.ConfigMap("settings", "mode: old"))
	h.Fleet.Apply(manifest.ConfigMap("settings", "mode: new"))
	if spec == "" {
		h.Fleet.Apply(manifest.Propagate("v1", "ConfigMap", "placement: {}"))
	}
	run(h, "envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: the-members-own}}]", spec)
	h.Fleet.Await(webBinding, "{.status.aggregatedStatus[*].health} "+inWest+".healthReason}", "Healthy Unknown DependencyNotApplied")
	h.Fleet.AwaitEvent("web", "/settings is not applied there")
	h.Fleet.Await(web, "{.status.readyReplicas} "+waits, "2 /True")
	h.Fleet.Await("propagationpolicies/deployment", ready, "False")

	h.Member("west").Delete("configmaps/settings")
	h.Fleet.Await(web, waits, "1/")
	h.Fleet.Await("propagationpolicies/deployment", ready, "True")
}

func unreadOverride(t *testing.T, h *hubtest.Hub) {
	labelled := func(value string) string {
		return override("labelsOverrider: [{operator: add, value: {v: " + value + "}}]")
	}
	hub, err := simulate.Connect(t.Context(), hubconfig.New(h.Fleet.Config))
	if err != nil {
		t.Fatal(err)
	}
	// waitSays runs a wait until it passes, or has printed the text.
	waitSays := func(text string) (passed bool) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		key, said := template.Key{Group: "apps", Kind: "Deployment", Namespace: h.Namespace, Name: "web"}, false
		err := await.Request{Hub: hub, Namespace: h.Namespace, Keys: []template.Key{key}, Goal: await.Applied}.Run(ctx, lineWriter(func(line string) {
			if text != "" && strings.Contains(line, text) {
				said = true
				cancel()
			}
		}))
		if err != nil && !said {
			t.Fatal(err)
		}
		return err == nil
	}
	runUntilReady(h)
	for _, tc := range []struct {
		change func()
		want   string
	}{
		{func() { h.Fleet.Apply(labelled("one")) }, "one"},
		{func() { h.Fleet.Apply(labelled("two")) }, "two"},
		{func() { h.Fleet.Delete("overridepolicies/local") }, ""},
	} {
		h.Fleet.Await(webBinding, manifest.Condition("FullyApplied", "status"), "True")
		h.StopControllers()
		tc.change()
		if waitSays("west: the latest change of its overrides has not been sent") {
			t.Errorf("the wait passed before the label was %q", tc.want)
		}
		h.StartControllers()
		waitSays("")
		h.Member("west").Want(web, "{.metadata.labels.v}", tc.want)
	}
}

type lineWriter func(string)

func (w lineWriter) Write(line []byte) (int, error) {
	w(string(line))
	return len(line), nil
}
