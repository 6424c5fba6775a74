package proxy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/plan/impersonation"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

const reviewTimeout = 10 * time.Second

// Callers connects to members as the user who makes a request.
type Callers struct {
	pool       *members.Pool
	authorizer authorizer.UnconditionalAuthorizer
	// hostRBAC starts its watches when it is first called.
	hostRBAC func() hostRBAC
}

type hostRBAC struct {
	roles    *informer.Informer[*rbacv1.ClusterRole]
	bindings *informer.Informer[*rbacv1.ClusterRoleBinding]
}

// NewCallers reads the host's RBAC, once a tunnel needs that, until ctx ends.
func NewCallers(ctx context.Context, pool *members.Pool, host rbacv1client.RbacV1Interface, hostAuthorizer authorizer.UnconditionalAuthorizer) *Callers {
	return &Callers{pool, hostAuthorizer, sync.OnceValue(func() hostRBAC {
		rbac := hostRBAC{
			informer.New[*rbacv1.ClusterRole](informer.From(host.ClusterRoles(), &rbacv1.ClusterRole{}, metav1.ListOptions{})),
			informer.New[*rbacv1.ClusterRoleBinding](informer.From(host.ClusterRoleBindings(), &rbacv1.ClusterRoleBinding{}, metav1.ListOptions{})),
		}
		go rbac.roles.Run(ctx)
		go rbac.bindings.Run(ctx)
		return rbac
	})}
}

// Connect returns the caller's connection to a cluster, if the host lets the caller use that cluster's proxy with verb.
func (c *Callers) Connect(ctx context.Context, cluster, verb string) (*members.Connection, error) {
	caller, _ := request.UserFrom(ctx)
	question := authorizer.AttributesRecord{
		User: caller, Verb: verb, APIGroup: clusterv1alpha1.GroupName, Resource: "clusters", Subresource: "proxy", ResourceRequest: true,
	}
	// The host's answers are cached by question, and one for all clusters is enough for most callers.
	for _, question.Name = range []string{"", cluster} {
		if decision, _, err := c.authorizer.Authorize(ctx, question); decision == authorizer.DecisionAllow {
			return c.connect(ctx, cluster)
		} else if err != nil {
			return nil, err
		}
	}
	return nil, apierrors.NewForbidden(clusterv1alpha1.Resource("clusters/proxy"), cluster, fmt.Errorf("%q needs %q on it, by a ClusterRoleBinding on the host", caller.GetName(), verb))
}

// connect is Connect for a caller whom the host has authorized.
func (c *Callers) connect(ctx context.Context, name string) (*members.Connection, error) {
	cluster, err := c.pool.Cluster(ctx, name)
	if err != nil {
		return nil, err
	}
	connection, err := c.pool.Impersonator(ctx, cluster)
	if err != nil {
		return nil, members.Unavailable(name, err)
	}
	caller, _ := request.UserFrom(ctx)
	if caller.GetName() == hubconfig.ControllerUser { // It reads a Pull member's metrics, and could send that member anything in a Work.
		return connection.As(impersonation.Hub), nil
	}

	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	var rules []rbacv1.PolicyRule
	if memberconfig.IsTunnelled(cluster) {
		rules, err = c.hostRBAC().rules(ctx, name)
	} else {
		rules, err = impersonatorsRules(ctx, connection)
	}
	if err != nil {
		return nil, members.Unavailable(name, err)
	}
	identity, ok := impersonation.Identity(caller, rules)
	if !ok {
		return nil, apierrors.NewForbidden(clusterv1alpha1.Resource("clusters/proxy"), name, fmt.Errorf(
			"the member does not let Skein act as %q yet: that follows a ClusterRoleBinding on the host within seconds, if the controller unifiedAuth runs", caller.GetName()))
	}
	return connection.As(identity), nil
}

// connectForTeam is for a read that the hub has authorized in full. A team has no rights in the member, which sees Skein's account.
func (c *Callers) connectForTeam(ctx context.Context, name string) (*members.Connection, error) {
	connection, err := c.pool.Connect(ctx, name)
	if err != nil {
		return nil, members.Unavailable(name, err)
	}
	return connection, nil
}

// rules returns what an impersonator of the cluster would be granted. An agent may impersonate anyone, and this limit gives a caller
// the same groups in a Pull member as in a Push member.
func (h hostRBAC) rules(ctx context.Context, cluster string) ([]rbacv1.PolicyRule, error) {
	if err := errors.Join(h.roles.AwaitSync(ctx), h.bindings.AwaitSync(ctx)); err != nil {
		return nil, fmt.Errorf("reading the host's ClusterRoles and their bindings: %w", err)
	}
	return impersonation.Rules(impersonation.Subjects(cluster, h.bindings.List(""), func(name string) *rbacv1.ClusterRole { return h.roles.Get("", name) })), nil
}

// impersonatorsRules asks the member what the impersonator may do. The hub's own record of that may be ahead of the member.
func impersonatorsRules(ctx context.Context, connection *members.Connection) ([]rbacv1.PolicyRule, error) {
	client, err := authorizationv1client.NewForConfig(connection.Config())
	if err != nil {
		return nil, err
	}
	review, err := client.SelfSubjectRulesReviews().Create(ctx, &authorizationv1.SelfSubjectRulesReview{
		Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: metav1.NamespaceSystem},
	}, metav1.CreateOptions{})
	if apierrors.IsUnauthorized(err) {
		return nil, errors.New("it does not accept the token that spec.impersonatorSecretRef names: store a new one, as `skein join` does")
	} else if err != nil {
		return nil, err
	}
	var rules []rbacv1.PolicyRule
	for _, r := range review.Status.ResourceRules {
		rules = append(rules, rbacv1.PolicyRule{Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames})
	}
	return rules, nil
}
