package bindingstatus

import (
	"sync"
	"time"

	"github.com/skein-dev/skein/internal/model/template"
)

// A pass costs in proportion to its binding's clusters, and so does the number of reports that call for one. Without a pause for each
// cluster, the cost would grow with their square.
const (
	pauseAfterPass  = 2 * time.Millisecond
	pauseAfterWrite = 10 * time.Millisecond
	// turnLength is for each cluster too. Bindings that have been written take turns, so that a hundred of them which all keep
	// changing do not starve the writes of Works.
	turnLength = 500 * time.Microsecond
)

// pacer spaces out the passes over bindings that have many clusters. The first news after a quiet time is not delayed.
type pacer struct {
	mu        sync.Mutex
	notBefore map[template.Key]time.Time
	lastTurn  time.Time
}

// pause begins the pause after a pass, unless that is no longer than the delay which every pass has.
func (p *pacer) pause(key template.Key, clusters int, wrote bool, now time.Time) {
	pause := time.Duration(clusters) * pauseAfterPass
	if wrote {
		pause = time.Duration(clusters) * pauseAfterWrite
	}
	if pause <= delay {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if wrote {
		p.lastTurn = now.Add(max(p.lastTurn.Sub(now), 0) + time.Duration(clusters)*turnLength)
		pause = max(pause, p.lastTurn.Sub(now))
	}
	if p.notBefore == nil {
		p.notBefore = map[template.Key]time.Time{}
	}
	p.notBefore[key] = now.Add(pause)
}

// remaining returns what is left of a template's pause.
func (p *pacer) remaining(key template.Key, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if end := p.notBefore[key]; end.After(now) {
		return end.Sub(now)
	}
	delete(p.notBefore, key)
	return 0
}
