package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/skein-dev/skein/internal/cli/membership"
	"github.com/skein-dev/skein/internal/demo/nodes"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// awaitControllers returns when a pod could be created and placed, and the standard roles grant something.
// The controller manager calls itself healthy well before that.
func (c cluster) awaitControllers(ctx context.Context) error {
	_, client, err := c.connect()
	if err != nil {
		return err
	}
	return await(ctx, c.userName()+"'s controllers", func(ctx context.Context) error {
		if _, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{}); err != nil {
			return err
		}
		all, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, node := range all.Items {
			if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }) {
				return fmt.Errorf("%s is still tainted as not ready", node.Name)
			}
		}
		return checkAggregated(ctx, client, "system:aggregate-to-view", "system:aggregate-to-edit", "system:aggregate-to-admin")
	}, c.controllerManager())
}

// checkAggregated passes when the role admin has the rules of the given roles. Rules that are aggregated to view and edit reach
// admin through those roles.
func checkAggregated(ctx context.Context, client kubernetes.Interface, parts ...string) error {
	roles := client.RbacV1().ClusterRoles()
	admin, err := roles.Get(ctx, "admin", metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, name := range parts {
		part, err := roles.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if covered, _ := validation.Covers(admin.Rules, part.Rules); !covered {
			return fmt.Errorf("the role admin does not yet include %s", name)
		}
	}
	return nil
}

// join returns when the member has joined, and the fleet knows its nodes.
func (c cluster) join(ctx context.Context) error {
	host, _, err := c.hub().connect()
	if err != nil {
		return err
	}
	config, member, err := c.connect()
	if err != nil {
		return err
	}
	fleet, err := membership.Open(ctx, hubconfig.New(host))
	if err != nil {
		return err
	}
	if c.pulls() {
		err = c.register(ctx, fleet, config, member)
	} else {
		err = fleet.Join(ctx, c.name, config, membership.JoinOptions{})
	}
	if err != nil {
		return err
	}
	skein, err := versioned.NewForConfig(host)
	if err != nil {
		return err
	}
	return await(ctx, c.name+" to be ready in the fleet", func(ctx context.Context) error {
		cluster, err := skein.ClusterV1alpha1().Clusters().Get(ctx, c.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status := cluster.Status
		if !meta.IsStatusConditionTrue(status.Conditions, clusterv1alpha1.ConditionReady) {
			return fmt.Errorf("its conditions are %+v", status.Conditions)
		}
		if status.NodeSummary == nil || status.NodeSummary.ReadyNum < nodes.Count {
			return errors.New("its nodes are not counted")
		}
		return nil
	}, c.hub().skeinController())
}
