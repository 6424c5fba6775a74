package view

import (
	"context"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Local is an informer's client that reads one of the server's own stores. Its objects come from the watch cache, and are never
// encoded.
type Local struct {
	Stored
	// Namespace is "" for all.
	Namespace string
}

func internalOptions(options metav1.ListOptions) (*metainternalversion.ListOptions, error) {
	internal := &metainternalversion.ListOptions{}
	return internal, metainternalversion.Convert_v1_ListOptions_To_internalversion_ListOptions(&options, internal, nil)
}

// List lists the store, in one page. The items share their content with the watch cache.
func (l Local) List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options.Limit = 0
	internal, err := internalOptions(options)
	if err != nil {
		return nil, err
	}
	return l.Stored.List(request.WithNamespace(ctx, l.Namespace), internal)
}

// Watch watches the store.
func (l Local) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	internal, err := internalOptions(options)
	if err != nil {
		return nil, err
	}
	events, err := l.Stored.Watch(request.WithNamespace(ctx, l.Namespace), internal)
	if err != nil {
		return nil, err
	}
	// watch.Filter would leave its goroutine blocked on an event that nobody takes after Stop.
	unwrapped := make(chan watch.Event)
	w := watch.NewProxyWatcher(unwrapped)
	go func() {
		defer close(unwrapped)
		defer events.Stop()
		for {
			select {
			case <-w.StopChan():
				return
			case event, open := <-events.ResultChan():
				if !open {
					return
				}
				if cached, ok := event.Object.(runtime.CacheableObject); ok {
					event.Object = cached.GetObject()
				}
				select {
				case unwrapped <- event:
				case <-w.StopChan():
				}
			}
		}
	}()
	return w, nil
}
