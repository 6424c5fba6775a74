package overview

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/advice"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/rollout"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// binding is what a Fleet keeps of a ResourceBinding or a ClusterResourceBinding.
type binding struct {
	key      template.Key
	resource workv1alpha2.ObjectReference
	// generation is that of the template which the binding's status speaks of, or zero.
	generation        int64
	automatic, onHost bool
	hookOf            []string
	// unwanted is true if no policy claims the template, no workload needs it and no cluster is to have it.
	unwanted bool
	// alone is the workload as far as the binding tells.
	alone Workload
	drift []*Drift

	// joined is the last result of workload, and the other two are what it was made from.
	joined    *Workload
	template  *Template
	selectors int
}

func bindingOf(b workv1alpha2.Binding) *binding {
	record, targets := bindingmeta.RecordOf(b), bindingmeta.Targets(b)
	kept := &binding{
		key: bindingmeta.KeyOf(b), resource: b.GetSpec().Resource, generation: b.GetStatus().TemplateGeneration,
		automatic: record.Automatic, onHost: record.OnHost, hookOf: record.HookOf, unwanted: !record.Claimed() && len(targets) == 0 && len(b.GetSpec().RequiredBy) == 0,
		alone: Workload{Policy: record.Policy.Name, Replicas: b.GetSpec().Replicas},
	}
	w := &kept.alone
	reports := map[string]*workv1alpha2.AggregatedStatusItem{}
	for i, item := range b.GetStatus().AggregatedStatus {
		reports[item.ClusterName] = &b.GetStatus().AggregatedStatus[i]
		if item.Drift != nil {
			kept.drift = append(kept.drift, driftOf(kept.key, item.ClusterName, item.Drift))
		}
	}
	var suspended, frozen bool
	for _, target := range targets {
		report := reports[target.Cluster]
		if report == nil {
			report = &workv1alpha2.AggregatedStatusItem{ClusterName: target.Cluster}
		}
		w.addCopy(target.Cluster, target.Replicas, copyStatus(b, target, report))
		reason := AppliedReason(b, report)
		suspended, frozen = suspended || reason == workv1alpha2.AppliedReasonSuspended, frozen || reason == workv1alpha2.AppliedReasonFrozen
	}
	for _, retained := range b.GetStatus().RetainedCopies {
		if !slices.ContainsFunc(targets, func(t bindingmeta.Target) bool { return t.Cluster == retained.ClusterName }) {
			status := is(Info, "Retained", "It is no longer placed there, and stays because "+retained.Message)
			if why := tenancy.Outside(b, retained.ClusterName); why != "" {
				status = outsideTenant(why + ". It stays because " + retained.Message)
			}
			w.addCopy(retained.ClusterName, 0, status)
		}
	}
	w.Row = newRow(kept.key, worst(withCopies(bindingStatuses(b, targets), w.Copies)))
	if suspended {
		w.Next = advice.ForSuspension(record.Policy)
	}
	switch {
	case frozen && record.OnHost && !record.DedicatedHost:
		w.Next = append(w.Next, advice.ForHostObject()...)
	case frozen:
		w.Next = append(w.Next, advice.ForFrozen()...)
	}
	w.Next = append(w.Next, tenancy.Advice(b)...)
	return kept
}

// workload adds to a binding what its template, which is nil if that was not read, and the rollout policies tell. It returns the
// same pointer until the template or the counter selectors changes.
func (b *binding) workload(t *Template, policies []fleetv1alpha1.Rollout, selectors int) *Workload {
	if b.joined != nil && b.template == t && b.selectors == selectors {
		return b.joined
	}
	w := b.alone
	b.joined, b.template, b.selectors = &w, t, selectors
	if b.onHost {
		t = nil // One of the same name in the fleet is another object.
	}
	if len(policies) > 0 {
		subject := &unstructured.Unstructured{}
		subject.SetAPIVersion(b.resource.APIVersion)
		subject.SetKind(b.key.Kind)
		subject.SetNamespace(b.key.Namespace)
		subject.SetName(b.key.Name)
		if t != nil {
			subject.SetLabels(t.Labels)
			subject.SetAnnotations(t.Annotations)
		}
		subject = template.HookMark.With(subject, b.hookOf...)
		if b.onHost {
			subject = template.FromHost(subject)
		}
		if selecting := rollout.Selecting(policies, subject); len(selecting) > 0 {
			w.Rollout = rolloutKey(selecting[0]).String()
		}
	}
	switch {
	case t == nil:
	case t.trouble != nil && (t.DeletionTimestamp != nil || b.unwanted):
		w.Status, w.Next = worst([]Status{t.trouble.Status, w.Status}), slices.Concat(t.trouble.Next, w.Next)
	case t.UID != b.resource.UID, b.generation != 0 && b.generation < t.Generation:
		w.Status, w.Copies = worst([]Status{unknown("Pending", notActedOn), w.Status}), slices.Clone(w.Copies)
		for i, copies := range w.Copies {
			if copies.Severity == OK {
				w.Copies[i].Status = unknown("Pending", notActedOn)
			}
		}
	}
	return &w
}
