// Package dashboard serves an overview to a browser on this machine: the page, which is embedded, and its three
// sources of data. It answers only GET, reads only through a Source, and passes no request on to the hub.
package dashboard

import (
	"context"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/skein-dev/skein/internal/cli/explain"
	"github.com/skein-dev/skein/internal/cli/overview"
	"github.com/skein-dev/skein/internal/model/template"
)

var (
	//go:embed page
	files embed.FS
	//go:embed page/index.html
	index []byte
)

// The page may load only its own files, and no script may turn a string into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const explainTimeout = time.Minute

// Source is the fleet as the user may read it.
type Source interface {
	// Latest returns the overview, and a channel that is closed when it may no longer be the latest.
	Latest() (*overview.Overview, <-chan struct{})
	Explain(context.Context, template.Key) (*explain.Explanation, error)
	Pods(context.Context, template.Key) (*overview.Pods, error)
}

type server struct {
	source Source
	token  string
}

// NewHandler serves the fleet to those who have the token.
func NewHandler(source Source, token string) http.Handler {
	s := server{source: source, token: token}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.index)
	mux.Handle("GET /page/", http.FileServerFS(files))
	mux.HandleFunc("GET /api/events", s.withToken(s.events))
	mux.HandleFunc("GET /api/explain", s.withToken(s.explain))
	mux.HandleFunc("GET /api/pods", s.withToken(s.pods))
	return guard(mux)
}

// guard keeps other sites out. A site that points its own name at 127.0.0.1 (DNS rebinding) still sends that name in the Host
// header. The port is not checked, so that a tunnel may change it.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		if host := (&url.URL{Host: r.Host}).Hostname(); !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, host) {
			http.Error(w, "The dashboard answers only to 127.0.0.1 and localhost.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s server) hasToken(r *http.Request) bool {
	return subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("token")), []byte(s.token)) == 1
}

func (s server) withToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.hasToken(r) {
			http.Error(w, "The token is missing or wrong: open the address that skein dashboard printed.", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

// index serves the page, which contains no data, even when it answers 401. A browser that has stored the token then loads the data
// with it, which is how a link without a token works. In any other browser the page says how to get in.
func (s server) index(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if !s.hasToken(r) {
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = w.Write(index) // it fails only if the browser has gone
}

// requestedKey returns the template that a request names, or else answers the request.
func requestedKey(w http.ResponseWriter, r *http.Request) (template.Key, bool) {
	key, ok := template.ParseKey(r.URL.Query().Get("id"))
	if !ok || key.Kind == "" || key.Name == "" {
		http.Error(w, "The id must be KIND.GROUP/NAMESPACE/NAME, as in Deployment.apps/shop/web.", http.StatusBadRequest)
		return key, false
	}
	return key, true
}

func (s server) explain(w http.ResponseWriter, r *http.Request) {
	key, ok := requestedKey(w, r)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), explainTimeout)
	defer cancel()
	explanation, err := s.source.Explain(ctx, key)
	if errors.Is(err, explain.ErrNotFound) {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(explanation) // it fails only if the browser has gone
}

// Listen listens on loopback. Port 0 is any that is free.
func Listen(port uint16) (net.Listener, error) {
	return net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
}

// Serve serves until ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	s := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { s.Close() })()
	if err := s.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
