package fakehub

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/testing/hubtest/testclient"
)

// testAgent marks the requests of a Server's own client, which are neither recorded nor intercepted.
const testAgent = "test"

// Server is an API server in memory, and the test's client of it. It has resource versions, generations, finalizers,
// preconditions, selectors, watches and the status subresource. An apply replaces the object, and any other patch is a merge patch.
type Server struct {
	*testclient.Client
	// Config is for the code under test.
	Config *rest.Config

	store
	t testing.TB

	// The store's lock guards these.
	requests []Request
	rules    []*rule
}

// Request is one that the code under test has made.
type Request struct {
	// Verb is get, list, watch, create, update, patch or delete.
	Verb string
	// Resource is plural, and a subresource follows it, as in works/status. A request for no resource has its path here.
	Resource        string
	Namespace, Name string
	Body            string
}

// String has the form "update works/status NAMESPACE/NAME", which patterns match by its start.
func (r Request) String() string {
	return r.Verb + " " + r.Resource + " " + path.Join(r.Namespace, r.Name)
}

// rule answers the requests that begin with a pattern with a code or, if that is 0, makes them wait.
type rule struct {
	pattern string
	code    int
	ended   chan struct{}
}

// NewServer starts an empty server on loopback, until the test ends.
func NewServer(t testing.TB, name string) *Server {
	t.Helper()
	s := &Server{t: t, store: newStore()}
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.Config = &rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}}
	s.Config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	own := rest.CopyConfig(s.Config)
	own.UserAgent = testAgent
	s.Client = testclient.New(t, name, own)
	return s
}

// Requests returns, in order, the requests that match a pattern such as "delete namespaces", whatever their answers.
func (s *Server) Requests(pattern string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !strings.HasPrefix(r.String(), pattern) })
}

// AwaitRequests waits until count requests have matched a pattern.
func (s *Server) AwaitRequests(pattern string, count int) {
	s.t.Helper()
	testclient.Eventually(s.t, "there are enough requests to "+pattern, func() bool { return len(s.Requests(pattern)) >= count })
}

// WantRequests fails the test unless exactly count requests have matched a pattern.
func (s *Server) WantRequests(pattern string, count int) {
	s.t.Helper()
	if got := s.Requests(pattern); len(got) != count {
		s.t.Fatalf("Want %d requests to %s, got %v", count, pattern, got)
	}
}

// Refuse answers the requests that match a pattern with a status code, until end is called.
// Its 404 is that of a route which does not exist.
func (s *Server) Refuse(pattern string, code int) (end func()) {
	r := &rule{pattern: pattern, code: code, ended: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = append(s.rules, r)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.rules = slices.DeleteFunc(s.rules, func(other *rule) bool { return other == r })
		close(r.ended)
	}
}

// Delay makes the requests that match a pattern wait until end is called. With "watch RESOURCE", so do the events of open watches.
func (s *Server) Delay(pattern string) (end func()) { return s.Refuse(pattern, 0) }

// intercept returns the code with which a rule refuses a request, or 0 once none delays it.
func (s *Server) intercept(c call) int {
	if c.http.UserAgent() == testAgent {
		return 0
	}
	s.mu.Lock()
	rules := slices.Clone(s.rules)
	s.mu.Unlock()
	for _, r := range rules {
		if !strings.HasPrefix(c.String(), r.pattern) {
			continue
		}
		if r.code != 0 {
			return r.code
		}
		select {
		case <-r.ended:
		case <-c.http.Context().Done():
			return http.StatusGatewayTimeout
		}
	}
	return 0
}

// call is a Request as the server needs it.
type call struct {
	Request
	http                                    *http.Request
	groupVersion, kind, plural, subresource string
}

func parse(r *http.Request) call {
	body, _ := io.ReadAll(r.Body) // a part of it will not decode
	if r.Header.Get("Content-Type") == runtime.ContentTypeProtobuf {
		obj, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		body, _ = json.Marshal(obj)
	}
	verbs := map[string]string{http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}
	c := call{Request: Request{Verb: verbs[r.Method], Resource: r.URL.Path, Body: string(body)}, http: r}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		c.groupVersion, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		c.groupVersion, parts = parts[1]+"/"+parts[2], parts[3:]
	default:
		return c
	}
	if parts[0] == "namespaces" && len(parts) > 2 && kindOf(c.groupVersion, parts[2]) != "" {
		c.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	c.plural, c.Name, c.subresource = parts[0], parts[1], parts[2]
	c.kind, c.Resource = kindOf(c.groupVersion, c.plural), path.Join(c.plural, c.subresource)
	switch {
	case r.URL.Query().Has("watch"):
		c.Verb = "watch"
	case c.Verb == "get" && c.Name == "":
		c.Verb = "list"
	case c.Verb == "create":
		var obj metav1.PartialObjectMetadata
		_ = json.Unmarshal(body, &obj) // the store decodes it again, and reports
		c.Name = obj.Name
	}
	return c
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	c := parse(r)
	if r.UserAgent() != testAgent {
		s.mu.Lock()
		s.requests = append(s.requests, c.Request)
		s.mu.Unlock()
	}
	if code := s.intercept(c); code != 0 {
		http.Error(w, "refused by the test", code)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	var answer any
	var err error
	switch {
	case c.kind == "":
		if answer = describe(r.URL.Path); answer == nil {
			http.NotFound(w, r)
			return
		}
	case c.Verb == "watch":
		s.watch(w, c)
		return
	default:
		answer, err = s.handle(c)
	}
	if err != nil {
		refusal := apierrors.NewBadRequest(err.Error())
		errors.As(err, &refusal)
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		answer = status
	}
	_ = json.NewEncoder(w).Encode(answer) // the client may have left
}
