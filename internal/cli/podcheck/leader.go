package podcheck

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// settleTime is how long a pod must have led. By then the kubelet has seen it turn unready to load its caches, or crash.
const settleTime = 20 * time.Second

// holderOf returns the host name of the process that holds a Lease. In a pod, that is the pod's name.
func holderOf(lease *coordinationv1.Lease) string {
	host, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return host
}

// LedByPod reports whether a pod of a Deployment holds, or last held, the Lease of the same name.
func (n Namespace) LedByPod(ctx context.Context, name string) (bool, error) {
	lease, err := n.Client.CoordinationV1().Leases(n.Name).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return strings.HasPrefix(holderOf(lease), name+"-"), nil
}

// Leads says why none of a Deployment's pods has yet held the Lease of the same name for a while without a crash, if none has.
// A rollout does not show that: a new pod is ready as a standby, before it has done any work.
func (n Namespace) Leads(ctx context.Context, name string) error {
	deployment, pods, err := n.read(ctx, name)
	if err != nil || slices.Contains(deployment.Spec.Template.Spec.Containers[0].Args, "--leader-elect=false") {
		return err
	}
	lease, err := n.Client.CoordinationV1().Leases(n.Name).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == holderOf(lease) && pod.DeletionTimestamp == nil })
	acquired, renewed := lease.Spec.AcquireTime, lease.Spec.RenewTime
	if i < 0 || acquired == nil || renewed == nil {
		return fmt.Errorf("no pod of %s leads yet", name)
	}
	// All these times are from the leader's node.
	since := renewed.Add(-settleTime)
	if acquired.After(since) {
		return fmt.Errorf("pod %s has only just begun to lead", pods[i].Name)
	}
	return crashedSince(pods[i:i+1], since)
}
