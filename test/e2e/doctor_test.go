package e2e

import (
	"strings"
	"testing"
)

func TestDoctorAndReadinessSayWhetherChangesFlow(t *testing.T) {
	e := private(t)
	e.demo("up", "--members=1", "--pull=1").OK()
	e.host.try("skein", "doctor").OK().Says("ok       changes: reach the leading controller", "ok       Works: ")

	t.Log("Whoever may read everything, and write nothing, is told that it is not checked")
	e.host.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]}`)
	e.host.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader")
	e.host.as("reader").try("skein", "doctor").Says("warning  changes: not checked: ", "fleets/status")
	e.host.field("fleet/default", ".status.conditions[*].type").Is("")

	t.Log("Without the server the controller and the agent are unready, and they recover with no restart")
	var addresses []string
	for namespace, lease := range map[string]string{"skein-system": "skein-controller", "karmada-es-member1": "skein-agent"} {
		holder := e.host.in(namespace).field("lease/"+lease, ".spec.holderIdentity").Read()
		addresses = append(addresses, holder[strings.LastIndex(holder, "_")+1:])
	}
	e.demo("stop", "hub-apiserver").OK()
	for _, address := range addresses {
		e.page(address + "/readyz/server").ComesToContain("cannot reach Skein's API server")
		e.page(address + "/healthz").Is("ok")
	}
	e.start("hub-apiserver")
	for _, address := range addresses {
		e.page(address + "/readyz").Becomes("ok")
	}
}
