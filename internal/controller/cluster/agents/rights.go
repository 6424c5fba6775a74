package agents

import (
	"context"
	"errors"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/tunnel"
	"github.com/skein-dev/skein/internal/model/agent"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// namespaceRole is installed with Skein, and says what an agent may do in its execution namespace.
const namespaceRole = "skein-agent"

func roleName(cluster string) string { return agent.RolePrefix + cluster }

// grant gives user, and no earlier agent, the rights of a cluster. Nothing is granted to a group.
func grant(ctx context.Context, host kubernetes.Interface, cluster, user string) error {
	rule := func(group, resource string, verbs ...string) *rbacv1ac.PolicyRuleApplyConfiguration {
		return rbacv1ac.PolicyRule().WithAPIGroups(group).WithResources(resource).WithVerbs(verbs...)
	}
	role := func(name string) *rbacv1ac.RoleRefApplyConfiguration {
		return rbacv1ac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(name)
	}
	name, namespace := roleName(cluster), clusterv1alpha1.ExecutionNamespace(cluster)
	subject := rbacv1ac.Subject().WithAPIGroup(rbacv1.GroupName).WithKind(rbacv1.UserKind).WithName(user)
	rbac, options := host.RbacV1(), metav1.ApplyOptions{FieldManager: "skein", Force: true}

	_, err1 := rbac.ClusterRoles().Apply(ctx, rbacv1ac.ClusterRole(name).WithRules(
		// Admission lets the agent's update of the Cluster change only the fact labels.
		rule(clusterv1alpha1.GroupName, "clusters", "get", "list", "watch", "update").WithResourceNames(cluster),
		rule(clusterv1alpha1.GroupName, "clusters/status", "update").WithResourceNames(cluster),
		rule(fleetv1alpha1.GroupName, tunnel.Resource+"/"+tunnel.Subresource, "get").WithResourceNames(cluster),
		rule(fleetv1alpha1.GroupName, "fleets", "get", "list", "watch"),
		rule(configv1alpha1.GroupName, "resourceinterpretercustomizations", "get", "list", "watch"),
		rule(configv1alpha1.GroupName, "resourceinterpreterwebhookconfigurations", "get", "list", "watch"),
		rule(certificatesv1.GroupName, "certificatesigningrequests", "create"),
		rule(certificatesv1.GroupName, "certificatesigningrequests", "get", "list", "watch", "delete").WithResourceNames(user),
	), options)
	_, err2 := rbac.ClusterRoleBindings().Apply(ctx, rbacv1ac.ClusterRoleBinding(name).WithRoleRef(role(name)).WithSubjects(subject), options)
	_, err3 := rbac.RoleBindings(namespace).Apply(ctx, rbacv1ac.RoleBinding(name, namespace).WithRoleRef(role(namespaceRole)).WithSubjects(subject), options)
	// RBAC cannot limit a create to one name, so the agent is given its Lease.
	_, err4 := host.CoordinationV1().Leases(namespace).Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: agent.LeaseName}}, metav1.CreateOptions{})
	if err := errors.Join(err1, err2, err3, client.IgnoreAlreadyExists(err4)); err != nil {
		return fmt.Errorf("giving the agent its rights on the host: %w", err)
	}
	return nil
}

// revoke undoes grant. The Lease goes with its namespace.
func revoke(ctx context.Context, host kubernetes.Interface, cluster string) error {
	rbac, name := host.RbacV1(), roleName(cluster)
	return errors.Join(
		client.IgnoreNotFound(rbac.RoleBindings(clusterv1alpha1.ExecutionNamespace(cluster)).Delete(ctx, name, metav1.DeleteOptions{})),
		client.IgnoreNotFound(rbac.ClusterRoleBindings().Delete(ctx, name, metav1.DeleteOptions{})),
		client.IgnoreNotFound(rbac.ClusterRoles().Delete(ctx, name, metav1.DeleteOptions{})),
	)
}
