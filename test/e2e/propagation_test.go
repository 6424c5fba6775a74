package e2e

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestADeploymentIsDividedOverriddenAndRemoved(t *testing.T) {
	e := parallel(t)
	e.fleet.apply(`
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: mirror}
spec:
  overrideRules:
  - targetCluster: {clusterNames: [member3]}
    overriders: {imageOverrider: [{component: Registry, operator: replace, value: mirror.example}]}`)
	e.fleet.createDeployment("web", 4)
	e.propagate("apps/v1", "Deployment", `placement: {replicaScheduling: {weightPreference: {staticWeightList: [
      {targetCluster: {clusterNames: [member1]}, weight: 3}, {targetCluster: {clusterNames: [member3]}, weight: 1}]}}}`)

	e.fleet.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
	e.across("deployment/web", ".status.readyReplicas").Is("3 - 1")
	e.across("deployment/web", ".spec.template.spec.containers[0].image").Is("registry.example/app:1 - mirror.example/app:1")
	e.fleet.field("deployment/web", ".status.readyReplicas").Is("4")
	e.fleet.field("deployment/web", ".metadata.annotations").Is("")

	e.fleet.kubectl("delete", "deployment/web")
	e.holders("deployment/web").Becomes("none")
	e.fleet.prints("get", "resourcebindings", "-o", "name").Becomes("")
}

func TestEditsAndDeletionsInAMemberAreRepaired(t *testing.T) {
	e := parallel(t)
	e.fleet.kubectl("create", "configmap", "settings", "--from-literal=mode=fleet")
	e.propagate("v1", "ConfigMap", to("member1"))
	copied := e.member1.field("configmap/settings", ".data.mode} {.metadata.labels.karmada\\.io/managed")
	copied.Becomes("fleet true")

	e.member1.kubectl("patch", "configmap/settings", "-p", `{"data": {"mode": "local", "added": "stays"}}`)
	e.member1.field("configmap/settings", ".data").Becomes(`{"added":"stays","mode":"fleet"}`)

	// A replacement wipes Skein's marks, but it is still the object that Skein made.
	e.member1.withInput("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: local}}").kubectl("replace", "-f", "-")
	copied.Becomes("fleet true")

	e.member1.kubectl("delete", "configmap/settings")
	copied.Becomes("fleet true")
}

func TestAServiceGetsEachMembersOwnAddresses(t *testing.T) {
	e := parallel(t)
	e.fleet.kubectl("create", "service", "loadbalancer", "front", "--tcp=80")
	e.propagate("v1", "Service", to("member1", "member2"))
	e.holders("service/front").Becomes("member1 member2")
	allocated := e.across("service/front", ".spec.clusterIP}:{.spec.ports[0].nodePort")
	before := allocated.Read()

	e.member2.kubectl("patch", "service/front", "--subresource=status", "-p", `{"status": {"loadBalancer": {"ingress": [{"hostname": "b.example"}]}}}`)
	e.member1.kubectl("patch", "service/front", "--subresource=status", "-p", `{"status": {"loadBalancer": {"ingress": [{"hostname": "a.example"}]}}}`)
	e.fleet.field("service/front", ".status.loadBalancer.ingress[*].hostname").Becomes("a.example b.example")

	e.fleet.kubectl("label", "service/front", "edited=yes")
	e.across("service/front", ".metadata.labels.edited").Becomes("yes yes -")
	allocated.Is(before)
}

func TestAnObjectThatIsNotSkeinsIsNeitherChangedNorDeleted(t *testing.T) {
	e := parallel(t)
	e.member1.awaitNamespace()
	// Karmada's label proves nothing, and neither does another fleet's mark.
	e.member1.apply(`{apiVersion: v1, kind: ConfigMap, data: {owner: member},
    metadata: {name: settings, labels: {karmada.io/managed: "true", fleet.skein.dev/fleet: another}}}`)
	e.fleet.kubectl("create", "configmap", "settings", "--from-literal=owner=fleet")
	e.propagate("v1", "ConfigMap", to("member1", "member2"))
	e.fleet.field("resourcebinding/settings-configmap", ".status.aggregatedStatus[0].appliedMessage").ComesToContain("conflictResolution")
	e.fleet.prints("describe", "configmap/settings").ComesToContain("ApplyFailed")

	e.fleet.kubectl("delete", "configmap/settings")
	e.worksHere().Becomes("")
	e.across("configmap/settings", ".data.owner").Is("member - -")
}

func TestOverwriteAdoptsAnObjectInPlaceAndTakesOverItsFields(t *testing.T) {
	e := parallel(t)
	e.member1.awaitNamespace()
	e.member1.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: old, obsolete: "yes"}}`)
	e.member1.kubectl("label", "configmap/settings", "monitor=keep")
	uid := e.member1.field("configmap/settings", ".metadata.uid").Read()

	e.fleet.kubectl("create", "configmap", "settings", "--from-literal=mode=new")
	e.propagate("v1", "ConfigMap", "conflictResolution: Overwrite, "+to("member1"))
	e.member1.field("configmap/settings", ".metadata.uid} {.data} {.metadata.labels.monitor").Becomes(uid + ` {"mode":"new"} keep`)
}

func TestATemplateMadeAnewGetsNewCopies(t *testing.T) {
	e := parallel(t)
	e.propagate("v1", "ConfigMap", to("member1"))
	for _, value := range []string{"first", "second"} {
		e.fleet.withInput("{apiVersion: v1, kind: ConfigMap, metadata: {name: sealed}, immutable: true, data: {value: "+value+"}}").
			kubectl("replace", "--force", "-f", "-")
		e.member1.field("configmap/sealed", ".data.value").Becomes(value)
	}
}

func TestADeleteThatAMemberDeniesIsShownAndRetried(t *testing.T) {
	e := parallel(t)
	e.fleet.kubectl("create", "configmap", "guarded")
	e.propagate("v1", "ConfigMap", to("member1"))
	e.holders("configmap/guarded").Becomes("member1")
	e.member1.applyAndUndo(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [DELETE]}]
  validations: [{expression: "false", message: kept for $NS}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}`)
	e.member1.prints("delete", "configmap/guarded", "--dry-run=server").ComesToContain("kept for")

	e.fleet.kubectl("delete", "configmap/guarded")
	e.fleet.events("member1").ComesToContain("kept for " + e.ns)
	e.member1.kubectl("delete", "validatingadmissionpolicybinding", e.ns)
	e.holders("configmap/guarded").Becomes("none")
	e.worksHere().Becomes("")
}

// worksHere reads the names of the Works of the templates in the test's namespace.
func (e *env) worksHere() expect.Probe {
	return e.fleet.prints("get", "works", "--all-namespaces", "-o",
		`jsonpath={.items[?(@.metadata.annotations.resourcebinding\.karmada\.io/namespace=="`+e.ns+`")].metadata.name}`)
}
