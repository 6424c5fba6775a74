package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// One member is pushed to and the other pulls. The controller and the agent run throughout.
func TestAHubWhoseVolumeIsPutBackHoldsAndRollsNothingBack(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--members=2", "--pull=1").OK()
	held := e.host.condition("fleet/default", "DeletionsHeld")
	password := func(name string) expect.Probe { return e.inBoth("{.data.v}", "secret/"+name) }
	rotate := func(name, value string) {
		e.fleet.kubectl("patch", "secret/"+name, "-p", `{"data":{"v":"`+value+`"}}`)
		password(name).Becomes(value + "|" + value)
	}
	e.propagate("v1", "Secret", "placement: {}")
	e.propagate("v1", "PersistentVolumeClaim", "placement: {}")
	for _, name := range []string{"same", "rotated", "edited", "remade", "deleted"} {
		e.fleet.kubectl("create", "secret", "generic", name, "--from-literal=v=1")
		password(name).Becomes("MQ==|MQ==")
	}
	putBack := e.snapshot("hub-apiserver", e.hubFile("skein"))
	e.start("hub-apiserver")

	rotate("rotated", "Mg==")
	expect.NoError(t, syscall.Kill(e.pid("hub-apiserver"), syscall.SIGKILL))
	e.start("hub-apiserver")
	held.Is("")
	rotate("edited", "Mg==")
	e.fleet.kubectl("delete", "secret", "remade", "deleted")
	e.fleet.kubectl("create", "secret", "generic", "remade", "--from-literal=v=2")
	e.fleet.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: later}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	password("remade").Becomes("Mg==|Mg==")
	password("deleted").Becomes("|")
	claim := e.inBoth("{.metadata.name}{.metadata.deletionTimestamp}", "persistentvolumeclaim/later")
	claim.Becomes("later|later")

	putBack()
	e.start("hub-apiserver")
	held.Becomes("True")
	const data = "data PersistentVolumeClaim default later"
	e.awaitReview(data, "newer Secret default edited", "newer Secret default remade", "newer Secret default rotated")
	password("deleted").Becomes("MQ==|MQ==")
	e.fleet.condition("resourcebinding/rotated-secret", "FullyApplied").Becomes("False")
	rotate("same", "Mw==")
	rotate("edited", "Mw==")

	t.Log("With --keep the newer copies stay after the hold, until they are edited or released")
	e.host.skein("restore", "release", e.awaitReview(data, "newer Secret default remade", "newer Secret default rotated"), "--keep")
	e.demo("stop", "hub-controller").OK()
	e.start("hub-controller")
	e.awaitReview("newer Secret default remade", "newer Secret default rotated")
	password("rotated").Stays("Mg==|Mg==", 2*time.Second)
	rotate("rotated", "Mw==")

	e.host.skein("restore", "hold")
	code := e.awaitReview("newer Secret default remade")
	password("remade").Is("Mg==|Mg==")
	e.host.skein("restore", "release", code)
	password("remade").Becomes("MQ==|MQ==")
	e.fleet.condition("resourcebinding/remade-secret", "FullyApplied").Becomes("True")
	claim.Is("later|later")
}

// The host's record of the store's revision goes back with the store, so only the members know better.
func TestAHubThatGoesBackWithItsHostLearnsOfItFromItsMembers(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--members=2", "--pull=1").OK()
	value := e.inBoth("{.data.v}", "configmap/conf")
	e.propagate("v1", "ConfigMap", "placement: {}")
	e.fleet.kubectl("create", "configmap", "conf", "--from-literal=v=1")
	value.Becomes("1|1")
	putBack := e.snapshot("hub", e.hubFile("skein"), e.hubFile("etcd"))
	e.start("hub")
	e.fleet.kubectl("patch", "configmap/conf", "-p", `{"data":{"v":"2"}}`)
	value.Becomes("2|2")

	putBack()
	e.start("hub")
	e.host.field("fleet/default", `.status.conditions[?(@.type=="DeletionsHeld")].reason`).Becomes("HubIsOlder")
	code := e.awaitReview("newer ConfigMap default conf")
	value.Is("2|2")
	e.host.skein("restore", "release", code)
	value.Becomes("1|1")
	e.host.condition("fleet/default", "DeletionsHeld").Stays("False", 2*time.Second)
}
