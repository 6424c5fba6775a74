package e2e

import (
	"math"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const halvedOverTwo = "placement: {clusterAffinity: {clusterNames: [member1, member2]}, replicaScheduling: {replicaSchedulingType: Divided}}"

// optInToFailover applies the manual's manifest until the test ends. Call it before taking a member
// down, so that the member is back, and has lost its taint, before the policy goes.
func (e *env) optInToFailover() {
	const manifest = "artifacts/examples/failover.yaml"
	e.fleet.kubectl("apply", "-f", manifest)
	e.fleet.undo("delete", "-f", manifest)
	e.t.Cleanup(func() { e.clusterTaints().Becomes("") })
}

func (e *env) clusterTaints() expect.Probe {
	return e.fleet.prints("get", "clusters", "-o", "jsonpath={.items[*].spec.taints[*].effect}")
}

// spoil keeps the Deployments in a member from becoming ready, until the override policy `spoil` is deleted.
func (e *env) spoil(member string) {
	e.fleet.apply(`{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {name: spoil}, spec: {
    resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}],
    overrideRules: [{targetCluster: {clusterNames: [` + member + `]}, overriders: {imageOverrider: [{component: Tag, operator: replace, value: broken}]}}]}}`)
}

// fewestReady watches the template web, and returns a function for the fewest ready replicas that it has shown since.
func (e *env) fewestReady() func() int32 {
	events, err := e.fleet.kubeClient().AppsV1().Deployments(e.ns).Watch(e.t.Context(), metav1.ListOptions{})
	expect.NoError(e.t, err)
	fewest := make(chan int32, 1)
	go func() {
		least := int32(math.MaxInt32)
		for event := range events.ResultChan() {
			if web, ok := event.Object.(*appsv1.Deployment); ok {
				least = min(least, web.Status.ReadyReplicas)
			}
		}
		fewest <- least
	}()
	return func() int32 {
		events.Stop()
		return <-fewest
	}
}

func TestReplicasLeaveADeadMemberAndFailBack(t *testing.T) {
	e := serial(t)
	e.optInToFailover()
	e.fleet.createDeployment("web", 4)
	e.propagate("apps/v1", "Deployment", halvedOverTwo+", failover: {failback: {healthySeconds: 2}}")
	ready := e.fleet.field("deployment/web", ".status.readyReplicas")
	ready.Becomes("4")

	fewest := e.fewestReady()
	e.kill("member2-kube-apiserver")
	e.member1.field("deployment/web", ".status.readyReplicas").Becomes("4")
	e.fleet.field("resourcebinding/web-deployment", ".spec.gracefulEvictionTasks").Becomes("")
	ready.Becomes("4")
	if got := fewest(); got != 2 {
		t.Errorf("through the outage the template showed at least %d ready replicas, want the survivor's 2", got)
	}
	e.fleet.events("web").ComesToContain("Evicted: Evicted from member2: The taint cluster.karmada.io/not-ready:NoExecute")

	fewest = e.fewestReady()
	e.start("member2-kube-apiserver")
	e.across("deployment/web", ".status.readyReplicas").Becomes("2 2 -")
	if got := fewest(); got != 4 {
		t.Errorf("through the failback the template showed at least %d ready replicas, want 4", got)
	}
}

// throughProxy has the hub reach a member through toxiproxy, until the test ends.
func (e *env) throughProxy(member target) *toxiproxy.Proxy {
	cluster := "cluster/" + member.name
	direct := e.fleet.field(cluster, ".spec.apiEndpoint").Read()
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, member.name, "127.0.0.1:0", strings.TrimPrefix(direct, "https://"))
	expect.NoError(e.t, proxy.Start())
	e.t.Cleanup(proxy.Stop)
	reach := func(endpoint string) []string {
		return []string{"patch", cluster, "--type=merge", "-p", `{"spec": {"apiEndpoint": "` + endpoint + `"}}`}
	}
	e.fleet.undo(reach(direct)...)
	e.fleet.kubectl(reach("https://" + proxy.Listen)...)
	return proxy
}

func TestAHubThatIsCutOffFromEveryMemberEvictsAndDeletesNothing(t *testing.T) {
	e := serial(t)
	e.optInToFailover()
	var proxies []*toxiproxy.Proxy
	for _, member := range e.members() {
		proxies = append(proxies, e.throughProxy(member))
	}
	e.fleet.createDeployment("web", 4)
	e.propagate("apps/v1", "Deployment", halvedOverTwo)
	e.fleet.field("deployment/web", ".status.readyReplicas").Becomes("4")
	copies, binding := e.across("deployment/web", ".metadata.uid}/{.spec.replicas"), e.fleet.field("resourcebinding/web-deployment", ".metadata.generation")
	copiesBefore, bindingBefore := copies.Read(), binding.Read()

	for _, proxy := range proxies {
		proxy.Stop()
	}
	e.fleet.prints("get", "clusters", "-o", `jsonpath={.items[*].spec.taints[?(@.effect=="NoExecute")].effect}`).Becomes("NoExecute NoExecute NoExecute")
	e.fleet.condition("resourcebinding/web-deployment", "EvictionPaused").Becomes("True")
	e.fleet.field("deployment/web", ".status.readyReplicas").Becomes("")
	e.fleet.kubectl("label", "deployment/web", "missed=yes")
	binding.Stays(bindingBefore, 6*time.Second) // longer than the demo's --eviction-settle-time

	for _, proxy := range proxies {
		expect.NoError(t, proxy.Start())
	}
	e.across("deployment/web", ".metadata.labels.missed").Becomes("yes yes -")
	e.clusterTaints().Becomes("")
	e.fleet.field("deployment/web", ".status.readyReplicas").Becomes("4")
	binding.Is(bindingBefore)
	copies.Is(copiesBefore)
}

func TestADrainMakesBeforeItBreaksAndSaysWhatCannotMove(t *testing.T) {
	e := serial(t)
	e.t.Cleanup(func() { e.fleet.skein("uncordon", "member1") })
	e.spoil("member2")
	e.fleet.kubectl("create", "configmap", "settings", "--from-literal=MODE=fast")
	e.fleet.createDeployment("web", 2)
	e.fleet.kubectl("set", "env", "deployment/web", "--from=configmap/settings")
	e.propagate("apps/v1", "Deployment", `propagateDeps: true,
    placement: {clusterAffinities: [{affinityName: main, clusterNames: [member1]}, {affinityName: spare, clusterNames: [member2]}]}`)
	e.fleet.kubectl("create", "serviceaccount", "pinned")
	e.fleet.apply(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: pinned},
    spec: {resourceSelectors: [{apiVersion: v1, kind: ServiceAccount, name: pinned}], ` + to("member1") + `}}`)
	e.fleet.field("deployment/web", ".status.readyReplicas").Becomes("2")
	e.holders("serviceaccount/pinned").Becomes("member1")
	pinned := e.member1.field("serviceaccount/pinned", ".metadata.uid")
	uid := pinned.Read()

	moves, stuck := "Deployment "+e.ns+"/web moves to member2=2", "ServiceAccount "+e.ns+"/pinned cannot move: no cluster is eligible"
	e.fleet.try("skein", "drain", "absent").Refused(`no cluster "absent"`)
	e.host.try("skein", "drain", "member1", "--dry-run").Refused(moves, stuck)
	e.clusterTaints().Is("")

	e.fleet.try("skein", "drain", "member1", "--timeout=1s").Refused("have not left it yet: ", e.ns+"/web")
	e.holders("deployment/web").Becomes("member1 member2")
	e.kill("hub-controller")
	e.start("hub-controller")
	e.holders("configmap/settings").Becomes("member1 member2")
	e.fleet.field("deployment/web", ".status.readyReplicas").Is("2")
	e.fleet.try("kubectl", "rollout", "status", "deployment/web", "--timeout=1s").Refused("timed out")
	e.fleet.try("skein", "explain", "deployment/web", "-n", e.ns).Says("it is being evicted (TaintUntolerated)")

	e.fleet.kubectl("delete", "overridepolicy/spoil")
	e.fleet.try("skein", "drain", "member1").Refused("cannot be emptied", stuck)
	e.holders("deployment/web").Is("member2")
	e.holders("configmap/settings").Becomes("member2")

	e.fleet.skein("uncordon", "member1")
	e.fleet.field("resourcebinding/pinned-serviceaccount", ".spec.clusters[*].name").Becomes("member1")
	pinned.Is(uid)

	e.fleet.kubectl("delete", "serviceaccount/pinned")
	manual := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(expect.ReadFile(t, filepath.Join(root, "docs", "failover.md")))
	e.fleet.undo("delete", "-f", "artifacts/examples/failover.yaml", "--ignore-not-found")
	if out := shell(t, root, "export KUBECONFIG="+e.fleet.kubeconfig+"\n"+manual[1]); !strings.Contains(out, `cluster "member1" is drained`) {
		t.Errorf("the manual's commands print:\n%s", out)
	}
}

func TestTwoWritersOfAClustersTaintsBothWin(t *testing.T) {
	e := serial(t)
	e.fleet.undo("patch", "cluster/member3", "--type=merge", "-p", `{"spec": {"taints": null}}`)
	e.fleet.applyAndUndo(`{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterTaintPolicy, metadata: {name: $NS}, spec: {
    targetClusters: {clusterNames: [member3]}, taints: [{key: policy, effect: NoSchedule}],
    addOnConditions: [{conditionType: Ready, operator: In, statusValues: ["True"]}]}}`)
	keys := []string{"a", "b", "c", "d"}
	results := make([]expect.Result, len(keys))
	var writers sync.WaitGroup
	for i, key := range keys {
		writers.Go(func() { results[i] = e.fleet.try("skein", "taint", "member3", key+":NoSchedule") })
	}
	writers.Wait()
	for _, r := range results {
		r.OK()
	}
	e.fleet.field("cluster/member3", ".spec.taints[*].key").Map(sortedWords).Becomes("a b c d policy")
}

func TestAPolicyEditIsMadeBeforeItIsBrokenAndLosesNoOtherWrite(t *testing.T) {
	e := parallel(t)
	const careful = ", failover: {makeBeforeBreak: true}"
	e.spoil("member2")
	e.fleet.createDeployment("web", 4)
	e.propagate("apps/v1", "Deployment", strings.Replace(halvedOverTwo, ", member2", "", 1)+careful)
	e.fleet.field("deployment/web", ".status.readyReplicas").Becomes("4")
	fewest := e.fewestReady()

	e.propagate("apps/v1", "Deployment", halvedOverTwo+careful)
	const asked = "2001-01-01T00:00:00Z"
	e.fleet.kubectl("patch", "resourcebinding/web-deployment", "--type=merge", "-p", `{"spec": {"rescheduleTriggeredAt": "`+asked+`"}}`)
	replicas := e.across("deployment/web", ".spec.replicas")
	replicas.Becomes("4 2 -")
	replicas.Stays("4 2 -", 2*time.Second)
	e.fleet.kubectl("delete", "overridepolicy/spoil")
	replicas.Becomes("2 2 -")
	e.fleet.field("resourcebinding/web-deployment", ".spec.rescheduleTriggeredAt").Is(asked)
	if got := fewest(); got != 4 {
		t.Errorf("through the move the template showed at least %d ready replicas, want 4", got)
	}
}

func TestAFailedCopyHandsOnItsStateAndARebalancerBringsItBack(t *testing.T) {
	e := parallel(t)
	const groups = "placement: {clusterAffinities: [{affinityName: main, clusterNames: [member1]}, {affinityName: spare, clusterNames: [member2]}]}"
	e.spoil("member1, member2")
	e.fleet.createDeployment("web", 2)
	e.propagate("apps/v1", "Deployment", groups+`, propagateDeps: true, failover: {application: {purgeMode: Directly,
    decisionConditions: {tolerationSeconds: 8}, statePreservation: {rules: [{aliasLabelName: had, jsonPath: "{.replicas}"}]}}}`)
	e.across("deployment/web", ".metadata.labels.had").Becomes("- 2 -")
	e.fleet.kubectl("delete", "overridepolicy/spoil")
	e.fleet.field("resourcebinding/web-deployment", ".spec.gracefulEvictionTasks").Becomes("")
	e.propagate("apps/v1", "Deployment", groups)

	e.fleet.tryApply(`{apiVersion: apps.karmada.io/v1alpha1, kind: WorkloadRebalancer, metadata: {name: $NS}, spec: {workloads: []}}`).Refused("spec.workloads")
	e.fleet.applyAndUndo(`{apiVersion: apps.karmada.io/v1alpha1, kind: WorkloadRebalancer, metadata: {name: $NS}, spec: {workloads: [
    {apiVersion: apps/v1, kind: Deployment, namespace: $NS, name: web}, {apiVersion: apps/v1, kind: Deployment, namespace: $NS, name: absent}]}}`)
	e.holders("deployment/web").Becomes("member1")
	rebalancer := "workloadrebalancer/" + e.ns
	e.fleet.field(rebalancer, ".status.observedWorkloads[*].result").Becomes("Successful Failed")
	e.fleet.kubectl("patch", rebalancer, "--type=merge", "-p", `{"spec": {"ttlSecondsAfterFinished": 0}}`)
	e.fleet.field(rebalancer, ".kind").Becomes("-")
}

func TestARemedysActionsLastAsLongAsItDoes(t *testing.T) {
	e := serial(t)
	const remedy = `{apiVersion: remedy.karmada.io/v1alpha1, kind: Remedy, metadata: {name: $NS}, spec: {actions: [TrafficControl],
    clusterAffinity: {clusterNames: [member2]}, decisionMatches: [{clusterConditionMatch: {conditionType: Ready, operator: Equal, conditionStatus: "True"}}]}}`
	e.fleet.tryApply(strings.Replace(remedy, "Equal", "In", 1)).Refused("clusterConditionMatch.operator")
	e.fleet.applyAndUndo(remedy)
	actions := e.fleet.prints("get", "clusters", "-o", "jsonpath={range .items[*]}{.status.remedyActions[*]};{end}")
	actions.Becomes(";TrafficControl;;")
	e.fleet.kubectl("delete", "remedy", e.ns)
	actions.Becomes(";;;")
}
