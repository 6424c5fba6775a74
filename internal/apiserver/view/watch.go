package view

import (
	"context"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/utils/ptr"
)

var errExpired = apierrors.NewResourceExpired("a watch of this resource can go on only from a recent list or bookmark: list it again")

// Watch follows the views and the stored objects.
func (r Reader) Watch(ctx context.Context, options *metainternalversion.ListOptions) (watch.Interface, error) {
	w := &watcher{events: make(chan watch.Event), bookmarks: options.AllowWatchBookmarks, newObject: r.NewObject}
	fromNow := options.ResourceVersion == "" || options.ResourceVersion == "0"
	initial := ptr.Deref(options.SendInitialEvents, fromNow)
	var objects []runtime.Object
	var err error
	if initial || fromNow {
		objects, w.cursor, w.stored, err = r.read(ctx, options)
	} else {
		w.cursor, w.stored, err = r.resume(ctx, options)
	}
	if err != nil {
		return nil, err
	}

	ctx, w.stop = context.WithCancel(ctx)
	stored := watch.Interface(watch.NewProxyWatcher(nil))
	if r.Stored != nil {
		if stored, err = r.Stored.Watch(ctx, &metainternalversion.ListOptions{
			LabelSelector: options.LabelSelector, FieldSelector: options.FieldSelector, ResourceVersion: strconv.FormatUint(w.stored, 10), AllowWatchBookmarks: true,
		}); err != nil {
			w.stop()
			return nil, err
		}
	}
	go func() {
		defer close(w.events)
		defer stored.Stop()
		if initial {
			w.sendInitial(ctx, objects)
		}
		w.follow(ctx, stored.ResultChan())
	}()
	return w, nil
}

func (r Reader) resume(ctx context.Context, options *metainternalversion.ListOptions) (*Cursor, uint64, error) {
	at, ok := parsePosition(options.ResourceVersion)
	if !ok {
		return nil, 0, errExpired
	}
	cache, filter, err := r.look(ctx, options)
	if err != nil {
		return nil, 0, err
	}
	cursor := cache.Resume(filter, at.views)
	if cursor == nil {
		return nil, 0, errExpired
	}
	return cursor, at.stored, nil
}

type watcher struct {
	events    chan watch.Event
	stop      context.CancelFunc
	bookmarks bool
	newObject func() runtime.Object
	cursor    *Cursor
	// stored is the store's revision up to which events have been sent.
	stored uint64
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.events }

func (w *watcher) Stop() { w.stop() }

func (w *watcher) sendInitial(ctx context.Context, objects []runtime.Object) {
	for _, obj := range objects {
		w.send(ctx, watch.Event{Type: watch.Added, Object: obj})
	}
	w.sendBookmark(ctx, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
}

func (w *watcher) follow(ctx context.Context, stored <-chan watch.Event) {
	for moved := false; ; {
		events, grown, ok := w.cursor.Advance()
		if !ok {
			w.send(ctx, watch.Event{Type: watch.Error, Object: responsewriters.ErrorToAPIStatus(errExpired)})
			return
		}
		for _, event := range events {
			w.send(ctx, event)
		}
		if moved || len(events) > 0 {
			w.sendBookmark(ctx, nil)
		}

		select {
		case <-ctx.Done():
			return
		case <-grown:
			moved = false
		case event, open := <-stored:
			if open && event.Type != watch.Bookmark {
				w.send(ctx, event)
			}
			if !open || event.Type == watch.Error {
				return
			}
			w.stored, _ = strconv.ParseUint(event.Object.(metav1.Object).GetResourceVersion(), 10, 64) // etcd's revisions are numbers
			moved = true
		}
	}
}

func (w *watcher) sendBookmark(ctx context.Context, annotations map[string]string) {
	if w.bookmarks {
		bookmark := w.newObject()
		bookmark.(metav1.Object).SetResourceVersion(position{w.stored, w.cursor.Digest, w.cursor.sources}.String())
		bookmark.(metav1.Object).SetAnnotations(annotations)
		w.send(ctx, watch.Event{Type: watch.Bookmark, Object: bookmark})
	}
}

// send sends nothing once ctx has ended, so that no bookmark follows an event that was dropped.
func (w *watcher) send(ctx context.Context, event watch.Event) {
	if ctx.Err() != nil {
		return
	}
	if _, stored := event.Object.(runtime.CacheableObject); !stored { // Encoding writes to an object, and all watchers share it.
		event.Object = event.Object.DeepCopyObject()
	}
	select {
	case w.events <- event:
	case <-ctx.Done():
	}
}
