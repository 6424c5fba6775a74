package nodes

import (
	"context"
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

const byAddress = "address"

// The kubelet writes what a real one would report of every pod that has a node.
type kubelet struct {
	client kubernetes.Interface
	pods   cache.Indexer
	nodes  corelisters.NodeLister
	queue  workqueue.TypedDelayingInterface[cache.ObjectName]
	// Addresses are assigned round-robin, so the cache shows an address in use long before its turn comes again.
	addresses   netip.Prefix
	lastAddress netip.Addr
}

func newKubelet(client kubernetes.Interface, pods coreinformers.PodInformer, nodes corelisters.NodeLister, addresses netip.Prefix) (*kubelet, error) {
	k := &kubelet{
		client: client, pods: pods.Informer().GetIndexer(), nodes: nodes,
		queue:     workqueue.NewTypedDelayingQueue[cache.ObjectName](),
		addresses: addresses, lastAddress: addresses.Addr(),
	}
	indexErr := k.pods.AddIndexers(cache.Indexers{byAddress: func(pod any) ([]string, error) {
		return []string{pod.(*corev1.Pod).Status.PodIP}, nil
	}})
	enqueue := func(pod any) { k.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod))) }
	_, handlerErr := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, pod any) { enqueue(pod) },
	})
	return k, errors.Join(indexErr, handlerErr)
}

func (k *kubelet) run(ctx context.Context) {
	context.AfterFunc(ctx, k.queue.ShutDown)
	for {
		name, shutDown := k.queue.Get()
		if shutDown {
			return
		}
		if err := k.sync(ctx, name); err != nil && !apierrors.IsNotFound(err) {
			klog.FromContext(ctx).V(1).Info("Will try a pod again", "pod", name, "err", err)
			k.queue.AddAfter(name, retryDelay)
		}
		k.queue.Done(name)
	}
}

func (k *kubelet) sync(ctx context.Context, name cache.ObjectName) error {
	pod, err := corelisters.NewPodLister(k.pods).Pods(name.Namespace).Get(name.Name)
	if err != nil || pod.Spec.NodeName == "" {
		return err
	}
	if pod.DeletionTimestamp != nil {
		return k.remove(ctx, pod)
	}
	if finished(pod) {
		return nil
	}
	node, err := k.nodes.Get(pod.Spec.NodeName)
	if err != nil {
		return err
	}
	running := pod.DeepCopy()
	if running.Status.PodIP == "" {
		if err := k.connect(running, node); err != nil {
			return err
		}
	}
	start(running, metav1.Now())
	return updateStatus(ctx, k.client.CoreV1().Pods(pod.Namespace), pod, running)
}

// remove finishes a deletion. A pod with a finalizer is marked as terminated first, since a Job waits for that.
func (k *kubelet) remove(ctx context.Context, pod *corev1.Pod) error {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if len(pod.Finalizers) > 0 && !finished(pod) {
		killed := pod.DeepCopy()
		kill(killed, metav1.Now())
		return updateStatus(ctx, pods, pod, killed)
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 && len(pod.Finalizers) > 0 {
		return nil
	}
	options := metav1.NewDeleteOptions(0)
	options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	return pods.Delete(ctx, pod.Name, *options)
}

// connect gives a pod its own address and its node's.
func (k *kubelet) connect(pod *corev1.Pod, node *corev1.Node) error {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			pod.Status.HostIP, pod.Status.HostIPs = address.Address, []corev1.HostIP{{IP: address.Address}}
		}
	}
	for range 1 << (32 - k.addresses.Bits()) {
		k.lastAddress = k.lastAddress.Next()
		if !k.addresses.Contains(k.lastAddress) {
			k.lastAddress = k.addresses.Addr().Next()
		}
		address := k.lastAddress.String()
		if users, err := k.pods.IndexKeys(byAddress, address); err != nil || len(users) == 0 {
			pod.Status.PodIP, pod.Status.PodIPs = address, []corev1.PodIP{{IP: address}}
			return err
		}
	}
	return errors.New("no pod address is free")
}

func updateStatus(ctx context.Context, pods coreclient.PodInterface, before, after *corev1.Pod) error {
	if equality.Semantic.DeepEqual(before.Status, after.Status) {
		return nil
	}
	_, err := pods.UpdateStatus(ctx, after, metav1.UpdateOptions{})
	return err
}
