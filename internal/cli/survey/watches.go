package survey

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/cli/overview"
	"github.com/skein-dev/skein/internal/kube/informer"
)

// adjustTimeout bounds one call of adjust, so that a kind that does not answer is reported, and delays nothing for long.
const adjustTimeout = 30 * time.Second

// watches keeps a board's templates current as kinds come and go. It is not safe for concurrent use.
type watches struct {
	*templates
	board *overview.Board
	// running has a watch for each shelf that may be read. forbidden are not asked for again.
	running   map[shelf]*watch
	forbidden sets.Set[shelf]
}

type watch struct {
	*informer.Informer[*overview.Template]
	// stop returns once the watch's templates are off the board.
	stop func()
}

// adjust starts and stops watches to match what the fleet endpoint serves now, and returns the entries of Unread. The watches
// last until ctx ends.
func (w *watches) adjust(ctx context.Context) (unread []string) {
	limited, cancel := context.WithTimeout(ctx, adjustTimeout)
	defer cancel()
	shelves, missed, err := w.shelves(limited)
	if err != nil {
		return []string{unreadKinds}
	}
	for s, running := range w.running {
		if !slices.Contains(shelves, s) && !missed.Has(s.Group) {
			running.stop()
			delete(w.running, s)
		}
	}
	fresh := slices.DeleteFunc(slices.Clone(shelves), func(s shelf) bool { return w.running[s] != nil || w.forbidden.Has(s) })
	var started []*watch
	for i, err := range forEach(fresh, func(_ int, s shelf) error {
		_, err := w.on(s).List(limited, metav1.ListOptions{Limit: 1})
		return err
	}) {
		if err == nil {
			w.running[fresh[i]] = w.start(ctx, fresh[i])
			started = append(started, w.running[fresh[i]])
		} else if apierrors.IsForbidden(err) {
			w.forbidden.Insert(fresh[i])
		}
	}
	for _, running := range started {
		_ = running.AwaitSync(limited) // One that is late counts as missed.
	}
	for _, s := range shelves {
		if running := w.running[s]; running == nil || !running.Synced() || running.Failing() {
			missed.Insert(s.Kind)
		}
	}
	return unreadTemplates(missed)
}

func (w *watches) start(ctx context.Context, s shelf) *watch {
	m := informer.New[*overview.Template](informer.Reduced(informer.From(w.on(s), &metav1.PartialObjectMetadata{}, metav1.ListOptions{}), s.reduce))
	shown := map[string]*overview.Template{}
	m.Subscribe(func(change informer.Change[*overview.Template]) {
		name := change.Latest().Namespace + "/" + change.Latest().Name
		if change.New == nil {
			w.board.Delete(change.Old)
			delete(shown, name)
		} else {
			w.board.Put(change.New)
			shown[name] = change.New
		}
	})
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		m.Run(ctx)
		// The informer's cache may be ahead of what it has published.
		for _, t := range shown {
			w.board.Delete(t)
		}
	}()
	return &watch{Informer: m, stop: func() { cancel(); <-done }}
}
