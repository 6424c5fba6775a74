// Package deployer gives a deployment tool an account on the host, and the Secret with which it reaches the fleet endpoint.
// It writes only that account's ServiceAccount, token and bindings, all on the host.
package deployer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/accounttoken"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	// Namespace has the ServiceAccounts. Only the host's administrators read its Secrets, and it never goes with a fleet
	// namespace. In Skein's own namespace an account would be exempt from the rate limit.
	Namespace = metav1.NamespaceSystem

	role, accessRole = "skein-deployer", "skein-user"
	// accountLabel marks an account's ServiceAccount and bindings, and has its name.
	accountLabel = fleetv1alpha1.GroupName + "/deployer"
	fieldManager = "skein-kubeconfig"

	pollInterval, tokenTimeout = 200 * time.Millisecond, time.Minute
)

var applyOptions = metav1.ApplyOptions{FieldManager: fieldManager, Force: true}

// An Account is a tool's identity on the host. The ClusterRoleBinding that gives it fleet access owns all else of it, so deleting
// that one object revokes it.
type Account struct {
	Name string
	// Namespaces are where it may deploy. With none, it may deploy anywhere, and at cluster scope.
	Namespaces []string
}

// ObjectName names the account's ServiceAccount, its token, its RoleBindings and the binding that owns them.
func (a Account) ObjectName() string { return role + "-" + a.Name }

func (a Account) labels() labels.Set { return labels.Set{accountLabel: a.Name} }

func (a Account) subject() *rbacv1ac.SubjectApplyConfiguration {
	return rbacv1ac.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(Namespace).WithName(a.ObjectName())
}

func clusterRole(name string) *rbacv1ac.RoleRefApplyConfiguration {
	return rbacv1ac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(name)
}

// Grant makes the account, or brings it up to date, and returns its token.
func (a Account) Grant(ctx context.Context, host kubernetes.Interface) (accounttoken.Issued, error) {
	var issued accounttoken.Issued
	err := a.check(ctx, host)
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, pollInterval, tokenTimeout, true, func(ctx context.Context) (done bool, err error) {
			issued, err = a.apply(ctx, host)
			return len(issued.Token) > 0, err
		})
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("the host put no token in Secret %s/%s: is its kube-controller-manager running?", Namespace, a.ObjectName())
	case apierrors.IsForbidden(err):
		err = fmt.Errorf("making a tool's account needs the host's administrator: %w", err)
	}
	return issued, err
}

// check finds what would leave the account half made, or take over somebody else's.
func (a Account) check(ctx context.Context, host kubernetes.Interface) error {
	if _, err := host.RbacV1().ClusterRoles().Get(ctx, role, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("the host has no ClusterRole %s: upgrade Skein with `skein init` or `helm upgrade`", role)
	} else if err != nil {
		return err
	}
	for _, name := range a.Namespaces {
		if _, err := host.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return fmt.Errorf("--target-namespaces: there is no namespace %s: create it on the fleet endpoint first", name)
		} else if err != nil {
			return err
		}
	}
	binding, err := host.RbacV1().ClusterRoleBindings().Get(ctx, a.ObjectName(), metav1.GetOptions{})
	if err := a.checkOurs("ClusterRoleBinding", binding, err); err != nil {
		return err
	}
	account, err := host.CoreV1().ServiceAccounts(Namespace).Get(ctx, a.ObjectName(), metav1.GetOptions{})
	return a.checkOurs("ServiceAccount", account, err)
}

func (a Account) checkOurs(kind string, object metav1.Object, readErr error) error {
	if readErr != nil || object.GetLabels()[accountLabel] == a.Name {
		return client.IgnoreNotFound(readErr)
	}
	return fmt.Errorf("--account: the host has a %s %s that this command did not make: choose another name", kind, a.ObjectName())
}

// apply returns no token while the host has yet to issue it, or to delete an earlier account of this name.
func (a Account) apply(ctx context.Context, host kubernetes.Interface) (accounttoken.Issued, error) {
	if err := a.deleteRevoked(ctx, host); err != nil {
		return accounttoken.Issued{}, err
	}
	access, err := host.RbacV1().ClusterRoleBindings().Apply(ctx, rbacv1ac.ClusterRoleBinding(a.ObjectName()).
		WithLabels(a.labels()).WithRoleRef(clusterRole(accessRole)).WithSubjects(a.subject()), applyOptions)
	if err != nil || access.DeletionTimestamp != nil {
		return accounttoken.Issued{}, err
	}
	owner := metav1ac.OwnerReference().WithAPIVersion(rbacv1.SchemeGroupVersion.String()).WithKind("ClusterRoleBinding").
		WithName(access.Name).WithUID(access.UID)
	if err := a.bind(ctx, host, owner); err != nil {
		return accounttoken.Issued{}, err
	}
	account, err := host.CoreV1().ServiceAccounts(Namespace).Apply(ctx,
		corev1ac.ServiceAccount(a.ObjectName(), Namespace).WithLabels(a.labels()).WithOwnerReferences(owner), applyOptions)
	if err != nil {
		return accounttoken.Issued{}, err
	}
	return accounttoken.Apply(ctx, host.CoreV1(), account, owner, fieldManager)
}

// deleteRevoked deletes the ServiceAccount of a revoked account before the host's garbage collector does. Otherwise making the
// account again would bring its old token back to life.
func (a Account) deleteRevoked(ctx context.Context, host kubernetes.Interface) error {
	if _, err := host.RbacV1().ClusterRoleBindings().Get(ctx, a.ObjectName(), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return client.IgnoreNotFound(host.CoreV1().ServiceAccounts(Namespace).Delete(ctx, a.ObjectName(), metav1.DeleteOptions{}))
}

// bind gives the account its role in its namespaces, and takes it away elsewhere.
func (a Account) bind(ctx context.Context, host kubernetes.Interface, owner *metav1ac.OwnerReferenceApplyConfiguration) error {
	rbac, everywhere := host.RbacV1(), a.ObjectName()+":everywhere"
	for _, namespace := range a.Namespaces {
		_, err := rbac.RoleBindings(namespace).Apply(ctx, rbacv1ac.RoleBinding(a.ObjectName(), namespace).
			WithLabels(a.labels()).WithOwnerReferences(owner).WithRoleRef(clusterRole(role)).WithSubjects(a.subject()), applyOptions)
		if err != nil {
			return err
		}
	}
	var err error
	if len(a.Namespaces) == 0 {
		_, err = rbac.ClusterRoleBindings().Apply(ctx, rbacv1ac.ClusterRoleBinding(everywhere).
			WithLabels(a.labels()).WithOwnerReferences(owner).WithRoleRef(clusterRole(role)).WithSubjects(a.subject()), applyOptions)
	} else {
		err = client.IgnoreNotFound(rbac.ClusterRoleBindings().Delete(ctx, everywhere, metav1.DeleteOptions{}))
	}
	if err != nil {
		return err
	}
	bound, err := rbac.RoleBindings(corev1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: a.labels().String()})
	if err != nil {
		return err
	}
	for _, binding := range bound.Items {
		if binding.Name != a.ObjectName() || slices.Contains(a.Namespaces, binding.Namespace) {
			continue
		}
		if err := rbac.RoleBindings(binding.Namespace).Delete(ctx, binding.Name, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// RevokeAll revokes every account. The host's garbage collector deletes their tokens and RoleBindings.
func RevokeAll(ctx context.Context, host kubernetes.Interface) error {
	err := host.RbacV1().ClusterRoleBindings().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: accountLabel})
	if err != nil {
		return fmt.Errorf("deleting deployment tools' accounts: %w", err)
	}
	return nil
}
