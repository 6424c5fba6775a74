package controller

import (
	"context"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/skein-dev/skein/internal/controller/propagation/quota"
	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/services/crosscluster"
	"github.com/skein-dev/skein/internal/controller/services/serviceimport"
)

// sharing subscribes the enabled controllers for what clusters share, which is Services and quotas.
func (p *process) sharing(h *hubcache.Hub) (controllers []func(context.Context) error, err error) {
	if p.enabled.Has(nameServiceImport) {
		fleet, err := corev1client.NewForConfig(p.config.Fleet)
		if err != nil {
			return nil, err
		}
		controllers = append(controllers, serviceimport.New(h, fleet).Run)
	}
	if p.enabled.Has(nameEndpointSlice) {
		controllers = append(controllers, crosscluster.NewImportDispatch(h).Run)
	}
	if p.enabled.Has(nameMultiClusterService) {
		controllers = append(controllers, crosscluster.NewService(h).Run)
	}
	if p.enabled.Has(nameEndpointSliceDispatch) {
		controllers = append(controllers, crosscluster.NewServiceDispatch(h).Run)
	}
	if p.enabled.Has(nameQuotaSync) {
		controllers = append(controllers, quota.NewSync(h).Run)
	}
	if p.enabled.Has(nameQuotaStatus) {
		controllers = append(controllers, quota.NewStatus(h).Run)
	}
	return controllers, nil
}
