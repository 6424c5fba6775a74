package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/render"
	"github.com/skein-dev/skein/internal/plan/rollout"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Cluster explains the outcome in one cluster.
type Cluster struct {
	Name string `json:"name"`
	// Chosen is true if the cluster should have a copy. Reason says why, or why not.
	Chosen bool   `json:"chosen"`
	Reason string `json:"reason"`
	// Replicas is its share. Kinds without replicas have none.
	Replicas int32 `json:"replicas,omitempty"`
	// MemberReplicas is what its copy asks for in the member, if that is not the share.
	MemberReplicas *int32                      `json:"memberReplicas,omitempty"`
	Overrides      []render.Applied            `json:"overrides,omitempty"`
	Health         workv1alpha2.ResourceHealth `json:"health,omitempty"`
	// HealthReason says in one word why the copy is not healthy.
	HealthReason string `json:"healthReason,omitempty"`
	// Removal says what becomes of the copy in a cluster that has one and is not chosen.
	Removal *removal.Decision `json:"removal,omitempty"`
	// Problems say what has gone wrong, so that its copy is missing, out of date or unhealthy.
	Problems []string `json:"problems,omitempty"`
	// Waits say why its copy is out of date as planned, or has yet to arrive.
	Waits []string `json:"waits,omitempty"`

	// unrendered is true if an override fails for it, and stale if its copy cannot be delivered.
	unrendered, stale bool
}

// rows are the Clusters of an explanation by name. The method of adds a missing one.
type rows map[string]*Cluster

func (r rows) of(name string) *Cluster {
	if r[name] == nil {
		r[name] = &Cluster{Name: name}
	}
	return r[name]
}

func (c *Cluster) problem(text string) {
	if text != "" && !slices.Contains(c.Problems, text) {
		c.Problems = append(c.Problems, text)
	}
}

func (c *Cluster) wait(text string) { c.Waits = append(c.Waits, text) }

func (s subject) clusters() []Cluster {
	r := rows{}
	for _, cluster := range s.fleet.Clusters() {
		r.of(cluster.Name)
	}
	s.addChoices(r)
	s.addCopies(r)
	s.addRemovals(r)
	for i, report := range s.stored.GetStatus().AggregatedStatus {
		s.addReport(r.of(report.ClusterName), &s.stored.GetStatus().AggregatedStatus[i])
	}
	clusters := make([]Cluster, 0, len(r))
	for _, name := range slices.Sorted(maps.Keys(r)) {
		r[name].Reason = cmp.Or(r[name].Reason, s.fleet.WhyOutside(s.key, name), s.whyNot())
		if decision := r[name].Removal; decision != nil {
			r[name].Reason += "; its copy " + decision.String()
		}
		clusters = append(clusters, *r[name])
	}
	return clusters
}

func (s subject) addChoices(r rows) {
	b := s.placement.Binding
	if b == nil {
		return
	}
	reasons := map[string][]string{}
	for _, share := range b.GetSpec().Clusters {
		reasons[share.Name] = []string{s.whyPlaced()}
	}
	if result := s.placement.Schedule; result != nil {
		for _, verdict := range result.Verdicts() {
			r.of(verdict.Cluster).Reason = verdict.Reason
			if verdict.Chosen {
				reasons[verdict.Cluster] = []string{verdict.Reason}
			}
		}
	}
	for _, task := range b.GetSpec().GracefulEvictionTasks {
		why := fmt.Sprintf("it is being evicted (%s): %s", task.Reason, task.Message)
		reasons[task.FromCluster], r.of(task.FromCluster).Reason = append(reasons[task.FromCluster], why), why
	}
	for _, user := range s.fleet.Users(s.key) {
		for _, share := range bindingmeta.Footprint(user.GetSpec()) {
			reasons[share.Name] = append(reasons[share.Name], bindingmeta.KeyOf(user).Title()+" needs it there")
		}
	}
	for _, share := range bindingmeta.Exposed(b) {
		reasons[share.Name] = append(reasons[share.Name], "its MultiClusterService has a provider or consumer there")
	}
	for _, target := range bindingmeta.Targets(b) {
		if len(reasons[target.Cluster]) == 0 {
			reasons[target.Cluster] = []string{"it is kept for a workload that has no replicas now"}
		}
		c := r.of(target.Cluster)
		c.Chosen, c.Replicas, c.Health = true, target.Replicas, workv1alpha2.ResourceUnknown
		c.Reason = bindingmeta.Abridge(reasons[target.Cluster])
		if bindingmeta.Suspended(b.GetSpec(), target.Cluster) {
			c.Reason += "; dispatching to it is suspended"
		}
	}
}

// whyPlaced is the reason for a share on which Skein's scheduler gave no verdict.
func (s subject) whyPlaced() string {
	b := s.placement.Binding
	switch scheduler := b.GetSpec().SchedulerName; {
	case !bindingmeta.RecordOf(b).Claimed():
		return "it had a copy when the last policy stopped claiming it"
	case scheduler != policyv1alpha1.DefaultSchedulerName:
		return "the scheduler " + scheduler + " chose it"
	default:
		return "the binding places it there"
	}
}

// whyNot is the reason for a cluster without a share, on which Skein's scheduler gave no verdict.
func (s subject) whyNot() string {
	b := s.placement.Binding
	switch {
	case b == nil || !bindingmeta.RecordOf(b).Claimed():
		return "no policy claims the template, and no workload there needs it"
	case b.GetSpec().Placement != nil && b.GetSpec().SchedulerName != policyv1alpha1.DefaultSchedulerName:
		return "the scheduler " + b.GetSpec().SchedulerName + " has not chosen it"
	case bindingmeta.OverQuota(b):
		return "the template waits for quota"
	default:
		return "the template is not scheduled"
	}
}

func (s subject) addCopies(r rows) {
	for _, step := range s.dispatch.Steps {
		c := r.of(step.Cluster)
		c.Overrides = step.Applied
		c.problem(step.Outside)
		if step.Err != nil {
			c.unrendered = true
			c.problem("An override failed, so nothing new is sent: " + step.Err.Error())
		}
	}
	for _, name := range s.behind {
		c, at := r.of(name), "an earlier revision"
		if s.rollout != nil {
			at = fmt.Sprint("revision ", rollout.RevisionOf(s.rollout.GetStatus(), name))
		}
		c.Overrides = nil // Those of the template as it is now have not reached it.
		c.wait("A rollout keeps it at " + at)
	}
	// Prefer the overrides that a stored Work records: its copy may be frozen, or behind in a rollout.
	for _, work := range s.works {
		c := r.of(workmeta.ClusterOf(work))
		c.Overrides = render.AppliedTo(work.Annotations)
		if !c.Chosen && workmeta.Retained(work) == "" {
			c.problem("Its copy has yet to be removed")
		}
		if delivery := workmeta.DeliveryOf(work); delivery.Refused() {
			c.stale = delivery.State != workmeta.Drifted
			c.problem(delivery.Message)
		}
	}
}

func (s subject) addRemovals(r rows) {
	for _, step := range s.dispatch.Steps {
		r.of(step.Cluster).Removal = step.Decision
	}
	// Prefer the binding's status. It includes the member's report of what still uses a copy, and is available to a user who may
	// not read Works.
	for _, retained := range s.stored.GetStatus().RetainedCopies {
		if c := r.of(retained.ClusterName); !c.Chosen {
			c.problem(tenancy.Outside(s.stored, c.Name))
			c.Removal = &removal.Decision{Action: removal.Keep, Why: retained.Message}
		}
	}
}
