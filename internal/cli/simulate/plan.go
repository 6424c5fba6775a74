package simulate

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/render"
	"github.com/skein-dev/skein/internal/plan/schedule"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Placement is what the controller would make of a template's binding.
type Placement struct {
	placement.Outcome
	// Unknown is true if the clusters would be chosen anew from data that the user may not read. Binding then keeps its current
	// clusters.
	Unknown bool
}

// Place runs placement.Plan. Nothing changes until the result is given to Keep.
func (s *Snapshot) Place(ctx context.Context, t *template.Template) (Placement, error) {
	current := s.Binding(t.Key())
	if current != nil && bindingmeta.Supersedes(t, current) {
		current = nil
	}
	f := fleet{bindingIndex: s.bindings, ctx: ctx, snapshot: s, clusters: s.clusters, current: current}
	if s.missed(unreadClusters) {
		f.clusters = s.namedClusters(t, current)
	} else if s.tenants.own != nil {
		f.clusters = s.withOthersClusters(t, current)
	}
	hidden := s.hiddenOwner(current)
	if hidden != nil {
		s.claims.Set(hidden)
		defer s.claims.Delete(bindingmeta.RecordOf(current).Policy)
	}
	in := placement.NewInput(f, t, s.settings, s.now)
	if current != nil && s.hub != nil && s.assumed[t.Key()] != nil {
		stored, err := s.stored(ctx, t.Key())
		if err != nil {
			return Placement{}, err
		}
		// No Work can have been rendered from an edit that is only being previewed.
		in.Unrendered = stored != nil && render.Revision(stored.Unstructured) != render.Revision(t.Unstructured)
	}
	outcome, err := placement.Plan(ctx, in)
	p := Placement{Outcome: outcome}
	if hidden != nil && p.Claim.Owner == hidden {
		p.Claim.Why = "the binding says that it has the claim"
	}
	if s.missed(unreadClusters) && p.Schedule != nil {
		p.distrustClusters(current)
	}
	return p, err
}

// Keep records a placement in the snapshot, as the controller does by storing the binding.
func (s *Snapshot) Keep(t *template.Template, p Placement) error {
	if p.Schedule != nil {
		p.Binding.GetStatus().SchedulerObservedGeneration = p.Binding.GetGeneration()
	}
	s.noteRetained(t, p.Binding)
	s.bindings.set(t.Key(), p.Binding)
	if t.Key().GroupKind() == template.CRDKind && p.Binding != nil {
		return s.install(t, bindingmeta.Targets(p.Binding))
	}
	return nil
}

// Obstacles says, in sentences, what keeps the template from being where its policy wants it.
func (p Placement) Obstacles() (obstacles []string) {
	owner := p.Claim.Owner
	if owner == nil {
		return nil
	}
	spec := p.Binding.GetSpec()
	scheduled := meta.FindStatusCondition(p.Binding.GetStatus().Conditions, workv1alpha2.ConditionScheduled)
	switch {
	case p.Unknown:
		obstacles = append(obstacles, "Its clusters cannot be worked out without the right to list Clusters")
	case scheduled != nil && scheduled.Status == metav1.ConditionFalse:
		obstacles = append(obstacles, fmt.Sprintf("Not scheduled (%s): %s", scheduled.Reason, scheduled.Message))
	}
	if delayed := meta.FindStatusCondition(p.Binding.GetStatus().Conditions, bindingmeta.ConditionMoveHeld); delayed != nil {
		obstacles = append(obstacles, delayed.Message)
	}
	if spec.Placement == nil {
		return obstacles
	}
	lazy := owner.GetSpec().ActivationPreference == policyv1alpha1.LazyActivation
	present := owner.GetSpec().Placement.DeepCopy()
	present.SetDefaults()
	if lazy && !equality.Semantic.DeepEqual(spec.Placement, present) {
		obstacles = append(obstacles, "The policy is Lazy: its present placement takes effect when the template next changes")
	}
	if spec.SchedulerName != policyv1alpha1.DefaultSchedulerName {
		obstacles = append(obstacles, fmt.Sprintf("The scheduler %s chooses its clusters, and Skein does not", spec.SchedulerName))
	}
	return obstacles
}

// Dispatch is what the controller would make of a template's Works.
type Dispatch struct {
	dispatch.Outcome
	// LeftOut are the override policies that select the template, but look at clusters that the user may not read.
	LeftOut []policyv1alpha1.Overrider
}

// Dispatch runs dispatch.Plan. A template with no binding is placed nowhere.
func (s *Snapshot) Dispatch(ctx context.Context, t *template.Template, b workv1alpha2.Binding, works []*workv1alpha1.Work) Dispatch {
	var d Dispatch
	if b == nil {
		b = &workv1alpha2.ResourceBinding{}
	}
	in := dispatch.Input{Template: t, Kind: s.kinds.For(t.GroupVersionKind()), Binding: b, Cluster: s.cluster, Works: works}
	in.Limit = s.Limit(tenancy.NamespaceOf(t.Key()))
	in.BesideWorkload = func(cluster string) bool { return s.besideWorkload(b, cluster) }
	for _, policy := range s.overrides {
		if namespace := policy.GetNamespace(); namespace != "" && namespace != t.GetNamespace() {
			continue
		}
		if s.missed(unreadClusters) && !overridesByName(policy.GetSpec()) {
			selecting, _ := render.Select(t.Unstructured, []policyv1alpha1.Overrider{policy})
			d.LeftOut, policy = append(d.LeftOut, selecting...), emptyOverride(policy.GetName())
		}
		in.Overrides = append(in.Overrides, policy)
	}
	for _, name := range s.hiddenOverrides(s.Binding(t.Key())) {
		in.Overrides = append(in.Overrides, emptyOverride(name))
	}
	d.Outcome = dispatch.Plan(ctx, in)
	return d
}

func (s *Snapshot) cluster(name string) *clusterv1alpha1.Cluster {
	bare := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if s.missed(unreadClusters) || s.tenants.own != nil && !s.tenants.own.Has(name) {
		return bare
	}
	if i, found := slices.BinarySearchFunc(s.clusters, bare, byName); found {
		return s.clusters[i]
	}
	return nil
}

// fleet answers the queries of one call of placement.Plan.
type fleet struct {
	*bindingIndex
	ctx      context.Context
	snapshot *Snapshot
	clusters []*clusterv1alpha1.Cluster
	current  workv1alpha2.Binding
}

func (f fleet) Policies() *claim.Index { return f.snapshot.claims }

func (f fleet) Interpreter(kind schema.GroupVersionKind) interpreter.Kind {
	return f.snapshot.kinds.For(kind)
}

// Works leaves the Works unknown. A command shows where a template ends up, and not the steps that wait for members.
func (f fleet) Works(template.Key) ([]*workv1alpha1.Work, bool) { return nil, false }

func (f fleet) Clusters() []*clusterv1alpha1.Cluster { return f.clusters }

func (f fleet) Limit(namespace string) tenancy.Limit { return f.snapshot.Limit(namespace) }

func (f fleet) Reservations() map[string][]schedule.Demand {
	return f.reservations(f.ctx, f.snapshot.kinds)
}

func (f fleet) OverrideExists(namespace, name string) bool {
	return slices.Contains(f.snapshot.hiddenOverrides(f.current), name) ||
		slices.ContainsFunc(f.snapshot.overrides, func(o policyv1alpha1.Overrider) bool {
			return o.GetName() == name && (o.GetNamespace() == "" || o.GetNamespace() == namespace)
		})
}

func (f fleet) Overrides(namespace string) []policyv1alpha1.Overrider {
	return slices.DeleteFunc(slices.Clone(f.snapshot.overrides), func(o policyv1alpha1.Overrider) bool {
		return o.GetNamespace() != "" && o.GetNamespace() != namespace
	})
}

func (f fleet) Quotas(namespace string) []*policyv1alpha1.FederatedResourceQuota {
	return slices.DeleteFunc(slices.Clone(f.snapshot.quotas), func(q *policyv1alpha1.FederatedResourceQuota) bool { return q.Namespace != namespace })
}

func (f fleet) Exposure(service types.NamespacedName) *networkingv1alpha1.MultiClusterService {
	for _, exposure := range f.snapshot.exposures {
		if exposure.Namespace == service.Namespace && exposure.Name == service.Name {
			return exposure
		}
	}
	return nil
}

func (f fleet) PriorityClass(name string) (*template.Template, error) {
	const unread = "PriorityClasses: those that policies name are taken to exist"
	class, err := f.snapshot.Template(f.ctx, placement.PriorityClassKey(name))
	if err = f.snapshot.tolerate(err, unread); class == nil && f.snapshot.missed(unread) {
		class = &template.Template{Unstructured: &unstructured.Unstructured{}}
	}
	return class, err
}
