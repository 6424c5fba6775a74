package sharding

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/skein-dev/skein/internal/model/clustermeta"
)

var east, west = labels.Set{"side": "east"}, labels.Set{"side": "west"}

func expect(t *testing.T, w *world, when, writers string) {
	t.Helper()
	if got := w.writers(); got != writers {
		t.Fatalf("%s: the writers are %q, want %q", when, got, writers)
	}
}

// newShardedWorld returns a world in which the shard "east" owns the member.
func newShardedWorld(t *testing.T) (w *world, eastern, western *process) {
	w = newWorld(t.Context())
	w.label(east)
	eastern, western = w.start("east", "side=east"), w.start("west", "side=west")
	w.run(1, eastern, western)
	expect(t, w, "at first", "east")
	return w, eastern, western
}

func TestALoneControllerWritesAMemberLeaseOnceAndDeletesItWithTheCluster(t *testing.T) {
	w := newWorld(t.Context())
	lone := w.start("lone", "")
	w.run(100, lone)
	expect(t, w, "at rest", "lone")
	if besides := len(w.history) - 100; besides != 1 || len(w.cluster.Status.Conditions) > 0 {
		t.Errorf("%d writes besides renewals, and the conditions %v", besides, w.cluster.Status.Conditions)
	}
	w.cluster = nil
	w.run(1, lone)
	expect(t, w, "after unjoin", "")
	if w.leases[memberLeasePrefix+theMember] != nil {
		t.Error("the member Lease stayed")
	}
}

func TestTheFleetsLeaderHasWhatNoShardSelects(t *testing.T) {
	w := newWorld(t.Context())
	w.label(east)
	fleet, eastern := w.start("fleet", ""), w.start("east", "side=east")
	w.run(1, fleet)
	expect(t, w, "alone", "fleet")
	w.run(2, fleet, eastern)
	expect(t, w, "with a shard", "east")
	w.run(29, fleet)
	expect(t, w, "while the shard may come back", "")
	w.run(3, fleet)
	expect(t, w, "once it has not", "fleet")
}

func TestANewOwnerWaitsForTheOldOnesLastWrite(t *testing.T) {
	w, eastern, western := newShardedWorld(t)
	w.label(west)
	eastern.look()
	western.look()
	left := make(chan bool, 1)
	err := eastern.write(func() {
		owned := eastern.ownershipOf(theMember)
		go func() { eastern.act(); left <- true }()
		for len(left) == 0 && owned.writing.TryRLock() { // until it has left, or waits to
			owned.writing.RUnlock()
			runtime.Gosched()
		}
		western.act()
		expect(t, w, "with a write under way", "")
	})
	<-left
	if err != nil {
		t.Fatal(err)
	}
	western.act()
	expect(t, w, "after it", "west")
}

func TestOfOverlappingShardsTheOwnerKeepsTheMember(t *testing.T) {
	w, eastern, _ := newShardedWorld(t)
	anySide := w.start("any", "side")
	w.run(60, anySide, eastern)
	expect(t, w, "while both select it", "east")
	w.label(west)
	w.run(2, anySide, eastern)
	expect(t, w, "when one does", "any")
}

func TestAFrozenOwnerHasStoppedBeforeItIsReplaced(t *testing.T) {
	w, eastern, western := newShardedWorld(t)
	w.label(west)
	w.run(11, western)
	expect(t, w, "within its term", "east")
	w.run(3, western)
	expect(t, w, "past its term", "")
	w.run(1, western)
	expect(t, w, "past its Lease", "west")
	eastern.runElection()
	expect(t, w, "when it wakes and renews, with its old caches", "west")
}

func TestAHungWatchDoesNotMakeAnOwnerLookDead(t *testing.T) {
	w, eastern, _ := newShardedWorld(t)
	deaf := w.start("deaf", "side")
	deaf.look()
	for range 60 {
		w.run(1, eastern)
		deaf.runElection()
		deaf.act()
	}
	expect(t, w, "after a minute", "east")
}

func TestAnOwnerThatReturnsBeatsARivalWhoHadFoundItGone(t *testing.T) {
	w, eastern, _ := newShardedWorld(t)
	rival := w.start("rival", "side")
	w.meanwhile = func() { w.run(2, eastern) }
	w.run(16, rival)
	expect(t, w, "after the race", "east")
	if w.meanwhile != nil {
		t.Error("the rival never tried")
	}
}

func TestAStandbyTakesOverItsShardsMembers(t *testing.T) {
	w, _, _ := newShardedWorld(t)
	standby := w.start("standby", "side = east")
	w.run(14, standby)
	expect(t, w, "before the election", "")
	w.run(1, standby)
	expect(t, w, "after it", "standby")
}

func TestAMemberThatNobodySelectsSaysSo(t *testing.T) {
	w, eastern, _ := newShardedWorld(t)
	fleet := w.start("fleet", "")
	fleet.serve = nil
	served := func(when, want string) {
		t.Helper()
		got := ""
		if c := meta.FindStatusCondition(w.cluster.Status.Conditions, clustermeta.ConditionServed); c != nil {
			got = string(c.Status)
		}
		if got != want {
			t.Fatalf("%s: Served is %q, want %q", when, got, want)
		}
	}
	w.run(1, eastern, fleet)
	served("while selected", "")
	w.label(nil)
	w.run(1, eastern, fleet)
	served("without its label", "False")
	w.label(east)
	w.run(1, eastern, fleet)
	served("with it again", "True")
	w.run(32, fleet)
	served("when its shard has gone", "False")
}

func TestNoHistoryGivesAMemberTwoWritersOrLeavesItWithNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		w := newWorld(ctx)
		for _, selector := range []string{"", "side=east", "side=east", "side=west", "side", ";1/2", ";2/2"} {
			w.start("p"+string(rune('0'+len(w.processes))), selector)
		}
		one := rapid.SampledFrom(w.processes)
		for range 100 {
			switch p := one.Draw(t, "process"); rapid.IntRange(0, 6).Draw(t, "step") {
			case 0:
				w.label(rapid.SampledFrom([]labels.Set{nil, east, west}).Draw(t, "labels"))
			case 1:
				w.clock.Step(time.Duration(rapid.IntRange(1, 8).Draw(t, "seconds")) * time.Second)
			case 2:
				p.runElection()
			case 3:
				p.look()
			case 4:
				p.act()
			default:
				w.run(1, p)
			}
			if writers := w.writers(); strings.Contains(writers, " ") {
				t.Fatalf("two writers: %s", writers)
			}
		}
		w.run(20, w.processes...)
		if writers := strings.Fields(w.writers()); len(writers) != 1 {
			t.Fatalf("at rest the writers are %v", writers)
		}
	})
}
