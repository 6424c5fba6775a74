package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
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

// unfold returns the clusters of a user's entry in a dependency's folded list: its own, and those under other users in which it
// needs the dependency too, or did until it was scaled to zero.
func unfold(dependency workv1alpha2.Binding, entry workv1alpha2.BindingSnapshot, user workv1alpha2.Binding) []workv1alpha2.TargetCluster {
	key, record := bindingmeta.KeyOf(dependency), bindingmeta.RecordOf(user)
	reached := sets.New(record.ScaledFrom...)
	for _, share := range bindingmeta.Footprint(user.GetSpec()) {
		reached.Insert(share.Name)
	}
	clusters := slices.Clone(entry.Clusters)
	for _, other := range dependency.GetSpec().RequiredBy {
		for _, share := range other.Clusters {
			if reached.Has(share.Name) && record.Needs(key, share.Name) {
				clusters = append(clusters, share)
			}
		}
	}
	slices.SortFunc(clusters, func(a, b workv1alpha2.TargetCluster) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(clusters, func(a, b workv1alpha2.TargetCluster) bool { return a.Name == b.Name })
}
