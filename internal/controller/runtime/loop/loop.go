// Package loop runs a reconciler on a priority queue, so that a fresh edit overtakes the replay of all objects at start. It wraps
// controller-runtime's controller, with a queue that accepts keys before the controller runs.
package loop

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/pending"
)

const (
	firstRetry = 20 * time.Millisecond
	// lastRetry is the longest back-off. It is short because most failures end without an event, as when a member's quota is
	// raised or a server comes back.
	lastRetry = 8 * time.Second
	// pendingRetry is the delay after pending.Err, as when a script or a webhook has not answered yet.
	pendingRetry = time.Second
	passTimeout  = time.Minute
)

// ErrWaiting is returned by a reconciler that has arranged for its key to be added again. The key is not retried, and its
// back-off from earlier failures is not reset.
var ErrWaiting = errors.New("waiting to be queued again")

// withoutReset leaves it to Loop.pass to reset a key's back-off. The controller would do so after every pass without an error.
type withoutReset[Key comparable] struct {
	workqueue.TypedRateLimiter[Key]
}

func (withoutReset[Key]) Forget(Key) {}

// Loop calls a function for each key added, never twice at once for one key, and again after an error.
type Loop[Key comparable] struct {
	name      string
	workers   int
	reconcile func(context.Context, Key) error
	queue     priorityqueue.PriorityQueue[Key]
	backoff   workqueue.TypedRateLimiter[Key]
}

// New returns a loop whose metrics carry name.
func New[Key comparable](name string, workers int, reconcile func(context.Context, Key) error) *Loop[Key] {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRetry, lastRetry)
	return &Loop[Key]{
		backoff:   backoff,
		name:      name,
		workers:   workers,
		reconcile: reconcile,
		queue: priorityqueue.New(name, func(o *priorityqueue.Opts[Key]) {
			o.RateLimiter = withoutReset[Key]{backoff}
		}),
	}
}

// Add queues keys for something that has just happened.
func (l *Loop[Key]) Add(keys ...Key) { l.AddWithPriority(informer.NormalPriority, keys...) }

// AddLowPriority queues keys behind those of Add. It is for an event that concerns many keys at once.
func (l *Loop[Key]) AddLowPriority(keys ...Key) { l.AddWithPriority(informer.LowPriority, keys...) }

// AddWithPriority queues keys ahead of those with a lower priority.
func (l *Loop[Key]) AddWithPriority(priority informer.Priority, keys ...Key) {
	l.queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(int(priority))}, keys...)
}

// AddAfter queues keys after a delay, during which further additions of them cost nothing.
func (l *Loop[Key]) AddAfter(delay time.Duration, keys ...Key) {
	l.queue.AddWithOpts(priorityqueue.AddOpts{After: delay}, keys...)
}

// AddLowPriorityAfter is AddAfter for keys that are to go behind those of Add.
func (l *Loop[Key]) AddLowPriorityAfter(delay time.Duration, keys ...Key) {
	l.queue.AddWithOpts(priorityqueue.AddOpts{After: delay, Priority: new(int(informer.LowPriority))}, keys...)
}

// Run works the queue until ctx ends.
func (l *Loop[Key]) Run(ctx context.Context) error {
	logger := klog.FromContext(ctx).WithValues("controller", l.name)
	runner, err := controller.NewTypedUnmanaged(l.name, controller.TypedOptions[Key]{
		SkipNameValidation:      new(true), // one name serves every term as leader, and every crew of a PerMember
		MaxConcurrentReconciles: l.workers,
		ReconciliationTimeout:   passTimeout,
		NewQueue: func(string, workqueue.TypedRateLimiter[Key]) workqueue.TypedRateLimitingInterface[Key] {
			return l.queue
		},
		LogConstructor: func(key *Key) klog.Logger {
			if key == nil {
				return logger.V(2)
			}
			return logger.WithValues("key", *key)
		},
		Reconciler: reconcile.TypedFunc[Key](l.pass),
	})
	if err != nil {
		return err
	}
	return runner.Start(ctx)
}

func (l *Loop[Key]) pass(ctx context.Context, key Key) (reconcile.Result, error) {
	var result reconcile.Result
	err := l.reconcile(ctx, key)
	switch {
	case errors.Is(err, ErrWaiting):
		return result, nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		// Someone else wrote first. That is routine, and the cache is about to show it.
		result.RequeueAfter = 5 * firstRetry
	case errors.Is(err, pending.Err):
		result.RequeueAfter = pendingRetry
	case err != nil:
		return result, err
	}
	l.backoff.Forget(key)
	return result, nil
}
