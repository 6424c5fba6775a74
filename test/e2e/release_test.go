package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// watchDepot returns a check that none of the chart's objects in a member has been created, deleted or written to since the
// call. The member's own controllers may write a Deployment's status.
func (c target) watchDepot(group string) (unchanged func()) {
	c.t.Helper()
	client := dynamic.NewForConfigOrDie(c.config())
	var watches []watch.Interface
	follow := func(objects dynamic.ResourceInterface, options metav1.ListOptions) {
		list, err := objects.List(c.t.Context(), options)
		expect.NoError(c.t, err)
		if len(list.Items) == 0 {
			c.t.Fatalf("%s has an empty %s", c.name, list.GetKind())
		}
		options.ResourceVersion = list.GetResourceVersion()
		events, err := objects.Watch(c.t.Context(), options)
		expect.NoError(c.t, err)
		watches = append(watches, watch.Filter(events, func(event watch.Event) (watch.Event, bool) {
			obj, err := meta.Accessor(event.Object)
			onlyStatus := err == nil && event.Type == watch.Modified && list.GetKind() == "DeploymentList" && obj.GetGeneration() == list.Items[0].GetGeneration()
			return event, !onlyStatus
		}))
	}
	for _, resource := range []string{"configmaps.v1.", "deployments.v1.apps", "jobs.v1.batch", "crates.v1." + group} {
		parsed, _ := schema.ParseResourceArg(resource)
		follow(client.Resource(*parsed).Namespace(c.ns), metav1.ListOptions{})
	}
	follow(client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}),
		metav1.ListOptions{FieldSelector: "metadata.name=crates." + group})
	return func() {
		c.t.Helper()
		for _, w := range watches {
			select {
			case event, open := <-w.ResultChan():
				if !open {
					c.t.Fatalf("a watch of %s has ended", c.name)
				}
				c.t.Fatalf("%s has changed: %s %v", c.name, event.Type, event.Object)
			default:
			}
		}
	}
}

func TestAChartFailsInTheCanaryAndRollsBackWithProductionUnchanged(t *testing.T) {
	withEach(t, chartFailsInTheCanary, helm4, helm3)
}

func chartFailsInTheCanary(t *testing.T, e *env, h helm) {
	const policy = "rolloutpolicy/depot"
	chart, group := e.chartWithCRDs("depot", "depot.example")
	canary, production := e.member1, e.member2
	stageWithin := func(deadlineSeconds int) {
		e.fleet.apply(fmt.Sprintf(`{apiVersion: fleet.skein.dev/v1alpha1, kind: RolloutPolicy, metadata: {name: depot},
  spec: {resourceSelectors: [{helmRelease: depot}], onFailure: Rollback,
    stages: [{name: canary, clusters: {clusterNames: [member1]}, deadlineSeconds: %d}, {name: prod, requireApproval: true}]}}`, deadlineSeconds))
	}
	stageWithin(600)
	e.fleet.apply(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: depot},
  spec: {resourceSelectors: [{helmRelease: depot}], ` + to("member1", "member2") + `}}`)

	// runs reads the tag of the Deployment's image, then of each ConfigMap, then of the custom resource.
	runs := func(c target) expect.Probe {
		return c.prints("get", "deployments,configmaps,crates."+group, "-o", "jsonpath={.items[*]"+image+"} {.items[*].data.tag} {.items[*].spec.tag}")
	}
	whole := func(tag string) string { return strings.Join([]string{"app:" + tag, tag, tag}, " ") }
	hooks := e.across("job/migrate", image+"}={.status.succeeded")
	phase := e.fleet.field(policy, ".status.phase} {.status.conditions[?(@.type=='Ready')].reason")
	awaitApproval := func() { t.Helper(); phase.Becomes("AwaitingApproval AwaitingApproval") }
	complete := func() (revision string) {
		t.Helper()
		e.fleet.rollout("status", "depot", "--timeout=90s").OK()
		return e.fleet.field(policy, ".status.revision").Read()
	}

	// The pre-install hook is a revision and an approval of its own.
	ended := e.fleet.begin(h.program, "install", "depot", chart, "--set=tag=one", "--wait")
	hooks.Becomes("migrate:1=1 - -")
	awaitApproval()
	e.fleet.rollout("approve", "depot").OK()
	runs(canary).Becomes(whole("one"))
	awaitApproval()
	hooks.Is("migrate:1=1 migrate:1=1 -")
	e.holders("crd/crates." + group).Is("member1 member2")
	e.holders("deployment/depot").Is("member1")
	e.fleet.rollout("approve", "depot").OK()
	ended().OK()
	first := complete()
	runs(production).Is(whole("one"))

	// Without --wait, the post-upgrade hook is part of the upgrade's revision.
	ended = e.fleet.begin(h.program, "upgrade", "depot", chart, "--set=tag=two")
	hooks.Becomes("migrate:2=1 migrate:1=1 -")
	awaitApproval()
	runs(canary).Is(whole("two"))
	runs(production).Is(whole("one"))
	e.fleet.rollout("approve", "depot").OK()
	ended().OK()
	second := complete()
	hooks.Is("migrate:2=1 migrate:2=1 -")
	runs(production).Is(whole("two"))

	// The deadline is cut short only once the canary has the whole of the broken release.
	unchanged := production.watchDepot(group)
	ended = e.fleet.begin(h.program, "upgrade", "depot", chart, "--set=tag=broken", "--timeout=15s")
	hooks.Becomes("migrate:3=1 migrate:2=1 -")
	runs(canary).Becomes(whole("broken"))
	stageWithin(1)
	const reason = "member1 missed its deadline of 1s"
	e.fleet.rollout("status", "depot", "--timeout=90s").Refused("RolledBack", reason)
	ended().Refused("post-upgrade hooks failed")
	e.fleet.try("kubectl", "rollout", "status", "deployment/depot", "--timeout=90s").Refused("exceeded its progress deadline")
	e.fleet.field("deployment/depot", `.status.conditions[?(@.type=="Progressing")].message`).ComesToContain(reason)
	e.fleet.condition(policy, "Stalled").Is("True")
	runs(canary).Becomes(whole("two"))
	hooks.Is("migrate:3=1 migrate:2=1 -")
	unchanged()

	// A rollback to what the clusters run needs no approval, and leaves the failed release's hook where it is.
	// Skein writes each template's new UID and generation on its copy, but makes no object anew and starts no ReplicaSet.
	identities := production.prints("get", "deployments,replicasets,configmaps,jobs,crates."+group, "-o", "jsonpath={.items[*].metadata.uid}")
	before := identities.Read()
	if strings.Count(before, "-") < 16 { // Each UID has four.
		t.Fatalf("production has fewer than four objects: %s", before)
	}
	stageWithin(600)
	h.run(e.fleet, "rollback", "depot", "2", "--wait", "--timeout=90s")
	complete()
	hooks.Is("migrate:3=1 migrate:2=1 -")
	identities.Is(before)

	// A rollback to an earlier release goes through the stages, unless an approver runs the command that the status names.
	h.run(e.fleet, "rollback", "depot", "1")
	e.fleet.field(policy, ".status.message").ComesToContain("skein rollout undo depot -n " + e.ns + " --now --to-revision " + first)
	editor, approver := e.fleet.as(e.userWith(true, "edit")), e.fleet.as(e.userWith(true, "skein-view"))
	e.host.kubectl("create", "rolebinding", "approver", "--clusterrole=skein-approver", "--user", e.ns+"-skein-view-true")
	approver.prints("auth", "can-i", "patch", "rolloutpolicies", "--subresource=approval").Becomes("yes")
	editor.rollout("undo", "depot", "--now").Refused("forbidden", "rolloutpolicies/approval")
	identities.Is(before)
	approver.rollout("undo", "depot", "--now").OK().Says("returns to revision " + first)
	runs(production).Becomes(whole("one"))
	complete()
	hooks.Is("migrate:3=1 migrate:2=1 -")

	// An undo brings back the ConfigMap that the rollback deleted.
	runs(e.fleet).Is(whole("one"))
	e.fleet.rollout("undo", "depot", "--to-revision="+second).OK().Says("is not in revision " + second)
	e.fleet.field("deployment/depot", image).Is("app:two")
	canary.prints("get", "configmaps", "-o", "jsonpath={.items[*].data.tag}").ComesToContain("two")
}
