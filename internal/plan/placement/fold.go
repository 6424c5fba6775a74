package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// mostRequired is how many clusters spec.requiredBy lists over all its users before it is folded. Unfolded, a Secret that 100
// workloads need in 1,000 clusters would have a binding of megabytes.
const mostRequired = 5000

// fold leaves each cluster only with the first user that needs it, if the list is too long otherwise. It reports whether it did.
func fold(users []workv1alpha2.BindingSnapshot) bool {
	listed := 0
	for _, user := range users {
		listed += len(user.Clusters)
	}
	if listed <= mostRequired {
		return false
	}
	seen := sets.New[string]()
	for i, user := range users {
		users[i].Clusters = nil
		for _, share := range user.Clusters {
			if !seen.Has(share.Name) {
				seen.Insert(share.Name)
				users[i].Clusters = append(users[i].Clusters, share)
			}
		}
	}
	return true
}

// allClusters returns the clusters of a folded list, any of which may be those of any of its users.
func allClusters(users []workv1alpha2.BindingSnapshot) (clusters []workv1alpha2.TargetCluster) {
	for _, user := range users {
		clusters = append(clusters, user.Clusters...)
	}
	slices.SortFunc(clusters, func(a, b workv1alpha2.TargetCluster) int { return cmp.Compare(a.Name, b.Name) })
	// A MultiClusterService's entry is never folded, and so may repeat a cluster.
	return slices.CompactFunc(clusters, func(a, b workv1alpha2.TargetCluster) bool { return a.Name == b.Name })
}
