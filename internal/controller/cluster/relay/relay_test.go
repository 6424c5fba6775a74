package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/tunnel"
)

func TestATunnelLeadsOnlyToItsMemberAndWithTheAgentsCredential(t *testing.T) {
	member := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.URL.Path, " ", r.Header.Get("Authorization"))
	}))
	defer member.Close()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the hub reached another server") }))
	defer elsewhere.Close()
	ends := make(chan *tunnel.HubEnd)
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if end, err := tunnel.Accept(w, r); err == nil && end.Announce(tunnel.Announcement{Replica: "only"}) == nil {
			select {
			case ends <- end:
			case <-t.Context().Done():
			}
		}
	}))
	defer hub.Close()
	go func() {
		_ = Run(t.Context(), &rest.Config{Host: hub.URL}, "east", &rest.Config{Host: member.URL, BearerToken: "agent"})
	}()

	for range 2 { // The agent dials again when the first has ended.
		end := <-ends
		client := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return end.Dial() }}}
		r := httptest.NewRequest(http.MethodGet, elsewhere.URL+"/version", nil)
		r.RequestURI, r.Header = "", http.Header{"Authorization": {"Bearer hub"}}
		response, err := client.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close(), end.Close()); err != nil || string(body) != "/version Bearer agent" {
			t.Fatalf("the member answered %q, %v", body, err)
		}
	}
}
