package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/podcheck"
	"github.com/skein-dev/skein/internal/kube/agentcredential"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/kube/version"
	"github.com/skein-dev/skein/internal/model/clustermeta"
)

const (
	agentSuffix = "-agent"

	nameLabel, instanceLabel = "app.kubernetes.io/name", "app.kubernetes.io/instance"
	agentLabelValue          = "skein-agent"
)

// AgentName names the agent's Secret and Deployment, which are in the namespace of the member's account.
func AgentName(fleet types.UID) string { return AccountName(fleet) + agentSuffix }

// reach connects to the member, and makes sure that the agent can be installed before the hub is asked for anything.
func (r Registration) reach(ctx context.Context) (*account, error) {
	member, err := reach(ctx, r.Member)
	if err != nil {
		return nil, err
	}
	review, err := member.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	if !review.Status.Allowed {
		return nil, fmt.Errorf("an administrator's credentials are needed for the member at %s", member.server)
	}
	// Which agent is this fleet's is known only once the hub has answered.
	if r.Agent.Image == "" && version.Image == "" {
		agents, err := member.client.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: nameLabel + "=" + agentLabelValue})
		if err != nil || len(agents.Items) == 0 {
			return nil, cmp.Or(err, errNoImage)
		}
	}
	return member, member.checkPrivate(ctx, cmp.Or(r.Namespace, clustermeta.AccountNamespace))
}

// install waits until the hub accepts a credential, and then installs an agent with that credential in the member.
func (r Registration) install(ctx context.Context, member *account, credential agentcredential.Credential) (*Agent, error) {
	var fleet *Fleet
	var why error
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		var err error
		if fleet, err = Open(ctx, hubconfig.New(credential.Config())); why == nil || ctx.Err() == nil {
			why = err
		}
		return err == nil, nil
	})
	if err != nil {
		return nil, fmt.Errorf("the agent has been given no rights; is Skein's controller running? %w", why)
	}

	member.belongTo(fleet.uid)
	baseline, err := r.apply(ctx, member, AgentName(fleet.uid), credential)
	if err != nil {
		return nil, fmt.Errorf("installing the agent in the member at %s: %w", member.server, err)
	}
	return &Agent{Fleet: fleet, cluster: r.Name, pods: podcheck.Namespace{Client: member.client, Name: member.namespace}, baseline: baseline}, nil
}

// installedAgent returns the pod and the proxy of the agent in a namespace. Both are zero if there is none.
func (a *account) installedAgent(ctx context.Context, namespace, name string) (_ corev1.PodSpec, proxyURL string, _ error) {
	deployment, err1 := a.client.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
	secret, err2 := a.client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err := errors.Join(client.IgnoreNotFound(err1), client.IgnoreNotFound(err2)); err != nil {
		return corev1.PodSpec{}, "", err
	}
	return deployment.Spec.Template.Spec, string(secret.Data[agentcredential.ProxyKey]), nil
}

// apply writes the account, and the Secret and Deployment, which go when the account does. It returns the pods that were there before.
func (r Registration) apply(ctx context.Context, member *account, name string, credential agentcredential.Credential) (podcheck.Baseline, error) {
	home, err := member.home(ctx)
	if err != nil {
		return nil, err
	}
	wanted := cmp.Or(r.Namespace, home, clustermeta.AccountNamespace)
	earlier, proxyURL, err := member.installedAgent(ctx, cmp.Or(home, wanted), name)
	if err != nil {
		return nil, err
	}
	credential.ProxyURL = ptr.Deref(r.Agent.ProxyURL, proxyURL) // The agent does not use this command's --proxy-url.
	pod, err := r.Agent.pod(earlier, member.name, wanted+"/"+name)
	if err != nil {
		return nil, err
	}
	if home != "" && home != wanted { // The agent that is there has just lost its rights in the fleet.
		if _, err := member.revoke(ctx); err != nil {
			return nil, fmt.Errorf("removing the agent from namespace %s: %w", home, err)
		}
	}
	member.namespace = wanted
	namespace, err := member.makeNamespace(ctx)
	if err != nil {
		return nil, err
	}
	owner, _, err := member.bind(ctx, namespace, member.name)
	if err != nil {
		return nil, err
	} else if owner == nil {
		return nil, fmt.Errorf("ClusterRoleBinding %s is still being deleted: try again", member.name)
	}
	baseline, err := podcheck.Namespace{Client: member.client, Name: wanted}.Baseline(ctx)
	if err != nil {
		return nil, err
	}
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	secret := corev1ac.Secret(name, wanted).WithOwnerReferences(owner).WithData(credential.Data())
	if _, err := member.client.CoreV1().Secrets(wanted).Apply(ctx, secret, options); err != nil {
		return nil, err
	}
	_, err = member.client.AppsV1().Deployments(wanted).Apply(ctx, agentDeployment(name, wanted, pod).WithOwnerReferences(owner), options)
	return baseline, err
}
