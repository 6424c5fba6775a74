package mirror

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
)

const redialInterval = time.Second

// Client is the reading half of any typed, dynamic or metadata client for one resource.
type Client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Feed says where a Mirror's objects come from.
type Feed struct {
	example   runtime.Object
	listWatch cache.ListerWatcher
	transform cache.TransformFunc
	// failing is set from a request's failure until the next one is made.
	failing *atomic.Bool
}

// From feeds a mirror from client with the objects that the selectors of only match. They have the
// type of example, and lose their managedFields, which are often most of an object.
func From[List runtime.Object](client Client[List], example runtime.Object, only metav1.ListOptions) Feed {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = only.LabelSelector, only.FieldSelector
		return options
	}
	failing := &atomic.Bool{}
	return Feed{
		example: example, failing: failing,
		listWatch: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return redial(ctx, failing, func() (runtime.Object, error) { return client.List(ctx, narrow(options)) })
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return redial(ctx, failing, func() (watch.Interface, error) { return client.Watch(ctx, narrow(options)) })
			},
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

// Reduced makes the mirror hold what reduce makes of each object, in place of the object.
func Reduced[Whole, Part any](feed Feed, reduce func(Whole) Part) Feed {
	feed.transform = func(obj any) (any, error) {
		if whole, ok := obj.(Whole); ok {
			return reduce(whole), nil
		}
		return obj, nil // an informer may offer an object a second time
	}
	return feed
}

// Fill keeps store current until ctx ends. It is for objects of which too little is kept to make a Mirror.
func (f Feed) Fill(ctx context.Context, store cache.TransformingStore) {
	cache.NewReflector(f.listWatch, f.example, store, 0).RunWithContext(ctx)
}

// redial repeats call while the server is away. Left to itself, an informer backs off for up to a
// minute, and would stay stale that long after the server's return.
func redial[T any](ctx context.Context, failing *atomic.Bool, call func() (T, error)) (result T, err error) {
	_ = wait.PollUntilContextCancel(ctx, redialInterval, true, func(context.Context) (bool, error) {
		failing.Store(false)
		result, err = call()
		failing.Store(err != nil)
		var status apierrors.APIStatus
		away := err != nil && !errors.As(err, &status) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
		return !away, nil
	})
	return result, err
}
