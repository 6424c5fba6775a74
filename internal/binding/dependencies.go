package binding

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/skein-dev/skein/internal/failover"
	"github.com/skein-dev/skein/internal/schedule"
	"github.com/skein-dev/skein/internal/services"
	"github.com/skein-dev/skein/internal/template"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// findDependencies records what must travel with the template. While the template waits for an
// override, so do they: it may be meant for them. Those of an earlier revision stay while it runs.
func (p *planner) findDependencies(ctx context.Context) error {
	if p.awaitsOverrides() {
		return nil
	}
	if !p.Lagging {
		p.record.Dependencies, p.record.Selectors = nil, nil
	}
	if key := p.Template.Key(); key.GroupKind() == services.ImportKind { // without its Service it would do nothing
		if derived := services.DerivedKey(services.Of(key)); !slices.Contains(p.record.Dependencies, derived) {
			p.record.Dependencies = append(p.record.Dependencies, derived)
		}
	}
	if !p.spec.PropagateDeps {
		return nil
	}
	dependencies, err := p.Kind.Dependencies(ctx, p.Template.Unstructured)
	for _, d := range dependencies {
		key := template.NewKey(d.APIVersion, d.Kind, d.Namespace, d.Name)
		if !slices.Contains(p.record.Dependencies, key) {
			p.record.Dependencies = append(p.record.Dependencies, key)
		}
		if d.Name == "" && !slices.Contains(p.record.Selectors[key.String()], d.Selector) {
			if p.record.Selectors == nil {
				p.record.Selectors = map[string][]string{}
			}
			p.record.Selectors[key.String()] = append(p.record.Selectors[key.String()], d.Selector)
		}
	}
	if crd, defined := p.crd(); defined && !slices.Contains(p.record.Dependencies, crd) {
		p.record.Dependencies = append(p.record.Dependencies, crd)
	}
	return err
}

func (p *planner) awaitsOverrides() bool {
	return len(p.record.Awaited(p.Template.GetNamespace(), p.Fleet.OverrideExists)) > 0
}

// crd returns the key of the fleet's CRD for the template's kind, if there is one.
func (p *planner) crd() (template.Key, bool) {
	name := p.Kind.CRD()
	return template.Key{Group: template.CRDKind.Group, Kind: template.CRDKind.Kind, Name: name}, name != ""
}

// Users returns the bindings that depend on a template, by its name or by its labels.
// It is given the bindings whose Record lists a key.
func Users(t *template.Template, listing func(template.Key) []workv1alpha2.Binding) []workv1alpha2.Binding {
	users := slices.Clone(listing(t.Key()))
	for _, b := range listing(shelf(t.Key())) {
		if record := RecordOf(b); record.Selects(t) && !slices.Contains(record.Dependencies, t.Key()) && KeyOf(b) != t.Key() {
			users = append(users, b)
		}
	}
	return users
}

// Awaited returns the dependent overrides that do not exist.
func (r Record) Awaited(namespace string, exists func(namespace, name string) bool) []string {
	return slices.DeleteFunc(slices.Clone(r.DependentOverrides), func(name string) bool { return exists(namespace, name) })
}

// serveUsers sends the template wherever a workload needs it. With no terms of its own, it is
// adopted, preserved, or left to drift if any of them would be.
func (p *planner) serveUsers() {
	p.spec.RequiredBy = nil
	if Reserved(p.Template.Key()) {
		return
	}
	conflict, preserve := policyv1alpha1.ConflictAbort, false
	var onDrift policyv1alpha1.DriftPolicy
	for _, user := range Users(p.Template, p.Fleet.Users) {
		if !p.mayServe(user) {
			continue
		}
		spec := user.GetSpec()
		if holdings := p.neededIn(user); len(holdings) > 0 {
			p.spec.RequiredBy = append(p.spec.RequiredBy, workv1alpha2.BindingSnapshot{
				Namespace: user.GetNamespace(), Name: user.GetName(), Clusters: holdings,
			})
		}
		preserve = preserve || spec.PreserveResourcesOnDeletion
		if spec.ConflictResolution == policyv1alpha1.ConflictOverwrite || spec.ConflictResolution == policyv1alpha1.ConflictAdoptIfIdentical && conflict == policyv1alpha1.ConflictAbort {
			conflict = spec.ConflictResolution
		}
		if spec.DriftPolicy == policyv1alpha1.DriftReport {
			onDrift = spec.DriftPolicy
		}
	}
	slices.SortFunc(p.spec.RequiredBy, func(a, b workv1alpha2.BindingSnapshot) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	if p.Template.Key().GroupKind() == template.CRDKind {
		conflict = policyv1alpha1.ConflictAbort // a member's own CRD serves others too, and is no one resource's to take over
	}
	if p.spec.Placement == nil {
		p.spec.ConflictResolution, p.spec.PreserveResourcesOnDeletion, p.spec.DriftPolicy = conflict, preserve, onDrift
	}
}

// neededIn returns the clusters in which a user needs the template. A divided workload that is scaled to zero has
// none, but its volumes must be there when it returns, even if it then has to wait for room or for an eligible cluster.
// Shares of zero record that. A workload that was running when it lost its last cluster leaves nothing behind.
func (p *planner) neededIn(user workv1alpha2.Binding) []workv1alpha2.TargetCluster {
	spec := user.GetSpec()
	if holdings := failover.Holdings(spec); len(holdings) > 0 || !Divided(spec) {
		return holdings
	}
	var kept []workv1alpha2.TargetCluster
	for _, share := range p.servedIn(user) {
		if spec.Replicas == 0 {
			share.Replicas = 0
		}
		if wasIdle := spec.Replicas > 0 && share.Replicas == 0; !p.departed(share.Name) && (wasIdle || !Homeless(user)) {
			kept = append(kept, share)
		}
	}
	return kept
}

// Homeless reports whether no cluster is eligible for a binding as it now is.
func Homeless(b workv1alpha2.Binding) bool {
	scheduled := meta.FindStatusCondition(b.GetStatus().Conditions, workv1alpha2.ConditionScheduled)
	return scheduled != nil && scheduled.Reason == string(schedule.NoClusterFit) && b.GetStatus().SchedulerObservedGeneration == b.GetGeneration()
}

// servedIn returns the clusters that the stored binding lists for a user.
func (p *planner) servedIn(user workv1alpha2.Binding) []workv1alpha2.TargetCluster {
	if p.Current == nil {
		return nil
	}
	for _, s := range p.Current.GetSpec().RequiredBy {
		if s.Namespace == user.GetNamespace() && s.Name == user.GetName() {
			return s.Clusters
		}
	}
	return nil
}

// mayServe holds a host object to the rule of claims: its editors have not passed the fleet's door,
// so it follows only a policy that is in its namespace, or names it.
func (p *planner) mayServe(user workv1alpha2.Binding) bool {
	namespace := p.Template.GetNamespace()
	if !p.Template.OnHost || namespace == "" {
		return true
	}
	if policy, claimed := p.Policies.Get(RecordOf(user).Policy); claimed {
		return policy.GetNamespace() == namespace ||
			slices.ContainsFunc(policy.GetSpec().ResourceSelectors, func(s policyv1alpha1.ResourceSelector) bool { return s.Namespace == namespace })
	}
	// A frozen workload keeps what it had.
	return len(p.servedIn(user)) > 0
}
