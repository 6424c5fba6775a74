package endpoints

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/services"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Route says which clusters provide a Service's endpoints, and which receive them.
type Route struct {
	// Owner is the owner of the resulting Works: the MultiClusterService or the ServiceImport.
	Owner template.Key
	// Providers are the clusters whose reports count.
	Providers []string
	// Consumers has, for each cluster that receives the endpoints, the Work of the Service that they are attached to.
	Consumers []*workv1alpha1.Work
}

// Works returns a Work for each reported slice and each consumer.
func (r Route) Works(reports []*workv1alpha1.Work) (works []*workv1alpha1.Work) {
	imported := r.Owner.GroupKind() == services.ImportKind
	service, prefix := r.Owner.Name, ""
	if imported {
		service, prefix = services.DerivedKey(services.Of(r.Owner)).Name, "imported-"
	}
	for _, report := range reports {
		provider, reported := workmeta.ClusterOf(report), workmeta.OnlyObject[discoveryv1.EndpointSlice](report)
		if reported == nil || !slices.Contains(r.Providers, provider) {
			continue
		}
		slice := portable(reported, r.Owner.Namespace)
		slice.Name = prefix + provider + "-" + slice.Name
		if len(validation.IsDNS1123Subdomain(slice.Name)) > 0 {
			slice.Name = bindingmeta.HashedName(slice.Name, template.Key{Name: slice.Name})
		}
		for _, consumer := range r.Consumers {
			cluster := workmeta.ClusterOf(consumer)
			if cluster == provider && !imported {
				continue // the provider's Service already has the original slice
			}
			slice.Labels = map[string]string{
				discoveryv1.LabelServiceName: service, discoveryv1.LabelManagedBy: fleetv1alpha1.GroupName, mcsv1beta1.LabelSourceCluster: provider,
			}
			if imported {
				slice.Labels[mcsv1beta1.LabelServiceName] = r.Owner.Name
			}
			if headless(consumer) {
				slice.Labels[corev1.IsHeadlessService] = ""
			}
			works = append(works, workmeta.AddManifest(workmeta.NewOwned(r.Owner, cluster, slice.Name), slice))
		}
	}
	return works
}
