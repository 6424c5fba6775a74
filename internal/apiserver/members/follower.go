package members

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/kube/informer"
)

const (
	// A watch does not show that its server has stopped answering, so a follower also pings.
	pingInterval = 10 * time.Second
	pingTimeout  = 10 * time.Second
	// pingValidity is how long one ping speaks for a member, so that a burst of lists costs it one.
	pingValidity       = time.Second
	minPause, maxPause = time.Second, 8 * time.Second
	// newFor is long enough for an agent to dial a server that has just started, and for a first list.
	newFor = 15 * time.Second
)

var errRestart = errors.New("the follower is restarting")

// A Follower keeps a cache of one resource in one member, over one watch. While the member cannot be read, it keeps the last cache
// that it had, and says why that is stale.
type Follower[T informer.Object] struct {
	pool    *Pool
	cluster string
	open    func(context.Context, *Connection) (informer.Feed, error)
	changed func(namespace string)
	poke    chan struct{}
	made    time.Time

	mu    sync.Mutex
	state Following[T]
	// current is true while state's cache is being watched, and answered is when the last ping that succeeded was sent.
	current  bool
	answered time.Time
	end      context.CancelCauseFunc
	// news is closed and replaced when any of the above changes.
	news chan struct{}
}

// Following is what a Follower has at one moment.
type Following[T informer.Object] struct {
	// Cache and Connection are nil until the first list has arrived.
	Cache      *informer.Informer[T]
	Connection *Connection
	// Stale is why the member cannot be read, or nil.
	Stale error
	// Superseded is true if Cache is from before the last Restart.
	Superseded bool
}

// NewFollower returns a follower of the feed that open makes for each connection. changed is called with the namespace of each
// change, or with "" if anything may have changed.
func NewFollower[T informer.Object](pool *Pool, cluster string, open func(context.Context, *Connection) (informer.Feed, error), changed func(namespace string)) *Follower[T] {
	return &Follower[T]{
		pool: pool, cluster: cluster, open: open, changed: changed, made: time.Now(),
		poke: make(chan struct{}, 1), end: func(error) {}, news: make(chan struct{}),
	}
}

// Run follows the member until ctx ends.
func (f *Follower[T]) Run(ctx context.Context) {
	for pause := minPause; ; {
		err := f.follow(ctx)
		if ctx.Err() != nil {
			return
		} else if errors.Is(err, errRestart) {
			continue
		}
		first := f.Now().Stale == nil
		f.update(func() { f.state.Stale, f.current = hubconfig.Cause(err), false })
		if first {
			pause = minPause
			f.changed(metav1.NamespaceAll)
		}
		f.rest(ctx, pause)
		pause = min(2*pause, maxPause)
	}
}

// rest waits for pause, or only for minPause if somebody asks meanwhile.
func (f *Follower[T]) rest(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(minPause):
	}
	select {
	case <-ctx.Done():
	case <-f.poke:
	case <-time.After(pause - minPause):
	}
}

// follow lists and watches until that fails, and returns why.
func (f *Follower[T]) follow(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	f.update(func() { f.end = end })
	connection, feed, err := f.connect(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	go func() { end(f.ping(ctx, connection)) }()
	cache := informer.New[T](informer.Reporting(feed, end))
	cache.Subscribe(func(change informer.Change[T]) {
		if !change.Replay {
			f.changed(change.Latest().GetNamespace())
		}
	})
	go cache.Run(ctx)
	if cache.AwaitSync(ctx) == nil {
		f.update(func() { f.state = Following[T]{Cache: cache, Connection: connection, Superseded: ctx.Err() != nil} })
		f.changed(metav1.NamespaceAll)
		f.update(func() { f.current = ctx.Err() == nil })
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

func (f *Follower[T]) connect(ctx context.Context) (*Connection, informer.Feed, error) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	connection, err := f.pool.Connect(ctx, f.cluster)
	if err != nil {
		return nil, informer.Feed{}, err
	}
	feed, err := f.open(ctx, connection)
	return connection, feed, err
}

// ping returns when the member fails to answer.
func (f *Follower[T]) ping(ctx context.Context, connection *Connection) error {
	for {
		sent := time.Now()
		limited, cancel := context.WithTimeout(ctx, pingTimeout)
		err := connection.ping(limited)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return errSlow
		} else if err != nil {
			return err
		}
		f.update(func() { f.answered = sent })
		select {
		case <-ctx.Done():
			return nil
		case <-f.poke:
		case <-time.After(pingInterval):
		}
	}
}

func (f *Follower[T]) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.news)
	f.news = make(chan struct{})
}

// Restart makes the follower call open again.
func (f *Follower[T]) Restart() {
	f.update(func() {
		f.current, f.state.Superseded = false, true
		f.end(errRestart)
	})
}

// IsNew reports whether it is too early to say that a member which has not answered is down.
func (f *Follower[T]) IsNew() bool { return time.Since(f.made) < newFor }

// Now returns what the follower has.
func (f *Follower[T]) Now() Following[T] {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

// Confirm waits until the cache is filled and the member has just answered. It fails at once if the member is known to be stale.
func (f *Follower[T]) Confirm(ctx context.Context) error {
	for since := time.Now().Add(-pingValidity); ; {
		f.mu.Lock()
		stale, current, fresh, news := f.state.Stale, f.current, f.answered.After(since), f.news
		f.mu.Unlock()
		if stale != nil || current && !fresh {
			select {
			case f.poke <- struct{}{}:
			default:
			}
		}
		if stale != nil || current && fresh {
			return stale
		}
		select {
		case <-news:
		case <-ctx.Done():
			return errSlow
		}
	}
}
