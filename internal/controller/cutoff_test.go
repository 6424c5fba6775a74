package controller_test

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein-dev/skein/internal/controller"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// leaseDuration is long enough for a busy machine to renew a Lease in time.
const leaseDuration = 6 * time.Second

func TestAControllerThatCannotReachTheServer(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"})
	h.StopControllers()

	// The stand-in host aggregates nothing, so its front does.
	aggregation, itself := newLink(t, h.Fleet.Config), proxyTo(t, h.Host.Config)
	host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/apis/"+fleetv1alpha1.GroupName) {
			aggregation.ServeHTTP(w, r)
		} else {
			itself.ServeHTTP(w, r)
		}
	}))
	const lease = "leases/skein-system/skein-controller"
	leads := func(p *candidate) bool {
		return strings.HasSuffix(h.Host.Field(lease, "{.spec.holderIdentity}"), p.probes)
	}
	ready := func(p *candidate) bool { return p.passes("/readyz") }
	delivers := func(value string) {
		t.Helper()
		h.Fleet.Apply(manifest.ConfigMap("settings", "a: "+value) + manifest.Propagate("v1", "ConfigMap", manifest.To("east")))
		h.AwaitAcross("configmaps/settings", "{.data.a}", value)
	}

	first := startCandidate(t, host, newLink(t, h.Fleet.Config))
	h.Eventually("the first leads, and is ready", func() bool { return leads(first) && ready(first) })
	second := startCandidate(t, host, newLink(t, h.Fleet.Config))
	h.Eventually("the standby is ready", func() bool { return ready(second) })
	delivers("one")

	t.Log("While the server is down for all, both are unready and alive, and the leader stays")
	term := h.Host.Field(lease, "{.spec.holderIdentity} {.spec.acquireTime}")
	for _, l := range []*link{aggregation, first.link, second.link} {
		l.cut()
	}
	down := time.Now()
	h.Eventually("neither is ready", func() bool { return !ready(first) && !ready(second) })
	h.Eventually("the Lease is renewed past when a leader that is cut off resigns", func() bool {
		renewed, err := time.Parse(time.RFC3339, h.Host.Field(lease, "{.spec.renewTime}"))
		return err == nil && renewed.Sub(down) > 2*leaseDuration
	})
	h.Host.Want(lease, "{.spec.holderIdentity} {.spec.acquireTime}", term)
	if !first.passes("/healthz") || !second.passes("/healthz") {
		t.Error("a process would be restarted")
	}

	t.Log("When the server is back for all but the leader, the standby takes over")
	aggregation.mend()
	second.link.mend()
	h.Eventually("the standby leads, and is ready", func() bool { return leads(second) && ready(second) })
	delivers("two")
	if ready(first) || !first.passes("/healthz") {
		t.Error("the process that is cut off should be unready and alive")
	}

	t.Log("It recovers by itself, and can lead again")
	first.link.mend()
	h.Eventually("it is ready", func() bool { return ready(first) })
	second.link.cut()
	h.Eventually("it leads", func() bool { return leads(first) && !ready(second) })
	delivers("three")
}

// A link is a way to Skein's server that can be cut.
type link struct {
	proxy  http.Handler
	server *httptest.Server
	broken atomic.Bool
}

func newLink(t *testing.T, to *rest.Config) *link {
	l := &link{proxy: proxyTo(t, to)}
	l.server = serve(t, l)
	return l
}

func (l *link) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if l.broken.Load() {
		panic(http.ErrAbortHandler)
	}
	l.proxy.ServeHTTP(w, r)
}

func (l *link) cut()  { l.broken.Store(true); l.server.CloseClientConnections() }
func (l *link) mend() { l.broken.Store(false) }

// proxyTo passes requests on to a server as its administrator.
func proxyTo(t *testing.T, config *rest.Config) http.Handler {
	address, err := url.Parse(strings.TrimSuffix(config.Host, fleetv1alpha1.ProxyPath))
	must(t, err)
	transport, err := rest.TransportFor(config)
	must(t, err)
	return &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(address) },
	}
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server
}

// A candidate is a controller with a link of its own.
type candidate struct {
	link   *link
	probes string
}

func startCandidate(t *testing.T, host *httptest.Server, l *link) *candidate {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	p := &candidate{link: l, probes: listener.Addr().String()}

	// All of httptest's servers have the same certificate.
	dir := t.TempDir()
	authority, kubeconfig := filepath.Join(dir, "ca.crt"), filepath.Join(dir, "kubeconfig")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: host.Certificate().Raw}), 0o600))
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"host": {Server: host.URL, CertificateAuthority: authority}},
		Contexts:       map[string]*clientcmdapi.Context{"host": {Cluster: "host"}},
		CurrentContext: "host",
	}, kubeconfig))

	command := controller.NewCommand()
	command.SetArgs([]string{
		"--kubeconfig", kubeconfig, "--server", l.server.URL, "--server-ca-file", authority, "--leader-elect-lease-duration", leaseDuration.String(),
		"--health-probe-bind-address", p.probes, "--metrics-bind-address=0", "--controllers=*,-agentcsrapproving",
	})
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := command.ExecuteContext(ctx); ctx.Err() == nil {
			t.Errorf("A controller ended by itself: %v", err)
		}
	}()
	t.Cleanup(func() { stop(); <-ended })
	return p
}

func (p *candidate) passes(path string) bool {
	response, err := http.Get("http://" + p.probes + path)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
