package members

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"strings"

	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
)

const (
	protocolHeader = "Sec-Websocket-Protocol"
	// tokenProtocol is how a browser sends a bearer token with a WebSocket.
	tokenProtocol = "base64url.bearer.authorization.k8s.io."
)

// passedHeaders are all that a member gets of a caller's headers. None of them says who is calling.
var passedHeaders = []string{
	"Accept", "Accept-Encoding", "Content-Encoding", "Content-Type", "If-Modified-Since", "If-None-Match", "Range",
	"Audit-Id", "Kubectl-Command", "Kubectl-Session", "User-Agent",
	"Connection", "Upgrade", "X-Stream-Protocol-Version", "Sec-Websocket-Extensions", "Sec-Websocket-Key", "Sec-Websocket-Version",
}

func memberHeader(caller http.Header) http.Header {
	header := http.Header{}
	for _, name := range passedHeaders {
		if values, ok := caller[name]; ok {
			header[name] = values
		}
	}
	var protocols []string
	for protocol := range strings.SplitSeq(strings.Join(caller.Values(protocolHeader), ","), ",") {
		protocol = strings.TrimSpace(protocol)
		if protocol != "" && !strings.HasPrefix(protocol, tokenProtocol) {
			protocols = append(protocols, protocol)
		}
	}
	if len(protocols) > 0 {
		header.Set(protocolHeader, strings.Join(protocols, ", "))
	}
	return header
}

// Forward returns a handler that sends its request to path in the member. It is the standard library's proxy because
// apimachinery's dials past an HTTP proxy when it upgrades a connection.
func (c *Connection) Forward(path, query string) http.Handler {
	target := *c.url
	target.Path, target.RawPath, target.RawQuery = strings.TrimSuffix(target.Path, "/")+path, "", query
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host, r.Out.Header, r.Out.Trailer = &target, "", memberHeader(r.Out.Header), nil
		},
		Transport:     c.streams,
		FlushInterval: -1,
		ModifyResponse: func(response *http.Response) error {
			// Refuse redirects: a client would follow one with its credentials for the host.
			if response.StatusCode/100 == 3 && response.Header.Get("Location") != "" {
				return errors.New("it answered with a redirect, which is not passed on")
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { Refuse(w, Unavailable(c.cluster, err)) },
	}
	return Until(c.lifetime, proxy)
}

// Until ends the requests of a handler when lifetime does.
func Until(lifetime context.Context, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(lifetime, cancel)()
		handler.ServeHTTP(w, r.WithContext(ctx))
	})
}

// Refuse answers a request with err, as a Status.
func Refuse(w http.ResponseWriter, err error) {
	status := responsewriters.ErrorToAPIStatus(err)
	responsewriters.WriteRawJSON(int(status.Code), status, w)
}
