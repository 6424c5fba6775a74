package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/testing/browsertest"
	"github.com/skein-dev/skein/internal/testing/expect"
)

// It has the fleet to itself, since other tests' cluster policies would be something that the team cannot read.
func TestATeamIsOnboardedByOneCommandAndSeesOnlyItsOwn(t *testing.T) {
	e := serial(t)
	blocks := codeBlocks(t, "docs/tenants.md", "sh")
	onboard, offboard := strings.ReplaceAll(blocks[0], "payments", e.ns), strings.ReplaceAll(blocks[1], "payments", e.ns)
	e.fleet.undo("delete", "tenant", e.ns, "--ignore-not-found")
	e.fleet.apply(codeBlocks(t, "docs/tenants.md", "yaml")[0], "--dry-run=server").Says("spec.clusters: matches no cluster")
	e.host.try("skein", "tenant", "create", e.ns, "-n", e.ns, "--clusters", "env=test", "--group", "a/b", "--dry-run", "-o", "yaml").OK().Says("kind: Tenant", "name: a/b")
	e.fleet.field("tenant/"+e.ns, ".metadata.name").Is("-")
	if out := e.host.script(onboard); !strings.Contains(out, "member1,member2") {
		t.Errorf("the Tenant is not listed:\n%s", out)
	}
	if out := e.host.script(onboard); strings.Contains(out, "is created") || strings.Contains(out, "is updated") {
		t.Errorf("a second run changes something:\n%s", out)
	}
	e.fleet.field("federatedresourcequota/"+e.ns, ".spec.overall.cpu").Is("20")

	group := e.ns + "-team"
	team := e.fleet.as("ana", group)
	team.prints("get", "clusters", "-o", "jsonpath={.items[*].metadata.name}").Becomes("member1 member2")
	if out := team.kubectl("get", "clusters", "-o", "yaml") + team.kubectl("get", "--raw", hubconfig.ProxyPath("member1")+"/api"); strings.Contains(out, "127.0.0.1") || strings.Contains(out, "ecretRef") {
		t.Errorf("the team reads an address or a credential:\n%s", out)
	}
	team.try("kubectl", "get", "cluster", "member1").OK().Says("member1")
	team.try("kubectl", "get", "cluster", "member3").Refused("Forbidden")
	team.try("kubectl", "patch", "tenant", e.ns, "--type=merge", "-p", `{"spec":{"clusters":{"clusterNames":null}}}`).Refused("Forbidden")
	e.host.as("ana", group).try("kubectl", "create", "deployment", "web", "--image=registry.example/app:1").Refused("forbidden")
	e.fleet.as(e.userWith(false, "view")).try("kubectl", "get", "clusters").Refused("Forbidden")
	team.try("skein", "tenant", "list").OK().Says(e.ns, "member1,member2")

	team.prints("get", "clusteroverridepolicies", "-o", "name").Becomes("")
	e.fleet.applyAndUndo(`{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterOverridePolicy, metadata: {name: $NS},
  spec: {resourceSelectors: [{apiVersion: v1, kind: Secret, namespace: $NS}]}}`)
	team.try("kubectl", "get", "clusteroverridepolicies").Refused("Forbidden")

	t.Log("Its workloads keep to its clusters, and its commands say why")
	team.apply(dbStatefulSet)
	team.apply(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: db},
  spec: {resourceSelectors: [{apiVersion: apps/v1, kind: StatefulSet}], ` + to("member2", "member3") + `}}`).Says(`nothing is sent to "member3"`)
	team.pods(".metadata.name}={.status.phase").Becomes("db-0.member2=Running")
	team.status().ComesToContain("StatefulSet " + e.ns + "/db Healthy")
	team.status().ComesToContain("2 clusters, 1 workload in namespace " + e.ns)
	for _, who := range []target{team, e.fleet} {
		who.try("skein", "explain", "statefulset/db", "-n", e.ns).OK().Says("member3", "it is outside Tenant "+e.ns, "it is not in clusterNames")
	}
	everywhere := expect.TempFile(e.t, "policy.yaml", `{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: db},
  spec: {resourceSelectors: [{apiVersion: apps/v1, kind: StatefulSet}], placement: {clusterAffinity: {labelSelector: {}}}}}`)
	team.try("skein", "preview", "-f", everywhere, "-n", e.ns).Says("member1=1,member2=1\n")
	team.try("skein", "get", "pods", "-n", e.ns).OK().Says("db-0", "member2")
	team.try("skein", "logs", "db-0", "-n", e.ns, "-C", "member2").OK().Says("has started")
	team.try("skein", "get", "pods", "-n", "default", "-C", "member2").Refused("orbidden")
	team.try("skein", "get", "roles", "-n", e.ns, "-C", "member2").Refused("orbidden")
	team.try("skein", "get", "pods", "-n", e.ns, "-C", "member3").Refused("orbidden")
	team.try("skein", "exec", "db-0", "-n", e.ns, "-C", "member2", "--", "say").Refused("orbidden")
	team.try("kubectl", "exec", "db-0.member2", "--", "say", "hello").OK()
	page := browsertest.Open(t, team.dashboard()+"#/workloads")
	page.Shows("[role=grid]", "db StatefulSet Healthy")

	t.Log("A copy that is left outside runs on, as a trouble, and cannot be entered")
	narrower := expect.TempFile(e.t, "tenant.yaml", "{apiVersion: fleet.skein.dev/v1alpha1, kind: Tenant, metadata: {name: "+e.ns+"}, spec: {namespaces: ["+e.ns+"], clusters: {clusterNames: [member1]}}}")
	e.fleet.try("skein", "preview", "-f", narrower).Says("StatefulSet "+e.ns+"/db", "member2: Nothing is sent there")
	watch, err := team.skeinClient().ClusterV1alpha1().Clusters().Watch(t.Context(), metav1.ListOptions{})
	expect.NoError(t, err)
	defer time.AfterFunc(patience, watch.Stop).Stop()
	e.host.skein("tenant", "create", e.ns, "-n", e.ns, "--clusters", "member1")
	var events []string
	for event := range watch.ResultChan() {
		cluster, ok := event.Object.(metav1.Object)
		if !ok {
			t.Fatalf("the team's watch of Clusters ended after %q with %v", events, event.Object)
		}
		if events = append(events, string(event.Type)+" "+cluster.GetName()); event.Type == "DELETED" {
			break // A watch that is read after Stop may report its closed connection as an error.
		}
	}
	watch.Stop()
	if !slices.Contains(events, "DELETED member2") || slices.Contains(events, "ADDED member3") {
		t.Errorf("the team's watch of Clusters has %q", events)
	}
	team.status().ComesToContain("member2: Nothing is sent there, because it is outside Tenant")
	team.try("kubectl", "exec", "db-0.member2", "--", "say", "hello").Refused("the pod is left in cluster member2")
	team.try("kubectl", "logs", "db-0.member2").OK()
	team.try("skein", "explain", "statefulset/db", "-n", e.ns).Says("it keeps its share although it is outside Tenant", "skein tenant list")

	t.Log("A tool in the namespace cannot relabel it into another Tenant, nor a team make one that is in none")
	e.fleet.applyAndUndo("{apiVersion: fleet.skein.dev/v1alpha1, kind: Tenant, metadata: {name: $NS-all}, spec: {namespaceSelector: {matchLabels: {team: $NS}}, clusters: {}}}")
	tool := e.fleet.as(e.userWith(true, "skein-deployer"))
	tool.kubectl("label", "namespace", e.ns, "team=other")
	tool.try("kubectl", "label", "namespace", e.ns, "team="+e.ns, "--overwrite").Refused("would change the namespace's Tenants")

	bare := e.host.in(e.ns + "-bare")
	bare.kubectl("create", "namespace", bare.ns)
	bare.undo("delete", "namespace", bare.ns, "--wait=false")
	bare.kubectl("create", "rolebinding", "team", "--clusterrole=skein-edit", "--group", group)
	team.in(bare.ns).prints("create", "configmap", "first").ComesToContain("making it would choose its Tenants")

	t.Log("Deleting it names what would spread, and asks")
	e.host.withInput("n\n").try("skein", "tenant", "delete", e.ns).
		Refused("may use every cluster", "StatefulSet "+e.ns+"/db goes from member2=1 to member2=1,member3=1", "nothing is deleted")
	e.holders("statefulset/db").Is("member2")
	e.host.script(offboard)
	e.holders("statefulset/db").Becomes("member2 member3")
	e.host.prints("get", "rolebindings,clusterrolebindings", "-l", "fleet.skein.dev/tenant="+e.ns, "-o", "name").Is("")
}
