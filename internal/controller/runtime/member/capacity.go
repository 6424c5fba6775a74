package member

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/kube/informer"
)

const probeTimeout = 5 * time.Second

// capacityCache has a member's nodes, and what its pods request of them.
type capacityCache struct {
	nodes *informer.Informer[*corev1.Node]
	pods  *podStore
}

// Probe returns the member's Kubernetes version if it is ready and accepts Skein's credential.
func (m *Member) Probe(ctx context.Context) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := m.typed.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
		return "", err
	}
	info, err := m.typed.ServerVersionWithContext(ctx)
	if err != nil {
		return "", err
	}
	return info.GitVersion, nil
}

// Capacity returns the member's nodes, and what its unfinished pods request. The first call starts the watches.
func (m *Member) Capacity(ctx context.Context) ([]*corev1.Node, Demand, error) {
	s := m.watchCapacity()
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	select {
	case <-s.pods.synced:
		if s.nodes.AwaitSync(ctx) == nil {
			return s.nodes.List(metav1.NamespaceAll), s.pods.demand(), nil
		}
	case <-ctx.Done():
	}
	return nil, Demand{}, fmt.Errorf("%s does not list its nodes and pods", m.name)
}

func (m *Member) watchCapacity() *capacityCache {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.capacity == nil {
		m.capacity = &capacityCache{nodes: m.watchNodes(), pods: m.watchPods()}
	}
	return m.capacity
}

func (m *Member) watchNodes() *informer.Informer[*corev1.Node] {
	nodes := informer.New[*corev1.Node](informer.Reduced(informer.From(m.typed.CoreV1().Nodes(), &corev1.Node{}, metav1.ListOptions{}), trimNode))
	nodes.Subscribe(func(c informer.Change[*corev1.Node]) {
		if !c.Replay {
			m.events.capacityChanged(m.name)
		}
	})
	go nodes.Run(m.lifetime)
	return nodes
}

func (m *Member) watchPods() *podStore {
	pods := &podStore{
		podRequests:    newPodRequests(func() { m.events.capacityChanged(m.name) }),
		troubleChanged: func(namespace string) { m.events.podTroubleChanged(m.name, namespace) },
	}
	unfinished := metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	go informer.From(pagedPods{m.typed.CoreV1().Pods(metav1.NamespaceAll)}, &corev1.Pod{}, unfinished).Fill(m.lifetime, pods)
	return pods
}

func trimNode(node *corev1.Node) *corev1.Node {
	node.ManagedFields, node.Annotations = nil, nil
	node.Status.Images, node.Status.VolumesAttached, node.Status.VolumesInUse = nil, nil, nil
	return node
}

// TopologyManagerPolicy reads a node's topology manager policy from its kubelet, through the member's API server.
func (m *Member) TopologyManagerPolicy(ctx context.Context, node string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	body, err := m.typed.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("configz").MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var configz struct {
		Kubelet struct {
			Policy string `json:"topologyManagerPolicy"`
		} `json:"kubeletconfig"`
	}
	err = json.Unmarshal(body, &configz)
	return configz.Kubelet.Policy, err
}
