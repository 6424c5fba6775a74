package placement

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/services"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// findDependencies records the templates that must be sent wherever this template goes.
//
// It changes nothing while a dependent override is missing, because that override may be meant for one of the dependencies. The
// dependencies of an earlier revision stay on the list for as long as some member may still run that revision.
func (p *planner) findDependencies(ctx context.Context) error {
	if p.awaitsOverrides() {
		return nil
	}
	if !p.Lagging {
		p.record.Dependencies, p.record.Selectors, p.record.NeededIn = nil, nil, nil
	}
	var named []interpreter.Dependency
	var err error
	if p.spec.PropagateDeps {
		named, err = p.Kind.Dependencies(ctx, p.Template.Unstructured)
		named = slices.Concat(named, p.namedByEarlierRevisions(ctx))
	}
	p.recordDependencies(named)
	return err
}

// namedByEarlierRevisions returns what the copies refer to that a rollout keeps at an earlier revision, or has returned to one.
func (p *planner) namedByEarlierRevisions(ctx context.Context) (named []interpreter.Dependency) {
	if !p.Template.Staged {
		return nil
	}
	works, _ := p.Fleet.Works(p.Template.Key())
	read := sets.New[string]()
	for _, work := range works {
		if origin, _ := workmeta.OriginOf(work); origin.Behind && workmeta.Active(work) && !read.Has(origin.Snapshot) {
			read.Insert(origin.Snapshot)
			theirs, _ := DependenciesOfWork(ctx, p.Kind, work) // A script that fails on an old Work must not hold up an edit.
			named = append(named, theirs...)
		}
	}
	slices.SortFunc(named, func(a, b interpreter.Dependency) int { return a.Key().Compare(b.Key()) })
	return named
}

// recordDependencies adds to the record what the template names, and what its kind needs.
func (p *planner) recordDependencies(named []interpreter.Dependency) {
	add := func(key template.Key) {
		if !slices.Contains(p.record.Dependencies, key) {
			p.record.Dependencies = append(p.record.Dependencies, key)
		}
	}
	if key := p.Template.Key(); key.GroupKind() == services.ImportKind { // an import needs its derived Service
		add(services.DerivedKey(services.Of(key)))
	}
	for _, d := range named {
		add(d.Key())
		if key := d.Key().String(); d.Name == "" && !slices.Contains(p.record.Selectors[key], d.Selector) {
			if p.record.Selectors == nil {
				p.record.Selectors = map[string][]string{}
			}
			p.record.Selectors[key] = append(p.record.Selectors[key], d.Selector)
		}
	}
	if crd, defined := p.crd(); defined && p.sendsCRD() {
		add(crd)
	}
	for _, crd := range p.releaseCRDs() {
		add(crd)
	}
}

func (p *planner) awaitsOverrides() bool {
	return len(p.record.Awaited(p.Template.GetNamespace(), p.Fleet.OverrideExists)) > 0
}

// crd returns the key of the fleet's CRD for the template's kind, if there is one.
func (p *planner) crd() (template.Key, bool) {
	name := p.Kind.CRD()
	return template.Key{Group: template.CRDKind.Group, Kind: template.CRDKind.Kind, Name: name}, name != ""
}

// Users returns the bindings that depend on a template, by its name or by its labels. The function listing must return the
// bindings that have a given key in their Record's Dependencies.
func Users(t *template.Template, listing func(template.Key) []workv1alpha2.Binding) []workv1alpha2.Binding {
	users := slices.Clone(listing(t.Key()))
	for _, b := range listing(bindingmeta.KindAndNamespace(t.Key())) {
		if record := bindingmeta.RecordOf(b); record.Selects(t) && !slices.Contains(record.Dependencies, t.Key()) && bindingmeta.KeyOf(b) != t.Key() {
			users = append(users, b)
		}
	}
	return users
}

// setRequiredBy lists in spec.requiredBy the workloads that depend on the template, so that it is sent to their clusters. A
// template with no policy of its own also takes three settings from those workloads: it is adopted, preserved on deletion, or
// allowed to drift if any one of them is.
func (p *planner) setRequiredBy() {
	p.spec.RequiredBy, p.record.Barred, p.record.Folded = nil, false, false
	if template.IsSystem(p.Template.Key()) {
		return
	}
	conflict, preserve := policyv1alpha1.ConflictAbort, false
	var onDrift policyv1alpha1.DriftPolicy
	var followed bool
	for _, user := range Users(p.Template, p.Fleet.Users) {
		var clusters []workv1alpha2.TargetCluster
		if p.mayFollow(user) {
			clusters, followed = p.neededIn(user), true
		} else if clusters = p.keptFor(user); len(clusters) == 0 {
			continue
		}
		spec := user.GetSpec()
		if clusters = p.withinLimitOf(user, clusters); len(clusters) > 0 {
			p.spec.RequiredBy = append(p.spec.RequiredBy, workv1alpha2.BindingSnapshot{
				Namespace: user.GetNamespace(), Name: user.GetName(), Clusters: clusters,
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
	p.record.Barred = len(p.spec.RequiredBy) > 0 && !followed && !p.record.Claimed()
	slices.SortFunc(p.spec.RequiredBy, func(a, b workv1alpha2.BindingSnapshot) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	p.record.Folded = fold(p.spec.RequiredBy)
	if p.Template.Key().GroupKind() == template.CRDKind {
		conflict = policyv1alpha1.ConflictAbort // a member's own CRD may serve other resources, so no single one may take it over
	}
	if p.spec.Placement == nil {
		p.spec.ConflictResolution, p.spec.PreserveResourcesOnDeletion, p.spec.DriftPolicy = conflict, preserve, onDrift
	}
}

// neededIn returns the clusters in which a dependent workload needs the template. A divided workload that is scaled to zero has
// no clusters, so its dependencies stay where they were until it has replicas again.
func (p *planner) neededIn(user workv1alpha2.Binding) []workv1alpha2.TargetCluster {
	if spec := user.GetSpec(); !atZero(spec) {
		record := bindingmeta.RecordOf(user)
		return slices.DeleteFunc(bindingmeta.Footprint(spec), func(share workv1alpha2.TargetCluster) bool { return !record.Needs(p.Template.Key(), share.Name) })
	}
	var clusters []workv1alpha2.TargetCluster
	for _, share := range p.storedClustersFor(user) {
		if !p.departed(share.Name) {
			clusters = append(clusters, workv1alpha2.TargetCluster{Name: share.Name})
		}
	}
	return clusters
}

// atZero reports whether a workload is divided, and has neither replicas nor an old copy.
func atZero(spec *workv1alpha2.ResourceBindingSpec) bool {
	return bindingmeta.Divided(spec) && spec.Replicas == 0 && len(bindingmeta.Footprint(spec)) == 0
}

// recordScaledFrom records where a workload was until it was scaled to zero, which a dependency's folded list does not say.
func (p *planner) recordScaledFrom() {
	if p.Current == nil || len(p.record.Dependencies) == 0 || !atZero(p.spec) {
		p.record.ScaledFrom = nil
		return
	}
	for _, share := range bindingmeta.Footprint(p.Current.GetSpec()) { // There are none if it was at zero already.
		p.record.ScaledFrom = append(p.record.ScaledFrom, share.Name)
	}
	p.record.ScaledFrom = slices.DeleteFunc(p.record.ScaledFrom, p.departed)
}

// withinLimitOf leaves out the clusters that a dependent workload may not use, except where the template has followed it already.
// A copy that is left outside its Tenant thus keeps what it needs, and draws nothing more after it.
func (p *planner) withinLimitOf(user workv1alpha2.Binding, clusters []workv1alpha2.TargetCluster) []workv1alpha2.TargetCluster {
	limit := p.Fleet.Limit(user.GetNamespace())
	followed := sync.OnceValue(func() []workv1alpha2.TargetCluster { return p.storedClustersFor(user) })
	return slices.DeleteFunc(clusters, func(share workv1alpha2.TargetCluster) bool {
		return p.outside(limit, share.Name) &&
			!slices.ContainsFunc(followed(), func(stored workv1alpha2.TargetCluster) bool { return stored.Name == share.Name })
	})
}

// storedClustersFor returns the clusters that the stored binding's spec.requiredBy lists for a dependent workload, or would list
// if it were not folded.
func (p *planner) storedClustersFor(user workv1alpha2.Binding) []workv1alpha2.TargetCluster {
	if p.Current == nil {
		return nil
	}
	for _, s := range p.Current.GetSpec().RequiredBy {
		if s.Namespace != user.GetNamespace() || s.Name != user.GetName() {
			continue
		}
		if bindingmeta.RecordOf(p.Current).Folded {
			return unfold(p.Current, s, user)
		}
		return s.Clusters
	}
	return nil
}

// mayFollow reports whether the template may be sent along with a workload that depends on it.
func (p *planner) mayFollow(user workv1alpha2.Binding) bool {
	if !p.Template.OnHost {
		return true
	}
	if policy, claimed := p.Policies.Get(bindingmeta.RecordOf(user).Policy); claimed {
		return Reaches(policy, user, p.Template, p.record.Claimed())
	}
	// No policy claims the workload, so it is frozen. It keeps only the dependencies that it already had, and without consent
	// those are frozen too.
	return len(p.storedClustersFor(user)) > 0 && (p.record.Claimed() || !claim.NeedsConsent(p.Template.Unstructured))
}

// keptFor returns the clusters in which a workload that the template may not follow has a copy of it already, and still needs that.
func (p *planner) keptFor(user workv1alpha2.Binding) []workv1alpha2.TargetCluster {
	stored := p.storedClustersFor(user)
	return slices.DeleteFunc(p.neededIn(user), func(needed workv1alpha2.TargetCluster) bool {
		return !slices.ContainsFunc(stored, func(had workv1alpha2.TargetCluster) bool { return had.Name == needed.Name })
	})
}

// Reaches reports whether a template may be propagated as a dependency of a workload that the policy claims. Claimed says that the
// template has a policy of its own.
func Reaches(policy policyv1alpha1.Propagator, user workv1alpha2.Binding, t *template.Template, claimed bool) bool {
	return !template.IsSystem(t.Key()) &&
		(!t.OnHost || claim.Brings(policy, bindingmeta.KeyOf(user), bindingmeta.RecordOf(user).OnHost, t.Unstructured, claimed))
}
