package storage

import (
	"context"
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
)

// sharingVersions passes on a watch of etcd until ctx ends, and makes each version of an object share memory with the one before
// it. A watch cache keeps many versions, most of which differ only in their status, and nobody may change any of them.
func sharingVersions(ctx context.Context, etcd watch.Interface) watch.Interface {
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer etcd.Stop()
		latest := versions{}
		for {
			select {
			case event, open := <-etcd.ResultChan():
				if !open {
					return
				}
				latest.see(event)
				select {
				case events <- event:
				case <-proxy.StopChan():
					return
				case <-ctx.Done():
					return
				}
			case <-proxy.StopChan():
				return
			}
		}
	}()
	return proxy
}

// versions has the latest version of each object.
type versions map[types.UID]metav1.Object

func (latest versions) see(event watch.Event) {
	if timed, ok := event.Object.(storage.WatchEventWithRecordTime); ok {
		event.Object = timed.Unwrap()
	}
	obj, isObject := event.Object.(metav1.Object)
	if _, untyped := event.Object.(runtime.Unstructured); untyped || !isObject || obj.GetUID() == "" {
		return
	}
	if earlier := latest[obj.GetUID()]; earlier != nil {
		share(obj, earlier)
	}
	if event.Type == watch.Deleted {
		delete(latest, obj.GetUID())
	} else {
		latest[obj.GetUID()] = obj
	}
}

// share replaces the parts of obj that are unchanged by those of earlier. Both point to structs of one type.
func share(obj, earlier metav1.Object) {
	if len(obj.GetLabels()) > 0 && maps.Equal(obj.GetLabels(), earlier.GetLabels()) {
		obj.SetLabels(earlier.GetLabels())
	}
	if len(obj.GetAnnotations()) > 0 && maps.Equal(obj.GetAnnotations(), earlier.GetAnnotations()) {
		obj.SetAnnotations(earlier.GetAnnotations())
	}
	now, before := reflect.ValueOf(obj).Elem(), reflect.ValueOf(earlier).Elem()
	for _, name := range []string{"Spec", "Status"} {
		if part := now.FieldByName(name); part.IsValid() && reflect.DeepEqual(part.Addr().Interface(), before.FieldByName(name).Addr().Interface()) {
			part.Set(before.FieldByName(name))
		}
	}
}
