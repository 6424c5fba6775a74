package hubtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein-dev/skein/internal/apiserver"
	"github.com/skein-dev/skein/internal/demo/pki"
	"github.com/skein-dev/skein/internal/testing/hubtest/testclient"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// The targets of the controllers' requests, beside the members' names.
const (
	Fleet = "fleet"
	Host  = "host"
)

// collectLess spends memory to save time: starting a server makes much garbage on a small heap.
var collectLess = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
		debug.SetMemoryLimit(3 << 30) // The race detector multiplies this, and a package may start dozens of servers.
		_ = os.Setenv("GOGC", "300")  // or the controller's command would set its own
	}
})

// Server is a test's own way to the fleet endpoint, the host or a member. It does not pass the tap.
type Server = testclient.Client

// Hub is one test's view of an installation. Call its methods from that test's goroutine.
type Hub struct {
	// Fleet is the fleet endpoint.
	Fleet, Host *Server
	// Namespace is that of the servers' clients: default, or a subtest's own.
	Namespace string

	t testing.TB
	*installation
}

// installation ends with the test that started it.
type installation struct {
	owner   testing.TB
	dir     string
	ca      []byte
	members map[string]*Server
	tap     *tap
	log     *logBuffer

	// controllerFlags lead the controllers to the tap.
	controllerFlags []string
	// stopControllers is nil while they are stopped.
	stopControllers func()
	// These end the rest, in this order.
	stopClients, stopServers, closePorts []func()
}

// Start returns a hub whose controllers run, and whose members are ready.
func Start(t testing.TB, members ...Member) *Hub {
	t.Helper()
	silenceServers()
	collectLess()
	h := &Hub{t: t, Namespace: metav1.NamespaceDefault, installation: &installation{
		owner: t, dir: t.TempDir(), members: map[string]*Server{}, tap: &tap{token: rand.Text()}, log: &logBuffer{},
	}}
	t.Cleanup(h.close)
	h.issueCertificates()

	// Each etcd spends up to a second on its election, so all start at once.
	host := h.startStandIn(Host)
	starting := make([]func() *Server, len(members))
	for i, m := range members {
		starting[i] = h.startMember(m.Name)
	}
	h.Host = host()
	h.startServer()
	for i, m := range members {
		h.enrol(m, starting[i]())
	}
	h.StartControllers()
	for _, m := range members {
		h.awaitMember(m.Name)
	}
	return h
}

// issueCertificates writes the authority, one serving certificate for all servers, and the administrator's for Skein's.
func (h *Hub) issueCertificates() {
	h.t.Helper()
	authority, err := pki.NewAuthority(h.path("ca"), "hubtest")
	h.must(err)
	h.must(authority.Issue(h.path("server"), pki.Identity{Name: "server", Hosts: []string{"localhost"}}))
	h.must(authority.Issue(h.path("admin"), pki.Identity{Name: admin.Name, Groups: admin.Groups}))
	h.ca, err = os.ReadFile(h.path("ca.crt"))
	h.must(err)
}

// listen opens a port on loopback until the hub ends, and returns the way there without a credential.
func (h *Hub) listen() (net.Listener, *rest.Config) {
	h.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	h.must(err)
	h.closePorts = append(h.closePorts, func() { _ = listener.Close() })
	return listener, &rest.Config{Host: "https://" + listener.Addr().String(), TLSClientConfig: rest.TLSClientConfig{CAData: h.ca}, QPS: -1, DisableCompression: true}
}

// startServer runs Skein's API server, and sets h.Fleet.
func (h *Hub) startServer() {
	h.t.Helper()
	h.Host.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: kube-system, name: extension-apiserver-authentication}
data:
  client-ca-file: %[2]q
  requestheader-client-ca-file: %[2]q
  requestheader-allowed-names: '["front-proxy"]'
  requestheader-username-headers: '["X-Remote-User"]'`, fleetv1alpha1.SystemNamespace, h.ca))

	listener, config := h.listen()
	config.CertFile, config.KeyFile = h.path("admin.crt"), h.path("admin.key")
	skein := apiserver.InProcess{
		Kubeconfig: h.writeKubeconfig("server", h.Host.Config), Listener: listener,
		CertFile: h.path("server.crt"), KeyFile: h.path("server.key"), DataDir: h.path("fleet"),
	}
	process := h.run(context.Background(), "Skein's server", skein.Run)
	h.stopServers = append(h.stopServers, process.stop)
	h.must(process.awaitReady(config))

	h.controllerFlags = []string{
		"--kubeconfig", h.writeKubeconfig("controller", h.front(Host, h.Host.Config)),
		"--server", h.front(Fleet, config).Host, "--server-ca-file", h.path("ca.crt"),
	}
	config = rest.CopyConfig(config)
	config.Host += fleetv1alpha1.ProxyPath
	h.Fleet = testclient.New(h.t, Fleet, config)
}

func (h *Hub) writeKubeconfig(name string, config *rest.Config) (path string) {
	h.t.Helper()
	path = h.path(name + ".kubeconfig")
	h.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path))
	return path
}

func (h *Hub) close() {
	if h.t.Failed() {
		writes := h.Writes(Match{If: func(w Write) bool { return w.Resource != "leases" }})
		h.t.Logf("The controllers' writes, but for Leases:\n%s\nTheir log:\n%s", writes, h.log)
	}
	h.StopControllers()
	// A server takes a second to see its connections off, so they stop together.
	for _, stops := range [][]func(){h.stopClients, h.stopServers, h.closePorts} {
		var stopping sync.WaitGroup
		for _, stop := range stops {
			stopping.Go(stop)
		}
		stopping.Wait()
	}
}

// Eventually waits until a condition is true, and fails the test if it never is.
func (h *Hub) Eventually(what string, condition func() bool) {
	h.t.Helper()
	testclient.Eventually(h.t, what, condition)
}

func (h *Hub) path(name string) string { return filepath.Join(h.dir, name) }

func (h *Hub) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// process is a goroutine that runs what would elsewhere be a program.
type process struct {
	name  string
	ended chan struct{}
	// stop returns when it has ended.
	stop func()
}

func (h *Hub) run(ctx context.Context, name string, main func(context.Context) error) *process {
	ctx, cancel := context.WithCancel(ctx)
	p := &process{name: name, ended: make(chan struct{})}
	p.stop = sync.OnceFunc(func() { cancel(); <-p.ended })
	go func() {
		defer close(p.ended)
		if err := main(ctx); err != nil && ctx.Err() == nil {
			h.owner.Errorf("Running %s: %v", name, err)
		}
	}()
	return p
}

// awaitReady waits until a process passes its /readyz.
func (p *process) awaitReady(config *rest.Config) error {
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	client := &http.Client{Transport: transport, Timeout: 5 * time.Second}
	ready := false
	testclient.Poll(func() bool {
		select {
		case <-p.ended:
			return true
		default:
		}
		response, err := client.Get(config.Host + "/readyz")
		ready = err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		return ready
	})
	if !ready {
		return fmt.Errorf("%s did not become ready: set HUBTEST_LOG=1 to see the servers' log", p.name)
	}
	return nil
}
