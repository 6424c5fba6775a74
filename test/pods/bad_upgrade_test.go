//go:build pods && linux

package pods

import (
	"testing"
)

const absentImage = "registry.example/skein:absent"

func TestABadUpgradeLeavesTheHubWorking(t *testing.T) {
	e := serial(t)
	system := e.host.in("skein-system")
	server := system.prints("kubectl", "get", "pods", "-l", "app.kubernetes.io/name=skein-apiserver", "-o", "jsonpath={.items[*].metadata.uid}")
	recorded := system.field("configmap/skein-install", `.data.values\.json`)
	pod, values := server.Read(), recorded.Read()
	e.fleet.kubectl("create", "configmap", "kept", "--from-literal=is=here")

	t.Log("A bad image or flag ends no pod")
	e.host.try("skein", "init", "--image", absentImage).Refused("nothing was changed").Says("ImagePullBackOff")
	e.host.try("skein", "init", "--set", "apiserver.args=[--storage-qouta=9Gi]").Refused("nothing was changed").Says("unknown flag: --storage-qouta")
	server.Is(pod)

	t.Log("A server that passes the trial and then crashes is put back")
	e.host.try("skein", "init", "--set", "apiserver.args=[--storage-quota=1Mi]").
		Refused("the earlier version is back and ready", "--storage-quota must be at least 16Mi")
	recorded.Is(values)
	e.fleet.field("configmap/kept", ".data.is").Becomes("here")
	e.host.awaitHealth()
}

func TestRegisterSaysWhyTheAgentsNewPodFails(t *testing.T) {
	e := serial(t)
	agent := e.lyon.in("skein-member").prints("kubectl", "get", "deployments", "-o", "jsonpath={.items[0].spec.template.spec.containers[0].image}")
	image := agent.Read()
	e.register("--image", absentImage).Refused("its agent is not ready", "ImagePullBackOff")
	e.awaitMembers()
	e.register("--image", image).OK().Says("registered and ready")
}
