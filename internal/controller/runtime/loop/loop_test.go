package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/pending"
)

func TestAFreshKeyOvertakesThoseOfLowPriority(t *testing.T) {
	seen := make(chan string)
	l := New(t.Name(), 1, func(_ context.Context, key string) error {
		seen <- key
		return nil
	})
	l.AddLowPriority("replayed")
	l.Add("edited")
	l.AddWithPriority(informer.HighPriority, "woken")
	go func() { _ = l.Run(t.Context()) }()

	if got, want := []string{<-seen, <-seen, <-seen}, []string{"woken", "edited", "replayed"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWhatAnErrorMeansForTheNextPass(t *testing.T) {
	for name, tc := range map[string]struct {
		err                 error
		after               time.Duration
		fails, keepsBackoff bool
	}{
		"success":    {},
		"a conflict": {err: apierrors.NewConflict(schema.GroupResource{}, "", errors.New("stale")), after: 5 * firstRetry},
		"pending":    {err: fmt.Errorf("a webhook: %w", pending.Err), after: pendingRetry},
		"waiting":    {err: ErrWaiting, keepsBackoff: true},
		"a failure":  {err: errors.New("refused"), fails: true, keepsBackoff: true},
	} {
		l := New(t.Name(), 1, func(context.Context, string) error { return tc.err })
		l.backoff.When("key")
		result, err := l.pass(t.Context(), "key")
		l.queue.Forget("key") // as the controller does
		if kept := l.backoff.NumRequeues("key") > 0; result.RequeueAfter != tc.after || (err != nil) != tc.fails || kept != tc.keepsBackoff {
			t.Errorf("%s: again after %s, with the error %v and the back-off kept: %t", name, result.RequeueAfter, err, kept)
		}
		l.queue.ShutDown()
	}
}
