package scheduler

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/skein-dev/skein/internal/model/template"
)

// evictionLimiter limits the rate of evictions. Each waiting template books a time slot and is queued again for that time, so
// that one eviction does not cause a thousand waiting templates to be planned again.
type evictionLimiter struct {
	limiter *rate.Limiter

	mu     sync.Mutex
	booked map[template.Key]*rate.Reservation
}

func newEvictionLimiter(perSecond float64) *evictionLimiter {
	return &evictionLimiter{limiter: rate.NewLimiter(rate.Limit(perSecond), 1), booked: map[template.Key]*rate.Reservation{}}
}

// delay books a slot for a template that has none, and returns the time until the template's slot.
func (t *evictionLimiter) delay(key template.Key, now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.booked[key] == nil {
		t.booked[key] = t.limiter.ReserveN(now, 1)
	}
	return t.booked[key].DelayFrom(now)
}

// forget drops a template's slot, once the template has been evicted or does not need to be.
func (t *evictionLimiter) forget(key template.Key, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slot := t.booked[key]; slot != nil && slot.DelayFrom(now) > 0 {
		slot.CancelAt(now)
	}
	delete(t.booked, key)
}
