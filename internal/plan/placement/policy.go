package placement

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/render"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// everywhere is the implicit policy of a namespace: every cluster, whatever its taints.
var everywhere = &policyv1alpha1.PropagationSpec{
	SchedulerName: policyv1alpha1.DefaultSchedulerName,
	Placement:     policyv1alpha1.Placement{ClusterTolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}},
}

// claim records which policy claims the template, and returns that policy's spec, or nil if there is none. Lazy is true if the
// policy is Lazy, and must not take effect until the template changes.
func (p *planner) claim(ctx context.Context) (policySpec *policyv1alpha1.PropagationSpec, lazy bool) {
	t, previous, placedBy := p.Template, p.record.Policy, p.record.PolicyKey()
	p.record.Policy, p.record.Automatic = policyv1alpha1.PolicyReference{}, false
	switch {
	case template.IsSystem(t.Key()):
		p.Claim = claim.Decision{Why: "it belongs to Skein, and is never propagated"}
		return nil, false
	case p.Namespaces && Automatic(t):
		return p.claimNamespace(previous), false
	}

	p.Claim = p.Policies.Decide(t.Unstructured, previous, t.OnHost)
	if p.Claim.Owner == nil {
		policy, exists := p.Policies.Get(previous)
		deleted := previous.Name != "" && (!exists || policy.GetDeletionTimestamp() != nil)
		p.spec.WithdrawOnDeletion = p.spec.WithdrawOnDeletion && deleted
		if p.spec.WithdrawOnDeletion {
			p.record.WithdrawnBy = placedBy
		}
		// A Helm release's record that its owner selects without naming it was never meant to be sent, and nothing in a member
		// needs it. Left frozen, the chart's values would stay there.
		if template.IsHelmRecord(t) && slices.ContainsFunc(p.Claim.Lost, func(l claim.Loss) bool { return claim.Reference(l.Policy) == previous }) {
			p.spec.Placement = nil
		}
		return nil, false
	}
	owner := p.Claim.Owner
	p.record.Policy, p.record.WithdrawnBy = claim.Reference(owner), ""
	return owner.GetSpec(), owner.GetSpec().ActivationPreference == policyv1alpha1.LazyActivation && !p.changedSince(ctx, owner)
}

// claimNamespace returns the policy spec for a namespace that goes to every cluster. If a policy selects the namespace, all its
// settings apply except for the placement, the scheduler and failover.
func (p *planner) claimNamespace(previous policyv1alpha1.PolicyReference) *policyv1alpha1.PropagationSpec {
	const why = "a namespace goes to every cluster without a policy"
	p.record.Automatic = true
	p.Claim = p.Policies.Decide(p.Template.Unstructured, previous, false)
	if p.Claim.Owner == nil {
		p.Claim.Why = why
		return everywhere
	}
	p.record.Policy = claim.Reference(p.Claim.Owner)
	p.Claim.Why += "; but " + why + ", unless it is labelled " + policyv1alpha1.SkipAutoPropagationLabel + "=true"
	policySpec := *p.Claim.Owner.GetSpec()
	policySpec.Placement, policySpec.SchedulerName, policySpec.Failover = everywhere.Placement, everywhere.SchedulerName, nil
	return &policySpec
}

// changedSince reports whether the template has been edited since a Lazy policy was, which activates that policy.
func (p *planner) changedSince(ctx context.Context, policy policyv1alpha1.Propagator) bool {
	switch {
	case p.record.Revision == bindingmeta.ImportedRevision:
		return false
	case p.record.Revision != "":
		return p.record.Revision != render.Revision(p.Template.Unstructured)
	case p.Current == nil:
	case !IsCurrent(ctx, p.Current, p.Template, p.uncapped()):
		return true
	case !p.Unrendered || meta.IsStatusConditionFalse(p.Current.GetStatus().Conditions, bindingmeta.ConditionRendered):
		// The policy has only just become Lazy, so the binding has no revision yet. A new edit would show as Works that have
		// yet to be rendered from it. If they cannot be rendered, the edit may be an old one, and nothing moves.
		return false
	}
	// The fleet's templates and policies are in the same store, so their resourceVersions show which was written last.
	order, err := resourceversion.CompareResourceVersion(p.Template.GetResourceVersion(), policy.GetResourceVersion())
	return p.Template.OnHost || err != nil || order > 0
}

// applyPolicy copies a policy's settings to the binding, and schedules it.
func (p *planner) applyPolicy(ctx context.Context, policySpec *policyv1alpha1.PropagationSpec) error {
	policySpec = policySpec.DeepCopy()
	policySpec.Placement.SetDefaults()
	spec := p.spec
	if spec.Placement != nil && !equality.Semantic.DeepEqual(spec.Placement, &policySpec.Placement) {
		p.record.SharesOutdated = policySpec.SchedulerName == policyv1alpha1.DefaultSchedulerName
	}
	spec.Placement = &policySpec.Placement
	spec.PropagateDeps = policySpec.SendsDependencies()
	spec.SchedulerName = policySpec.SchedulerName
	spec.Failover = policySpec.Failover
	spec.ConflictResolution = cmp.Or(policySpec.ConflictResolution, policyv1alpha1.ConflictAbort)
	spec.PreserveResourcesOnDeletion = ptr.Deref(policySpec.PreserveResourcesOnDeletion, false)
	spec.StatusAggregation = policySpec.StatusAggregation
	spec.WithdrawOnDeletion = ptr.Deref(policySpec.WithdrawOnDeletion, false)
	spec.DriftPolicy = policySpec.DriftPolicy
	spec.CreateOnlyFields = policySpec.CreateOnlyFields
	spec.OnImmutableChange = policySpec.OnImmutableChange
	spec.DisruptionBudget = policySpec.DisruptionBudget
	spec.WorkloadAffinityGroups = affinityGroups(policySpec.Placement.WorkloadAffinity, p.Template.GetLabels())
	p.record.DependentOverrides = policySpec.DependentOverrides

	// A queueing system suspends scheduling by editing the binding, so the policy must not clear that field.
	suspension := workv1alpha2.Suspension{Scheduling: spec.Suspension != nil && spec.Suspension.Scheduling}
	if policySpec.Suspension != nil {
		suspension.Suspension = *policySpec.Suspension
		if !ptr.Deref(suspension.Dispatching, false) {
			suspension.Dispatching = nil
		}
	}
	spec.Suspension = &suspension
	if suspension == (workv1alpha2.Suspension{}) {
		spec.Suspension = nil
	}
	return p.place(ctx, policySpec.SchedulePriority)
}

// postponePolicy handles a Lazy policy that has not taken effect. The binding is scheduled under the settings that it already
// has. If it has none, it waits.
func (p *planner) postponePolicy(ctx context.Context, policySpec *policyv1alpha1.PropagationSpec) error {
	p.spec.WithdrawOnDeletion = ptr.Deref(policySpec.WithdrawOnDeletion, false) // applies at once: the policy may be deleted before the template changes
	if p.spec.Placement == nil {
		p.setScheduled(metav1.ConditionFalse, bindingmeta.ReasonWaitingForTemplateChange, "The policy's activationPreference is Lazy: it takes effect when the template next changes")
		return nil
	}
	return p.place(ctx, policySpec.SchedulePriority)
}

// release handles a template that no policy claims. Its copies are frozen where they are, or withdrawn if its policy was
// deleted with withdrawOnDeletion.
func (p *planner) release() {
	if p.spec.WithdrawOnDeletion || p.spec.Placement == nil {
		*p.spec = workv1alpha2.ResourceBindingSpec{Resource: p.spec.Resource}
		p.record.Dependencies, p.record.Selectors, p.record.NeededIn, p.record.SharesOutdated = nil, nil, nil, false
		p.Binding.GetStatus().AwaitedClusters = nil
		meta.RemoveStatusCondition(&p.Binding.GetStatus().Conditions, workv1alpha2.ConditionScheduled)
	}
	p.record.DependentOverrides = nil
	meta.RemoveStatusCondition(&p.Binding.GetStatus().Conditions, bindingmeta.ConditionMoveHeld)
	p.dropDeparted()
	if len(bindingmeta.Footprint(p.spec)) == 0 {
		p.spec.Placement = nil // nothing is left to freeze
	}
}

func affinityGroups(affinity *policyv1alpha1.WorkloadAffinity, labels map[string]string) *workv1alpha2.WorkloadAffinityGroups {
	if affinity == nil {
		return nil
	}
	group := func(key string) string {
		if value, has := labels[key]; has {
			return key + "=" + value
		}
		return ""
	}
	var groups workv1alpha2.WorkloadAffinityGroups
	if affinity.Affinity != nil {
		groups.AffinityGroup = group(affinity.Affinity.GroupByLabelKey)
	}
	if affinity.AntiAffinity != nil {
		groups.AntiAffinityGroup = group(affinity.AntiAffinity.GroupByLabelKey)
	}
	if groups == (workv1alpha2.WorkloadAffinityGroups{}) {
		return nil
	}
	return &groups
}

// Automatic reports whether a template is a namespace that goes to every member without a policy. That excludes `default` and
// `kube-*`, because every cluster has its own.
func Automatic(t *template.Template) bool {
	return t.Key().GroupKind() == template.NamespaceKind && !template.IsSystem(t.Key()) &&
		t.GetName() != metav1.NamespaceDefault && !strings.HasPrefix(t.GetName(), "kube-") &&
		t.GetLabels()[policyv1alpha1.SkipAutoPropagationLabel] != "true"
}
