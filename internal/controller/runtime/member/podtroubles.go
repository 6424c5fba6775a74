package member

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/plan/podtrouble"
)

// podStore is the store of a member's one watch of pods. It adds the pods that are in trouble to the sums of podRequests.
type podStore struct {
	*podRequests
	// troubleChanged is called with each namespace whose troubled pods have changed.
	troubleChanged func(namespace string)

	troubleMu sync.Mutex
	troubled  map[string]map[types.UID]*podtrouble.Pod // by namespace
}

// TroubledPods returns the unfinished pods of a namespace that are known to be in trouble. It does not wait for the first list:
// the OnPodTrouble handlers are called after that.
func (m *Member) TroubledPods(namespace string) []*podtrouble.Pod {
	s := m.watchCapacity().pods
	s.troubleMu.Lock()
	defer s.troubleMu.Unlock()
	return slices.Collect(maps.Values(s.troubled[namespace]))
}

func (s *podStore) Add(obj any) error { return s.Update(obj) }

func (s *podStore) Update(obj any) error {
	e := entryOf(obj)
	s.setTrouble(e.namespace.Value(), e.uid, e.trouble)
	return s.podRequests.Update(e)
}

func (s *podStore) Delete(obj any) error {
	pod := obj.(*corev1.Pod)
	s.setTrouble(pod.Namespace, pod.UID, nil)
	return s.podRequests.Delete(obj)
}

func (s *podStore) Replace(objects []any, resourceVersion string) error {
	s.troubleMu.Lock()
	before := s.troubled
	s.troubled = nil
	for _, obj := range objects {
		e := entryOf(obj)
		s.recordTrouble(e.namespace.Value(), e.uid, e.trouble)
	}
	namespaces := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(s.troubled))
	s.troubleMu.Unlock()
	for _, namespace := range namespaces {
		s.troubleChanged(namespace)
	}
	return s.podRequests.Replace(objects, resourceVersion)
}

func (s *podStore) setTrouble(namespace string, uid types.UID, trouble *podtrouble.Pod) {
	s.troubleMu.Lock()
	changed := s.recordTrouble(namespace, uid, trouble)
	s.troubleMu.Unlock()
	if changed {
		s.troubleChanged(namespace)
	}
}

// recordTrouble stores a pod's trouble, which may be nil, and reports whether that has changed.
func (s *podStore) recordTrouble(namespace string, uid types.UID, trouble *podtrouble.Pod) bool {
	switch {
	case reflect.DeepEqual(s.troubled[namespace][uid], trouble):
		return false
	case trouble == nil:
		delete(s.troubled[namespace], uid)
		if len(s.troubled[namespace]) == 0 {
			delete(s.troubled, namespace)
		}
		return true
	case s.troubled == nil:
		s.troubled = map[string]map[types.UID]*podtrouble.Pod{}
	}
	if s.troubled[namespace] == nil {
		s.troubled[namespace] = map[types.UID]*podtrouble.Pod{}
	}
	s.troubled[namespace][uid] = trouble
	return true
}
