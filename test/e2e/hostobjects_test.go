package e2e

import (
	"testing"
)

const consent = "fleet.skein.dev/template"

func TestOnADedicatedHostEveryObjectIsATemplateAndGetsItsStatus(t *testing.T) {
	e := serial(t)
	e.stop("hub-controller")
	e.runController("--dedicated-host")
	e.host.kubectl("create", "service", "loadbalancer", "front", "--tcp=80")
	e.propagate("v1", "Service", to("member1"))
	e.holders("service/front").Becomes("member1")

	e.member1.kubectl("patch", "service/front", "--subresource=status", "-p", `{"status": {"loadBalancer": {"ingress": [{"hostname": "a.example"}]}}}`)
	e.host.field("service/front", ".status.loadBalancer.ingress[*].hostname").Becomes("a.example")

	t.Log("Commands know that the host is dedicated, also of an object that has the label")
	e.host.kubectl("label", "service/front", consent+"=true")
	e.fleet.explains("service/front", "it selects the template by kind")
}

func TestDeletingAHostNamespaceRemovesTheCopiesOfItsOwnObjectsOnly(t *testing.T) {
	e := parallel(t)
	e.host.kubectl("create", "configmap", "hosts")
	e.host.kubectl("label", "configmap/hosts", consent+"=true")
	e.fleet.kubectl("create", "configmap", "fleets")
	e.propagate("v1", "ConfigMap, hostObjects: true", to("member1"))
	e.holders("configmap/hosts").Becomes("member1")
	e.holders("configmap/fleets").Becomes("member1")

	t.Log("Without the selector's consent the copy is frozen, and the commands say why")
	e.propagate("v1", "ConfigMap", to("member1"))
	e.fleet.explains("configmap/hosts", "It is frozen").Says("claimed only by a selector that gives its name", "set hostObjects: true")
	e.holders("configmap/hosts").Is("member1")

	e.host.kubectl("delete", "namespace", e.ns, "--wait=false")
	e.holders("configmap/hosts").Becomes("none")
	e.host.field("namespace/"+e.ns, ".status.phase").Becomes("Active")
	e.holders("configmap/fleets").Is("member1")
}
