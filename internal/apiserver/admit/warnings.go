package admit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/plan/affinity"
	"github.com/skein-dev/skein/internal/plan/schedule"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// warningBudget is the most time that computing warnings may add to a write.
const warningBudget = 2 * time.Second

// policyWarnings warns a policy's author about clusters, kinds and templates that the policy names and that do not exist. It
// refuses nothing, since they may be created later.
type policyWarnings struct {
	*admission.Handler
	authorizer authorizer.UnconditionalAuthorizer
	discovery  discovery.DiscoveryInterfaceWithContext
	fleet      metadata.Interface
	skein      versioned.Interface
}

func (p policyWarnings) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	named, ok := referencesOf(a.GetObject())
	if !ok {
		return nil
	}
	if before, ok := referencesOf(a.GetOldObject()); ok && equality.Semantic.DeepEqual(before, named) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, warningBudget)
	defer cancel()
	if err := p.warn(ctx, a, named); err != nil {
		klog.FromContext(ctx).V(2).Info("Gave up checking what a policy names", "policy", klog.KRef(a.GetNamespace(), a.GetName()), "err", err)
	}
	return nil
}

func (p policyWarnings) warn(ctx context.Context, a admission.Attributes, named references) error {
	if len(named.Clusters) > 0 {
		clusters, err := p.fleet.Resource(clusterv1alpha1.SchemeGroupVersion.WithResource("clusters")).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		joined := sets.New[string]()
		for _, cluster := range clusters.Items {
			joined.Insert(cluster.Name)
		}
		for _, cluster := range named.Clusters {
			if !joined.Has(cluster.Name) {
				warning.AddWarning(ctx, "", fmt.Sprintf("%s: no cluster named %q has joined", cluster.Path, cluster.Name))
			}
		}
	}
	if err := p.checkAffinities(ctx, named); err != nil {
		return err
	}
	return p.checkSelectors(ctx, a, named.Selectors)
}

func (p policyWarnings) checkAffinities(ctx context.Context, named references) error {
	if len(named.Stages) == 0 && named.Placement == nil {
		return nil
	}
	clusters, err := p.skein.ClusterV1alpha1().Clusters().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if named.Placement != nil && !slices.ContainsFunc(clusters.Items, func(c clusterv1alpha1.Cluster) bool { return schedule.Matches(named.Placement, &c) }) {
		warning.AddWarning(ctx, "", "spec.placement: matches no cluster, so no cluster is eligible: nothing new is placed, and running copies stay where they are until one matches")
	}
	for i, stage := range named.Stages {
		if selector := affinity.New(stage); !slices.ContainsFunc(clusters.Items, func(c clusterv1alpha1.Cluster) bool { return selector.Matches(&c) }) {
			warning.AddWarning(ctx, "", fmt.Sprintf("%s: matches no cluster, so it tests nothing", field.NewPath("spec", "stages").Index(i)))
		}
	}
	return nil
}
