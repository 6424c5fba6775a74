package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// A controllerProcess is a controller that a test runs beside the demo's, or in its place.
type controllerProcess struct {
	probes, metrics string
	process         *os.Process
	// end stops it, and returns what it printed.
	end func() string
}

func (e *env) runController(flags ...string) controllerProcess {
	e.t.Helper()
	p := controllerProcess{probes: freeAddress(e.t), metrics: freeAddress(e.t)}
	ctx, cancel := context.WithCancel(context.WithoutCancel(e.t.Context()))
	cmd := e.host.command(ctx, "skein", append([]string{"controller", "--kubeconfig", e.host.kubeconfig,
		"--health-probe-bind-address", p.probes, "--metrics-bind-address", p.metrics}, flags...)...)
	var output strings.Builder
	cmd.Stderr, cmd.Cancel = &output, func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	expect.NoError(e.t, cmd.Start())
	p.process = cmd.Process
	p.end = func() string { cancel(); _ = cmd.Wait(); return output.String() }
	e.t.Cleanup(func() { p.end() })
	e.page(p.probes + "/readyz").Becomes("ok")
	return p
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	expect.NoError(t, listener.Close())
	return listener.Addr().String()
}

// page reads an address on loopback.
func (e *env) page(address string) expect.Probe {
	return e.pageBy(http.DefaultClient, "http://"+address)
}

// metrics reads a controller's /metrics as an account that may.
func (e *env) metrics(address string) expect.Probe {
	e.t.Helper()
	return e.metricsAs(address, e.scraperToken())
}

// scraperToken returns the token of a new account that has the role for scrapers.
func (e *env) scraperToken() string {
	e.t.Helper()
	name := "scraper-" + rand.String(8)
	e.host.kubectl("create", "serviceaccount", name)
	e.host.kubectl("create", "clusterrolebinding", name, "--clusterrole=skein-metrics-reader", "--serviceaccount="+e.ns+":"+name)
	e.host.undo("delete", "clusterrolebinding", name)
	// The controller would remember a refusal.
	e.host.as("system:serviceaccount:"+e.ns+":"+name).prints("auth", "can-i", "get", "/metrics").ComesToContain("yes")
	return strings.TrimSpace(e.host.kubectl("create", "token", name))
}

func (e *env) metricsAs(address, token string) expect.Probe {
	e.t.Helper()
	client, err := rest.HTTPClientFor(&rest.Config{BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	expect.NoError(e.t, err)
	return e.pageBy(client, "https://"+address+"/metrics")
}

func (e *env) pageBy(client *http.Client, url string) expect.Probe {
	return newProbe(e.t, url, func() string {
		response, err := client.Get(url)
		if err != nil {
			return err.Error()
		}
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	})

}

func TestAStandbyControllerTakesOver(t *testing.T) {
	e := serial(t)
	leader := e.host.in("skein-system").field("lease/skein-controller", ".spec.holderIdentity")
	first := leader.Read()
	standby := e.runController()
	leader.Is(first)

	e.stop("hub-controller")
	leader.ComesToContain(standby.probes)
	e.fleet.kubectl("create", "configmap", "settings")
	e.propagate("v1", "ConfigMap", to("member1"))
	e.holders("configmap/settings").Becomes("member1")
	e.page(standby.probes + "/healthz").Is("ok")
	metrics := e.metrics(standby.metrics)
	metrics.ComesToContain(`skein_cluster_ready{cluster="member1"} 1`)
	metrics.ComesToContain(`controller_runtime_reconcile_total{controller="execution",result="success"}`)
}

func TestControllersAreChosenByName(t *testing.T) {
	e := serial(t)
	e.host.try("skein", "controller", "--controllers=binding,hpa").Refused(`"hpa"`, "clusterStatus", "workStatus")

	e.stop("hub-controller")
	partial := e.runController("--controllers=-hpa,-execution,*")
	e.fleet.kubectl("create", "configmap", "settings")
	e.propagate("v1", "ConfigMap", to("member1"))
	e.worksHere().ComesToContain("settings")
	e.holders("configmap/settings").Stays("none", 2*time.Second)
	if printed := partial.end(); !strings.Contains(printed, `Warning: --controllers: there is no controller "hpa"`) {
		t.Errorf("no warning of hpa in:\n%s", printed)
	}

	e.start("hub-controller")
	e.holders("configmap/settings").Becomes("member1")
}
