package promquery

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/skein-dev/skein/internal/plan/rollout"
)

var probe = rollout.Probe{Server: "main", Cluster: "east", Query: `up{cluster="${cluster.name}"}`}

// defined has one server, main.
func defined(data map[string]string) Servers {
	secret := &corev1.Secret{Data: map[string][]byte{}}
	for key, value := range data {
		secret.Data[key] = []byte(value)
	}
	return func(namespace, name string) *corev1.Secret {
		if namespace != "skein-system" || name != "prometheus-main" {
			return nil
		}
		return secret
	}
}

func success(resultType, result string) string {
	return fmt.Sprintf(`{"status": "success", "data": {"resultType": %q, "result": %s}}`, resultType, result)
}

func text(a rollout.Answer) string {
	switch {
	case a.Transient:
		return "for now, " + a.Missing
	case a.Missing != "":
		return a.Missing
	}
	return fmt.Sprint(a.Value)
}

func TestOnlyANumberComesBack(t *testing.T) {
	const (
		series    = `{"metric": {"user": "private"}, "value": [1, "0.25"]}`
		refusal   = `{"status": "error", "errorType": "execution", "error": "private"}`
		notNumber = "server main gave a result that is not one number"
	)
	for name, tc := range map[string]struct {
		status     int
		body, want string
	}{
		"a series":       {200, success("vector", "["+series+"]"), "0.25"},
		"a scalar":       {200, success("scalar", `[1, "NaN"]`), "NaN"},
		"no series":      {200, success("vector", "[]"), "server main found no series"},
		"two":            {200, success("vector", "["+series+","+series+"]"), "server main found several series: aggregate them, as with max()"},
		"a range":        {200, success("matrix", "[]"), notNumber},
		"a histogram":    {200, success("vector", `[{"metric": {}, "histogram": [1, {"count": "1", "sum": "1"}]}]`), notNumber},
		"no value":       {200, success("vector", `[{"metric": {}}]`), notNumber},
		"null":           {200, success("vector", "[null]"), notNumber},
		"a web page":     {200, "private", "for now, server main gave an answer that cannot be read"},
		"too much":       {200, success("vector", "["+series+strings.Repeat(" ", maxResponseBytes)+"]"), "server main answered with more than 64 KiB: aggregate the query to one series"},
		"a bad query":    {422, refusal, "server main refused the query with HTTP status 422: run it there to see why"},
		"a bad token":    {401, "private", "server main answered with HTTP status 401"},
		"a busy server":  {429, "private", "for now, server main answered with HTTP status 429"},
		"an ill server":  {503, refusal, "for now, server main answered with HTTP status 503"},
		"a moved server": {307, "", "server main answered with a redirect, which is not followed"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/prefix/api/v1/query" || r.FormValue("query") != `up{cluster="east"}` {
					t.Errorf("%s was asked for %s", r.URL, r.FormValue("query"))
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(tc.status)
				_, _ = io.WriteString(w, tc.body)
			}))
			defer server.Close()
			if got := text(defined(map[string]string{"url": server.URL + "/prefix/"}).Ask(t.Context(), "", probe)); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestAServerIsAskedOnlyAsItsSecretSays(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Header.Get("Authorization") != "Bearer hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, success("scalar", `[1, "7"]`))
	}))
	defer server.Close()
	ca, host := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})), server.Listener.Addr().String()
	for name, tc := range map[string]struct {
		server, key, value, want string
		requests                 int32
	}{
		"a listed namespace":   {"main", "namespaces", "bank, shop\n", "7", 1},
		"every namespace":      {"main", "namespaces", "*", "7", 1},
		"another namespace":    {"main", "namespaces", "shopping", "is not defined for this policy", 0},
		"no namespace":         {"main", "namespaces", "", "is not defined for this policy", 0},
		"another server":       {"other", "namespaces", "*", "is not defined for this policy", 0},
		"a wrong token":        {"main", "token", "hunter3", "HTTP status 401", 1},
		"no CA":                {"main", "ca.crt", "", "not trusted", 0},
		"a damaged CA":         {"main", "ca.crt", "hunter2", "ca.crt must be certificates", 0},
		"no address":           {"main", "url", "", "url must be http://", 0},
		"a password in it":     {"main", "url", "https://me:hunter2@" + host, "url must be http://", 0},
		"a token in the clear": {"main", "url", "http://" + host, "url must be https://", 0},
	} {
		data := map[string]string{"url": server.URL, "ca.crt": ca, "token": "hunter2\n", "namespaces": "shop"}
		data[tc.key] = tc.value
		requests.Store(0)
		probe := probe
		probe.Server = tc.server
		got := text(defined(data).Ask(t.Context(), "shop", probe))
		if !strings.Contains(got, tc.want) || strings.Contains(got, "hunter") || strings.Contains(got, host) || requests.Load() != tc.requests {
			t.Errorf("%s: got %s after %d requests, want %s after %d", name, got, requests.Load(), tc.want, tc.requests)
		}
	}
}

func TestAServerThatDoesNotAnswerMayBeAskedAgain(t *testing.T) {
	for want, tc := range map[string]struct {
		handler  http.HandlerFunc
		patience time.Duration
	}{
		"for now, server main cannot be reached": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, time.Hour},
		"for now, server main did not answer within 10s": {func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that the client has gone.
			<-r.Context().Done()
		}, 50 * time.Millisecond},
	} {
		server := httptest.NewServer(tc.handler)
		ctx, cancel := context.WithTimeout(t.Context(), tc.patience)
		if got := text(defined(map[string]string{"url": server.URL}).Ask(ctx, "", probe)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		cancel()
		server.Close()
	}
}
