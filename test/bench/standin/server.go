// Package standin serves many light members from one process, so that a benchmark can join a thousand. Each speaks HTTP/2 over
// TLS, with discovery, list, watch, apply and delete, and has its own connection and its own objects.
//
// A real API server, the model, supplies what is costly to imitate: the answers of discovery, and the defaults and managed fields
// of each distinct spec. Stand-ins ignore selectors, run no controllers, and store only kinds that consist of a spec and a status.
package standin

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// Server has every stand-in behind one address. A request's bearer token is the name of its member.
type Server struct {
	front   *httptest.Server
	model   *model
	members sync.Map
}

var paths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// Start serves on loopback until ctx ends.
func Start(ctx context.Context, modelConfig *rest.Config) (*Server, error) {
	m, err := newModel(ctx, modelConfig)
	if err != nil {
		return nil, err
	}
	s := &Server{model: m}
	s.front = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.front.EnableHTTP2, s.front.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	s.front.StartTLS()
	context.AfterFunc(ctx, func() {
		s.front.CloseClientConnections()
		s.front.Close()
	})
	return s, nil
}

// URL is every member's API endpoint.
func (s *Server) URL() string { return s.front.URL }

// CABundle is the certificate by which to trust URL.
func (s *Server) CABundle() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.front.Certificate().Raw})
}

// Add makes a member that has the model's nodes, and nothing else.
func (s *Server) Add(name string) *Member {
	m := newMember()
	for _, node := range s.model.nodes {
		m.store(schema.GroupResource{Resource: "nodes"}, node)
	}
	s.members.Store(name, m)
	return m
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if err := s.route(w, r); err != nil {
		refusal, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			refusal = apierrors.NewInternalError(err)
		}
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		_ = respond(w, int(status.Code), status) // The client has gone.
	}
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) error {
	known, ok := s.members.Load(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if !ok {
		return apierrors.NewUnauthorized("the token names no member")
	}
	member := known.(*Member)
	if member.isDown() {
		return apierrors.NewServiceUnavailable("the member is down")
	}
	info, err := paths.NewRequestInfo(r)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if !info.IsResourceRequest {
		return s.model.replay(w, r)
	}
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	kind, served := s.model.kinds[resource]
	if !served || info.Subresource != "" {
		return apierrors.NewNotFound(resource.GroupResource(), info.Name)
	}
	c := call{member: member, model: s.model, RequestInfo: info, resource: resource, w: w, r: r}
	c.shown = metav1.TypeMeta{APIVersion: resource.GroupVersion().String(), Kind: kind}
	if strings.Contains(r.Header.Get("Accept"), "as="+onlyMetadata.Kind) {
		c.shown = onlyMetadata
	}
	return c.serve()
}

func respond[Body any](w http.ResponseWriter, code int, body Body) error {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	return json.NewEncoder(w).Encode(body)
}
