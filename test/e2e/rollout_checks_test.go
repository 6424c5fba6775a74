package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// prometheus is a real one on loopback. Its only target is the test's own, which gives web_error_ratio for each member.
type prometheus struct {
	t        *testing.T
	url, log string
	metrics  atomic.Pointer[string]
}

func (e *env) startPrometheus() *prometheus {
	e.t.Helper()
	address := "127.0.0.1:" + freePort(e.t)
	p := &prometheus{t: e.t, url: "http://" + address, log: expect.TempFile(e.t, "log", "")}
	p.metrics.Store(new(""))
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, *p.metrics.Load())
	}))
	e.t.Cleanup(exporter.Close)
	// One failed scrape would make the series stale, so a scrape has longer than a loaded machine needs.
	config := expect.TempFile(e.t, "prometheus.yaml", fmt.Sprintf(
		"scrape_configs: [{job_name: web, scrape_interval: 4s, scrape_timeout: 4s, static_configs: [{targets: [%q]}]}]", exporter.Listener.Addr()))
	log, err := os.OpenFile(p.log, os.O_WRONLY, 0)
	expect.NoError(e.t, err)
	defer log.Close()
	cmd := exec.Command(program("prometheus"), "--config.file="+config, "--storage.tsdb.path="+e.t.TempDir(), "--web.listen-address="+address)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		e.t.Fatalf("%v: run `make tools`", err)
	}
	e.t.Cleanup(func() { _ = daemon{cmd: cmd}.end(syscall.SIGKILL) })
	return p
}

// setErrors gives member2 a ratio and the others none, and waits until that has been scraped.
func (p *prometheus) setErrors(member2 string) {
	p.t.Helper()
	p.metrics.Store(new(fmt.Sprintf(`web_error_ratio{cluster="member1"} 0
web_error_ratio{cluster="member2"} %s
web_error_ratio{cluster="member3"} 0
`, member2)))
	expect.Eventually(p.t, patience, func() error {
		response, err := http.Get(p.url + "/api/v1/query?query=max(web_error_ratio)")
		if err != nil {
			return fmt.Errorf("%w\n%s", err, expect.ReadFile(p.t, p.log))
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && !strings.Contains(string(body), `"`+member2+`"]`) {
			return fmt.Errorf("the answer is %s", body)
		}
		return err
	})
}

func TestPrometheusPassesOneStageAndFailsAnotherAsTheManualSays(t *testing.T) {
	const page = "docs/rollout-checks.md"
	e := parallel(t)
	server := e.startPrometheus()
	commands, manifests := codeBlocks(t, page, "sh"), codeBlocks(t, page, "yaml")
	e.fleet.kubectl("apply", "-f", filepath.Join(root, "artifacts", "examples", "web.yaml"))
	e.fleet.kubectl("rollout", "status", "deployment/web")
	server.setErrors("0.25")

	// The server gets the test's address, name and namespace.
	own := strings.NewReplacer("http://prometheus.monitoring.svc:9090", server.url, "=shop", "="+e.ns, "prometheus-main", "prometheus-"+e.ns, "server: main", "server: "+e.ns)
	e.host.in("skein-system").undo("delete", "secret", "prometheus-"+e.ns, "--ignore-not-found")
	shell(t, root, "export KUBECONFIG="+e.host.kubeconfig+"\n"+own.Replace(commands[0]))
	config, err := clientcmd.LoadFromFile(e.fleet.kubeconfig)
	expect.NoError(t, err)
	config.Contexts[config.CurrentContext].Namespace = e.ns
	kubeconfig := expect.TempFile(e.t, "kubeconfig", "")
	expect.NoError(t, clientcmd.WriteToFile(*config, kubeconfig))
	shell(t, filepath.Dir(expect.TempFile(e.t, "checked.yaml", own.Replace(manifests[0]))), "export KUBECONFIG="+kubeconfig+"\n"+commands[1])

	e.fleet.rollout("status", "web").Refused("RolledBack", strings.TrimSpace(codeBlocks(t, page, "text")[0]))
	e.fleet.field("rolloutpolicy/web", ".status.clusters[:2].result").Is("Passed Failed")
	images := e.across("deployment/web", image)
	images.Becomes("registry.example/shop/web:1.0 registry.example/shop/web:1.0 mirror.example/shop/web:1.0")

	// Prometheus reads the name in a pattern as Skein means it.
	server.setErrors("0.005")
	e.fleet.kubectl("patch", "rolloutpolicy/web", "--type=json", "-p",
		`[{"op": "replace", "path": "/spec/stages/1/checks/0/query", "value": "web_error_ratio{cluster=~'${cluster.name}'}"}]`)
	e.fleet.rollout("resume", "web").OK()
	e.fleet.rollout("status", "web").OK().Says("revision 2: Complete")
	images.Is("registry.example/shop/web:2.0 registry.example/shop/web:2.0 mirror.example/shop/web:2.0")

	// Whether the page's window is open depends on when this runs, so it is only shown to be accepted.
	stage, err := yaml.YAMLToJSON([]byte(manifests[1]))
	expect.NoError(t, err)
	e.fleet.kubectl("patch", "rolloutpolicy/web", "--type=merge", "-p", `{"spec": {"stages": [`+string(stage)+`]}}`)
	e.fleet.field("rolloutpolicy/web", ".spec.stages[0].window.start").Is("22:00")
}
