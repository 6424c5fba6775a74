package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/failover"
	"github.com/skein-dev/skein/internal/plan/rollout"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// observeClusters finds the state of the workloads in each cluster, judged against the revision that status gives the cluster.
func (r *Reconciler) observeClusters(ctx context.Context, status *fleetv1alpha1.RolloutStatus, workloads []workload) (rollout.Input, error) {
	in := rollout.Input{Status: status, Disturb: r.budgets(workloads)}
	clusters := map[string]*rollout.Cluster{}
	for _, w := range workloads {
		if w.Newest() == nil {
			continue
		}
		proven, err := w.matches(ctx, status.GoodRevision, "")
		if err != nil {
			return in, err
		}
		in.Unproven = in.Unproven || !proven && (w.binding != nil || !w.Template.Deleted)
		if owner, owned := helm.Owner(w.Template.Unstructured); owned && !proven {
			in.Releases = append(in.Releases, owner)
		}
		works := map[string]*workv1alpha1.Work{}
		for _, work := range r.hub.WorksOf(w.Template.Key()) {
			works[workmeta.ClusterOf(work)] = work
		}
		for _, target := range bindingmeta.Targets(w.binding) {
			cluster := r.hub.Cluster(target.Cluster)
			if target.Frozen || cluster == nil || cluster.DeletionTimestamp != nil {
				continue
			}
			if clusters[cluster.Name] == nil {
				clusters[cluster.Name] = &rollout.Cluster{Cluster: cluster, Leaving: true}
			}
			if err := w.addTo(ctx, clusters[cluster.Name], status, target, works[cluster.Name]); err != nil {
				return in, err
			}
		}
	}
	for _, c := range clusters {
		c.Problem = cmp.Or(staleReason(c.Cluster), c.Problem)
		in.Clusters = append(in.Clusters, *c)
	}
	return in, nil
}

// matches is Track.Matches, except that a Job which has succeeded everywhere, or is abandoned, leaves nothing to roll out.
func (w workload) matches(ctx context.Context, revision int64, cluster string) (bool, error) {
	if w.succeeded() || w.Abandoned() {
		return true, nil
	}
	matches, err := w.Matches(ctx, revision, cluster)
	return matches, w.blame(err)
}

// staleReason returns why a cluster's last reports cannot be trusted, or "" if they can.
func staleReason(cluster *clusterv1alpha1.Cluster) string {
	switch {
	case clustermeta.Unserved(cluster): // No controller probes the cluster, so its Ready condition stays as it was.
		return "no controller selects the cluster"
	case !meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ConditionReady):
		return "the cluster is not ready"
	}
	return ""
}

// addTo adds the state of the workload's copy in one cluster to c.
func (w workload) addTo(ctx context.Context, c *rollout.Cluster, status *fleetv1alpha1.RolloutStatus, target bindingmeta.Target, work *workv1alpha1.Work) error {
	if target.Leaving {
		return nil
	}
	c.Leaving = false
	for _, revision := range []int64{rollout.RevisionOf(status, c.Name), status.GoodRevision} {
		current, err := w.matches(ctx, revision, c.Name)
		if err != nil {
			return err
		}
		c.Changed = c.Changed || !current
	}
	problem, final := w.Problem(work, status, target)
	if item := bindingmeta.ItemOf(w.binding.GetStatus(), c.Name); problem == "" && work != nil && item.HealthReason == workv1alpha2.HealthReasonDependency {
		problem = "is not ready: " + item.HealthMessage
	}
	if problem != "" && (c.Problem == "" || final && !c.Final) {
		c.Final = final
		c.Problem = w.Template.Key().Title() + " " + problem
		if why := tenancy.Outside(w.binding, c.Name); why != "" {
			c.Problem += ": " + why
		} else if rendered := meta.FindStatusCondition(w.binding.GetStatus().Conditions, bindingmeta.ConditionRendered); rendered != nil && rendered.Status == metav1.ConditionFalse {
			c.Problem += ": " + rendered.Message
		}
		c.Problem = fmt.Sprintf("%.300s", c.Problem) // The policy's status has one such message for each cluster.
	}
	return nil
}

// budgets returns the function for rollout.Input.Disturb, which checks the workloads' disruption budgets. Updating any one
// template in a cluster counts as a disruption of every workload there.
func (r *Reconciler) budgets(workloads []workload) func(string) string {
	type limit struct {
		*failover.Budget
		of       template.Key
		clusters sets.Set[string]
	}
	var limits []limit
	clusters := r.hub.Clusters.All()
	slices.SortFunc(clusters, func(a, b *clusterv1alpha1.Cluster) int { return strings.Compare(a.Name, b.Name) })
	for _, w := range workloads {
		if w.binding == nil {
			continue
		}
		if spec := w.binding.GetSpec(); spec.DisruptionBudget != nil {
			l := limit{failover.BudgetOf(w.binding, clusters, r.hub.Limit(w.Template.GetNamespace())), w.Template.Key(), sets.New[string]()}
			for _, share := range spec.Clusters {
				l.clusters.Insert(share.Name)
			}
			limits = append(limits, l)
		}
	}
	return func(cluster string) string {
		for _, l := range limits {
			if l.clusters.Has(cluster) && !l.Take(cluster) {
				return l.of.Title() + ": " + l.String()
			}
		}
		return ""
	}
}
