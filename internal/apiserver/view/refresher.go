package view

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// batchInterval lets changes gather, since a refresh costs as much as its namespace is large.
	batchInterval = 50 * time.Millisecond
	retryInterval = time.Second
)

// A Refresher has one goroutine derive a source's views again, a namespace at a time.
type Refresher struct {
	wake chan struct{}

	mu      sync.Mutex
	stale   sets.Set[string]
	waiters []chan<- error
}

// NewRefresher returns a refresher that does nothing until Run is called.
func NewRefresher() *Refresher {
	return &Refresher{wake: make(chan struct{}, 1), stale: sets.New[string]()}
}

// Mark asks for a refresh of one namespace or, given "", of all.
func (r *Refresher) Mark(namespace string) { r.ask(namespace) }

// Await refreshes a namespace, and waits until that is done.
func (r *Refresher) Await(ctx context.Context, namespace string) error {
	done := make(chan error, 1)
	r.ask(namespace, done)
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Refresher) ask(namespace string, waiters ...chan<- error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale.Insert(namespace)
	r.waiters = append(r.waiters, waiters...)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Run calls refresh for what has been marked, until ctx ends. A refresh that fails is repeated.
func (r *Refresher) Run(ctx context.Context, refresh func(ctx context.Context, namespace string) error) {
	failed := sets.New[string]()
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-retry:
			for namespace := range failed {
				r.Mark(namespace)
			}
			failed, retry = sets.New[string](), nil
			continue
		case <-r.wake:
		}
		r.mu.Lock()
		stale, waiters := r.stale, r.waiters
		r.stale, r.waiters = sets.New[string](), nil
		r.mu.Unlock()
		if stale.Has(metav1.NamespaceAll) {
			stale = sets.New(metav1.NamespaceAll)
		}

		var failure error
		for namespace := range stale {
			if err := refresh(ctx, namespace); err != nil {
				failure = err
				failed.Insert(namespace)
			}
		}
		if failure != nil && retry == nil {
			retry = time.After(retryInterval)
		}
		for _, waiter := range waiters {
			waiter <- failure
		}
		if len(waiters) == 0 {
			time.Sleep(batchInterval)
		}
	}
}
