package bindingstatus

import (
	"strconv"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/model/template"
)

func TestOnlyABindingWithManyClustersPausesAfterAWrite(t *testing.T) {
	written := time.Unix(0, 0)
	for _, tc := range []struct {
		clusters    int
		after, want time.Duration
	}{{25, 0, 0}, {100, 0, time.Second}, {1000, 4 * time.Second, 6 * time.Second}, {1000, 10 * time.Second, 0}} {
		var p pacer
		p.pause(template.Key{Name: "web"}, tc.clusters, true, written)
		if got := p.remaining(template.Key{Name: "web"}, written.Add(tc.after)); got != tc.want {
			t.Errorf("%s after a write with %d clusters, %s remain, want %s", tc.after, tc.clusters, got, tc.want)
		}
		if got := p.remaining(template.Key{Name: "other"}, written); got != 0 {
			t.Errorf("another template pauses for %s", got)
		}
	}
}

func TestManyLargeBindingsTakeTurns(t *testing.T) {
	var p pacer
	now := time.Unix(0, 0)
	for i := range 100 {
		p.pause(template.Key{Name: strconv.Itoa(i)}, 1000, true, now)
	}
	for name, want := range map[string]time.Duration{"0": 10 * time.Second, "49": 25 * time.Second, "99": 50 * time.Second} {
		if got := p.remaining(template.Key{Name: name}, now); got != want {
			t.Errorf("binding %s pauses for %s, want %s", name, got, want)
		}
	}
	later := now.Add(time.Minute)
	p.pause(template.Key{Name: "99"}, 1000, true, later)
	if got := p.remaining(template.Key{Name: "99"}, later); got != 10*time.Second {
		t.Errorf("alone, it pauses for %s", got)
	}
}
