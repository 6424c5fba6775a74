package e2e

import (
	"syscall"
	"testing"
	"time"
)

// One member is pushed to and the other pulls. The controller and the agent run throughout.
func TestAHubWhoseVolumeIsPutBackHoldsAndRollsNothingBack(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--members=2", "--pull=1").ok()
	held := e.host.condition("fleet/default", "DeletionsHeld")
	password := func(name string) probe { return e.inBoth("{.data.v}", "secret/"+name) }
	rotate := func(name, value string) {
		e.fleet.kubectl("patch", "secret/"+name, "-p", `{"data":{"v":"`+value+`"}}`)
		password(name).becomes(value + "|" + value)
	}
	e.propagate("v1", "Secret", "placement: {}")
	e.propagate("v1", "PersistentVolumeClaim", "placement: {}")
	for _, name := range []string{"same", "rotated", "edited", "remade", "deleted"} {
		e.fleet.kubectl("create", "secret", "generic", name, "--from-literal=v=1")
		password(name).becomes("MQ==|MQ==")
	}
	putBack := e.snapshot("hub-apiserver", e.hubFile("skein"))
	e.start("hub-apiserver")

	rotate("rotated", "Mg==")
	must(t, syscall.Kill(e.pid("hub-apiserver"), syscall.SIGKILL))
	e.start("hub-apiserver")
	held.is("")
	rotate("edited", "Mg==")
	e.fleet.kubectl("delete", "secret", "remade", "deleted")
	e.fleet.kubectl("create", "secret", "generic", "remade", "--from-literal=v=2")
	e.fleet.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: later}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	password("remade").becomes("Mg==|Mg==")
	password("deleted").becomes("|")
	claim := e.inBoth("{.metadata.name}{.metadata.deletionTimestamp}", "persistentvolumeclaim/later")
	claim.becomes("later|later")

	putBack()
	e.start("hub-apiserver")
	held.becomes("True")
	const data = "data PersistentVolumeClaim default later"
	e.awaitReview(data, "newer Secret default edited", "newer Secret default remade", "newer Secret default rotated")
	password("deleted").becomes("MQ==|MQ==")
	e.fleet.condition("resourcebinding/rotated-secret", "FullyApplied").becomes("False")
	rotate("same", "Mw==")
	rotate("edited", "Mw==")

	t.Log("With --keep the newer copies stay after the hold, until they are edited or released")
	e.host.skein("restore", "release", e.awaitReview(data, "newer Secret default remade", "newer Secret default rotated"), "--keep")
	e.demo("stop", "hub-controller").ok()
	e.start("hub-controller")
	e.awaitReview("newer Secret default remade", "newer Secret default rotated")
	password("rotated").stays("Mg==|Mg==", 2*time.Second)
	rotate("rotated", "Mw==")

	e.host.skein("restore", "hold")
	code := e.awaitReview("newer Secret default remade")
	password("remade").is("Mg==|Mg==")
	e.host.skein("restore", "release", code)
	password("remade").becomes("MQ==|MQ==")
	e.fleet.condition("resourcebinding/remade-secret", "FullyApplied").becomes("True")
	claim.is("later|later")
}

// The host's record of the store's revision goes back with the store, so only the members know better.
func TestAHubThatGoesBackWithItsHostLearnsOfItFromItsMembers(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--members=2", "--pull=1").ok()
	value := e.inBoth("{.data.v}", "configmap/conf")
	e.propagate("v1", "ConfigMap", "placement: {}")
	e.fleet.kubectl("create", "configmap", "conf", "--from-literal=v=1")
	value.becomes("1|1")
	putBack := e.snapshot("hub", e.hubFile("skein"), e.hubFile("etcd"))
	e.start("hub")
	e.fleet.kubectl("patch", "configmap/conf", "-p", `{"data":{"v":"2"}}`)
	value.becomes("2|2")

	putBack()
	e.start("hub")
	e.host.field("fleet/default", `.status.conditions[?(@.type=="DeletionsHeld")].reason`).becomes("HubIsOlder")
	code := e.awaitReview("newer ConfigMap default conf")
	value.is("2|2")
	e.host.skein("restore", "release", code)
	value.becomes("1|1")
	e.host.condition("fleet/default", "DeletionsHeld").stays("False", 2*time.Second)
}
