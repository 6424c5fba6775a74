package dispatch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/removal"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Departure is a template that has a copy in a cluster that is leaving the fleet.
type Departure struct {
	Cluster *clusterv1alpha1.Cluster
	Binding workv1alpha2.Binding
	// Policy is the one that claims the template.
	Policy policyv1alpha1.Propagator
	// Works are all the template's.
	Works []*workv1alpha1.Work
}

// Obstacle says why the copy must not be removed yet, or returns "". The rule is that of a move: where dispatching is suspended, a
// divided template waits for every new share, and a duplicated one unless some other cluster has it or can be sent it.
func (d Departure) Obstacle() string {
	spec, key := d.Binding.GetSpec(), bindingmeta.KeyOf(d.Binding)
	if spec.Suspension == nil && d.Policy.GetSpec().Suspension == nil {
		return ""
	}
	works := map[string]*workv1alpha1.Work{}
	for _, work := range d.Works {
		if workmeta.HasActiveCopy(work) {
			works[workmeta.ClusterOf(work)] = work
		}
	}
	own := works[d.Cluster.Name]
	if own == nil || interpreter.Ended(key.GroupKind(), own.Status.ManifestStatuses[0].Status) ||
		Decide(own, key.GroupKind(), Context{Cause: removal.ClusterLeaving, Cluster: d.Cluster, Preserve: spec.PreserveResourcesOnDeletion}).Action != removal.Remove {
		return ""
	}
	if slices.ContainsFunc(bindingmeta.Footprint(spec), func(share workv1alpha2.TargetCluster) bool { return share.Name == d.Cluster.Name }) {
		return key.Title() + " has yet to be scheduled elsewhere, and its policy has a suspension"
	}
	divided := bindingmeta.Divided(spec) && spec.Replicas > 0
	var unsent []string
	for _, share := range spec.Clusters {
		if work := works[share.Name]; bindingmeta.Suspended(spec, share.Name) && (work == nil || divided && !runsShare(work, share)) {
			unsent = append(unsent, share.Name)
		}
	}
	if len(unsent) == 0 || !divided && len(unsent) < len(spec.Clusters) {
		return ""
	}
	return fmt.Sprintf("%s moves to %s, where its policy %s suspends dispatching", key.Title(), strings.Join(unsent, " and "), d.Policy.GetName())
}

// runsShare reports whether a Work's copy is known to have a share's replicas.
func runsShare(work *workv1alpha1.Work, share workv1alpha2.TargetCluster) bool {
	origin, _ := workmeta.OriginOf(work)
	return origin.Replicas >= share.Replicas && workmeta.DeliveryOf(work).Applied()
}
