package tenant

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	rbacv1 "k8s.io/kubernetes/pkg/apis/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

// A Hub is an administrator's connection to the fleet endpoint and to the host.
type Hub struct {
	config      hubconfig.Hub
	fleet, host client.Client
}

// Connect fails with one clear sentence if Skein cannot be used.
func Connect(ctx context.Context, h hubconfig.Hub) (*Hub, error) {
	if err := h.Check(ctx); err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, rbacv1.AddToScheme, skeinscheme.AddToScheme)
	err := kinds.AddToScheme(scheme)
	fleet, fleetErr := client.New(h.Fleet, client.Options{Scheme: scheme, FieldOwner: fieldManager})
	host, hostErr := client.New(h.Host, client.Options{Scheme: scheme, FieldOwner: fieldManager})
	return &Hub{h, fleet, host}, errors.Join(err, fleetErr, hostErr)
}

// Create onboards a team, and writes a line for each object. For a Tenant that exists it sets the clusters and the quota, and adds
// the namespaces and rights. It takes no namespace out, which would give that every cluster.
func (h *Hub) Create(ctx context.Context, o Onboarding, out io.Writer) error {
	ensure := func(server client.Client, obj client.Object, edit func()) error {
		name := title(obj)
		var result controllerutil.OperationResult
		err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
			result, err = controllerutil.CreateOrUpdate(ctx, server, obj, func() error { edit(); return nil })
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w; run the command again once that is mended", name, err)
		}
		fmt.Fprintln(out, name, "is", result)
		return nil
	}
	tenant := o.tenant()
	if err := ensure(h.fleet, tenant, func() {
		for _, namespace := range o.Namespaces {
			if !slices.Contains(tenant.Spec.Namespaces, namespace) {
				tenant.Spec.Namespaces = append(tenant.Spec.Namespaces, namespace)
			}
		}
		tenant.Spec.Clusters = o.Clusters
	}); err != nil {
		return err
	}
	for _, namespace := range o.namespaces() {
		if err := ensure(h.fleet, namespace, func() {}); err != nil {
			return err
		}
	}
	for _, quota := range o.quotas() {
		if err := ensure(h.fleet, quota, func() { quota.Spec.Overall = o.Quota }); err != nil {
			return err
		}
	}
	for _, binding := range o.bindings() {
		if err := ensure(h.host, binding, func() {}); err != nil {
			return err
		}
	}
	return nil
}
