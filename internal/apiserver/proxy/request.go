package proxy

import (
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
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

// memberPath returns what follows the proxy's own path. It rejects "..", since an endpoint may be one path of a gateway to many
// clusters.
func memberPath(path, cluster string) (string, error) {
	rest, ok := strings.CutPrefix(path, hubconfig.ProxyPath(cluster))
	if !ok || slices.Contains(strings.Split(rest, "/"), "..") {
		return "", apierrors.NewBadRequest("the path must begin with " + hubconfig.ProxyPath(cluster) + ` and have no ".." in it`)
	}
	return "/" + strings.TrimPrefix(rest, "/"), nil
}
