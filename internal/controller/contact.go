package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	fleetclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/fleet/v1alpha1"
)

// A ping asks Skein's API server for something, by one route.
type ping func(context.Context) error

// pingBy returns a ping that reads the Fleet, which needs the credential to be accepted and the store to answer.
func pingBy(config *rest.Config) ping {
	client, err := fleetclient.NewForConfig(config)
	return func(ctx context.Context) error {
		if err != nil {
			return err
		}
		_, err := client.Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
		return err
	}
}

// contact knows whether a process reaches Skein's API server. The caches cannot tell: a watch that hears nothing looks like a
// fleet at rest, and a standby has none.
type contact struct {
	// patience is how long the server may be silent before that counts.
	patience time.Duration

	mu       sync.Mutex
	answered time.Time
	failure  error
	// aloneSince is when the pings began to fail for this process while they succeed through the host. It is zero otherwise.
	aloneSince time.Time
	// cutOff is true from when that has lasted for patience, until the server answers this process again.
	cutOff bool
	// changed is closed and replaced when cutOff changes.
	changed chan struct{}
}

func newContact(patience time.Duration) *contact {
	return &contact{patience: patience, changed: make(chan struct{})}
}

// keep pings the server until ctx ends. After each failure it tries throughHost, which is nil if own goes that way already.
func (c *contact) keep(ctx context.Context, own, throughHost ping) {
	period := c.patience / 3
	try := func(p ping) error {
		ctx, cancel := context.WithTimeout(ctx, period)
		defer cancel()
		return p(ctx)
	}
	for {
		err, pause := try(own), period
		hostReaches := err != nil && throughHost != nil && try(throughHost) == nil
		if ctx.Err() != nil {
			return
		}
		c.record(klog.FromContext(ctx), time.Now(), err, hostReaches)
		if err != nil {
			pause = min(period, time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (c *contact) record(logger klog.Logger, now time.Time, err error, hostReaches bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil && c.failure == nil:
		logger.Error(err, "Cannot reach Skein's API server, and will try again")
	case err == nil && c.failure != nil:
		logger.Info("Skein's API server answers")
	}
	c.failure = err

	cutOff := c.cutOff
	switch {
	case err == nil:
		c.answered, c.aloneSince, cutOff = now, time.Time{}, false
	case !hostReaches:
		c.aloneSince = time.Time{}
	case c.aloneSince.IsZero():
		c.aloneSince = now
	case !cutOff && now.Sub(c.aloneSince) >= c.patience:
		logger.Error(err, "The host reaches Skein's API server and this process does not, so it leaves the election until it does")
		cutOff = true
	}
	if cutOff != c.cutOff {
		close(c.changed)
		c.cutOff, c.changed = cutOff, make(chan struct{})
	}
}

// check fails unless the server has answered within patience.
func (c *contact) check(now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.answered) < c.patience {
		return nil
	}
	return fmt.Errorf("cannot reach Skein's API server: %w", cmp.Or(c.failure, errors.New("it has not answered yet")))
}

var errCutOff = errors.New("the host reaches Skein's API server, and this process does not")

// unlessCutOff runs work until ctx ends. It cancels work when the process is cut off, and runs it again when that is over.
func (c *contact) unlessCutOff(ctx context.Context, work func(context.Context) error) (err error) {
	for err == nil && ctx.Err() == nil {
		c.mu.Lock()
		cutOff, changed := c.cutOff, c.changed
		c.mu.Unlock()

		spell, end := context.WithCancelCause(ctx)
		go func() {
			defer end(errCutOff)
			select {
			case <-changed:
			case <-spell.Done():
			}
		}()
		if cutOff {
			<-spell.Done()
		} else {
			err = work(spell)
		}
		end(nil)
	}
	return err
}
