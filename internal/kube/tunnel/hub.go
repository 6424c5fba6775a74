package tunnel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/websocket"
	"github.com/hashicorp/yamux"
)

// HubEnd is the end of a tunnel in Skein's API server.
type HubEnd struct {
	session       *yamux.Session
	announcements *json.Encoder
}

// Connected reports whether the agent that makes a request already has a tunnel to replica.
func Connected(r *http.Request, replica string) bool {
	return slices.Contains(r.URL.Query()[connectedParameter], replica)
}

// Accept answers an agent's request for a tunnel. If it fails, the request has been answered too.
func Accept(w http.ResponseWriter, r *http.Request) (*HubEnd, error) {
	conn, err := (&websocket.Upgrader{HandshakeTimeout: handshakeTimeout, Subprotocols: []string{protocol}}).Upgrade(w, r, nil)
	if err != nil {
		return nil, err
	}
	session, err := yamux.Client(&socket{Conn: conn}, sessionConfig())
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	refusalErr := session.GoAway() // The agent may open no stream.
	stream, err := session.Open()
	if err := errors.Join(refusalErr, err); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return &HubEnd{session, json.NewEncoder(stream)}, nil
}

// Announce sends an announcement. It must not be called concurrently.
func (h *HubEnd) Announce(a Announcement) error { return h.announcements.Encode(a) }

// Dial opens a connection to the agent's relay.
func (h *HubEnd) Dial() (net.Conn, error) {
	stream, err := h.session.Open()
	if err != nil {
		return nil, fmt.Errorf("its agent's tunnel is closing: %w", err)
	}
	return wholeClose{stream}, nil
}

// Closed is closed when the tunnel has ended.
func (h *HubEnd) Closed() <-chan struct{} { return h.session.CloseChan() }

// Close ends the tunnel, and all its connections.
func (h *HubEnd) Close() error { return h.session.Close() }

// wholeClose makes Close end a pending read, as net/http expects. yamux's closes only the writing half.
type wholeClose struct{ net.Conn }

func (c wholeClose) Close() error {
	return errors.Join(c.SetReadDeadline(time.Now()), c.Conn.Close())
}
