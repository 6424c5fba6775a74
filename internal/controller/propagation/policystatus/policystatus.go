// Package policystatus reports in each propagation policy's status which templates it claims, whether those are ready, and which it
// matches but has lost to another policy. It reads templates and bindings, and writes only the policies' status.
package policystatus

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/placement"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	// delay gathers the claims of a burst of templates into one write.
	delay = time.Second
	// A pass reads all of a policy's templates, so one that has thousands waits longer, up to maxDelay.
	delayPerTemplate, maxDelay = 2 * time.Millisecond, 5 * time.Second
)

// Reconciler keeps the status of propagation policies.
type Reconciler struct {
	*loop.Loop[types.NamespacedName]
	hub *hubcache.Hub
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub) *Reconciler {
	r := &Reconciler{hub: h}
	r.Loop = loop.New("policyStatus", 2, r.reconcile)
	h.Policies.Subscribe(func(c informer.Change[policyv1alpha1.Propagator]) {
		if c.SpecChanged() {
			r.AddAfter(delay, client.ObjectKeyFromObject(c.Latest()))
		}
	})
	h.Templates.OnChange(func(c informer.Change[*unstructured.Unstructured]) {
		if len(c.Versions()) == 1 || !maps.Equal(c.Old.GetLabels(), c.New.GetLabels()) || !maps.Equal(c.Old.GetAnnotations(), c.New.GetAnnotations()) {
			r.queueMatching(c.Versions()...)
		}
		if b := h.Binding(template.KeyOf(c.Latest())); b != nil && templatecache.Edited(c) {
			r.queueOwner(b)
		}
	})
	h.Templates.OnKind(func(kind schema.GroupKind) {
		for _, policy := range h.Policies.All() {
			if slices.ContainsFunc(policy.GetSpec().ResourceSelectors, func(s policyv1alpha1.ResourceSelector) bool { return claim.TakesKind(&s, kind) }) {
				r.AddAfter(delay, client.ObjectKeyFromObject(policy))
			}
		}
	})
	h.Templates.OnServed(func() {
		for _, policy := range h.Policies.All() {
			if selectors := policy.GetSpec().ResourceSelectors; claim.HasWildcard(selectors) || claim.NamesRelease(selectors) {
				r.AddAfter(delay, client.ObjectKeyFromObject(policy))
			}
		}
	})
	h.Templates.OnRelease(func(obj *unstructured.Unstructured) { r.queueMatching(obj) })
	h.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) {
		if c.Replay {
			return
		}
		if len(c.Versions()) == 2 && bindingmeta.RecordOf(c.Old).Policy == bindingmeta.RecordOf(c.New).Policy {
			r.queueOwner(c.New)
			return
		}
		if t, _ := h.Templates.Get(bindingmeta.KeyOf(c.Latest()), false); t != nil {
			r.queueMatching(t.Unstructured)
		} else { // It was that of a stand-in, or of a hook whose release only the binding still knew.
			r.queueOwner(c.Latest())
		}
	})
	return r
}

func (r *Reconciler) queueMatching(templates ...*unstructured.Unstructured) {
	for _, t := range templates {
		for _, candidate := range r.hub.Claims.Matching(r.hub.Templates.Marked(t)) {
			r.queue(candidate.Policy)
		}
	}
}

func (r *Reconciler) queueOwner(b workv1alpha2.Binding) {
	owner := bindingmeta.RecordOf(b).Policy
	if policy := r.hub.Policies.Get(owner.Namespace, owner.Name); policy != nil {
		r.queue(policy)
	}
}

// queue does not delay a policy that is Ready, since a tool that has just made an edit may be about to look.
func (r *Reconciler) queue(policy policyv1alpha1.Propagator) {
	if key := client.ObjectKeyFromObject(policy); meta.IsStatusConditionTrue(policy.GetStatus().Conditions, policyv1alpha1.ConditionReady) {
		r.Add(key)
	} else {
		r.AddAfter(min(max(delay, time.Duration(policy.GetStatus().Claimed)*delayPerTemplate), maxDelay), key)
	}
}

func (r *Reconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	policy := r.hub.Policies.Get(key.Namespace, key.Name)
	if policy == nil || !r.hub.Listed(policy) {
		return nil
	}
	updated := policy.DeepCopyObject().(policyv1alpha1.Propagator)
	matches := r.matches(policy)
	summarize(updated, matches)
	setReady(updated, matches)
	if equality.Semantic.DeepEqual(policy.GetStatus(), updated.GetStatus()) {
		return nil
	}
	return client.IgnoreNotFound(r.hub.Policies.UpdateStatus(ctx, updated))
}

// A match is a template that a policy selects.
type match struct {
	*template.Template
	key   template.Key
	owner policyv1alpha1.PolicyReference
	// unready says why the template is not applied and healthy everywhere. It is empty for one that another policy owns.
	unready string
}

// matches returns the templates that a policy selects, sorted.
func (r *Reconciler) matches(policy policyv1alpha1.Propagator) (matches []match) {
	follows := placement.FollowsPolicy(policy)
	for _, t := range r.hub.Selected(policy) {
		if (t.OnHost || template.IsHelmRecord(t)) && !slices.ContainsFunc(r.hub.Claims.Matching(t.Unstructured), func(c claim.Candidate) bool {
			return claim.Reference(c.Policy) == claim.Reference(policy)
		}) {
			continue // Its selectors may not claim it.
		}
		m := match{Template: t, key: t.Key()}
		b := r.hub.Binding(m.key)
		if b != nil {
			m.owner = bindingmeta.RecordOf(b).Policy
		}
		switch {
		case m.owner.Name == "" && r.hub.Claims.Decide(t.Unstructured, m.owner, t.OnHost).Owner != nil && !template.IsSystem(m.key):
			m.unready = "it is not claimed yet"
		case m.owner == claim.Reference(policy):
			m.unready = r.whyNotReady(m.key, follows)
		}
		matches = append(matches, m)
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.key.Kind, b.key.Kind), cmp.Compare(a.key.Group, b.key.Group), a.key.Compare(b.key))
	})
	return matches
}

// summarize sets a policy's status from the templates that it matches, and their owners.
func summarize(policy policyv1alpha1.Propagator, matched []match) {
	status := policy.GetStatus()
	*status = policyv1alpha1.PropagationStatus{ObservedGeneration: policy.GetGeneration(), Conditions: status.Conditions}
	for _, t := range matched {
		ref := policyv1alpha1.TemplateReference{APIVersion: t.GetAPIVersion(), Kind: t.GetKind(), Namespace: t.GetNamespace(), Name: t.GetName()}
		switch owner := t.owner; {
		case owner == claim.Reference(policy):
			status.Claimed++
			if status.Claimed <= policyv1alpha1.MaxListedTemplates {
				status.ClaimedTemplates = append(status.ClaimedTemplates, ref)
			}
		case owner.Name != "":
			status.Lost++
			if status.Lost <= policyv1alpha1.MaxListedTemplates {
				status.LostTemplates = append(status.LostTemplates, policyv1alpha1.LostTemplate{TemplateReference: ref, Policy: owner})
			}
		}
	}

	condition := metav1.Condition{
		Type: policyv1alpha1.ConditionMatched, ObservedGeneration: policy.GetGeneration(),
		Status: metav1.ConditionTrue, Reason: policyv1alpha1.ReasonTemplatesMatch,
		Message: fmt.Sprintf("Templates: %d matched, %d claimed, %d lost to other policies", len(matched), status.Claimed, status.Lost),
	}
	if len(matched) == 0 {
		condition.Status, condition.Reason = metav1.ConditionFalse, policyv1alpha1.ReasonNoTemplateMatches
		condition.Message = "No template matches spec.resourceSelectors: apply templates to the fleet endpoint (see `skein kubeconfig`). " +
			"A host object needs a selector with its name, or with hostObjects: true"
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}
