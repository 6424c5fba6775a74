package work

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/removal"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// retire removes the Works that must go whatever the binding says: those of a deleted template, and those in a cluster that is
// leaving the fleet. It reports whether the template is gone or being deleted, and so needs no rendering.
func (r *Reconciler) retire(ctx context.Context, key template.Key) (ended bool, err error) {
	t, _, unknown := r.hub.Template(key)
	b, works := r.hub.Binding(key), r.hub.WorksOf(key)
	cascade := metav1.DeletePropagationBackground
	var labels map[string]string
	if t != nil {
		cascade, labels = template.CascadeOf(t), t.GetLabels()
	}
	if cascade != metav1.DeletePropagationBackground && t.Staged {
		return true, r.deferCascade(ctx, t, cascade, works)
	}

	var steps []dispatch.Step
	confirmed := map[types.UID]removal.Cause{}
	for _, work := range works {
		c := dispatch.Context{Cluster: r.hub.Cluster(workmeta.ClusterOf(work)), Labels: labels}
		switch {
		case work.DeletionTimestamp != nil:
		case t == nil && unknown == nil, t != nil && removal.Obsolete(work, t):
			if c.Cause, err = r.confirmAbsence(ctx, work, confirmed); err != nil {
				return true, err
			}
			if recorded := dispatch.DeletionOf(work); recorded != removal.Deleted && (c.Cause == removal.Deleted || c.Cause == removal.DeletedUnseen) {
				c.Cause = recorded
			}
		case cascade == metav1.DeletePropagationOrphan:
			c.Cause = removal.DeletedAsOrphan
		case cascade == metav1.DeletePropagationForeground:
			c.Cause = removal.DeletedInForeground
		case clustermeta.Clearing(c.Cluster):
			c.Cause = removal.ClusterLeaving
		}
		if c.Cause == removal.Placed {
			continue
		}
		c.Preserve = r.preserves(b, work)
		if c.Preserve {
			if err := r.preserveDependencies(ctx, b, work.Namespace); err != nil {
				return true, err
			}
		}
		steps = append(steps, dispatch.Retire(work, c))
	}
	if err := r.applySteps(ctx, steps); err != nil {
		return true, err
	}
	if cascade != metav1.DeletePropagationBackground {
		return true, r.endCascade(ctx, t, cascade, works)
	}
	return t == nil, nil
}

// confirmAbsence asks the server why the template that a Work was made from is missing from the cache. It returns removal.Placed
// if the cache is only behind. confirmed caches the answers of this pass, by template UID.
func (r *Reconciler) confirmAbsence(ctx context.Context, work *workv1alpha1.Work, confirmed map[types.UID]removal.Cause) (removal.Cause, error) {
	origin, _ := workmeta.OriginOf(work)
	if cause, known := confirmed[origin.UID]; known {
		return cause, nil
	}
	stored, isTemplate, err := r.hub.Templates.Fetch(ctx, origin.Key, origin.OnHost)
	if err != nil {
		return removal.Placed, fmt.Errorf("confirming that the template is gone: %w", err)
	}
	exists := stored != nil && stored.GetUID() == origin.UID
	cause := removal.Deleted
	switch {
	case exists && isTemplate:
		cause = removal.Placed
	case exists:
		cause = removal.Unlabelled
	default:
		cascade, err := r.hub.Templates.DeletedWith(origin.Key, origin.UID, origin.OnHost)
		switch {
		case err != nil:
			return removal.Placed, err
		case cascade == metav1.DeletePropagationOrphan:
			cause = removal.DeletedAsOrphan
		case cascade == "":
			cause = removal.OfUnseenDeletion(origin.Key.GroupKind(), isTemplate)
		}
	}
	confirmed[origin.UID] = cause
	return cause, nil
}

// preserves reports whether a Work's binding, or that binding's policy, asks for copies to outlive their template. The policy is
// read too, because its setting may not have reached the binding yet. b may be nil, or belong to a newer template of the same
// name.
func (r *Reconciler) preserves(b workv1alpha2.Binding, work *workv1alpha1.Work) bool {
	origin, _ := workmeta.OriginOf(work)
	if b == nil || b.GetSpec().Resource.UID != origin.UID {
		return false
	}
	claim := bindingmeta.RecordOf(b).Policy
	policy := r.hub.Policies.Get(claim.Namespace, claim.Name)
	return b.GetSpec().PreserveResourcesOnDeletion || policy != nil && ptr.Deref(policy.GetSpec().PreserveResourcesOnDeletion, false)
}

// preserveDependencies marks the Works of a preserved workload's dependencies as preserved too, in one execution namespace.
func (r *Reconciler) preserveDependencies(ctx context.Context, b workv1alpha2.Binding, namespace string) error {
	for _, key := range r.hub.Dependencies(b) {
		work := r.hub.Works.Get(namespace, workmeta.WorkName(key))
		if work == nil || work.DeletionTimestamp != nil || work.Annotations[workmeta.PreservedAnnotation] == "true" {
			continue
		}
		work = work.DeepCopy()
		metav1.SetMetaDataAnnotation(&work.ObjectMeta, workmeta.PreservedAnnotation, "true")
		if err := r.hub.Works.Update(ctx, work); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// delete deletes a step's Work. If the step has a final version of the Work, which says how to remove the copy, that is stored
// first.
func (r *Reconciler) delete(ctx context.Context, step *dispatch.Step) error {
	if step.Final != nil {
		if err := r.hub.Works.Update(ctx, step.Final); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	if step.Final == nil && step.Current.Spec.Removal != nil {
		// The step relies on the cached spec.removal, or on the member's answer to it, and either may be stale.
		return r.hub.Works.DeleteUnchanged(ctx, step.Current)
	}
	return r.hub.Works.Delete(ctx, step.Current)
}

// endCascade removes Skein's finalizer from a template that is being deleted. A foreground deletion waits until all Works are
// gone. An orphaning deletion only has to be recorded in every Work, which the caller has done.
func (r *Reconciler) endCascade(ctx context.Context, t *template.Template, cascade metav1.DeletionPropagation, works []*workv1alpha1.Work) error {
	finalizer := template.OrphanFinalizer
	if cascade == metav1.DeletePropagationForeground {
		if len(works) > 0 {
			return nil // The deletion of each Work queues the template again.
		}
		finalizer = template.ForegroundFinalizer
	}
	released := t.DeepCopy()
	if t.OnHost || !controllerutil.RemoveFinalizer(released, finalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.hub.Templates.Edit(ctx, t.Key(), t.Unstructured, released))
}
