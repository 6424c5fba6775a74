package hubtest

import (
	"context"
	"io"
	"slices"
)

// Delay keeps the events of some watches from the controllers until it is released.
type Delay struct {
	tap              *tap
	target, resource string
	released         chan struct{}
}

// DelayWatch makes the controllers' caches of a resource lag, such as those of Fleet's "resourcebindings".
// They see no change that is made from now on, and a cache that starts meanwhile is not filled. Direct reads are answered as ever.
func (h *Hub) DelayWatch(target, resource string) *Delay {
	delay := &Delay{tap: h.tap, target: target, resource: resource, released: make(chan struct{})}
	h.tap.mu.Lock()
	defer h.tap.mu.Unlock()
	h.tap.delays = append(h.tap.delays, delay)
	return delay
}

// Release delivers the events, in their order.
func (d *Delay) Release() {
	d.tap.mu.Lock()
	defer d.tap.mu.Unlock()
	if i := slices.Index(d.tap.delays, d); i >= 0 {
		d.tap.delays = slices.Delete(d.tap.delays, i, i+1)
		close(d.released)
	}
}

func (t *tap) awaitDelays(ctx context.Context, target, resource string) error {
	t.mu.Lock()
	delays := slices.Clone(t.delays)
	t.mu.Unlock()
	for _, d := range delays {
		if d.target == target && d.resource == resource {
			select {
			case <-d.released:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// delayedEvents is the body of a watch.
type delayedEvents struct {
	io.ReadCloser
	await func() error
}

// Read waits after it has read, since a delay may begin while it is blocked.
func (e delayedEvents) Read(into []byte) (int, error) {
	n, err := e.ReadCloser.Read(into)
	if err := e.await(); err != nil {
		return 0, err
	}
	return n, err
}
