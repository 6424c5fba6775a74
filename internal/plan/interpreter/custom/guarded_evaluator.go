package custom

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/interpreter/script"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
)

const (
	// maxConcurrentCalls is how many calls of one operation on one kind run at once.
	maxConcurrentCalls = 4
	// tripAfter is how many different requests in a row must hit a limit or time out before the circuit breaker trips.
	tripAfter = 3
	// failureTTL is how long a slow failure is cached, and how long the circuit breaker stays tripped. It is longer than a
	// controller's longest wait between retries, so that every template of the kind gets to report the error.
	failureTTL = 10 * time.Second
	// lateAnswerTTL is how long a late answer is cached for its caller, which may need several answers in one reconcile.
	lateAnswerTTL = time.Minute
	// maxErrorText keeps a script's or a webhook's error message short enough for a condition.
	maxErrorText = 500
)

type request = configv1alpha1.ResourceInterpreterRequest

// answer is a webhook's response, or a script's results in the same form. It is shared, and never changed.
type answer struct {
	configv1alpha1.ResourceInterpreterResponse
	// object is the request's object as the operation left it, in JSON.
	object []byte
}

// An evaluator answers a request by running a script or calling a webhook. It enforces its own timeout.
type evaluator func(context.Context, request) (*answer, error)

// guardedEvaluator keeps a slow script or webhook from blocking the workers that all kinds share. Each call runs in the
// background, and its caller waits only briefly: a late answer is cached until the caller asks again. Repeated timeouts trip a
// circuit breaker, which fails new requests at once.
type guardedEvaluator struct {
	name      string
	interpret evaluator
	patience  time.Duration
	slots     chan struct{}

	mu    sync.Mutex
	calls map[digest]*call
	// overran is the set of requests that have hit a limit or timed out since the last call that did neither.
	overran sets.Set[digest]
	// tripped is the call that last tripped the circuit breaker. New requests get its error until it expires.
	tripped *call
	// lastStart is when a call last got a slot.
	lastStart time.Time
}

type digest [sha256.Size]byte

type call struct {
	began time.Time
	// done is closed once the fields below are set.
	done    chan struct{}
	answer  *answer
	err     error
	expires time.Time
}

func newGuardedEvaluator(name string, interpret evaluator, patience Patience) *guardedEvaluator {
	return &guardedEvaluator{
		name: name, interpret: interpret, patience: time.Duration(patience),
		slots: make(chan struct{}, maxConcurrentCalls), calls: map[digest]*call{}, overran: sets.New[digest](),
	}
}

// ask returns an answer, pending.Err, or an error that wraps interpreter.ErrCustomization.
func (g *guardedEvaluator) ask(ctx context.Context, r request) (*answer, error) {
	text, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(text)
	c, lastStart := g.find(key)
	if c == nil {
		if !g.acquireSlot(ctx, lastStart) {
			return nil, pending.Err
		}
		c = g.start(context.WithoutCancel(ctx), key, r)
	}
	select {
	case <-c.done:
		return c.answer, c.err
	default:
	}
	timer := time.NewTimer(g.patience - time.Since(c.began))
	defer timer.Stop()
	select {
	case <-c.done:
		return c.answer, c.err
	case <-timer.C:
	case <-ctx.Done():
	}
	return nil, pending.Err
}

// acquireSlot takes a slot for a new call. If none is free, it waits only until the newest running call has run for g.patience.
func (g *guardedEvaluator) acquireSlot(ctx context.Context, lastStart time.Time) bool {
	select {
	case g.slots <- struct{}{}:
		return true
	default:
	}
	timer := time.NewTimer(g.patience - time.Since(lastStart))
	defer timer.Stop()
	select {
	case g.slots <- struct{}{}:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

// find returns the running or cached call for a request, or the call that tripped the circuit breaker, or nil. It also returns
// lastStart.
func (g *guardedEvaluator) find(key digest) (*call, time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(g.calls, func(_ digest, c *call) bool { return !c.expires.IsZero() && !now.Before(c.expires) })
	if g.calls[key] == nil && g.tripped != nil && now.Before(g.tripped.expires) {
		return g.tripped, g.lastStart
	}
	return g.calls[key], g.lastStart
}

// start makes a call, in a slot that the caller has taken.
func (g *guardedEvaluator) start(ctx context.Context, key digest, r request) *call {
	c := &call{began: time.Now(), done: make(chan struct{})}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls[key], g.lastStart = c, c.began
	go func() {
		defer func() { <-g.slots }()
		defer close(c.done)
		var err error
		if c.answer, err = g.interpret(ctx, r); err != nil {
			c.err = g.failure(r, err)
		}
		g.finish(key, c, overran(err))
	}()
	return c
}

func (g *guardedEvaluator) finish(key digest, c *call, overran bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	late := time.Since(c.began) >= g.patience
	c.expires = time.Now()
	switch {
	case overran || late && c.err != nil:
		c.expires = c.expires.Add(failureTTL)
	case late:
		c.expires = c.expires.Add(lateAnswerTTL)
	}
	if !overran {
		g.overran.Clear()
		return
	}
	if g.overran.Len() < tripAfter {
		g.overran.Insert(key)
	}
	if g.overran.Len() >= tripAfter {
		g.tripped = c
	}
}

func overran(err error) bool { return errors.Is(err, script.ErrLimit) || errors.Is(err, errNoAnswer) }

// failure formats an error for the binding's condition.
func (g *guardedEvaluator) failure(r request, err error) error {
	if r.Kind.Group == "" && r.Kind.Kind == "Secret" && !overran(err) {
		return fmt.Errorf("%w: %s: the message is not shown, because it may quote the Secret", interpreter.ErrCustomization, g.name)
	}
	return fmt.Errorf("%w: %s: %.*s", interpreter.ErrCustomization, g.name, maxErrorText, err.Error())
}
