package demo

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	apiregistrationclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/skein-dev/skein/internal/cli/install"
	"github.com/skein-dev/skein/internal/kube/servingcert"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	nudgeAnnotation = fleetv1alpha1.GroupName + "/demo-nudged"
	// nudgeInterval is longer than the second that the aggregator lets pass before it fetches a schema.
	nudgeInterval = 2 * time.Second
)

// route points the host at a Skein that runs beside it, rather than in a pod. It sets only fields that the chart
// leaves out, so an upgrade by `skein init` or Helm keeps them.
func (c cluster) route(ctx context.Context) error {
	// The port comes first, or the host would call whatever has port 443 on this machine.
	if err := c.patchAPIServices(ctx, fmt.Appendf(nil, `{"spec":{"service":{"port":%d}}}`, c.portNumber(skeinServerPort))); err != nil {
		return err
	}
	_, host, err := c.connect()
	if err != nil {
		return err
	}
	_, err = host.CoreV1().Services(fleetv1alpha1.SystemNamespace).Patch(ctx, servingcert.ServiceName, types.MergePatchType,
		[]byte(`{"spec":{"type":"ExternalName","externalName":"localhost"}}`), metav1.PatchOptions{})
	return err
}

// awaitAggregation returns when kubectl finds all of Skein's API through the host.
func (c cluster) awaitAggregation(ctx context.Context) error {
	host, err := c.asHost()
	if err != nil {
		return err
	}
	var nudged time.Time
	return await(ctx, "the host to serve Skein's API", func(ctx context.Context) error {
		unserved := host.CheckServed(ctx)
		if unserved == nil || time.Since(nudged) < nudgeInterval {
			return unserved
		}
		// After a failure the aggregator waits up to a minute to try again, unless the APIService changes.
		nudged = time.Now()
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, nudgeAnnotation, nudged.Format(time.RFC3339Nano))
		return cmp.Or(c.patchAPIServices(ctx, patch), unserved)
	}, c.skeinServer())
}

func (c cluster) patchAPIServices(ctx context.Context, patch []byte) error {
	config, _, err := c.connect()
	if err != nil {
		return err
	}
	registry, err := apiregistrationclient.NewForConfig(config)
	if err != nil {
		return err
	}
	services, err := registry.APIServices().List(ctx, metav1.ListOptions{LabelSelector: install.Selector})
	if err != nil {
		return err
	}
	for _, service := range services.Items {
		if _, err := registry.APIServices().Patch(ctx, service.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return nil
}
