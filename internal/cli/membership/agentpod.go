package membership

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/skein-dev/skein/internal/kube/version"
)

const (
	agentContainer = "agent"
	agentProbePort = 8081
	agentUID       = 65532

	secretFlag, controllersFlag = "--hub-secret", "--controllers"
	certRotation                = "certRotation"
)

var errNoImage = errors.New("say which image the agent runs, with --image")

// AgentSettings say how the agent runs. One that is nil, or an empty Image, stays as the installed agent has it.
type AgentSettings struct {
	// Image has the program skein as its entry point.
	Image string
	// PullSecrets name Secrets in the agent's namespace.
	PullSecrets  []string
	NodeSelector map[string]string
	// ProxyURL is the proxy through which the agent reaches the host, or "" for none.
	ProxyURL *string
	// CertRotation is on unless it has been turned off.
	CertRotation *bool
}

// pod returns the agent's pod. earlier is the installed one, or else zero.
func (s AgentSettings) pod(earlier corev1.PodSpec, account, secret string) (*corev1ac.PodSpecApplyConfiguration, error) {
	var installed corev1.Container
	if i := slices.IndexFunc(earlier.Containers, func(c corev1.Container) bool { return c.Name == agentContainer }); i >= 0 {
		installed = earlier.Containers[i]
	}
	image := cmp.Or(s.Image, version.ImageAfter(installed.Image))
	if image == "" {
		return nil, errNoImage
	}
	probe := func(path string) *corev1ac.ProbeApplyConfiguration {
		return corev1ac.Probe().WithHTTPGet(corev1ac.HTTPGetAction().WithPath(path).WithPort(intstr.FromInt(agentProbePort)))
	}
	container := corev1ac.Container().WithName(agentContainer).WithImage(image).WithArgs(s.args(installed.Args, secret)...).
		// A busy node can starve the agent for seconds, and a restart would only add to the load.
		WithLivenessProbe(probe("/healthz").WithTimeoutSeconds(10).WithFailureThreshold(6)).
		WithReadinessProbe(probe("/readyz").WithPeriodSeconds(5).WithTimeoutSeconds(5)).
		WithTerminationMessagePolicy(corev1.TerminationMessageFallbackToLogsOnError).
		WithResources(corev1ac.ResourceRequirements().WithRequests(requests(installed))).
		WithSecurityContext(corev1ac.SecurityContext().WithRunAsNonRoot(true).WithRunAsUser(agentUID).
			WithReadOnlyRootFilesystem(true).WithAllowPrivilegeEscalation(false).WithCapabilities(corev1ac.Capabilities().WithDrop("ALL")).
			WithSeccompProfile(corev1ac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault)))

	if s.NodeSelector == nil {
		s.NodeSelector = earlier.NodeSelector
	}
	pod := corev1ac.PodSpec().WithServiceAccountName(account).WithContainers(container).
		WithNodeSelector(map[string]string{corev1.LabelOSStable: "linux"}).WithNodeSelector(s.NodeSelector)
	if s.PullSecrets == nil {
		for _, secret := range earlier.ImagePullSecrets {
			s.PullSecrets = append(s.PullSecrets, secret.Name)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.PullSecrets))) {
		pod.WithImagePullSecrets(corev1ac.LocalObjectReference().WithName(name))
	}
	return pod, nil
}

func requests(installed corev1.Container) corev1.ResourceList {
	if len(installed.Resources.Requests) > 0 {
		return installed.Resources.Requests
	}
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("128Mi")}
}

// args keeps the flags and controllers that the member's administrator has given the installed agent, such as -tunnel.
func (s AgentSettings) args(installed []string, secret string) []string {
	var controllers, others []string
	for rest := installed[min(2, len(installed)):]; len(rest) > 0; rest = rest[1:] {
		name, value, joined := strings.Cut(rest[0], "=")
		if name != secretFlag && name != controllersFlag {
			others = append(others, rest[0])
			continue
		}
		if !joined && len(rest) > 1 {
			rest, value = rest[1:], rest[1]
		}
		if name == controllersFlag {
			controllers = append(controllers, strings.Split(value, ",")...)
		}
	}
	if len(controllers) == 0 {
		controllers = []string{"*"}
	}
	// Write -certRotation out, so that a later run can tell "turned off" from "never chosen".
	rotation := certRotation
	if s.CertRotation != nil && !*s.CertRotation || s.CertRotation == nil && slices.Contains(controllers, "-"+certRotation) {
		rotation = "-" + certRotation
	}
	controllers = slices.DeleteFunc(controllers, func(name string) bool { return strings.TrimPrefix(name, "-") == certRotation })
	return append([]string{"controller", "agent", secretFlag + "=" + secret, controllersFlag + "=" + strings.Join(append(controllers, rotation), ",")}, others...)
}

func agentDeployment(name, namespace string, pod *corev1ac.PodSpecApplyConfiguration) *appsv1ac.DeploymentApplyConfiguration {
	labels := map[string]string{nameLabel: agentLabelValue, instanceLabel: name}
	return appsv1ac.Deployment(name, namespace).WithLabels(labels).WithSpec(appsv1ac.DeploymentSpec().
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(labels)).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(labels).WithSpec(pod)))
}
