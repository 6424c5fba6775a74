package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestANamespaceHasAHostNamespaceAndCopiesThatGoWithIt(t *testing.T) {
	e := parallel(t)
	namespace := "namespace/" + e.ns
	e.host.field(namespace, ".status.phase").Is("Active")
	e.host.kubectl("create", "rolebinding", "team", "--clusterrole=edit", "--user=team")
	e.fleet.createDeployment("web", 1)
	e.propagate("apps/v1", "Deployment", to("member1"))
	e.fleet.field("deployment/web", ".status.readyReplicas").Becomes("1")
	e.holders(namespace).Is("member1 member2 member3")

	e.fleet.kubectl("delete", namespace, "--timeout=90s")
	e.host.field(namespace, ".kind").Is("-")
	e.holders(namespace).Becomes("none")
}

func TestAFirstTemplateInAHostsNamespaceCreatesTheFleetsButDoesNotOwnTheHosts(t *testing.T) {
	e := parallel(t)
	name := e.ns + "-host"
	e.host.applyAndUndo("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}")
	e.fleet.field("namespace/"+name, ".kind").Is("-")
	e.fleet.in(name).kubectl("create", "configmap", "first")
	e.holders("namespace/" + name).Becomes("member1 member2 member3")

	e.fleet.kubectl("delete", "namespace", name, "--timeout=90s")
	e.host.field("namespace/"+name, ".status.phase}{.metadata.finalizers").Is("Active")
	e.fleet.events(name).ComesToContain("Skein did not make it")
}

func TestTheFleetsNamespaceWorksWhileTheHostsIsTerminating(t *testing.T) {
	e := parallel(t)
	namespace := "namespace/" + e.ns
	e.fleet.kubectl("create", "configmap", "before")
	e.host.kubectl("patch", namespace, "--type=merge", "-p", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	e.host.kubectl("delete", namespace, "--wait=false")
	e.host.field(namespace, ".spec.finalizers").Becomes("") // the host has emptied it

	e.fleet.kubectl("create", "configmap", "during")
	e.propagate("v1", "ConfigMap", to("member1"))
	e.holders("configmap/before").Becomes("member1")
	e.holders("configmap/during").Becomes("member1")

	e.host.kubectl("patch", namespace, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	e.host.field(namespace, ".status.phase}{.metadata.finalizers").Becomes("Active")
	e.fleet.events(e.ns).ComesToContain("has been made again")
	e.fleet.kubectl("delete", namespace, "--timeout=90s")
	e.host.field(namespace, ".kind").Is("-")
}

func TestTheFinalizerOfAnEarlierReleaseIsTakenOffHostNamespaces(t *testing.T) {
	e := parallel(t)
	e.host.applyAndUndo("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-host}}")
	for _, name := range []string{e.ns, e.ns + "-host"} {
		e.host.kubectl("patch", "namespace", name, "--type=merge", "-p", `{"metadata": {"finalizers": ["fleet.skein.dev/twin"]}}`)
		e.host.field("namespace/"+name, ".metadata.finalizers").Becomes("")
	}
}

// The host's namespace controller deletes every namespaced kind that advertises the verb.
func TestTheHostIsToldOfNoNamespacedKindOfSkeinsThatItCouldDelete(t *testing.T) {
	e := parallel(t)
	_, lists, _ := e.host.kubeClient().Discovery().ServerGroupsAndResources() // another test's API may be down
	checked := 0
	for _, list := range lists {
		if !strings.Contains(list.GroupVersion, ".karmada.io/") && !strings.Contains(list.GroupVersion, ".skein.dev/") {
			continue
		}
		for _, resource := range list.APIResources {
			if !resource.Namespaced {
				continue
			}
			checked++
			if slices.Contains(resource.Verbs, "delete") || slices.Contains(resource.Verbs, "deletecollection") {
				t.Errorf("%s of %s has the verbs %v", resource.Name, list.GroupVersion, resource.Verbs)
			}
		}
	}
	if checked == 0 {
		t.Error("the host lists no namespaced kind of Skein's")
	}
}

func TestAJoinedClustersExecutionNamespaceCannotBeDeleted(t *testing.T) {
	e := parallel(t)
	e.fleet.try("kubectl", "delete", "namespace", "karmada-es-member1", "--dry-run=server").Refused("skein unjoin member1")
	e.fleet.try("kubectl", "delete", "--raw", "/api/v1/namespaces?fieldSelector=metadata.name=karmada-es-member1&dryRun=All").Refused("does not allow this method")

	e.fleet.kubectl("create", "namespace", "karmada-es-"+e.ns)
	e.fleet.kubectl("delete", "namespace", "karmada-es-"+e.ns, "--timeout=90s")
}

func TestAnAgentGetsItsRightsBackAfterTheHostDeletesItsNamespace(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--bare", "--members=1", "--pull=1").OK()
	e.fleet.kubectl("create", "configmap", "before")
	e.propagate("v1", "ConfigMap", to("member1"))
	e.member1.field("configmap/before", ".kind").Becomes("ConfigMap")
	uid := e.member1.field("configmap/before", ".metadata.uid").Read()

	const namespace = "namespace/karmada-es-member1"
	rights := e.host.in("karmada-es-member1").prints("get", "rolebindings,leases", "-o", "jsonpath={.items[*].metadata.name}")
	granted := rights.Read()
	e.host.kubectl("patch", namespace, "--type=merge", "-p", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	e.host.kubectl("delete", namespace, "--wait=false")
	rights.Becomes("")
	e.fleet.events("member1").ComesToContain("has the agent's rights")
	e.fleet.kubectl("create", "configmap", "during")

	e.host.kubectl("patch", namespace, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	rights.Becomes(granted)
	e.host.in("karmada-es-member1").field("lease/skein-agent", ".spec.leaseDurationSeconds").Becomes("15")
	e.fleet.condition("resourcebinding/during-configmap", "FullyApplied").Becomes("True")
	e.member1.field("configmap/before", ".metadata.uid").Is(uid)

	e.host.skein("unjoin", "member1")
	e.fleet.field(namespace, ".kind").Becomes("-")
	e.host.field(namespace, ".kind").Becomes("-")
}

func TestDeletingTheHostsNamespacesDeletesNothingInTheFleet(t *testing.T) {
	e := serial(t)
	e.fleet.kubectl("create", "configmap", "settings")
	e.propagate("v1", "ConfigMap", to("member1"))
	e.fleet.condition("resourcebinding/settings-configmap", "FullyApplied").Becomes("True")
	kept := []expect.Probe{
		e.fleet.prints("get", "configmaps,propagationpolicies,resourcebindings", "-o", "jsonpath={.items[*].metadata.uid}"),
		e.worksHere(),
		e.member1.field("configmap/settings", ".metadata.uid"),
	}
	var before []string
	for _, p := range kept {
		before = append(before, p.Read())
	}

	// They are Terminating when this returns. kubectl's own wait can miss a namespace that is made again at once.
	e.host.kubectl("delete", "namespace", e.ns, "karmada-es-member1", "--wait=false")
	e.host.prints("get", "namespace", e.ns, "karmada-es-member1", "-o", "jsonpath={.items[*].status.phase}").Becomes("Active Active")
	for i, p := range kept {
		p.Is(before[i])
	}
}

func TestANamespaceThatHoldsSomeoneElsesObjectsIsLetGo(t *testing.T) {
	e := parallel(t)
	namespace := "namespace/" + e.ns
	for _, cluster := range []target{e.host, e.member1, e.member2} {
		cluster.awaitNamespace()
		cluster.undo("delete", namespace, "--wait=false", "--ignore-not-found")
	}
	e.host.createDeployment("hosts", 0)
	e.member1.createDeployment("members", 0)
	e.fleet.kubectl("create", "configmap", "preserved")
	e.propagate("v1", "ConfigMap", "preserveResourcesOnDeletion: true, "+to("member2"))
	e.holders("configmap/preserved").Becomes("member2")

	e.fleet.kubectl("delete", namespace, "--timeout=90s")
	e.across(namespace, ".status.phase}{.metadata.labels.karmada\\.io/managed").Becomes("Active Active -")
	e.host.field("deployment/hosts", ".kind").Is("Deployment")
	e.holders("deployment/members").Is("member1")
	e.holders("configmap/preserved").Is("member2")
	e.fleet.events(e.ns).ComesToContain("Deployment hosts is in it")
	e.fleet.events("member1").ComesToContain("Namespace " + e.ns + " stays in member1")
}

func TestAMembersOwnNamespaceIsUsedButNeverChangedOrDeleted(t *testing.T) {
	e := parallel(t)
	name := e.ns + "-own"
	e.member1.applyAndUndo("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}")
	e.fleet.apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", labels: {team: shop}}}")
	e.fleet.condition("clusterresourcebinding/"+name+"-namespace", "FullyApplied").Becomes("True")
	e.across("namespace/"+name, ".metadata.labels.team").Is(" shop shop")

	e.fleet.kubectl("delete", "namespace", name, "--timeout=90s")
	e.across("namespace/"+name, ".status.phase").Becomes("Active - -")
}

func TestNamespaceDeletionOnTheHostCompletesOnceSkeinAnswers(t *testing.T) {
	e := serial(t)
	e.host.kubectl("create", "namespace", e.ns+"-host")
	e.stop("hub-apiserver")
	e.host.kubectl("delete", "namespace", e.ns, e.ns+"-host", "--wait=false")
	e.start("hub-apiserver")
	e.host.field("namespace/"+e.ns+"-host", ".kind").Becomes("-")
	e.host.field("namespace/"+e.ns, ".status.phase").Becomes("Active")
	e.fleet.field("namespace/"+e.ns, ".status.phase").Is("Active")
}
