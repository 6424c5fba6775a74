package tunnel

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"

	"github.com/hashicorp/yamux"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport/websocket"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// AgentEnd is the end of a tunnel in the agent. It accepts the connections that the hub dials.
type AgentEnd struct {
	net.Listener
	announcements *json.Decoder
}

// Dial opens a tunnel for cluster, and returns the first announcement. A replica that is in connected refuses.
func Dial(ctx context.Context, host *rest.Config, cluster string, connected []string) (*AgentEnd, Announcement, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	session, err := dial(ctx, host, cluster, connected)
	if err != nil {
		return nil, Announcement{}, err
	}
	stream, err := session.AcceptStreamWithContext(ctx)
	if err != nil {
		return nil, Announcement{}, errors.Join(err, session.Close())
	}
	end := &AgentEnd{session, json.NewDecoder(stream)}
	first, err := end.Next()
	if err != nil {
		return nil, Announcement{}, errors.Join(err, session.Close())
	}
	return end, first, nil
}

func dial(ctx context.Context, host *rest.Config, cluster string, connected []string) (*yamux.Session, error) {
	target, _, err := rest.DefaultServerUrlFor(host)
	if err != nil {
		return nil, err
	}
	target = target.JoinPath("apis", fleetv1alpha1.SchemeGroupVersion.String(), Resource, cluster, Subresource)
	target.RawQuery = url.Values{connectedParameter: connected}.Encode()
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	transport, holder, err := websocket.RoundTripperFor(host)
	if err != nil {
		return nil, err
	}
	conn, err := websocket.Negotiate(transport, holder, r, protocol)
	if err != nil {
		return nil, err
	}
	return yamux.Server(&socket{Conn: conn}, sessionConfig())
}

// Next waits for an announcement. It fails when the tunnel ends.
func (a *AgentEnd) Next() (announcement Announcement, err error) {
	err = a.announcements.Decode(&announcement)
	return announcement, err
}
