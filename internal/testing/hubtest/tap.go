package hubtest

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

var requestInfo = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// tap sees all of the controllers' requests.
type tap struct {
	// token is the controllers' credential, for every target.
	token string

	mu     sync.Mutex
	writes Writes
	pauses []*Pause
	delays []*Delay
}

// front returns the controllers' way to a server: a proxy that leads through the tap.
func (h *Hub) front(target string, behind *rest.Config) *rest.Config {
	h.t.Helper()
	address, err := url.Parse(behind.Host)
	h.must(err)
	transport, err := rest.TransportFor(behind)
	h.must(err)
	proxy := &httputil.ReverseProxy{
		Transport: tapped{h.tap, target, transport}, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(address)
			r.Out.Header.Del("Authorization")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	server := &http.Server{ErrorLog: proxy.ErrorLog, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+h.tap.token {
			proxy.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})}
	listener, config := h.listen()
	config.BearerToken = h.tap.token
	process := h.run(context.Background(), "the tap of "+target, func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { _ = server.Close() })
		return server.ServeTLS(listener, h.path("server.crt"), h.path("server.key"))
	})
	h.stopClients = append(h.stopClients, process.stop)
	return config
}

// tapped is the transport to one target.
type tapped struct {
	*tap
	target string
	next   http.RoundTripper
}

func (t tapped) RoundTrip(r *http.Request) (*http.Response, error) {
	inner := &url.URL{Path: strings.TrimPrefix(r.URL.Path, fleetv1alpha1.ProxyPath), RawQuery: r.URL.RawQuery}
	info, err := requestInfo.NewRequestInfo(&http.Request{Method: r.Method, URL: inner})
	if err != nil {
		return nil, err
	}
	if r.Method != http.MethodGet && !inner.Query().Has("dryRun") {
		return t.write(r, info)
	}
	response, err := t.next.RoundTrip(r)
	if err == nil && info.Verb == "watch" {
		response.Body = delayedEvents{response.Body, func() error { return t.awaitDelays(r.Context(), t.target, info.Resource) }}
	}
	return response, err
}

func (t tapped) write(r *http.Request, info *request.RequestInfo) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	w, err := newWrite(t.target, info, r.Header.Get("Content-Type"), body)
	if err != nil {
		return nil, err
	}
	if refusal, err := t.awaitPauses(r.Context(), w); refusal != nil || err != nil {
		return refusal, err
	}

	t.mu.Lock()
	w.Sequence = len(t.writes)
	t.writes = append(t.writes, w)
	t.mu.Unlock()
	response, err := t.next.RoundTrip(r)
	if err == nil {
		t.mu.Lock()
		t.writes[w.Sequence].Code = response.StatusCode
		t.mu.Unlock()
	}
	return response, err
}
