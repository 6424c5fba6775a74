package execution

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/drift"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/render"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// errWriteNotAllowed means that a copy differs from its manifest, but that this pass may not write to the member: dispatching is
// suspended, or the controller `execution` is off.
var errWriteNotAllowed = errors.New("the copy may not be written now")

// apply brings each of the Work's copies up to date, and records their state in p.status.
func (p *pass) apply(ctx context.Context) error {
	manifests, err := workmeta.Manifests(p.work)
	if err != nil {
		p.setApplied(err)
		return nil
	}
	var errs []error
	unknown := p.findNewer(ctx, manifests)
	previous, unsure := p.status.ManifestStatuses, p.missedAManifest()
	p.status.ManifestStatuses = nil
	for i, manifest := range manifests {
		status := workv1alpha1.ManifestStatus{Identifier: identify(i, manifest), Health: workv1alpha2.ResourceUnknown}
		var before workv1alpha1.ManifestStatus
		if j := slices.IndexFunc(previous, func(s workv1alpha1.ManifestStatus) bool { return sameObject(s.Identifier, status.Identifier) }); j >= 0 {
			before = previous[j]
			status.UID, status.Digest, status.Drift = before.UID, before.Digest, before.Drift
			previous = slices.Delete(previous, j, j+1)
		}
		if unsure {
			status.Digest = ""
		}
		err := unknown
		status.Identifier.Resource = before.Identifier.Resource
		if err == nil {
			err = p.sync(ctx, manifest, p.work.Spec.Workload.Manifests[i].Raw, &status)
		}
		if errors.Is(err, pending.Err) { // Keep the last reported status until there is a new one.
			status.Status, status.Generation, status.Health = before.Status, before.Generation, cmp.Or(before.Health, status.Health)
			status.HealthReason, status.HealthMessage = before.HealthReason, before.HealthMessage
		}
		errs = append(errs, err)
		p.status.ManifestStatuses = append(p.status.ManifestStatuses, status)
	}
	for _, dropped := range previous { // These manifests have been taken out of the Work.
		gone, err := p.remove(ctx, dropped)
		if !gone {
			p.status.ManifestStatuses, errs = append(p.status.ManifestStatuses, dropped), append(errs, err)
		}
	}

	if !p.duties.Write {
		return nil
	}
	if p.work.Spec.SuspendDispatching {
		p.setCondition(workv1alpha1.ConditionDispatching, metav1.ConditionFalse, "SuspendDispatching", "Dispatching is suspended")
	} else {
		p.setCondition(workv1alpha1.ConditionDispatching, metav1.ConditionTrue, "Dispatching", "Dispatching is not suspended")
	}
	if newer := hold.Newer(p.status); newer != nil {
		p.setCondition(workv1alpha1.ConditionApplied, metav1.ConditionFalse, hold.ConditionNewerCopy, newer.Message)
		return unknown
	}
	err = errors.Join(errs...)
	switch { // In both cases the Applied condition is left as it is, with its old observedGeneration.
	case errors.Is(err, pending.Err):
		return err
	case errors.Is(err, errWriteNotAllowed):
		return nil
	}
	if drifted := lastingDrift(p.status.ManifestStatuses); drifted != nil && err == nil {
		p.setCondition(workv1alpha1.ConditionApplied, metav1.ConditionFalse, drift.Reason, drifted.Error())
		p.requeueAfter(recheckInterval) // The drift may have removed the label by which the copy is watched.
		return nil
	}
	p.setApplied(err)
	if errors.Is(err, member.ErrNotOurs) || errors.Is(err, member.ErrNotServed) {
		p.requeueAfter(recheckInterval) // The error is shown on the Work, and only a user can fix it.
		return nil
	}
	return err
}

// missedAManifest reports whether the Work has had a spec that its status never recorded. A process may have applied that spec
// and then died, so a digest that matches the current manifest proves nothing.
func (p *pass) missedAManifest() bool {
	last := meta.FindStatusCondition(p.status.Conditions, workv1alpha1.ConditionDispatching)
	return p.duties.Write && last != nil && p.work.Generation > last.ObservedGeneration+1
}

// sync handles one manifest, decoded from raw. It writes the manifest if that has changed, checks the copy for drift if only the
// copy has changed, and fills in status.
func (p *pass) sync(ctx context.Context, manifest *unstructured.Unstructured, raw []byte, status *workv1alpha1.ManifestStatus) error {
	ref, err := p.member.Locate(manifest.GroupVersionKind(), manifest.GetNamespace(), manifest.GetName())
	if err != nil {
		return err
	}
	status.Identifier.Resource = ref.Resource.Resource
	live, err := p.member.Copy(ctx, ref)
	if err != nil {
		return err
	}
	a, kind := p.applyOf(ctx, ref, manifest, raw, status.UID), p.interpreters.For(manifest.GroupVersionKind())

	edited := a.Version != parseDigest(status.Digest).manifest
	if live == nil && status.UID != "" && !p.mayWrite() && p.replaced() != "" {
		edited = false // A copy that went with the former cluster, and may not be made again yet, is reported as deleted.
	}
	switch {
	case hold.Newer(p.status) != nil:
	case !edited && live != nil && p.alreadyExamined(a, live, status):
	case !edited && p.duties.Write:
		var now *unstructured.Unstructured
		now, err = p.examine(ctx, a, status)
		if now != nil || err == nil {
			live = now
		}
	case !p.mayWrite():
		err = errWriteNotAllowed
	case live != nil && p.changesPodSpec(a, live, status):
		err = errPodSpec
		if p.member.IsImmutable(ctx, a, errPodSpec) {
			err = p.handleImmutable(ctx, a, errPodSpec)
		}
	default:
		if !drift.Lasts(status.Drift) {
			status.Drift = nil // The recorded drift was from an earlier manifest.
		}
		var applied *unstructured.Unstructured
		applied, err = p.write(ctx, a, status)
		if err == nil {
			live = applied
		}
	}
	if errors.Is(err, member.ErrNotOurs) && ref.GroupVersionKind().GroupKind() == template.NamespaceKind {
		// The member has its own namespace of this name. That is good enough, and Skein does not take it over.
		status.Health, status.Drift, status.Digest = workv1alpha2.ResourceHealthy, nil, ""
		p.requeueAfter(recheckInterval)
		return nil
	}
	if live != nil && p.duties.Reflect {
		err = errors.Join(err, p.reflectInto(ctx, status, kind, live))
	}
	if live == nil && drift.Lasts(status.Drift) && status.Drift.Deleted {
		setHealth(status, interpreter.Verdict{Reason: workv1alpha2.HealthReasonTerminating, Message: "it has been deleted in the member"})
	}
	return err
}

// applyOf returns the request to apply a manifest, decoded from raw.
func (p *pass) applyOf(ctx context.Context, ref member.Ref, manifest *unstructured.Unstructured, raw []byte, placed types.UID) member.Apply {
	// These annotations map an event in the member back to the Work. The manifests of a hand-written Work lack them.
	for key, value := range map[string]string{workv1alpha2.WorkNameAnnotation: p.work.Name, workv1alpha2.WorkNamespaceAnnotation: p.work.Namespace} {
		if has, _, _ := unstructured.NestedString(manifest.Object, "metadata", "annotations", key); has != value {
			manifest.SetAnnotations(labels.Merge(manifest.GetAnnotations(), labels.Set{key: value}))
		}
	}
	kind := p.interpreters.For(manifest.GroupVersionKind())
	createOnly := p.work.Spec.CreateOnlyFields
	a := member.Apply{
		Ref: ref, Desired: manifest, Version: sumManifest(raw, kind.Retention()+strings.Join(createOnly, " ")+p.replaced()), Placed: placed, UpdateOnly: p.updateOnly,
		OnConflict: workmeta.OnConflict(p.work), Repeat: len(p.status.Conditions) > 0,
		Inherit: p.cluster.Annotations[clustermeta.InheritAnnotation] == "true",
		Shared:  len(createOnly) > 0 || interpreter.SentPullSecrets(manifest) != "", WithDefaults: kind.WithDefaults,
		Retain: func(desired, live *unstructured.Unstructured) error {
			render.LeaveToMember(desired, live, createOnly)
			return kind.Retain(ctx, desired, live)
		},
	}
	a.Stamp = hold.NewStamp(a.Version, p.hub.RestoreHold.Era(), p.work)
	return a
}

// write applies a manifest, which ends any drift.
func (p *pass) write(ctx context.Context, a member.Apply, status *workv1alpha1.ManifestStatus) (*unstructured.Unstructured, error) {
	applied, err := p.member.Apply(ctx, a)
	if err != nil {
		status.Digest = "" // The write may have been stored despite the error.
		if p.member.IsImmutable(ctx, a, err) {
			err = p.handleImmutable(ctx, a, err)
		}
		return nil, err
	}
	status.Drift = drift.Repaired(status.Drift, p.clock.Now())
	p.recordDigest(a, applied, status)
	return applied, nil
}

// recordDigest records that live has been checked against the manifest, so that later passes skip it until either changes.
func (p *pass) recordDigest(a member.Apply, live *unstructured.Unstructured, status *workv1alpha1.ManifestStatus) {
	status.UID, status.Digest = live.GetUID(), digest{a.Version, sumLive(a.Desired, live), p.sumFixed(a, live)}.String()
}

// replaced returns the ID that a rebuilt member had before, or "". It is part of each manifest's version, so the new cluster is
// sent every manifest as if for the first time, and its missing copies do not count as drift.
func (p *pass) replaced() string { return p.cluster.Annotations[clustermeta.ReplacesAnnotation] }

func (p *pass) mayWrite() bool { return p.duties.Write && !p.work.Spec.SuspendDispatching }

func identify(ordinal int, obj *unstructured.Unstructured) workv1alpha1.ResourceIdentifier {
	kind := obj.GroupVersionKind()
	return workv1alpha1.ResourceIdentifier{
		Ordinal: int32(ordinal), Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(),
	}
}

func sameObject(a, b workv1alpha1.ResourceIdentifier) bool {
	return a.Group == b.Group && a.Kind == b.Kind && a.Namespace == b.Namespace && a.Name == b.Name
}
