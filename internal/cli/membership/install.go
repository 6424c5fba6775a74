package membership

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/skein-dev/skein/internal/kube/agentcredential"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/model/clustermeta"
)

const (
	agentProbePort = 8081
	agentUID       = 65532
	agentSuffix    = "-agent"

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
	return member, member.checkPrivate(ctx, cmp.Or(r.Namespace, clustermeta.AccountNamespace))
}

// install waits until the hub accepts a credential, and then installs an agent with that credential in the member.
func (r Registration) install(ctx context.Context, member *account, credential agentcredential.Credential) (*Fleet, error) {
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
	if err := r.apply(ctx, member, AgentName(fleet.uid), credential); err != nil {
		return nil, fmt.Errorf("installing the agent in the member at %s: %w", member.server, err)
	}
	return fleet, nil
}

// apply writes the account, and the Secret and Deployment, which go when the account does.
func (r Registration) apply(ctx context.Context, member *account, name string, credential agentcredential.Credential) error {
	home, err := member.home(ctx)
	if err != nil {
		return err
	}
	wanted := cmp.Or(r.Namespace, home, clustermeta.AccountNamespace)
	if home != "" && home != wanted { // The agent that is there has just lost its rights in the fleet.
		if _, err := member.revoke(ctx); err != nil {
			return fmt.Errorf("removing the agent from namespace %s: %w", home, err)
		}
	}
	member.namespace = wanted
	namespace, err := member.makeNamespace(ctx)
	if err != nil {
		return err
	}
	owner, _, err := member.bind(ctx, namespace, member.name)
	if err != nil {
		return err
	} else if owner == nil {
		return fmt.Errorf("ClusterRoleBinding %s is still being deleted: try again", member.name)
	}
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	secret := corev1ac.Secret(name, member.namespace).WithOwnerReferences(owner).WithData(credential.Data())
	if _, err := member.client.CoreV1().Secrets(member.namespace).Apply(ctx, secret, options); err != nil {
		return err
	}
	_, err = member.client.AppsV1().Deployments(member.namespace).Apply(ctx, r.deployment(name, member).WithOwnerReferences(owner), options)
	return err
}

func (r Registration) deployment(name string, member *account) *appsv1ac.DeploymentApplyConfiguration {
	labels := map[string]string{nameLabel: agentLabelValue, instanceLabel: name}
	container := corev1ac.Container().WithName("agent").WithImage(r.Image).
		WithArgs("controller", "agent", "--hub-secret="+member.namespace+"/"+name, "--controllers="+strings.Join(r.Controllers, ",")).
		WithLivenessProbe(corev1ac.Probe().WithHTTPGet(corev1ac.HTTPGetAction().WithPath("/healthz").WithPort(intstr.FromInt(agentProbePort)))).
		WithReadinessProbe(corev1ac.Probe().WithHTTPGet(corev1ac.HTTPGetAction().WithPath("/readyz").WithPort(intstr.FromInt(agentProbePort))).
			WithPeriodSeconds(5).WithTimeoutSeconds(5)).
		WithResources(corev1ac.ResourceRequirements().WithRequests(corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
		})).
		WithSecurityContext(corev1ac.SecurityContext().WithRunAsNonRoot(true).WithRunAsUser(agentUID).
			WithReadOnlyRootFilesystem(true).WithAllowPrivilegeEscalation(false).WithCapabilities(corev1ac.Capabilities().WithDrop("ALL")).
			WithSeccompProfile(corev1ac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault)))
	return appsv1ac.Deployment(name, member.namespace).WithLabels(labels).WithSpec(appsv1ac.DeploymentSpec().
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(labels)).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(labels).WithSpec(corev1ac.PodSpec().WithServiceAccountName(member.name).WithContainers(container))))
}
