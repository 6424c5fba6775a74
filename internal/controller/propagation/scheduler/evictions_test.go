package scheduler

import (
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/model/template"
)

func TestEvictionsAreSpacedOutAtTheRate(t *testing.T) {
	turns, start := newEvictionLimiter(2), time.Unix(1e9, 0)
	expect := func(name string, after, want time.Duration) {
		t.Helper()
		if got := turns.delay(template.Key{Name: name}, start.Add(after)); got != want {
			t.Errorf("after %s, %s waits %s, want %s", after, name, got, want)
		}
	}
	expect("first", 0, 0)
	expect("second", 0, 500*time.Millisecond)
	expect("third", 0, time.Second)
	expect("second", 100*time.Millisecond, 400*time.Millisecond) // asking again does not lose its place

	turns.forget(template.Key{Name: "third"}, start)
	expect("fourth", 0, time.Second)
}
