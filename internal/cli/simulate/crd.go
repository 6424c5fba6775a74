package simulate

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// install adds a CRD's kind to the APIs of the clusters that get the CRD, as their status will soon report.
func (s *Snapshot) install(t *template.Template, targets []bindingmeta.Target) error {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(t.Object, &crd); err != nil {
		return err
	}
	resource := clusterv1alpha1.APIResource{Name: crd.Spec.Names.Plural, Kind: crd.Spec.Names.Kind}
	for i, cluster := range s.clusters {
		if !slices.ContainsFunc(targets, func(t bindingmeta.Target) bool { return t.Cluster == cluster.Name }) {
			continue
		}
		s.clusters[i] = cluster.DeepCopy()
		for _, version := range crd.Spec.Versions {
			if version.Served {
				serve(s.clusters[i], crd.Spec.Group+"/"+version.Name, resource)
			}
		}
	}
	return nil
}

func serve(cluster *clusterv1alpha1.Cluster, groupVersion string, resource clusterv1alpha1.APIResource) {
	apis := &cluster.Status.APIEnablements
	i := slices.IndexFunc(*apis, func(api clusterv1alpha1.APIEnablement) bool { return api.GroupVersion == groupVersion })
	if i < 0 {
		i, *apis = len(*apis), append(*apis, clusterv1alpha1.APIEnablement{GroupVersion: groupVersion})
	}
	(*apis)[i].Resources = append((*apis)[i].Resources, resource)
}
