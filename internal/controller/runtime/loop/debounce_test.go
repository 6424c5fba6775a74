package loop

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestAWriteIsDelayedFromTheFirstChangeAndKeepsTheLatestValue(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Unix(0, 0))
	d := NewDebouncer[string, int](clock, 3*time.Second)
	put := func(key string, value int, want time.Duration) {
		t.Helper()
		if wait := d.Put(key, value); wait != want {
			t.Fatalf("%s=%d may wait %s, want %s", key, value, wait, want)
		}
		if got, _ := d.Get(key); got != value {
			t.Fatalf("%s is %d, want %d", key, got, value)
		}
	}

	put("a", 1, 3*time.Second)
	clock.Step(2 * time.Second)
	put("a", 2, time.Second)
	put("b", 1, 3*time.Second)
	clock.Step(2 * time.Second)
	put("a", 3, 0)
	put("a", 4, 0) // A write that failed is not delayed again.

	d.Forget("a")
	if _, waiting := d.Get("a"); waiting {
		t.Error("a is still waiting after it was forgotten")
	}
	put("a", 5, 3*time.Second)
}
