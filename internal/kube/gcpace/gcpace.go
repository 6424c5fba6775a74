// Package gcpace sets how far the heap may grow between garbage collections. Go has one percentage for a heap of any size: one that
// keeps a large heap lean collects a small heap many times a second.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// maxPercent keeps a very small process, such as an agent, small.
const maxPercent = 150

// A Pace lets the heap grow by Percent of its live size, or by Headroom bytes if that is more.
type Pace struct {
	Percent  int
	Headroom uint64
}

func (p Pace) percentAt(live uint64) int {
	return max(p.Percent, int(min(100*p.Headroom/max(live, 1), maxPercent)))
}

// Keep applies the pace after each collection for as long as the process runs, unless GOGC is set. GOMEMLIMIT still holds.
func (p Pace) Keep() {
	if os.Getenv("GOGC") == "" {
		p.adjust()
	}
}

func (p Pace) adjust() {
	debug.SetGCPercent(p.percentAt(liveHeap()))
	runtime.AddCleanup(new(*byte), Pace.adjust, p) // Nothing refers to this object, so the next collection finds it.
}

// liveHeap returns the size of the heap's reachable objects at the last garbage collection.
func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
