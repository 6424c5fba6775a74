package install

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"github.com/skein-dev/skein/internal/cli/podcheck"
)

// AwaitReady returns when every pod is of the new version and ready, and the host serves Skein's API. It calls waiting with each
// new obstacle.
func (h *Host) AwaitReady(ctx context.Context, waiting func(obstacle string)) error {
	return podcheck.Await(ctx, nil, waiting, h.checkReady)
}

func (h *Host) checkReady(ctx context.Context) error {
	controllers, err := h.controllers(ctx)
	if err != nil {
		return err
	}
	for _, name := range append([]string{Server}, controllers...) {
		if err := h.pods().RolledOut(ctx, name); err != nil {
			return err
		}
	}
	return h.CheckServed(ctx)
}

// controllers names the Deployments of the controller and its shards.
func (h *Host) controllers(ctx context.Context) ([]string, error) {
	deployments, err := h.client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{LabelSelector: Selector})
	if err != nil {
		return nil, err
	}
	names := []string{Controller}
	for _, deployment := range deployments.Items {
		if strings.HasPrefix(deployment.Name, shardPrefix) {
			names = append(names, deployment.Name)
		}
	}
	return names, nil
}

// CheckControllers is CheckPods for the controller and each of its shards.
func (h *Host) CheckControllers(ctx context.Context, since time.Time) error {
	names, err := h.controllers(ctx)
	for _, name := range names {
		if err := h.CheckPods(ctx, name, since); err != nil {
			return err
		}
	}
	return err
}

// CheckPods says why the pods of one of Skein's Deployments are not all ready and up to date, or why one has crashed since a time.
func (h *Host) CheckPods(ctx context.Context, name string, since time.Time) error {
	return h.pods().Steady(ctx, name, since)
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
