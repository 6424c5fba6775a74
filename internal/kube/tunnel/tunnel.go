// Package tunnel has both ends of the connection that a Pull member's agent opens to the hub, through the host's API server.
//
// A tunnel is a WebSocket that carries yamux streams. Only the hub opens streams, and a stream names no address, so the agent alone
// decides where it leads. The first stream carries the hub's announcements, and each of the others carries HTTP.
package tunnel

import (
	"errors"
	"io"
	"time"

	"github.com/gorilla/websocket"
	"github.com/hashicorp/yamux"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Resource and Subresource name a tunnel in the host's RBAC. The host ends a request after a minute unless its subresource is one of
// a few, such as proxy.
const (
	Resource    = "tunnels"
	Subresource = "proxy"
)

const (
	protocol = "v1.tunnel." + fleetv1alpha1.GroupName
	// connectedParameter lists the replicas that the agent has a tunnel to.
	connectedParameter = "connected"

	handshakeTimeout = 10 * time.Second
	keepAlive        = 10 * time.Second
)

// An Announcement tells an agent which replica of Skein's API server it has reached, and which others it still needs a tunnel to.
type Announcement struct {
	Replica  string   `json:"replica"`
	Replicas []string `json:"replicas"`
}

func sessionConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.StreamCloseTimeout, config.LogOutput = keepAlive, 3*keepAlive, io.Discard
	return config
}

// socket reads and writes a WebSocket's messages as one stream of bytes.
type socket struct {
	*websocket.Conn
	message io.Reader
}

func (s *socket) Read(into []byte) (n int, err error) {
	for n == 0 && err == nil {
		if s.message == nil {
			_, s.message, err = s.NextReader()
		} else if n, err = s.message.Read(into); errors.Is(err, io.EOF) {
			s.message, err = nil, nil
		}
	}
	return n, err
}

func (s *socket) Write(data []byte) (int, error) {
	if err := s.WriteMessage(websocket.BinaryMessage, data); err != nil {
		return 0, err
	}
	return len(data), nil
}
