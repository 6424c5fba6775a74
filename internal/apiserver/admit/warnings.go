package admit

import (
	"cmp"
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

	"github.com/skein-dev/skein/internal/apiserver/teams"
	"github.com/skein-dev/skein/internal/plan/affinity"
	"github.com/skein-dev/skein/internal/plan/schedule"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// policyWarnings warns a policy's author about clusters, kinds and templates that the policy names and that do not exist, or are
// outside its Tenant. It refuses nothing, since that may change.
type policyWarnings struct {
	*admission.Handler
	authorizer authorizer.UnconditionalAuthorizer
	discovery  discovery.DiscoveryInterfaceWithContext
	fleet      metadata.Interface
	skein      versioned.Interface
	tenants    *teams.Directory
	budget     time.Duration
}

func (p policyWarnings) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	named, ok := referencesOf(a.GetObject())
	if !ok {
		return nil
	}
	if before, ok := referencesOf(a.GetOldObject()); ok && equality.Semantic.DeepEqual(before, named) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.budget)
	defer cancel()
	if err := p.warn(ctx, a, named); err != nil {
		klog.FromContext(ctx).V(2).Info("Gave up checking what a policy names", "policy", klog.KRef(a.GetNamespace(), a.GetName()), "err", err)
		why := "the fleet could not be read"
		if ctx.Err() != nil {
			why = "that took more than " + p.budget.String()
		}
		warning.AddWarning(ctx, "", "the clusters and templates that this names were not all checked, because "+why+": some warnings may be missing")
	}
	return nil
}

func (p policyWarnings) warn(ctx context.Context, a admission.Attributes, named references) error {
	if len(named.Clusters) > 0 || len(named.Stages) > 0 || named.Placement != nil || named.Granted != nil {
		limits, err := p.limitsOf(ctx, a.GetNamespace(), named.Selectors)
		if err != nil {
			return err
		}
		list, err := p.skein.ClusterV1alpha1().Clusters().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, limit := range limits { // The server drops a warning that is repeated.
			clusters := limit.Allowed(tenancy.Pointers(list.Items))
			checkNames(ctx, named.Clusters, clusters, limit)
			checkAffinities(ctx, named, clusters, limit)
		}
	}
	return p.checkSelectors(ctx, a, named.Selectors)
}

// limitsOf returns the limit of a policy's namespace. For a cluster-scoped policy it returns those of the namespaces that its
// selectors name, and no limit for a selector that names none.
func (p policyWarnings) limitsOf(ctx context.Context, namespace string, selectors []policyv1alpha1.ResourceSelector) (limits []tenancy.Limit, _ error) {
	namespaces := sets.New[string]()
	for _, s := range selectors {
		namespaces.Insert(cmp.Or(namespace, s.Namespace))
	}
	if len(selectors) == 0 {
		namespaces.Insert(namespace)
	}
	rules, err := p.tenants.Rules(ctx)
	for _, name := range sets.List(namespaces) {
		limits = append(limits, p.tenants.Limit(rules, name))
	}
	return limits, err
}

// checkNames does not tell a team whether a cluster that is not theirs exists.
func checkNames(ctx context.Context, named []clusterReference, allowed []*clusterv1alpha1.Cluster, limit tenancy.Limit) {
	names := sets.New[string]()
	for _, cluster := range allowed {
		names.Insert(cluster.Name)
	}
	for _, cluster := range named {
		switch {
		case names.Has(cluster.Name):
		case !limit.Limits():
			warning.AddWarning(ctx, "", fmt.Sprintf("%s: no cluster named %q has joined", cluster.Path, cluster.Name))
		case !cluster.Excluded:
			warning.AddWarning(ctx, "", fmt.Sprintf("%s: nothing is sent to %q, because %s", cluster.Path, cluster.Name, limit.Why()))
		}
	}
}

func checkAffinities(ctx context.Context, named references, clusters []*clusterv1alpha1.Cluster, limit tenancy.Limit) {
	const nothingMoves = "nothing new is placed, and running copies stay where they are until one matches"
	within := ""
	if limit.Limits() {
		within = " (" + limit.Summary() + ")"
	}
	if named.Placement != nil && !slices.ContainsFunc(clusters, func(c *clusterv1alpha1.Cluster) bool { return schedule.Matches(named.Placement, c) }) {
		warning.AddWarning(ctx, "", "spec.placement: matches no cluster"+within+", so no cluster is eligible: "+nothingMoves)
	}
	if named.Granted != nil && !slices.ContainsFunc(clusters, affinity.New(named.Granted).Matches) {
		warning.AddWarning(ctx, "", "spec.clusters: matches no cluster: unless another Tenant gives its namespaces one, "+nothingMoves)
	}
	for i, stage := range named.Stages {
		if !slices.ContainsFunc(clusters, affinity.New(stage).Matches) {
			warning.AddWarning(ctx, "", fmt.Sprintf("%s: matches no cluster%s, so it tests nothing", field.NewPath("spec", "stages").Index(i), within))
		}
	}
}
