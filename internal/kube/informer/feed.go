package informer

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	redialInterval = time.Second
	// A session that lasts less than steadySession is followed by a pause, which doubles from minPause to maxPause.
	steadySession      = 5 * time.Second
	minPause, maxPause = 250 * time.Millisecond, 30 * time.Second
)

// Client is the reading half of any typed, dynamic or metadata client for one resource.
type Client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Feed says where an Informer's objects come from.
type Feed struct {
	example   runtime.Object
	list      func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch     func(context.Context, metav1.ListOptions) (watch.Interface, error)
	check     func(context.Context) error
	witness   Witness
	transform cache.TransformFunc
	// failing is set from a request's failure until the next one is made.
	failing *atomic.Bool
	// failed is told of a list that has failed, and of a server that is unavailable.
	failed func(error)
}

// From returns a Feed of client's objects that match the label and field selectors in only. The objects have the type of
// example. Their managedFields are dropped, since those are often most of an object.
func From[List runtime.Object](client Client[List], example runtime.Object, only metav1.ListOptions) Feed {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = only.LabelSelector, only.FieldSelector
		return options
	}
	return Feed{
		example: example, failing: &atomic.Bool{}, failed: func(error) {},
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, narrow(options))
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, narrow(options))
		},
		transform: func(obj any) (any, error) {
			obj.(metav1.Object).SetManagedFields(nil)
			return obj, nil
		},
	}
}

// Named selects one object, in the way that RBAC's resourceNames can allow.
func Named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
}

// Reduced makes the informer cache the result of reduce in place of each object.
func Reduced[Whole, Part any](feed Feed, reduce func(Whole) Part) Feed {
	feed.transform = func(obj any) (any, error) {
		if whole, ok := obj.(Whole); ok {
			return reduce(whole), nil
		}
		return obj, nil // an informer may offer an object a second time
	}
	return feed
}

// Checked makes an informer call check when a list has arrived. If that fails, the list is dropped and asked for again.
func Checked(feed Feed, check func(context.Context) error) Feed {
	feed.check = check
	return feed
}

// Reporting makes an informer call failed whenever it cannot fill its cache. It still tries again.
func Reporting(feed Feed, failed func(error)) Feed {
	feed.failed = failed
	return feed
}

// Fill keeps store current until ctx ends. Call it directly when too little of each object is kept to use an Informer.
func (f Feed) Fill(ctx context.Context, store cache.TransformingStore) {
	for pause := minPause; ctx.Err() == nil; pause = min(2*pause, maxPause) {
		began, s := time.Now(), &session{Feed: f}
		reflector := cache.NewReflector(&cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}, f.example, store, 0)
		err := reflector.ListAndWatchWithContext(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !errors.Is(err, errInterrupted):
			klog.FromContext(ctx).Error(err, "Cannot list and watch, and will try again", "type", reflector.TypeDescription())
		case time.Since(began) >= steadySession:
			pause = minPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(pause, 0.5)):
		}
	}
}

// redial retries call at a fixed interval while the server is unavailable. A growing back-off would leave the cache stale long
// after the server has returned.
func redial[T any](ctx context.Context, feed Feed, call func() (T, error)) (result T, err error) {
	_ = wait.PollUntilContextCancel(ctx, redialInterval, true, func(context.Context) (bool, error) {
		feed.failing.Store(false)
		result, err = call()
		feed.failing.Store(err != nil)
		if isUnavailable(err) {
			feed.failed(err)
		}
		return !isUnavailable(err), nil
	})
	return result, err
}

func isUnavailable(err error) bool {
	var status apierrors.APIStatus
	return err != nil && !errors.As(err, &status) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
}
