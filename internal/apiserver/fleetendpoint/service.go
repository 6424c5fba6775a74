package fleetendpoint

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	serviceapi "k8s.io/kubernetes/pkg/api/service"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/registry/core/service"
	"k8s.io/kubernetes/pkg/registry/core/service/portallocator"
	servicestore "k8s.io/kubernetes/pkg/registry/core/service/storage"
)

// Each member allocates its own addresses and ports. A template has a cluster IP only because
// helm waits for one: these are reserved for documentation, and are dropped from the members' copies.
const (
	placeholderIPv4 = "192.0.2.1"
	placeholderIPv6 = "2001:db8::1"
	anyNodePort     = 30000
)

func newServiceStores(options generic.RESTOptionsGetter) (*servicestore.REST, *servicestore.StatusREST, error) {
	// Never asked for a port, but the store cannot be destroyed without it.
	ports, err := portallocator.NewInMemory(utilnet.PortRange{Base: anyNodePort, Size: 1})
	if err != nil {
		return nil, nil, err
	}
	services, status, _, err := servicestore.NewREST(options, core.IPv4Protocol, nil, ports, nil, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	// These hooks allocate, and default the IP families to this server's.
	services.BeginCreate, services.BeginUpdate, services.AfterDelete, services.Decorator = nil, nil, nil, nil
	strategy := serviceStrategy{service.Strategy}
	services.CreateStrategy, services.UpdateStrategy = strategy, strategy
	return services, status, nil
}

type kubeServiceStrategy interface {
	rest.RESTCreateStrategy
	rest.RESTUpdateStrategy
	rest.DeclarativeValidationStrategy
}

// serviceStrategy stands in for the allocators.
type serviceStrategy struct {
	kubeServiceStrategy
}

func (s serviceStrategy) PrepareForCreate(ctx context.Context, obj runtime.Object) {
	fillClusterIPs(&obj.(*core.Service).Spec, core.ServiceSpec{})
	s.kubeServiceStrategy.PrepareForCreate(ctx, obj)
}

func (s serviceStrategy) PrepareForUpdate(ctx context.Context, obj, old runtime.Object) {
	fillClusterIPs(&obj.(*core.Service).Spec, old.(*core.Service).Spec)
	s.kubeServiceStrategy.PrepareForUpdate(ctx, obj, old)
}

func (s serviceStrategy) Validate(ctx context.Context, obj runtime.Object) field.ErrorList {
	return s.kubeServiceStrategy.Validate(ctx, withHealthCheckPort(obj.(*core.Service), anyNodePort))
}

func (s serviceStrategy) ValidateUpdate(ctx context.Context, obj, old runtime.Object) field.ErrorList {
	before := withHealthCheckPort(old.(*core.Service), anyNodePort)
	after := withHealthCheckPort(obj.(*core.Service), cmp.Or(before.Spec.HealthCheckNodePort, anyNodePort))
	return s.kubeServiceStrategy.ValidateUpdate(ctx, after, before)
}

// fillClusterIPs keeps the addresses that a Service had, or gives it a placeholder.
func fillClusterIPs(spec *core.ServiceSpec, old core.ServiceSpec) {
	if spec.Type == core.ServiceTypeExternalName {
		return
	}
	placeholder := placeholderIPv4
	if len(spec.IPFamilies) > 0 && spec.IPFamilies[0] == core.IPv6Protocol {
		placeholder = placeholderIPv6
	}
	spec.ClusterIP = cmp.Or(spec.ClusterIP, old.ClusterIP, placeholder)
	if len(spec.ClusterIPs) == 0 {
		spec.ClusterIPs = []string{spec.ClusterIP}
		if spec.ClusterIP == old.ClusterIP {
			spec.ClusterIPs = old.ClusterIPs
		}
	}
}

// withHealthCheckPort returns the Service as a member would validate it, once it has allocated that port.
func withHealthCheckPort(svc *core.Service, port int32) *core.Service {
	filled := *svc
	if serviceapi.NeedsHealthCheck(svc) {
		filled.Spec.HealthCheckNodePort = cmp.Or(svc.Spec.HealthCheckNodePort, port)
	}
	return &filled
}
