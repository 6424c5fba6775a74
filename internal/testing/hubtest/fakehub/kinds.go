package fakehub

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// servedKinds has a line for each version of a group. A star marks a kind without namespaces.
// Gadget stands for a custom resource, and has a scale subresource for its spec.size. Widget is one without.
const servedKinds = `
v1 ConfigMap Endpoints Event *Namespace *Node PersistentVolumeClaim Pod ResourceQuota Secret Service ServiceAccount
apps/v1 Deployment
autoscaling/v2 HorizontalPodAutoscaler
certificates.k8s.io/v1 *CertificateSigningRequest
coordination.k8s.io/v1 Lease
discovery.k8s.io/v1 EndpointSlice
rbac.authorization.k8s.io/v1 *ClusterRole *ClusterRoleBinding RoleBinding
apiextensions.k8s.io/v1 *CustomResourceDefinition
multicluster.x-k8s.io/v1alpha1 ClusterProfile
multicluster.x-k8s.io/v1beta1 ServiceExport ServiceImport
example.com/v1 Gadget Widget
apps.karmada.io/v1alpha1 *WorkloadRebalancer
autoscaling.karmada.io/v1alpha1 CronFederatedHPA FederatedHPA
cluster.karmada.io/v1alpha1 *Cluster
networking.karmada.io/v1alpha1 MultiClusterService
policy.karmada.io/v1alpha1 PropagationPolicy *ClusterPropagationPolicy OverridePolicy *ClusterOverridePolicy *ClusterTaintPolicy FederatedResourceQuota
remedy.karmada.io/v1alpha1 *Remedy
work.karmada.io/v1alpha1 Work
work.karmada.io/v1alpha2 ResourceBinding *ClusterResourceBinding
fleet.skein.dev/v1alpha1 *Fleet *Tenant RolloutPolicy *ClusterRolloutPolicy RolloutSnapshot *ClusterRolloutSnapshot`

// resources is the discovery document of each group version.
var resources = func() map[string][]metav1.APIResource {
	all := map[string][]metav1.APIResource{}
	for line := range strings.Lines(strings.TrimSpace(servedKinds)) {
		words := strings.Fields(line)
		for _, word := range words[1:] {
			kind, clusterScoped := strings.CutPrefix(word, "*")
			plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
			all[words[0]] = append(all[words[0]], metav1.APIResource{
				Name: plural.Resource, Kind: kind, Namespaced: !clusterScoped, Verbs: []string{"create", "get", "list", "watch", "update", "patch", "delete"},
			})
		}
	}
	return all
}()

// kindOf returns "" for a resource that is not served.
func kindOf(groupVersion, resource string) string {
	i := slices.IndexFunc(resources[groupVersion], func(r metav1.APIResource) bool { return r.Name == resource })
	if i < 0 {
		return ""
	}
	return resources[groupVersion][i].Kind
}

// describe answers a request that is for no resource, or returns nil.
func describe(path string) any {
	switch path {
	case "/readyz":
		return "ok"
	case "/version":
		return map[string]string{"gitVersion": "v1.34.0"}
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}
	case "/apis":
		return groups()
	}
	groupVersion := strings.TrimPrefix(strings.TrimPrefix(path, "/apis/"), "/api/")
	if resources[groupVersion] == nil {
		return nil
	}
	return metav1.APIResourceList{GroupVersion: groupVersion, APIResources: resources[groupVersion]}
}

func groups() (list metav1.APIGroupList) {
	for _, groupVersion := range slices.Sorted(maps.Keys(resources)) {
		group, version, named := strings.Cut(groupVersion, "/")
		if !named {
			continue
		}
		served := metav1.GroupVersionForDiscovery{GroupVersion: groupVersion, Version: version}
		if len(list.Groups) == 0 || list.Groups[len(list.Groups)-1].Name != group {
			list.Groups = append(list.Groups, metav1.APIGroup{Name: group, PreferredVersion: served})
		}
		last := &list.Groups[len(list.Groups)-1]
		last.Versions = append(last.Versions, served)
	}
	return list
}
