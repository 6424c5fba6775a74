package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/skein-dev/skein/internal/cli/overview"
)

const (
	// gatherFor is the pause between events, so that a burst of changes becomes one event.
	gatherFor = 250 * time.Millisecond
	// heartbeat is the longest pause between events. fleet.js takes a silence of several for a lost connection.
	heartbeat = 3 * time.Second
	// reconnectAfter is how long a browser waits before it tries again.
	reconnectAfter = time.Second
)

// events streams server-sent events, each an overview.Patch. The first contains everything. Each patch is computed from what this
// browser last got, so a slow browser skips intermediate states, and nothing queues up for it. An empty patch is a
// heartbeat: the connection to a command that is suspended stays open, and would seem live.
func (s server) events(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "retry: %d\n", reconnectAfter.Milliseconds())
	var sentAt time.Time
	for sent := new(overview.Overview); ; time.Sleep(gatherFor) {
		latest, outdated := s.source.Latest()
		if patch := overview.Diff(sent, latest); !patch.Empty() || time.Since(sentAt) >= heartbeat {
			if send(w, patch) != nil {
				return
			}
			sentAt = time.Now()
		}
		sent = latest
		select {
		case <-outdated:
		case <-time.After(heartbeat - time.Since(sentAt)):
		case <-r.Context().Done():
			return
		}
	}
}

func send(w http.ResponseWriter, patch overview.Patch) error {
	data, err := json.Marshal(patch) // one line, whatever the strings contain
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}
