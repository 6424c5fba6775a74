package member

import (
	"context"
	"encoding/json"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/podtrouble"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// podsPerPage bounds how many whole pods are in memory at once.
const podsPerPage = 250

// podDemand is all that Skein keeps of a pod that is not in trouble. Its strings are interned, so pods share them.
type podDemand struct {
	node unique.Handle[string]
	// requests is a ResourceList as JSON.
	requests unique.Handle[string]
	// claim is a NodeClaim as JSON. Only a pod that has no node yet has one.
	claim unique.Handle[string]
}

// WaitingPods is a number of pods that have no node yet, and that ask the same of one.
type WaitingPods struct {
	// Requirements are those of one pod. Its requests include one of the resource `pods`.
	Requirements workv1alpha2.ReplicaRequirements
	Count        int64
}

// podEntry is a pod reduced to its demand and its trouble, in a form that a reflector can pass to a store.
type podEntry struct {
	uid       types.UID
	namespace unique.Handle[string]
	trouble   *podtrouble.Pod
	podDemand
}

func (*podEntry) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *podEntry) DeepCopyObject() runtime.Object { return new(*e) }

// entryOf converts a pod to a podEntry. It also accepts a podEntry, and returns that as it is.
func entryOf(obj any) *podEntry {
	pod, whole := obj.(*corev1.Pod)
	if !whole {
		return obj.(*podEntry)
	}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	text, _ := json.Marshal(requests) // quantities always encode
	e := &podEntry{pod.UID, unique.Make(pod.Namespace), podtrouble.Of(pod), podDemand{node: unique.Make(pod.Spec.NodeName), requests: unique.Make(string(text))}}
	if pod.Spec.NodeName == "" {
		claim, _ := json.Marshal(interpreter.NodeClaim(&pod.Spec))
		e.claim = unique.Make(string(claim))
	}
	return e
}

// podRequests is a reflector's store that keeps the sum of the pods' requests on each node.
type podRequests struct {
	// changed is called for each change to the sums after the first list. synced is closed after the first list.
	changed func()
	synced  chan struct{}

	mu   sync.Mutex
	pods map[types.UID]podDemand
	sums map[string]corev1.ResourceList
	// waiting counts the pods that have no node, which are not in sums.
	waiting map[podDemand]int64
}

func newPodRequests(changed func()) *podRequests {
	return &podRequests{changed: changed, synced: make(chan struct{})}
}

// Demand is what a member's unfinished pods request.
type Demand struct {
	// ByNode has the sum for each node's name, which includes the number of pods as the resource `pods`.
	ByNode  map[string]corev1.ResourceList
	Waiting []WaitingPods
}

func (l *podRequests) demand() Demand {
	l.mu.Lock()
	defer l.mu.Unlock()
	demand := Demand{ByNode: make(map[string]corev1.ResourceList, len(l.sums))}
	for node, sum := range l.sums {
		demand.ByNode[node] = sum.DeepCopy()
	}
	for d, count := range l.waiting {
		pods := WaitingPods{Count: count}
		_ = json.Unmarshal([]byte(d.requests.Value()), &pods.Requirements.ResourceRequest) // entryOf encoded both
		_ = json.Unmarshal([]byte(d.claim.Value()), &pods.Requirements.NodeClaim)
		demand.Waiting = append(demand.Waiting, pods)
	}
	return demand
}

// Transformer reduces each pod of a streamed list as it arrives.
func (*podRequests) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) { return entryOf(obj), nil }
}

func (l *podRequests) Add(obj any) error    { return l.set(*entryOf(obj)) }
func (l *podRequests) Update(obj any) error { return l.set(*entryOf(obj)) }
func (l *podRequests) Delete(obj any) error { return l.set(podEntry{uid: obj.(*corev1.Pod).UID}) }
func (*podRequests) Resync() error          { return nil }

func (l *podRequests) Replace(objects []any, _ string) error {
	l.mu.Lock()
	first := l.pods == nil
	l.pods, l.sums, l.waiting = make(map[types.UID]podDemand, len(objects)), map[string]corev1.ResourceList{}, map[podDemand]int64{}
	for _, obj := range objects {
		l.record(*entryOf(obj))
	}
	l.mu.Unlock()
	if first {
		close(l.synced)
	} else {
		l.changed()
	}
	return nil
}

func (l *podRequests) set(e podEntry) error {
	l.mu.Lock()
	changed := l.record(e)
	l.mu.Unlock()
	if changed {
		l.changed()
	}
	return nil
}

// record stores a pod's demand, which is zero if the pod has gone, and reports whether the demand has changed.
func (l *podRequests) record(e podEntry) bool {
	before, known := l.pods[e.uid]
	if before == e.podDemand {
		return false
	}
	if known {
		l.count(before, -1)
		delete(l.pods, e.uid)
	}
	if e.podDemand != (podDemand{}) {
		l.count(e.podDemand, 1)
		l.pods[e.uid] = e.podDemand
	}
	return true
}

// count adds a pod to the totals if sign is 1, and takes it off if sign is -1.
func (l *podRequests) count(d podDemand, sign int64) {
	node := d.node.Value()
	if node == "" {
		l.waiting[d] += sign
		if l.waiting[d] == 0 {
			delete(l.waiting, d)
		}
		return
	}
	var requests corev1.ResourceList
	_ = json.Unmarshal([]byte(d.requests.Value()), &requests) // entryOf encoded it
	if l.sums[node] == nil {
		l.sums[node] = corev1.ResourceList{}
	}
	sum := l.sums[node]
	for name, amount := range requests {
		total := sum[name]
		amount.Mul(sign)
		total.Add(amount)
		sum[name] = total
		if total.IsZero() {
			delete(sum, name)
		}
	}
	if len(sum) == 0 {
		delete(l.sums, node)
	}
}

// pagedPods lists pods as entries, a page at a time, for a member that cannot stream a list.
type pagedPods struct{ corev1client.PodInterface }

func (p pagedPods) List(ctx context.Context, options metav1.ListOptions) (*metainternalversion.List, error) {
	list := &metainternalversion.List{}
	// With any other resourceVersion, a member's watch cache may ignore the limit.
	options.ResourceVersion, options.Limit = "", podsPerPage
	for {
		page, err := p.PodInterface.List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			list.Items = append(list.Items, entryOf(&page.Items[i]))
		}
		list.ResourceVersion, options.Continue = page.ResourceVersion, page.Continue
		if page.Continue == "" {
			return list, nil
		}
	}
}
