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

	"github.com/skein-dev/skein/internal/dispatch"
	"github.com/skein-dev/skein/internal/kinds"
	"github.com/skein-dev/skein/internal/member"
	"github.com/skein-dev/skein/internal/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// withdraw takes a deleted Work's copies out of the member, and reports whether all have gone.
func (p *pass) withdraw(ctx context.Context) (bool, error) {
	copies := slices.Clone(p.status.ManifestStatuses)
	manifests, _ := dispatch.Manifests(p.work) // one that cannot be read was never applied
	for i, manifest := range manifests {       // an apply may have been made and never reported
		id := identify(i, manifest)
		if !slices.ContainsFunc(copies, func(s workv1alpha1.ManifestStatus) bool { return sameObject(s.Identifier, id) }) {
			copies = append(copies, workv1alpha1.ManifestStatus{Identifier: id})
		}
	}
	all := true
	var errs []error
	for _, status := range copies {
		gone, err := p.remove(ctx, status)
		all, errs = all && gone, append(errs, err)
	}
	err := errors.Join(errs...)
	if err != nil && !errors.Is(err, member.ErrInUse) && !errors.Is(err, kinds.ErrPending) {
		if message := "The copy cannot be removed: " + err.Error(); p.condition(workv1alpha1.ConditionApplied, metav1.ConditionFalse, "RemoveFailed", message) {
			p.hub.Events.Eventf(p.cluster, corev1.EventTypeWarning, "RemoveFailed", "Work %s: %s", p.work.Name, message)
		}
	}
	return all, err
}

// remove deletes or lets go of one copy, and reports whether Skein is done with it.
func (p *pass) remove(ctx context.Context, status workv1alpha1.ManifestStatus) (bool, error) {
	if !p.duties.Write {
		return false, nil
	}
	id := status.Identifier
	ref, err := p.member.Locate(schema.GroupVersionKind{Group: id.Group, Kind: id.Kind}, id.Namespace, id.Name)
	if err != nil {
		if errors.Is(err, member.ErrNotServed) {
			return true, nil
		}
		return false, err
	}
	live, err := p.member.Placed(ctx, ref, status.UID)
	if live == nil {
		return err == nil, err
	}

	if live.GetDeletionTimestamp() == nil {
		keep := p.preserves()
		if !keep {
			if held, err := p.held(ctx, ref); held || err != nil {
				return held, err
			}
			if keep, err = p.keeps(ctx, ref, live); err != nil {
				return false, err
			}
		}
		if keep {
			err = p.member.Release(ctx, ref, live)
			return err == nil, err
		}
		if err := p.member.Delete(ctx, ref, live); err != nil {
			return false, fmt.Errorf("deleting %s: %w", ref, err)
		}
	}
	// The Work stays until the name is free, so that a successor is not applied over a dying copy.
	p.lookAgain(time.Second)
	return p.cluster.DeletionTimestamp != nil, nil
}

// preserves reports whether someone has asked for the Work's copies to stay in the member, no longer managed.
func (p *pass) preserves() bool {
	return dispatch.Preserves(p.work) || p.cluster.DeletionTimestamp != nil && p.cluster.Annotations[fleetv1alpha1.KeepWorkloadsAnnotation] == "true"
}

// keeps reports whether a copy is to stay all the same, because it is not Skein's alone.
func (p *pass) keeps(ctx context.Context, ref member.Ref, live *unstructured.Unstructured) (bool, error) {
	leaving := p.cluster.DeletionTimestamp != nil
	why := "Skein did not make it"
	if !member.Adopted(live) || !leaving && ref.GroupVersionKind().GroupKind() != template.NamespaceKind {
		tenant, err := p.member.Tenant(ctx, ref)
		if tenant == "" {
			return false, err
		}
		why = "deleting it would delete " + tenant + ", which Skein does not manage"
	}
	p.hub.Events.Eventf(p.cluster, corev1.EventTypeNormal, "CopyKept", "%s stays in %s, no longer managed, because %s", ref, p.cluster.Name, why)
	return true, nil
}
