package e2e

import (
	"fmt"
	"testing"
)

func TestAPullMemberIsReachedThroughItsTunnelFromEitherReplica(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--ha", "--members=1", "--pull=1").OK()
	e.runDB("member1")
	e.fleet.entersPod("db-0.member1", "db-0")
	e.host.through("member1").entersPod("db-0", "db-0")
	e.host.try("skein", "get", "pods").OK().Says("db-0", "member1")

	t.Log("A caller of the proxy has only their own rights there")
	e.host.applyAndUndo(fmt.Sprintf(proxyRole, "member1"))
	e.bindOnHost(e.ns, "--user", "ann")
	ann := e.host.as("ann", "unlisted").through("member1")
	ann.whoami().Becomes("ann system:authenticated")
	ann.try("kubectl", "get", "secrets").Refused(`User "ann" cannot list`)

	t.Log("Only the cluster's own agent opens its tunnel")
	const tunnels = "/apis/fleet.skein.dev/v1alpha1/tunnels/"
	e.host.try("kubectl", "get", "--raw", tunnels+"member1/proxy").Refused("only the cluster's own agent")
	e.asAgent(e.host, e.member1).try("kubectl", "get", "--raw", tunnels+"member2/proxy").Refused("Forbidden")

	t.Log("An autoscaler reads its metrics")
	e.fleet.apply(`{apiVersion: autoscaling.karmada.io/v1alpha1, kind: FederatedHPA, metadata: {name: db}, spec: {maxReplicas: 1,
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}, metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 1}}}]}}`)
	e.verdict("db", "ScalingActive").ComesToContain("True ValidMetricFound")

	t.Log("Each replica has a tunnel, also after its restart")
	logs := e.fleet.prints("logs", "db-0.member1")
	watched := newProbe(t, "the watch", e.watchPods().String)
	watched.Becomes("db-0.member1=Running, deleted []")
	e.kill("hub-apiserver")
	logs.ComesToContain("has started")
	e.start("hub-apiserver")
	e.kill("hub-apiserver2")
	logs.ComesToContain("has started")
	e.member1.kubectl("run", "second", "--image=registry.example/app:1", "--overrides", fmt.Sprintf(
		`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "db-0", "uid": %q}]}}`, e.member1.field("pod/db-0", ".metadata.uid").Read()))
	watched.Becomes("db-0.member1=Running second.member1=Running, deleted []")

	t.Log("Without its agent the member is named, with the cause")
	e.stop("member1-agent")
	e.fleet.pods(".metadata.name").ComesToContain("the pods of cluster member1 are not known at present: its agent has no tunnel open")
	e.start("member1-agent")
	logs.ComesToContain("has started")
}
