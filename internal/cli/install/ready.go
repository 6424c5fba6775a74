package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	"k8s.io/utils/ptr"
)

const pollInterval = 500 * time.Millisecond

// AwaitReady returns when every pod is of the new version and ready, and the host serves Skein's API. It calls waiting with each
// new obstacle.
func (h *Host) AwaitReady(ctx context.Context, waiting func(obstacle string)) error {
	return await(ctx, waiting, func(ctx context.Context) error {
		if err := h.CheckRolledOut(ctx, Server); err != nil {
			return err
		}
		if err := h.CheckControllers(ctx); err != nil {
			return err
		}
		return h.CheckServed(ctx)
	})
}

// await polls until check passes. If ctx ends first, it returns check's last error.
func await(ctx context.Context, waiting func(string), check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if err != nil && ctx.Err() == nil && (last == nil || last.Error() != err.Error()) {
			last = err
			waiting(err.Error())
		}
		return err == nil, nil
	})
	if err != nil {
		return cmp.Or(last, err)
	}
	return nil
}

// CheckControllers is CheckRolledOut for the controller and each of its shards.
func (h *Host) CheckControllers(ctx context.Context) error {
	if err := h.CheckRolledOut(ctx, Controller); err != nil {
		return err
	}
	deployments, err := h.client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{LabelSelector: Selector})
	if err != nil {
		return err
	}
	for _, deployment := range deployments.Items {
		if !strings.HasPrefix(deployment.Name, shardPrefix) {
			continue
		}
		if err := h.CheckRolledOut(ctx, deployment.Name); err != nil {
			return err
		}
	}
	return nil
}

// CheckRolledOut says why one of Skein's Deployments is not yet as it should be, if it is not.
func (h *Host) CheckRolledOut(ctx context.Context, name string) error {
	deployment, err := h.client.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pods, err := h.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
	if err != nil {
		return err
	}
	return rolledOut(deployment, pods.Items)
}

func rolledOut(deployment *appsv1.Deployment, pods []corev1.Pod) error {
	wanted, status := ptr.Deref(deployment.Spec.Replicas, 1), deployment.Status
	if wanted == 0 {
		return fmt.Errorf("%s is scaled to zero", deployment.Name)
	}
	if status.ObservedGeneration == deployment.Generation && status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas == wanted {
		return nil
	}
	for _, condition := range status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			return fmt.Errorf("%s can make no pod: %s", deployment.Name, condition.Message)
		}
	}
	for _, pod := range pods {
		if why := stuck(pod.Status); why != "" {
			return fmt.Errorf("pod %s is not ready: %s", pod.Name, why)
		}
	}
	return fmt.Errorf("the pods of %s are not all ready and up to date", deployment.Name)
}

// stuck returns the scheduler's or the kubelet's message about a pod that does not run, or else "".
func stuck(status corev1.PodStatus) string {
	for _, condition := range status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Message
		}
	}
	for _, container := range status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			detail := waiting.Message
			if ended := container.LastTerminationState.Terminated; ended != nil {
				log := strings.TrimSpace(ended.Message)
				detail = cmp.Or(log[strings.LastIndex(log, "\n")+1:], ended.Reason)
			}
			return strings.TrimSuffix(waiting.Reason+": "+detail, ": ")
		}
	}
	return ""
}

// APIServices returns the APIServices that were installed with Skein.
func (h *Host) APIServices(ctx context.Context) ([]apiregistrationv1.APIService, error) {
	list, err := h.services.List(ctx, metav1.ListOptions{LabelSelector: Selector})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// CheckServed passes when kubectl finds all of Skein's API through the host: resources, discovery and schemas.
func (h *Host) CheckServed(ctx context.Context) error {
	services, err := h.APIServices(ctx)
	if err != nil {
		return err
	}
	if err := CheckAvailable(services); err != nil {
		return err
	}
	_, resources, _ := h.client.Discovery().ServerGroupsAndResources() // a failure matters only if it hides one of Skein's groups
	schemas, err := h.client.Discovery().OpenAPIV3().Paths()
	if err != nil {
		return err
	}
	for _, service := range services {
		groupVersion := service.Spec.Group + "/" + service.Spec.Version
		if schemas["apis/"+groupVersion] == nil || !slices.ContainsFunc(resources, func(list *metav1.APIResourceList) bool {
			return list.GroupVersion == groupVersion && len(list.APIResources) > 0
		}) {
			return fmt.Errorf("the host does not list %s yet", groupVersion)
		}
		// The host's proxy learns that a service is available later than its discovery does.
		if err := h.client.Discovery().RESTClient().Get().AbsPath("/apis", groupVersion).MaxRetries(0).Do(ctx).Error(); err != nil {
			return fmt.Errorf("the host does not forward to %s yet: %w", groupVersion, err)
		}
	}
	return nil
}

// CheckAvailable returns the host's complaint about the first APIService that it cannot reach.
func CheckAvailable(services []apiregistrationv1.APIService) error {
	for _, service := range services {
		switch condition := helper.GetAPIServiceConditionByType(&service, apiregistrationv1.Available); {
		case condition == nil:
			return fmt.Errorf("the host has not tried APIService %s yet", service.Name)
		case condition.Status != apiregistrationv1.ConditionTrue:
			return fmt.Errorf("APIService %s is not available: %s", service.Name, condition.Message)
		}
	}
	return nil
}
