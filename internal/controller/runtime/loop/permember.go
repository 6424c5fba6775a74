package loop

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/kube/informer"
)

// Limits bound the passes of a PerMember that are under way.
type Limits struct {
	// Member is the most for one member.
	Member int
	// Fleet is the most over all members. A pass that has lasted longer than patience does not count, except under KeepTurn.
	Fleet int
}

// PerMember is a Loop whose keys each belong to a member. A member that is dead or slow takes the others' turns only for a moment,
// a fresh edit overtakes the replay of every member, and an idle member costs nothing.
type PerMember[Key comparable] struct {
	loop *Loop[memberKey[Key]]
	gate *gate[Key]
}

type memberKey[Key comparable] struct {
	cluster string
	key     Key
}

func (k memberKey[Key]) String() string { return fmt.Sprint(k.key, " in ", k.cluster) }

// NewPerMember returns a PerMember whose metrics carry name.
func NewPerMember[Key comparable](name string, limits Limits, reconcile func(ctx context.Context, cluster string, key Key) error) *PerMember[Key] {
	p := &PerMember[Key]{}
	// Workers are added in crews, whenever all are busy. One crew is enough for one member.
	p.loop = New(name, limits.Member+1, func(ctx context.Context, k memberKey[Key]) error {
		ctx, cancel := p.gate.contextOf(ctx, k)
		defer cancel()
		return reconcile(klog.NewContext(ctx, klog.FromContext(ctx).WithValues("cluster", k.cluster)), k.cluster, k.key)
	})
	p.gate = newGate(name, p.loop.queue, limits)
	p.loop.queue = p.gate
	return p
}

// Stop cancels the passes that are under way in a member that has left.
func (p *PerMember[Key]) Stop(cluster string) { p.gate.cancel(cluster) }

// Run works the queue until ctx ends.
func (p *PerMember[Key]) Run(ctx context.Context) error {
	defer p.gate.ShutDown()
	crews, ctx := errgroup.WithContext(ctx)
	for ctx.Err() == nil {
		p.gate.expect(p.loop.workers)
		crews.Go(func() error { return p.loop.Run(ctx) })
		select {
		case <-p.gate.understaffed:
		case <-ctx.Done():
		}
	}
	return crews.Wait()
}

// For returns the part of the queue that is one member's.
func (p *PerMember[Key]) For(cluster string) MemberQueue[Key] {
	return MemberQueue[Key]{p.loop, cluster}
}

// A MemberQueue adds keys for one member. Its methods are those of Loop.
type MemberQueue[Key comparable] struct {
	loop    *Loop[memberKey[Key]]
	cluster string
}

// Add queues a key for something that has just happened.
func (q MemberQueue[Key]) Add(key Key) { q.loop.Add(memberKey[Key]{q.cluster, key}) }

// AddLowPriority queues a key behind those of Add.
func (q MemberQueue[Key]) AddLowPriority(key Key) {
	q.loop.AddLowPriority(memberKey[Key]{q.cluster, key})
}

// AddWithPriority queues a key ahead of those with a lower priority.
func (q MemberQueue[Key]) AddWithPriority(priority informer.Priority, key Key) {
	q.loop.AddWithPriority(priority, memberKey[Key]{q.cluster, key})
}

// AddAfter queues a key after a delay.
func (q MemberQueue[Key]) AddAfter(delay time.Duration, key Key) {
	q.loop.AddAfter(delay, memberKey[Key]{q.cluster, key})
}

// AddLowPriorityAfter queues a key after a delay, behind those of Add.
func (q MemberQueue[Key]) AddLowPriorityAfter(delay time.Duration, key Key) {
	q.loop.AddLowPriorityAfter(delay, memberKey[Key]{q.cluster, key})
}
