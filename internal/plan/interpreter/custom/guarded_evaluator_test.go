package custom

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/plan/interpreter"
)

// slowEvaluator returns an evaluator whose calls take five seconds and then end with *outcome, and their count.
func slowEvaluator(outcome *error) (*guardedEvaluator, *atomic.Int32) {
	var calls atomic.Int32
	return newGuardedEvaluator("slow", func(context.Context, request) (*answer, error) {
		calls.Add(1)
		time.Sleep(5 * time.Second)
		return &answer{}, *outcome
	}, Hurried), &calls
}

func TestALateAnswerIsKeptForItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, calls := slowEvaluator(new(error))
		if _, err := g.ask(t.Context(), request{}); !errors.Is(err, pending.Err) {
			t.Fatalf("got %v, want it pending", err)
		}
		time.Sleep(20 * time.Second)
		if a, err := g.ask(t.Context(), request{}); a == nil || err != nil || calls.Load() != 1 {
			t.Errorf("got %v, %v after %d calls", a, err, calls.Load())
		}
	})
}

func TestAHangingKindBlocksAWorkerOnlyBrieflyAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outcome := errNoAnswer
		g, calls := slowEvaluator(&outcome)
		askAll := func(want error) {
			t.Helper()
			for i := range 100 {
				if _, err := g.ask(t.Context(), request{Name: strconv.Itoa(i)}); !errors.Is(err, want) {
					t.Fatalf("template %d got %v, want %v", i, err, want)
				}
			}
		}
		began := time.Now()
		askAll(pending.Err)
		if blocked := time.Since(began); blocked > maxConcurrentCalls*time.Duration(Hurried) {
			t.Errorf("100 templates blocked the worker for %v", blocked)
		}
		time.Sleep(6 * time.Second)
		askAll(interpreter.ErrCustomization)
		if calls.Load() != maxConcurrentCalls {
			t.Errorf("%d calls were made, want %d", calls.Load(), maxConcurrentCalls)
		}

		outcome = nil
		time.Sleep(failureTTL)
		askAll(pending.Err)
		time.Sleep(6 * time.Second)
		if _, err := g.ask(t.Context(), request{Name: "0"}); err != nil {
			t.Error(err)
		}
	})
}

func TestOneBadTemplateDoesNotTripTheBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGuardedEvaluator("picky", func(_ context.Context, r request) (*answer, error) {
			if r.Name == "bad" {
				return nil, errNoAnswer
			}
			return &answer{}, nil
		}, Hurried)
		for range 2 * tripAfter {
			time.Sleep(failureTTL)
			_, err := g.ask(t.Context(), request{Name: "bad"})
			fails(t, err, "did not answer")
		}
		if _, err := g.ask(t.Context(), request{Name: "good"}); err != nil {
			t.Error(err)
		}
	})
}
