package gcpace

import (
	"context"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestASmallHeapGetsItsHeadroomAndALargeOneItsPercentage(t *testing.T) {
	pace := Pace{Percent: 40, Headroom: 60 << 20}
	for live, want := range map[uint64]int{0: 150, 10 << 20: 150, 60 << 20: 100, 100 << 20: 60, 150 << 20: 40, 4 << 30: 40} {
		if got := pace.percentAt(live); got != want {
			t.Errorf("With %d MiB live the heap may grow by %d%%, want %d%%", live>>20, got, want)
		}
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	await := func(want uint64) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		if err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			runtime.GC()
			metrics.Read(percent)
			return percent[0].Value.Uint64() == want, nil
		}); err != nil {
			t.Fatalf("The heap may grow by %d%%, want %d%%", percent[0].Value.Uint64(), want)
		}
	}
	t.Setenv("GOGC", "")
	Pace{Percent: 40, Headroom: 16 << 20}.Keep()
	await(maxPercent)
	large := make([]byte, 64<<20)
	await(40)
	runtime.KeepAlive(large)
	await(maxPercent)
}
