package execution

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/apis/work/validation"
	"github.com/skein-dev/skein/internal/dispatch"
	"github.com/skein-dev/skein/internal/drift"
	"github.com/skein-dev/skein/internal/kinds"
	"github.com/skein-dev/skein/internal/member"
	"github.com/skein-dev/skein/internal/template"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// errHeld means that a copy is not as its manifest says, and that this pass may not write it.
var errHeld = errors.New("dispatching is held back")

// apply brings each of the Work's copies up to date, and notes how they are.
func (p *pass) apply(ctx context.Context) error {
	manifests, err := dispatch.Manifests(p.work)
	if err != nil {
		p.applied(err)
		return nil
	}
	var errs []error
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
		err := p.sync(ctx, manifest, p.work.Spec.Workload.Manifests[i].Raw, &status)
		if errors.Is(err, kinds.ErrPending) { // the last reading stands until there is a new one
			status.Status, status.Generation, status.Health = before.Status, before.Generation, cmp.Or(before.Health, status.Health)
		}
		errs = append(errs, err)
		p.status.ManifestStatuses = append(p.status.ManifestStatuses, status)
	}
	for _, dropped := range previous { // a manifest that has been taken out of the Work
		if gone, err := p.remove(ctx, dropped); !gone {
			p.status.ManifestStatuses, errs = append(p.status.ManifestStatuses, dropped), append(errs, err)
		}
	}

	if !p.duties.Write {
		return nil
	}
	if p.work.Spec.SuspendDispatching {
		p.condition(workv1alpha1.ConditionDispatching, metav1.ConditionFalse, "SuspendDispatching", "Dispatching is suspended")
	} else {
		p.condition(workv1alpha1.ConditionDispatching, metav1.ConditionTrue, "Dispatching", "Dispatching is not suspended")
	}
	switch err = errors.Join(errs...); { // in both cases Applied keeps the generation that it was true of
	case errors.Is(err, kinds.ErrPending):
		return err
	case errors.Is(err, errHeld):
		return nil
	}
	if drifted := lastingDrift(p.status.ManifestStatuses); drifted != nil && err == nil {
		p.condition(workv1alpha1.ConditionApplied, metav1.ConditionFalse, drift.Reason, drifted.Error())
		p.lookAgain(recheckInterval) // the drift may have taken the marks by which the copy is watched
		return nil
	}
	if p.applied(err); errors.Is(err, member.ErrNotOurs) || errors.Is(err, member.ErrNotServed) {
		p.lookAgain(recheckInterval) // shown on the Work, and for its user to mend
		return nil
	}
	return err
}

// missedAManifest reports that the Work has had a spec of which its status knows nothing. A process that died
// may have applied that one, so a digest that matches the present one proves nothing.
func (p *pass) missedAManifest() bool {
	last := meta.FindStatusCondition(p.status.Conditions, workv1alpha1.ConditionDispatching)
	return p.duties.Write && last != nil && p.work.Generation > last.ObservedGeneration+1
}

// sync writes one manifest, decoded from raw, if it is new, examines a copy that has strayed, and fills in status.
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
	// These lead from a change in the member back to the Work. One written by hand lacks them.
	for key, value := range map[string]string{workv1alpha2.WorkNameAnnotation: p.work.Name, workv1alpha2.WorkNamespaceAnnotation: p.work.Namespace} {
		if has, _, _ := unstructured.NestedString(manifest.Object, "metadata", "annotations", key); has != value {
			manifest.SetAnnotations(labels.Merge(manifest.GetAnnotations(), labels.Set{key: value}))
		}
	}
	kind := p.kinds.For(manifest.GroupVersionKind())
	a := member.Apply{
		Ref: ref, Desired: manifest, Version: sumManifest(raw, kind.Retention()), Placed: status.UID,
		OnConflict: dispatch.OnConflict(p.work), Repeat: len(p.status.Conditions) > 0,
		Inherit: p.cluster.Annotations[dispatch.InheritAnnotation] == "true",
		Retain:  func(desired, live *unstructured.Unstructured) error { return kind.Retain(ctx, desired, live) },
	}

	switch edited := a.Version != parseDigest(status.Digest).manifest; {
	case !edited && live != nil && p.examined(a, live, status):
	case !edited && p.duties.Write:
		var now *unstructured.Unstructured
		if now, err = p.examine(ctx, a, status); now != nil || err == nil {
			live = now
		}
	case !p.writes():
		err = errHeld
	default:
		if !drift.Lasts(status.Drift) {
			status.Drift = nil // it was of another manifest
		}
		var applied *unstructured.Unstructured
		if applied, err = p.write(ctx, a, status); err == nil {
			live = applied
		}
	}
	if errors.Is(err, member.ErrNotOurs) && ref.GroupVersionKind().GroupKind() == template.NamespaceKind {
		// The member's own namespace serves as well, and stays its own.
		status.Health, status.Drift, status.Digest = workv1alpha2.ResourceHealthy, nil, ""
		p.lookAgain(recheckInterval)
		return nil
	}
	if live != nil && p.duties.Reflect {
		err = errors.Join(err, reflectInto(ctx, status, kind, live))
	}
	if live == nil && drift.Lasts(status.Drift) && status.Drift.Deleted {
		status.Health = workv1alpha2.ResourceUnhealthy
	}
	return err
}

// write applies a manifest, which ends any drift.
func (p *pass) write(ctx context.Context, a member.Apply, status *workv1alpha1.ManifestStatus) (*unstructured.Unstructured, error) {
	applied, err := p.member.Apply(ctx, a)
	if err != nil {
		status.Digest = "" // the member may have taken it all the same
		return nil, err
	}
	status.Drift = drift.Repaired(status.Drift, p.clock.Now())
	note(a, applied, status)
	return applied, nil
}

// note records that there is nothing more to do about live.
func note(a member.Apply, live *unstructured.Unstructured, status *workv1alpha1.ManifestStatus) {
	status.UID, status.Digest = live.GetUID(), digest{a.Version, sumLive(a.Desired, live)}.String()
}

func (p *pass) writes() bool { return p.duties.Write && !p.work.Spec.SuspendDispatching }

func reflectInto(ctx context.Context, status *workv1alpha1.ManifestStatus, kind kinds.Kind, live *unstructured.Unstructured) (err error) {
	if status.Status, err = kind.Reflect(ctx, live); err != nil {
		return err
	}
	if errs := validation.ValidateReport(field.NewPath("status"), status.Status); errs != nil {
		status.Status = nil // or the server would refuse all the rest with it
		return errs.ToAggregate()
	}
	healthy, err := kind.Health(ctx, live)
	if err != nil {
		return err
	}
	if status.Generation, status.Health = live.GetGeneration(), workv1alpha2.ResourceUnhealthy; healthy {
		status.Health = workv1alpha2.ResourceHealthy
	}
	return nil
}

func identify(ordinal int, obj *unstructured.Unstructured) workv1alpha1.ResourceIdentifier {
	kind := obj.GroupVersionKind()
	return workv1alpha1.ResourceIdentifier{
		Ordinal: int32(ordinal), Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(),
	}
}

func sameObject(a, b workv1alpha1.ResourceIdentifier) bool {
	return a.Group == b.Group && a.Kind == b.Kind && a.Namespace == b.Namespace && a.Name == b.Name
}
