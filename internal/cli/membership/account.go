package membership

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/accounttoken"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/plan/impersonation"
)

const (
	// accountNamespace is one that every cluster has, so that joining makes none and unjoining deletes none.
	accountNamespace = metav1.NamespaceSystem
	requestTimeout   = 10 * time.Second
	// tokenTimeout allows for a controller manager that is still reconnecting after an outage.
	tokenTimeout = 90 * time.Second
)

// An account is a fleet's identity in one member: a ServiceAccount, its token and a ClusterRoleBinding. The cluster proxy uses a
// second ServiceAccount and token, the impersonator, whose rights the unifiedAuth controller grants. All the names include the
// fleet's UID, so they collide with nothing, not even another fleet's account.
type account struct {
	name, impersonator, server string
	client                     kubernetes.Interface
	// clusterID is the UID of the member's kube-system.
	clusterID string
}

// AccountName names a fleet's ServiceAccount, which is in the member's kube-system.
func AccountName(fleet types.UID) string { return "skein-" + string(fleet) }

func (f *Fleet) reach(ctx context.Context, config *rest.Config) (*account, error) {
	a, err := reach(ctx, config)
	if err == nil {
		a.name, a.impersonator = AccountName(f.uid), impersonation.AccountName(f.uid)
	}
	return a, err
}

// reach connects to a member and learns which cluster it is. The account has no name until the fleet is known.
func reach(ctx context.Context, config *rest.Config) (*account, error) {
	if hubconfig.IsFleetEndpoint(config.Host) {
		return nil, fmt.Errorf("%s is a fleet endpoint, not a cluster: give the member's own kubeconfig", config.Host)
	}
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS = requestTimeout, -1
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig for the member at %s is not usable: %w", config.Host, err)
	}
	system, err := clientset.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	switch {
	case apierrors.IsUnauthorized(err):
		return nil, fmt.Errorf("the member at %s does not accept the credentials: %w", config.Host, err)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("an administrator's credentials are needed for the member at %s: %w", config.Host, err)
	case err != nil:
		return nil, fmt.Errorf("cannot reach the member at %s: %w", config.Host, hubconfig.Cause(err))
	}
	return &account{server: config.Host, client: clientset, clusterID: string(system.UID)}, nil
}

// grant makes the account, or repairs it, and returns the token of one of its ServiceAccounts.
func (a *account) grant(ctx context.Context, name string) ([]byte, error) {
	var token []byte
	err := wait.PollUntilContextTimeout(ctx, pollInterval, tokenTimeout, true, func(ctx context.Context) (done bool, err error) {
		token, err = a.apply(ctx, name)
		return len(token) > 0, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the member at %s put no token in Secret %s/%s: is its kube-controller-manager running?", a.server, accountNamespace, name)
	} else if err != nil {
		return nil, fmt.Errorf("making a ServiceAccount in the member at %s: %w", a.server, err)
	}
	return token, nil
}

// bind writes the ClusterRoleBinding and a ServiceAccount. It returns an owner reference to the binding, which owns the account's
// other objects so that the account can remove itself in one request. The reference is nil while an earlier binding is being
// deleted.
func (a *account) bind(ctx context.Context, name string) (*metav1ac.OwnerReferenceApplyConfiguration, *corev1.ServiceAccount, error) {
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	binding, err := a.client.RbacV1().ClusterRoleBindings().Apply(ctx, rbacv1ac.ClusterRoleBinding(a.name).
		WithRoleRef(rbacv1ac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName("cluster-admin")).
		WithSubjects(rbacv1ac.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(accountNamespace).WithName(a.name)), options)
	if err != nil || binding.DeletionTimestamp != nil {
		return nil, nil, err
	}
	owner := metav1ac.OwnerReference().WithAPIVersion(rbacv1.SchemeGroupVersion.String()).WithKind("ClusterRoleBinding").
		WithName(binding.Name).WithUID(binding.UID).WithBlockOwnerDeletion(true)
	serviceAccount, err := a.client.CoreV1().ServiceAccounts(accountNamespace).Apply(ctx,
		corev1ac.ServiceAccount(name, accountNamespace).WithOwnerReferences(owner), options)
	return owner, serviceAccount, err
}

// apply writes a ServiceAccount and its Secret, and returns the token once the member has issued it.
func (a *account) apply(ctx context.Context, name string) ([]byte, error) {
	owner, serviceAccount, err := a.bind(ctx, name)
	if err != nil || owner == nil {
		return nil, err
	}
	issued, err := accounttoken.Apply(ctx, a.client.CoreV1(), serviceAccount, owner, fieldManager)
	return issued.Token, err
}

// revoke removes the account, and can do so with the account's own token.
func (a *account) revoke(ctx context.Context) error {
	bindings := a.client.RbacV1().ClusterRoleBindings()
	binding, err := bindings.Get(ctx, a.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	// The impersonator's role and binding were deleted with their Work, unless the member was to keep its workloads or did not
	// answer.
	err = errors.Join(
		client.IgnoreNotFound(bindings.Delete(ctx, a.impersonator, metav1.DeleteOptions{})),
		client.IgnoreNotFound(a.client.RbacV1().ClusterRoles().Delete(ctx, a.impersonator, metav1.DeleteOptions{})))
	if err != nil {
		return err
	}
	// With foreground deletion, the binding grants its rights until the member's garbage collector has removed its dependents.
	err = bindings.Delete(ctx, a.name, metav1.DeleteOptions{
		PropagationPolicy: ptr.To(metav1.DeletePropagationForeground),
		Preconditions:     metav1.NewUIDPreconditions(string(binding.UID)),
	})
	if err != nil {
		return err
	}
	// The garbage collector lags by up to a minute after an outage, so delete the dependents here for as long as the member accepts
	// our token. That is usually long enough: the member caches a token for some seconds after its deletion.
	core := a.client.CoreV1()
	for _, remove := range []func(context.Context, string, metav1.DeleteOptions) error{
		core.Secrets(accountNamespace).Delete, core.ServiceAccounts(accountNamespace).Delete,
	} {
		if err := remove(ctx, a.name, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
			return unlessGone(err)
		}
	}
	release := fmt.Appendf(nil, `{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q]}}`, metav1.FinalizerDeleteDependents)
	_, err = bindings.Patch(ctx, a.name, types.StrategicMergePatchType, release, metav1.PatchOptions{})
	return unlessGone(err)
}

// unlessGone ignores the errors that an account gets once it has been deleted.
func unlessGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return nil
	}
	return err
}
