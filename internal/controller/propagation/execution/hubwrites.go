package execution

import (
	"context"
	"fmt"
	"time"

	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/model/pending"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const (
	// maxHubWrites bounds the writes of Works that the cache has yet to show, over all members. Otherwise the workers of a thousand
	// members would flood the server, and a fresh edit would wait behind them.
	maxHubWrites = 32
	// maxTurnWait leaves a pass enough of its time for the write. Those who have waited longest go first, and would all time out.
	maxTurnWait = 30 * time.Second
)

// store calls write, which returns once the cache shows the Work, when fewer than maxHubWrites are under way.
func (r *Reconciler) store(ctx context.Context, write func(context.Context, *workv1alpha1.Work) error, work *workv1alpha1.Work) error {
	defer loop.KeepTurn(ctx)()
	waiting, cancel := context.WithTimeout(ctx, maxTurnWait)
	defer cancel()
	if r.hubWrites.Acquire(waiting, 1) != nil {
		return fmt.Errorf("%w: other Works are being written", pending.Err)
	}
	defer r.hubWrites.Release(1)
	return write(ctx, work)
}
