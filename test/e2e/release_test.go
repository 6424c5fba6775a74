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
)

// watchDepot returns a check that none of the chart's objects in a member has been created, deleted or written to since the
// call. The member's own controllers may write a Deployment's status.
func (c target) watchDepot(group string) (unchanged func()) {
	c.t.Helper()
	client := dynamic.NewForConfigOrDie(c.config())
	var watches []watch.Interface
	follow := func(objects dynamic.ResourceInterface, options metav1.ListOptions) {
		list, err := objects.List(c.t.Context(), options)
		must(c.t, err)
		if len(list.Items) == 0 {
			c.t.Fatalf("%s has an empty %s", c.name, list.GetKind())
		}
		options.ResourceVersion = list.GetResourceVersion()
		events, err := objects.Watch(c.t.Context(), options)
		must(c.t, err)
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
	runs := func(c target) probe {
		return c.prints("get", "deployments,configmaps,crates."+group, "-o", "jsonpath={.items[*]"+image+"} {.items[*].data.tag} {.items[*].spec.tag}")
	}
	whole := func(tag string) string { return strings.Join([]string{"app:" + tag, tag, tag}, " ") }
	hooks := e.across("job/migrate", image+"}={.status.succeeded")
	phase := e.fleet.field(policy, ".status.phase} {.status.conditions[?(@.type=='Ready')].reason")
	awaitApproval := func() { t.Helper(); phase.becomes("AwaitingApproval AwaitingApproval") }
	complete := func() (revision string) {
		t.Helper()
		e.fleet.rollout("status", "depot", "--timeout=90s").ok()
		return e.fleet.field(policy, ".status.revision").read()
	}

	// The pre-install hook is a revision and an approval of its own.
	ended := e.fleet.begin(h.program, "install", "depot", chart, "--set=tag=one", "--wait")
	hooks.becomes("migrate:1=1 - -")
	awaitApproval()
	e.fleet.rollout("approve", "depot").ok()
	runs(canary).becomes(whole("one"))
	awaitApproval()
	hooks.is("migrate:1=1 migrate:1=1 -")
	e.holders("crd/crates." + group).is("member1 member2")
	e.holders("deployment/depot").is("member1")
	e.fleet.rollout("approve", "depot").ok()
	ended().ok()
	first := complete()
	runs(production).is(whole("one"))

	// Without --wait, the post-upgrade hook is part of the upgrade's revision.
	ended = e.fleet.begin(h.program, "upgrade", "depot", chart, "--set=tag=two")
	hooks.becomes("migrate:2=1 migrate:1=1 -")
	awaitApproval()
	runs(canary).is(whole("two"))
	runs(production).is(whole("one"))
	e.fleet.rollout("approve", "depot").ok()
	ended().ok()
	second := complete()
	hooks.is("migrate:2=1 migrate:2=1 -")
	runs(production).is(whole("two"))

	// The deadline is cut short only once the canary has the whole of the broken release.
	unchanged := production.watchDepot(group)
	ended = e.fleet.begin(h.program, "upgrade", "depot", chart, "--set=tag=broken", "--timeout=15s")
	hooks.becomes("migrate:3=1 migrate:2=1 -")
	runs(canary).becomes(whole("broken"))
	stageWithin(1)
	const reason = "member1 missed its deadline of 1s"
	e.fleet.rollout("status", "depot", "--timeout=90s").refused("RolledBack", reason)
	ended().refused("post-upgrade hooks failed")
	e.fleet.try("kubectl", "rollout", "status", "deployment/depot", "--timeout=90s").refused("exceeded its progress deadline")
	e.fleet.field("deployment/depot", `.status.conditions[?(@.type=="Progressing")].message`).comesToContain(reason)
	e.fleet.condition(policy, "Stalled").is("True")
	runs(canary).becomes(whole("two"))
	hooks.is("migrate:3=1 migrate:2=1 -")
	unchanged()

	// A rollback to what the clusters run needs no approval, and leaves the failed release's hook where it is.
	// Skein writes each template's new UID and generation on its copy, but makes no object anew and starts no ReplicaSet.
	identities := production.prints("get", "deployments,replicasets,configmaps,jobs,crates."+group, "-o", "jsonpath={.items[*].metadata.uid}")
	before := identities.read()
	if strings.Count(before, "-") < 16 { // Each UID has four.
		t.Fatalf("production has fewer than four objects: %s", before)
	}
	stageWithin(600)
	h.run(e.fleet, "rollback", "depot", "2", "--wait", "--timeout=90s")
	complete()
	hooks.is("migrate:3=1 migrate:2=1 -")
	identities.is(before)

	// A rollback to an earlier release goes through the stages, unless an approver runs the command that the status names.
	h.run(e.fleet, "rollback", "depot", "1")
	e.fleet.field(policy, ".status.message").comesToContain("skein rollout undo depot -n " + e.ns + " --now --to-revision " + first)
	editor, approver := e.fleet.as(e.userWith(true, "edit")), e.fleet.as(e.userWith(true, "skein-view"))
	e.host.kubectl("create", "rolebinding", "approver", "--clusterrole=skein-approver", "--user", e.ns+"-skein-view-true")
	approver.prints("auth", "can-i", "patch", "rolloutpolicies", "--subresource=approval").becomes("yes")
	editor.rollout("undo", "depot", "--now").refused("forbidden", "rolloutpolicies/approval")
	identities.is(before)
	approver.rollout("undo", "depot", "--now").ok().says("returns to revision " + first)
	runs(production).becomes(whole("one"))
	complete()
	hooks.is("migrate:3=1 migrate:2=1 -")

	// An undo brings back the ConfigMap that the rollback deleted.
	runs(e.fleet).is(whole("one"))
	e.fleet.rollout("undo", "depot", "--to-revision="+second).ok().says("is not in revision " + second)
	e.fleet.field("deployment/depot", image).is("app:two")
	canary.prints("get", "configmaps", "-o", "jsonpath={.items[*].data.tag}").comesToContain("two")
}
