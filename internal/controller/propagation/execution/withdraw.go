package execution

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/removal"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// copies returns every object that the Work may have put in the member.
func (p *pass) copies() []workv1alpha1.ManifestStatus {
	copies := slices.Clone(p.status.ManifestStatuses)
	manifests, _ := workmeta.Manifests(p.work) // A manifest that cannot be decoded was never applied.
	for i, manifest := range manifests {       // An apply may have been made and never reported.
		id := identify(i, manifest)
		if !slices.ContainsFunc(copies, func(s workv1alpha1.ManifestStatus) bool { return sameObject(s.Identifier, id) }) {
			copies = append(copies, workv1alpha1.ManifestStatus{Identifier: id})
		}
	}
	return copies
}

// withdraw removes the Work's copies from the member, and reports whether Skein is done with all of them.
func (p *pass) withdraw(ctx context.Context) (bool, error) {
	all := true
	var errs []error
	for _, status := range p.copies() {
		gone, err := p.remove(ctx, status)
		all, errs = all && gone, append(errs, err)
	}
	err := errors.Join(errs...)
	if err != nil && !errors.Is(err, member.ErrInUse) && !errors.Is(err, pending.Err) {
		message := "The copy cannot be removed: " + err.Error()
		changed := p.setCondition(workv1alpha1.ConditionApplied, metav1.ConditionFalse, "RemoveFailed", message)
		if changed {
			p.hub.Events.Eventf(p.cluster, corev1.EventTypeWarning, "RemoveFailed", "Work %s: %s", p.work.Name, message)
		}
	}
	return all, err
}

// find returns a copy that Skein placed, or nil if the member has none.
func (p *pass) find(ctx context.Context, status workv1alpha1.ManifestStatus) (member.Ref, *unstructured.Unstructured, error) {
	id := status.Identifier
	ref, err := p.member.Locate(schema.GroupVersionKind{Group: id.Group, Kind: id.Kind}, id.Namespace, id.Name)
	if errors.Is(err, member.ErrNotServed) {
		return ref, nil, nil
	}
	if err != nil {
		return ref, nil, err
	}
	live, err := p.member.Placed(ctx, ref, status.UID)
	return ref, live, err
}

// remove deletes, releases or keeps one copy, as the Work says, and reports whether Skein is done with it.
func (p *pass) remove(ctx context.Context, status workv1alpha1.ManifestStatus) (bool, error) {
	if !p.duties.Write {
		return false, nil
	}
	ref, live, err := p.find(ctx, status)
	if live == nil {
		return err == nil, err
	}
	if live.GetDeletionTimestamp() == nil {
		if stays, err := p.dispose(ctx, ref, live); stays || err != nil {
			return err == nil, err
		}
	}
	// The Work stays until the copy is gone, so that a new copy of the same name is not applied over one that is terminating.
	p.requeueAfter(time.Second)
	return clustermeta.Leaving(p.cluster), nil
}

// dispose keeps, releases or deletes a live copy, and reports whether it stays in the member.
func (p *pass) dispose(ctx context.Context, ref member.Ref, live *unstructured.Unstructured) (stays bool, err error) {
	kind, cause := ref.GroupVersionKind().GroupKind(), dispatch.CauseOf(p.work, p.cluster)
	decision := dispatch.Decide(p.work, kind, dispatch.Context{Cause: cause, Cluster: p.cluster})
	switch {
	case decision.Action == removal.Keep:
		return true, nil
	case decision.Action == removal.Release && cause == removal.ClusterLeaving && removal.IsData(kind, live.GetLabels()):
		p.hub.Events.Eventf(p.cluster, corev1.EventTypeNormal, "DataKept", "%s has data, and stays in %s", ref, p.cluster.Name)
		return true, p.member.SetAside(ctx, ref, live)
	case decision.Action == removal.Release:
		return true, p.member.Release(ctx, ref, live)
	}

	// During a hold the copy becomes a stray, and releasing the hold deletes strays with no regard for pods. So a Work that
	// protects pods, by waiting for them or by orphaning them, must stay until the hold is over.
	if err := p.awaitUnused(ctx, ref); err != nil {
		return false, err
	}
	held, err := p.deletionHeld(ctx, ref)
	switch {
	case held && cause == removal.DeletedAsOrphan:
		return false, fmt.Errorf("%w: the fleet is on hold", pending.Err)
	case held || err != nil:
		return held, err
	}
	_, templated := workmeta.OriginOf(p.work)
	keep, err := p.mustStay(ctx, ref, live)
	switch {
	case errors.Is(err, member.ErrInUse) && templated && cause == removal.WorkDeleted:
		return true, nil // The namespace or CRD has copies that are staying, so the hub will create its Work again.
	case err != nil:
		return false, err
	case keep:
		return true, p.member.Release(ctx, ref, live)
	}

	switch cause {
	case removal.Deleted:
		err = p.member.DeleteCascading(ctx, ref, live, metav1.DeletePropagationBackground)
	case removal.DeletedInForeground:
		err = p.member.DeleteCascading(ctx, ref, live, metav1.DeletePropagationForeground)
	case removal.DeletedAsOrphan:
		err = p.member.DeleteCascading(ctx, ref, live, metav1.DeletePropagationOrphan)
	default:
		err = p.member.Delete(ctx, ref, live)
	}
	if err != nil {
		return false, fmt.Errorf("deleting %s: %w", ref, err)
	}
	return false, nil
}

// mustStay reports whether a copy that is due for deletion must be released instead. That is so if deleting it would delete
// objects that Skein does not manage. It is also so for an adopted namespace, and for any adopted copy in a cluster that is
// leaving.
func (p *pass) mustStay(ctx context.Context, ref member.Ref, live *unstructured.Unstructured) (bool, error) {
	leaving := p.cluster.DeletionTimestamp != nil
	why := "Skein did not make it"
	if !member.Adopted(live) || !leaving && ref.GroupVersionKind().GroupKind() != template.NamespaceKind {
		unmanaged, err := p.member.FindUnmanaged(ctx, ref)
		if unmanaged == "" {
			return false, err
		}
		why = "deleting it would delete " + unmanaged + ", which Skein does not manage"
	}
	p.hub.Events.Eventf(p.cluster, corev1.EventTypeNormal, "CopyKept", "%s stays in %s, no longer managed, because %s", ref, p.cluster.Name, why)
	return true, nil
}
