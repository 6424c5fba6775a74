//go:build pods && linux

package pods

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestWorkloadsRunOnAfterDeinitAndInitBringsTheFleetBack(t *testing.T) {
	e := serial(t)
	w := e.deployWeb(everywhere, "emptyDir: {}")
	unharmed := w.awaitEverywhere()

	e.host.skein("deinit")
	e.host.in("skein-system").pods().Becomes("")
	e.host.prints("kubectl", "get", "apiservices", "--selector=fleet.skein.dev/install", "-o", "name").Is("")
	unharmed()

	e.host.skein("init", "--image", skeinImage)
	w.awaitDelivery("back")
	e.host.awaitHealth()
	unharmed()
}

// The other tests' host has had Skein, so paris stands in for a new one.
func TestHelmInstallsAWorkingHubOnANewHostAndAPurgeRemovesIt(t *testing.T) {
	e := serial(t)
	host := e.paris
	host.addVolume()
	host.try("helm", "upgrade", "--install", "skein", "artifacts/chart", "-n", "skein-system", "--create-namespace", "--take-ownership",
		"--rollback-on-failure", "--set", "image="+skeinImage, "--timeout", patience.String()).OK()
	host.awaitHealth()

	host.skein("join", "lyon", "--cluster-kubeconfig", e.lyon.kubeconfig, "--timeout", patience.String())
	fleet := target{t: t, name: "Helm's fleet", kubeconfig: expect.TempFile(e.t, "fleet.kubeconfig", host.skein("kubeconfig")), ns: "by-helm"}
	fleet.kubectl("create", "namespace", fleet.ns)
	fleet.kubectl("create", "deployment", "idle", "--image", busyboxImage)
	fleet.apply(deploymentsEverywhere)
	fleet.field("deployment/idle", ".status.readyReplicas").Becomes("1")
	host.skein("unjoin", "lyon")

	host.try("helm", "uninstall", "skein", "-n", "skein-system").OK()
	host.skein("deinit", "--purge")
	host.field("namespace/skein-system", ".metadata.name").Becomes("-")
}
