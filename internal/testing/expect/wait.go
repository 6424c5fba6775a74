package expect

import (
	"testing"
	"time"
)

const (
	shortestPause = 250 * time.Millisecond
	longestPause  = time.Second
)

// Eventually requires check to pass before patience runs out. Most checks start a program, and so take CPU from
// what they wait for. Therefore the pause between two grows with the wait.
func Eventually(t testing.TB, patience time.Duration, check func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(min(max(time.Since(began)/5, shortestPause), longestPause)) {
		err := check()
		if err == nil {
			return
		}
		if time.Since(began) > patience {
			t.Fatalf("after %s: %v", patience, err)
		}
	}
}

// HoldsFor runs check throughout a period, and once more after it. It returns the first error.
func HoldsFor(period time.Duration, check func() error) error {
	for deadline := time.Now().Add(period); time.Now().Before(deadline); time.Sleep(shortestPause) {
		if err := check(); err != nil {
			return err
		}
	}
	return check()
}

// NoError ends the test if there is an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
