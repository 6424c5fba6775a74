package membership

import (
	"cmp"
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
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/accounttoken"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/plan/impersonation"
)

const (
	bindingKind    = "ClusterRoleBinding"
	requestTimeout = 10 * time.Second
	// tokenTimeout allows for a controller manager that is still reconnecting after an outage.
	tokenTimeout = 90 * time.Second
)

// An account is a fleet's identity in one member: a ServiceAccount, its token and a ClusterRoleBinding. The cluster proxy uses a
// second ServiceAccount and token, the impersonator, whose rights the unifiedAuth controller grants. All the names include the
// fleet's UID, so they collide with nothing, not even another fleet's account.
type account struct {
	name, impersonator, server string
	// namespace has the ServiceAccounts. It is empty until it has been found or chosen.
	namespace string
	client    *kubernetes.Clientset
	metadata  metadata.Interface
	// clusterID is the UID of the member's kube-system.
	clusterID string
}

// AccountName names a fleet's ServiceAccount in a member, and its ClusterRoleBinding.
func AccountName(fleet types.UID) string { return "skein-" + string(fleet) }

func (f *Fleet) reach(ctx context.Context, config *rest.Config) (*account, error) {
	a, err := reach(ctx, config)
	if err == nil {
		a.belongTo(f.uid)
	}
	return a, err
}

func (a *account) belongTo(fleet types.UID) {
	a.name, a.impersonator = AccountName(fleet), impersonation.AccountName(fleet)
}

// reach connects to a member and learns which cluster it is. The account has no name until the fleet is known.
func reach(ctx context.Context, config *rest.Config) (*account, error) {
	if hubconfig.IsFleetEndpoint(config.Host) {
		return nil, fmt.Errorf("%s is a fleet endpoint, not a cluster: give the member's own kubeconfig", config.Host)
	}
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS = requestTimeout, -1
	config.WarningHandlerWithContext = rest.NoWarnings{} // Looking through a namespace lists deprecated kinds too.
	clientset, err1 := kubernetes.NewForConfig(config)
	partial, err2 := metadata.NewForConfig(config)
	if err := cmp.Or(err1, err2); err != nil {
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
	return &account{server: config.Host, client: clientset, metadata: partial, clusterID: string(system.UID)}, nil
}

// grant makes the account, or repairs it, and returns the token of one of its ServiceAccounts.
func (a *account) grant(ctx context.Context, namespace *corev1.Namespace, name string) (issued accounttoken.Issued, err error) {
	err = wait.PollUntilContextTimeout(ctx, pollInterval, tokenTimeout, true, func(ctx context.Context) (bool, error) {
		owner, serviceAccount, err := a.bind(ctx, namespace, name)
		if err != nil || owner == nil {
			return false, err
		}
		issued, err = accounttoken.Apply(ctx, a.client.CoreV1(), serviceAccount, owner, fieldManager)
		return len(issued.Token) > 0, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return issued, fmt.Errorf("the member at %s put no token in Secret %s/%s: is its kube-controller-manager running?", a.server, a.namespace, name)
	} else if err != nil {
		return issued, fmt.Errorf("making a ServiceAccount in namespace %s of the member at %s: %w", a.namespace, a.server, err)
	}
	return issued, nil
}

// bind writes the ClusterRoleBinding and a ServiceAccount. It returns an owner reference to the binding, which owns the account's
// other objects so that the account can remove itself in one request. The reference is nil while an earlier binding is being
// deleted. The namespace owns the binding in turn, which would otherwise grant its rights to whoever makes that namespace next.
func (a *account) bind(ctx context.Context, namespace *corev1.Namespace, name string) (*metav1ac.OwnerReferenceApplyConfiguration, *corev1.ServiceAccount, error) {
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	binding, err := a.client.RbacV1().ClusterRoleBindings().Apply(ctx, rbacv1ac.ClusterRoleBinding(a.name).
		WithOwnerReferences(metav1ac.OwnerReference().WithAPIVersion("v1").WithKind("Namespace").WithName(namespace.Name).WithUID(namespace.UID)).
		WithRoleRef(rbacv1ac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName("cluster-admin")).
		WithSubjects(rbacv1ac.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(namespace.Name).WithName(a.name)), options)
	if err != nil || binding.DeletionTimestamp != nil {
		return nil, nil, err
	}
	owner := metav1ac.OwnerReference().WithAPIVersion(rbacv1.SchemeGroupVersion.String()).WithKind(bindingKind).
		WithName(binding.Name).WithUID(binding.UID).WithBlockOwnerDeletion(true)
	serviceAccount, err := a.client.CoreV1().ServiceAccounts(namespace.Name).Apply(ctx,
		corev1ac.ServiceAccount(name, namespace.Name).WithOwnerReferences(owner), options)
	return owner, serviceAccount, err
}

// revoke removes the account and its namespace, and can do so with the account's own token. It says why a namespace that Skein
// made stays.
func (a *account) revoke(ctx context.Context) (stayed string, err error) {
	binding, err := a.client.RbacV1().ClusterRoleBindings().Get(ctx, a.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return a.dropNamespace(ctx), nil
	} else if err != nil {
		return "", err
	}
	if len(binding.Subjects) > 0 {
		a.namespace = binding.Subjects[0].Namespace
	}
	// The impersonator's role and binding were deleted with their Work, unless the member was to keep its workloads or did not
	// answer.
	err = errors.Join(
		client.IgnoreNotFound(a.client.RbacV1().ClusterRoleBindings().Delete(ctx, a.impersonator, metav1.DeleteOptions{})),
		client.IgnoreNotFound(a.client.RbacV1().ClusterRoles().Delete(ctx, a.impersonator, metav1.DeleteOptions{})))
	if err != nil {
		return "", err
	}
	// The namespace goes first, while the account has its rights. The member waits some seconds before it empties a namespace.
	stayed = a.dropNamespace(ctx)
	return stayed, a.unbind(ctx, binding)
}

// unbind deletes the account's binding, with all that it owns.
func (a *account) unbind(ctx context.Context, binding *rbacv1.ClusterRoleBinding) error {
	bindings := a.client.RbacV1().ClusterRoleBindings()
	// With foreground deletion, the binding grants its rights until the member's garbage collector has removed its dependents.
	err := bindings.Delete(ctx, a.name, metav1.DeleteOptions{
		PropagationPolicy: ptr.To(metav1.DeletePropagationForeground),
		Preconditions:     metav1.NewUIDPreconditions(string(binding.UID)),
	})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	// The garbage collector lags by up to a minute after an outage, so delete the dependents here for as long as the member accepts
	// our token. That is usually long enough: the member caches a token for some seconds after its deletion.
	core := a.client.CoreV1()
	for _, name := range []string{a.impersonator, a.name} {
		for _, remove := range []func(context.Context, string, metav1.DeleteOptions) error{
			core.Secrets(a.namespace).Delete, core.ServiceAccounts(a.namespace).Delete,
		} {
			if err := remove(ctx, name, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
				return unlessGone(err)
			}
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
