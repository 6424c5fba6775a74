package storage

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/kubernetes/scheme"
)

func service(port int32, note string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "s", UID: "a", Annotations: map[string]string{"note": note}},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: port}}},
	}
}

func TestSharingChangesNoEventAndForgetsWhatIsDeleted(t *testing.T) {
	latest := versions{}
	for i, event := range []watch.Event{
		{Type: watch.Added, Object: service(80, "x")},
		{Type: watch.Modified, Object: service(81, "x")},
		{Type: watch.Bookmark, Object: &corev1.Service{}},
		{Type: watch.Modified, Object: service(81, "y")},
		{Type: watch.Error, Object: &metav1.Status{}},
		{Type: watch.Deleted, Object: service(81, "y")},
	} {
		want := event.Object.DeepCopyObject()
		latest.see(event)
		if diff := cmp.Diff(want, event.Object); diff != "" {
			t.Errorf("Event %d has changed:\n%s", i, diff)
		}
	}
	if len(latest) > 0 {
		t.Errorf("It still keeps %v", latest)
	}
}

func TestAWatchCacheKeepsAnUnchangedSpecOnce(t *testing.T) {
	s, err := newFixture(t).open("")
	must(t, err)
	options, err := s.Options(runtime.NewCodec(scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion), scheme.Codecs.UniversalDeserializer())).GetRESTOptions(schema.GroupResource{Resource: "services"}, nil)
	must(t, err)
	key := func(runtime.Object) (string, error) { return "/s/s", nil }
	store, destroy, err := options.Decorator(options.StorageConfig, "/s", key,
		func() runtime.Object { return &corev1.Service{} }, func() runtime.Object { return &corev1.ServiceList{} }, storage.DefaultClusterScopedAttr, nil, nil)
	must(t, err)
	t.Cleanup(destroy)
	awaitFilled(t, store.(capped).Interface.(*watchCache))

	var cached [3]corev1.Service
	for i, port := range []int32{80, 80, 81} {
		var written corev1.Service
		must(t, store.GuaranteedUpdate(t.Context(), "/s/s", &written, true, nil, func(runtime.Object, storage.ResponseMeta) (runtime.Object, *uint64, error) {
			return service(port, fmt.Sprint(i)), nil, nil
		}, nil))
		must(t, store.Get(t.Context(), "/s/s", storage.GetOptions{ResourceVersion: written.ResourceVersion}, &cached[i]))
		if cached[i].Spec.Ports[0].Port != port || cached[i].Annotations["note"] != fmt.Sprint(i) {
			t.Fatalf("Version %d is read as %v", i, &cached[i])
		}
	}
	if &cached[0].Spec.Ports[0] != &cached[1].Spec.Ports[0] {
		t.Error("Two versions with one spec have a copy of it each")
	}
}
