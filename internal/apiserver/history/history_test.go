package history

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
)

type store struct {
	revision atomic.Int64
	marked   atomic.Bool
}

func (s *store) Revision(context.Context) (int64, error) { return s.revision.Load(), nil }

func (s *store) MarkRestored(context.Context) error {
	s.marked.Store(true)
	return nil
}

func start(t *testing.T, host *fake.Clientset, fleet types.UID, revision int64) (*store, context.Context, func() error) {
	t.Helper()
	s := &store{}
	s.revision.Store(revision)
	ctx, stop, err := Keep(t.Context(), s, host.CoordinationV1(), fleet)
	if err != nil {
		t.Fatal(err)
	}
	return s, ctx, stop
}

func TestAStoreIsMarkedOnlyIfItIsBehindWhatItsFleetRecorded(t *testing.T) {
	for name, tc := range map[string]struct {
		killed   bool
		fleet    types.UID
		revision int64
		want     bool
	}{
		"a restart":                   {false, "a", 20, false},
		"a restart after a kill":      {true, "a", 20, false},
		"writes by another replica":   {false, "a", 30, false},
		"another fleet":               {false, "b", 5, false},
		"a snapshot":                  {false, "a", 19, true},
		"a snapshot, after some kill": {true, "a", 19, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			host := fake.NewSimpleClientset()
			first, _, stop := start(t, host, "a", 10)
			first.revision.Store(20)
			if tc.killed { // it has had a moment, and gets no last word
				time.Sleep(2 * pollInterval)
			} else if err := stop(); err != nil {
				t.Fatal(err)
			}
			if second, _, _ := start(t, host, tc.fleet, tc.revision); second.marked.Load() != tc.want || first.marked.Load() {
				t.Errorf("%s: marked is %t", name, second.marked.Load())
			}
			if third, _, _ := start(t, host, tc.fleet, tc.revision); third.marked.Load() {
				t.Errorf("%s: the next start marks the store again", name)
			}
		})
	}
}

func TestAServerWritesNothingAtRestAndStopsIfItsStoreGoesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := fake.NewSimpleClientset()
		s, ctx, stop := start(t, host, "a", 10)
		host.ClearActions()
		time.Sleep(time.Minute)
		if len(host.Actions()) > 0 || ctx.Err() != nil {
			t.Fatalf("at rest, it sent %v and its context is %v", host.Actions(), ctx.Err())
		}
		s.revision.Store(9)
		<-ctx.Done()
		if err := stop(); !errors.Is(err, errWentBack) || !s.marked.Load() {
			t.Errorf("got %v, and marked is %t", err, s.marked.Load())
		}
	})
}
