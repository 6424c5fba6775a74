// Package rolloutpolicy stores RolloutPolicies and ClusterRolloutPolicies, and serves their approval subresource.
// It reads no other object.
package rolloutpolicy

import (
	"cmp"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type policy = fleetv1alpha1.Rollout

var rules = store.Rules[policy, fleetv1alpha1.RolloutSpec, fleetv1alpha1.RolloutStatus]{
	Spec:           policy.GetSpec,
	Status:         policy.GetStatus,
	FirstStatus:    fleetv1alpha1.RolloutStatus{ObservedGeneration: store.Unobserved},
	Validate:       policyvalidation.ValidateRollout,
	ValidateStatus: policyvalidation.ValidateRolloutStatus,
	Warnings:       policyvalidation.RolloutWarnings,
	Columns: []store.Column[policy]{
		store.Text("Revision", "The newest revision.",
			func(p policy) string { return strconv.FormatInt(p.GetStatus().Revision, 10) }),
		store.Text("Phase", "How far it has come.",
			func(p policy) string { return cmp.Or(string(p.GetStatus().Phase), store.Empty) }),
		store.Text("Stage", "The stage that is running, awaits approval or failed.",
			func(p policy) string { return cmp.Or(p.GetStatus().Stage, store.Empty) }),
		store.Text("Updated", "How many of the clusters that it changes have passed.", updated),
		store.Age[policy](),
		store.Text("Message", "What the rollout waits for, or why it failed.",
			func(p policy) string { return cmp.Or(p.GetStatus().Message, store.Empty) }).Wide(),
	},
}

func updated(p policy) string {
	count := map[fleetv1alpha1.RolloutClusterPhase]int{}
	for _, cluster := range p.GetStatus().Clusters {
		count[cluster.Phase]++
	}
	return fmt.Sprintf("%d/%d", count[fleetv1alpha1.ClusterUpdated], len(p.GetStatus().Clusters)-count[fleetv1alpha1.ClusterSkipped])
}

// NewStorage returns the storage of both kinds, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	namespaced, clusterScoped, err := store.NewPair(scheme, getter,
		store.Kind[policy]{Object: &fleetv1alpha1.RolloutPolicy{}, List: &fleetv1alpha1.RolloutPolicyList{}},
		store.Kind[policy]{Object: &fleetv1alpha1.ClusterRolloutPolicy{}, List: &fleetv1alpha1.ClusterRolloutPolicyList{}},
		store.Names{
			Plural:     fleetv1alpha1.Resource("rolloutpolicies"),
			Singular:   "rolloutpolicy",
			Short:      []string{"rop"},
			Categories: []string{store.Category},
		}, rules)
	if err != nil {
		return nil, err
	}
	paths := store.Paths(namespaced, clusterScoped)
	paths["rolloutpolicies/approval"] = approval.AddTo(namespaced)
	paths["clusterrolloutpolicies/approval"] = approval.AddTo(clusterScoped)
	return paths, nil
}
