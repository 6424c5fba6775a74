package informer

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

// renewLimit is how soon after its timeout a watch must be reopened to count as uninterrupted. No server can be restored that
// fast.
const renewLimit = 2 * time.Second

var errInterrupted = errors.New("the watch was interrupted")

// A session is one list, and the watches that follow it without a gap.
//
// After a gap the server may have been restored from a snapshot. It then gives the same resourceVersions to other
// writes, and accepts a watch from any of them, so the client cannot detect the restore. Only a new list is safe, unless a
// witness rules a restore out.
type session struct {
	Feed
	// process is what the witness said before the list.
	process string
	// listed is true between a list and its first watch.
	listed bool
	// The present watch times out between these two moments.
	earliest, latest time.Time
}

func (s *session) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options.ResourceVersion = "" // a reflector would accept any version, even one older than the last list's
	list, err := redial(ctx, s.Feed, func() (runtime.Object, error) {
		s.callWitness(ctx)
		return s.Feed.list(ctx, options)
	})
	if s.listed = err == nil; !s.listed {
		s.failed(err)
	}
	return list, err
}

func (s *session) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	open := func() (watch.Interface, error) {
		asked, timeout := time.Now(), time.Duration(ptr.Deref(options.TimeoutSeconds, 0))*time.Second
		w, err := s.Feed.watch(ctx, options)
		// The server's clock may run a little faster than ours.
		s.earliest, s.latest = asked.Add(timeout-time.Second), time.Now().Add(timeout)
		return w, err
	}
	if ptr.Deref(options.SendInitialEvents, false) { // it begins with a list of its own
		return redial(ctx, s.Feed, func() (watch.Interface, error) {
			s.callWitness(ctx)
			return open()
		})
	}

	first, deadline := s.listed, s.latest.Add(renewLimit)
	s.listed = false
	early := !first && time.Now().Before(s.earliest)
	if early && s.process == "" {
		return nil, errInterrupted
	}
	w, err := open()
	switch {
	case isUnavailable(err):
		return nil, errInterrupted
	case err == nil && (early || !first && time.Now().After(deadline)) && !s.vouchedFor(ctx, options.ResourceVersion):
		w.Stop()
		return nil, errInterrupted
	}
	return w, err
}
