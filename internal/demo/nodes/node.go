package nodes

import (
	"context"
	"fmt"
	goruntime "runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1ac "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
)

// Count is the number of nodes that a cluster starts with.
const Count = 2

// The kubelet's own timing.
const (
	leaseSeconds  = 40
	renewInterval = 10 * time.Second
)

// register creates the nodes, and leaves alone those that a previous run created.
func register(ctx context.Context, client kubernetes.Interface, kubeletPort int32) error {
	version, err := client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	for i := range Count {
		node := newNode(fmt.Sprintf("node-%d", i), kubeletPort, version.GitVersion)
		if _, err := client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func newNode(name string, kubeletPort int32, version string) *corev1.Node {
	size := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("16"),
		corev1.ResourceMemory:           resource.MustParse("64Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
		corev1.ResourcePods:             resource.MustParse("110"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname:   name,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: goruntime.GOARCH,
		}},
		Status: corev1.NodeStatus{
			Capacity:        size,
			Allocatable:     size,
			Conditions:      healthyConditions(),
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: loopback}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
			NodeInfo: corev1.NodeSystemInfo{
				OperatingSystem:         "linux",
				OSImage:                 "Skein simulated node",
				KernelVersion:           "6.12.0",
				Architecture:            goruntime.GOARCH,
				ContainerRuntimeVersion: "containerd://2.1.4",
				KubeletVersion:          version,
			},
		},
	}
}

func healthyConditions() []corev1.NodeCondition {
	conditions := []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"},
	}
	now := metav1.Now()
	for i := range conditions {
		conditions[i].LastHeartbeatTime, conditions[i].LastTransitionTime = now, now
	}
	return conditions
}

// heartbeat keeps every node alive, those that users add included.
func heartbeat(ctx context.Context, client kubernetes.Interface, nodes corelisters.NodeLister) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		all, _ := nodes.List(labels.Everything()) // listing a cache cannot fail
		for _, node := range all {
			if err := renew(ctx, client, node); err != nil {
				klog.FromContext(ctx).Error(err, "Cannot renew a node", "node", node.Name)
			}
		}
	}, renewInterval)
}

// renew writes the node's Lease. It writes the Node only if the node controller marked it Unknown during an outage.
func renew(ctx context.Context, client kubernetes.Interface, node *corev1.Node) error {
	lease := coordinationv1ac.Lease(node.Name, corev1.NamespaceNodeLease).WithSpec(coordinationv1ac.LeaseSpec().
		WithHolderIdentity(node.Name).WithLeaseDurationSeconds(leaseSeconds).WithRenewTime(metav1.NowMicro()))
	_, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	givenUp := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
	if err != nil || !givenUp {
		return err
	}
	node = node.DeepCopy()
	node.Status.Conditions = healthyConditions()
	_, err = client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}
