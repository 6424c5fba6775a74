package hubtest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Pause keeps matching writes from their server until it ends. Their senders wait.
type Pause struct {
	hub   *Hub
	match Match
	ended chan struct{}
	// The tap's lock guards these.
	caught  Writes
	refusal *apierrors.StatusError
}

// Pause catches every matching write from now on.
func (h *Hub) Pause(m Match) *Pause {
	p := &Pause{hub: h, match: m, ended: make(chan struct{})}
	h.tap.mu.Lock()
	defer h.tap.mu.Unlock()
	h.tap.pauses = append(h.tap.pauses, p)
	return p
}

// Caught returns the writes that have been caught so far.
func (p *Pause) Caught() Writes {
	p.hub.tap.mu.Lock()
	defer p.hub.tap.mu.Unlock()
	return slices.Clone(p.caught)
}

// Await waits until a write has been caught, and returns the first.
func (p *Pause) Await() Write {
	p.hub.t.Helper()
	p.hub.Eventually("the controllers try to write "+p.match.String(), func() bool { return len(p.Caught()) > 0 })
	return p.Caught()[0]
}

// Release ends the pause, and passes on the writes that it has caught.
func (p *Pause) Release() { p.end(nil) }

// Refuse ends the pause, and answers the writes that it has caught with err. They never reach their server.
func (p *Pause) Refuse(err *apierrors.StatusError) { p.end(err) }

func (p *Pause) end(refusal *apierrors.StatusError) {
	t := p.hub.tap
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.pauses, p); i >= 0 {
		t.pauses, p.refusal = slices.Delete(t.pauses, i, i+1), refusal
		close(p.ended)
	}
}

// awaitPauses returns when no pause matches w, or with the answer of one that refuses it.
func (t *tap) awaitPauses(ctx context.Context, w Write) (*http.Response, error) {
	for p := t.catch(w); p != nil; p = t.catch(w) {
		select {
		case <-p.ended:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if p.refusal != nil {
			return answer(p.refusal.Status())
		}
	}
	return nil, nil
}

func (t *tap) catch(w Write) *Pause {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.pauses {
		if p.match.matches(w) {
			p.caught = append(p.caught, w)
			return p
		}
	}
	return nil
}

func answer(status metav1.Status) (*http.Response, error) {
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	return &http.Response{
		StatusCode: int(status.Code), Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, err
}
