package hubtest

import (
	"runtime/debug"
	"testing"
)

// The hubs of a package share one heap. A server that took the process's memory limit for its own would refuse writes
// because of what the others hold.
func TestAHubLeavesTheProcessItsMemoryLimit(t *testing.T) {
	collectLess()
	const limit = 4 << 30
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(limit))
	Start(t)
	if got := debug.SetMemoryLimit(-1); got != limit {
		t.Errorf("the memory limit is %d, want %d", got, limit)
	}
}
