package placement

import (
	"slices"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/services"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// expose sends a Service to the providers and consumers of its MultiClusterService.
func (p *planner) expose() {
	key := p.Template.Key()
	if !p.Exposures || key.GroupKind() != services.ServiceKind || template.IsSystem(key) {
		return
	}
	service := p.Fleet.Exposure(services.Of(key))
	if service == nil {
		return
	}
	needs := workv1alpha2.BindingSnapshot{Namespace: key.Namespace, Name: key.Name + bindingmeta.ExposureSuffix}
	for _, cluster := range services.RolesOf(service, p.Limit.Allowed(p.Fleet.Clusters())).All() {
		needs.Clusters = append(needs.Clusters, workv1alpha2.TargetCluster{Name: cluster})
	}
	if len(needs.Clusters) == 0 && p.Current != nil { // A typo in a Tenant removes nothing.
		wanted := services.RolesOf(service, p.Fleet.Clusters()).All()
		needs.Clusters = slices.DeleteFunc(slices.Clone(bindingmeta.Exposed(p.Current)), func(c workv1alpha2.TargetCluster) bool { return !slices.Contains(wanted, c.Name) })
	}
	if len(needs.Clusters) > 0 {
		p.spec.RequiredBy = append(p.spec.RequiredBy, needs)
		p.record.Barred = false // A MultiClusterService names its Service, which is consent.
	}
}
