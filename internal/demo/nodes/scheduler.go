package nodes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
)

// The scheduler looks at every waiting pod again whenever any pod or node changes.
type scheduler struct {
	client  kubernetes.Interface
	pods    corelisters.PodLister
	nodes   corelisters.NodeLister
	changed chan struct{}
	// assumed has the node of each pod that was bound, until the cache shows it.
	assumed map[types.UID]string
}

func newScheduler(client kubernetes.Interface, pods coreinformers.PodInformer, nodes coreinformers.NodeInformer) (*scheduler, error) {
	s := &scheduler{client: client, pods: pods.Lister(), nodes: nodes.Lister(), changed: make(chan struct{}, 1)}
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { s.wake() },
		UpdateFunc: func(_, _ any) { s.wake() },
		DeleteFunc: func(any) { s.wake() },
	}
	_, podsErr := pods.Informer().AddEventHandler(handler)
	_, nodesErr := nodes.Informer().AddEventHandler(handler)
	return s, errors.Join(podsErr, nodesErr)
}

func (s *scheduler) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *scheduler) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		}
		waiting, placed := s.survey()
		if len(waiting) == 0 {
			continue
		}
		capacities := s.capacities(placed)
		for _, pod := range waiting {
			if err := s.schedule(ctx, pod, capacities); err != nil {
				klog.FromContext(ctx).V(1).Info("Will try a pod again", "pod", klog.KObj(pod), "err", err)
				time.AfterFunc(retryDelay, s.wake)
			}
		}
	}
}

// survey returns the pods that wait for a node, most urgent first, and those that occupy one, by node.
func (s *scheduler) survey() (waiting []*corev1.Pod, placed map[string][]*corev1.Pod) {
	pods, _ := s.pods.List(labels.Everything()) // listing a cache cannot fail
	placed = map[string][]*corev1.Pod{}
	assumed := map[types.UID]string{}
	for _, pod := range pods {
		node := pod.Spec.NodeName
		if node == "" && s.assumed[pod.UID] != "" {
			node = s.assumed[pod.UID]
			assumed[pod.UID] = node
		}
		switch {
		case finished(pod):
		case node != "":
			placed[node] = append(placed[node], pod)
		case pod.DeletionTimestamp == nil && pod.Spec.SchedulerName == corev1.DefaultSchedulerName && len(pod.Spec.SchedulingGates) == 0:
			waiting = append(waiting, pod)
		}
	}
	s.assumed = assumed
	slices.SortFunc(waiting, func(a, b *corev1.Pod) int {
		return cmp.Or(
			cmp.Compare(schedulinghelper.PodPriority(b), schedulinghelper.PodPriority(a)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	return waiting, placed
}

func (s *scheduler) capacities(placed map[string][]*corev1.Pod) []*nodeCapacity {
	nodes, _ := s.nodes.List(labels.Everything())
	capacities := make([]*nodeCapacity, len(nodes))
	for i, node := range nodes {
		capacities[i] = &nodeCapacity{node: node, free: node.Status.Allocatable}
		for _, pod := range placed[node.Name] {
			capacities[i].take(pod)
		}
	}
	slices.SortFunc(capacities, func(a, b *nodeCapacity) int { return strings.Compare(a.node.Name, b.node.Name) })
	return capacities
}

func (s *scheduler) schedule(ctx context.Context, pod *corev1.Pod, capacities []*nodeCapacity) error {
	pods := s.client.CoreV1().Pods(pod.Namespace)
	chosen, why := choose(pod, capacities)
	if chosen == nil {
		marked := pod.DeepCopy()
		setCondition(&marked.Status, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: why,
		}, metav1.Now())
		return updateStatus(ctx, pods, pod, marked)
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: chosen.node.Name},
	}
	if err := pods.Bind(ctx, binding, metav1.CreateOptions{}); err != nil {
		return err
	}
	chosen.take(pod)
	s.assumed[pod.UID] = chosen.node.Name
	return nil
}
