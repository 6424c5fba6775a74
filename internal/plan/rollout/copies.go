package rollout

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/render"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Outdated returns snapshots of the running copies that differ from plan, which says what they would be with no rollout.
//
// It is for a template that the policy selects for the first time. An edit that was applied together with the policy, or that
// another policy was delaying, has no earlier snapshot, so the Works are the only record of what ran before it. A copy to which
// no override applied is also recorded as the template's earlier content, for new clusters and for an undo.
func (t *Track) Outdated(ctx context.Context, plan dispatch.Outcome, revision int64) ([]fleetv1alpha1.Snapshot, error) {
	var snapshots, original []fleetv1alpha1.Snapshot
	for _, step := range plan.Steps {
		if step.Current == nil || step.Decision != nil || step.Current == step.Wanted {
			continue
		}
		running, generation, err1 := copyIn(step.Current)
		wanted, _, err2 := copyIn(step.Wanted)
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		same, err := t.alike(ctx, running, wanted)
		if err != nil {
			return nil, err
		}
		origin, _ := workmeta.OriginOf(step.Current)
		madeAnew := t.hasIdentity() && !origin.OnHost && origin.UID != t.Template.GetUID()
		if same && step.Err == nil && !madeAnew {
			continue
		}
		kept := t.copySnapshot(step.Current, running, generation, revision)
		if snapshots = append(snapshots, kept); madeAnew {
			kept.GetSpec().Source.UID = origin.UID
		}
		if original == nil && len(render.AppliedTo(step.Current.Annotations)) == 0 {
			same, err = t.alike(ctx, running, t.Template.Unstructured)
			if err != nil {
				return nil, err
			}
			if !same {
				original = t.record(t.withDefaults(running), generation, revision) // Overrides may refer to defaults.
			}
		}
	}
	return append(snapshots, original...), plan.Failure
}

// Rerendered returns snapshots of the running copies that a relabel or an edited customization would change, and that dispatch is
// holding for that reason. Each takes the place of the snapshot that its copy was made from.
func (t *Track) Rerendered(works []*workv1alpha1.Work) (snapshots []fleetv1alpha1.Snapshot, err error) {
	for _, work := range works {
		if work.Annotations[workmeta.BehindAnnotation] != workmeta.BehindRendering || !workmeta.Active(work) {
			continue
		}
		cluster := workmeta.ClusterOf(work)
		if origin, _ := workmeta.OriginOf(work); origin.Snapshot == t.Due(cluster) {
			running, generation, err := copyIn(work)
			if err != nil {
				return nil, err
			}
			from := t.History.At(RevisionOf(t.Policy.GetStatus(), cluster), cluster)
			s := t.copySnapshot(work, running, generation, revisionOf(from))
			s.GetSpec().Source.UID = from.GetSpec().Source.UID
			snapshots = append(snapshots, s)
		}
	}
	return snapshots, nil
}

// KeepsOldCopies reports whether the newest revision has some cluster's old copy in place of the template. That cluster then
// needs another revision.
func (t *Track) KeepsOldCopies() bool {
	return slices.ContainsFunc(t.History, func(s fleetv1alpha1.Snapshot) bool {
		cluster := s.GetSpec().Template.Cluster
		return cluster != "" && t.History.At(t.Policy.GetStatus().Revision, cluster) == s
	})
}

func (t *Track) copySnapshot(work *workv1alpha1.Work, running *unstructured.Unstructured, generation, revision int64) fleetv1alpha1.Snapshot {
	origin, _ := workmeta.OriginOf(work)
	authored.Record(running, authored.FieldsIn(running.Object))
	return t.templateSnapshot(&fleetv1alpha1.TemplateSnapshot{
		Revision: revision, Generation: generation, Cluster: workmeta.ClusterOf(work), Replicas: origin.Replicas,
	}, running)
}

// copyIn returns a Work's manifest without Skein's marks, and the generation of the template that it was made from.
func copyIn(work *workv1alpha1.Work) (*unstructured.Unstructured, int64, error) {
	objects, err := workmeta.Manifests(work)
	if err != nil || len(objects) == 0 {
		return &unstructured.Unstructured{Object: map[string]any{}}, 0, err
	}
	generation, _ := strconv.ParseInt(objects[0].GetAnnotations()[workv1alpha2.TemplateGenerationAnnotation], 10, 64)
	render.Unmark(objects[0])
	return objects[0], generation, nil
}

// Problem says why a cluster's Work, which may be nil, does not show what a revision gives the cluster. It returns "" if the copy
// is healthy, or rightly absent. Final is true if no wait will mend it.
func (t *Track) Problem(work *workv1alpha1.Work, status *fleetv1alpha1.RolloutStatus, target bindingmeta.Target) (problem string, final bool) {
	revision := RevisionOf(status, target.Cluster)
	s := t.History.At(revision, target.Cluster)
	switch {
	case s.GetSpec().Template.Deleted && work != nil && workmeta.Active(work) && !t.runsOnce():
		return "has not been removed", false
	case !t.History.Has(revision):
		return "", false
	case !t.runsOnce():
		return unhealthy(work, s, target), false
	case t.Abandoned(), t.History.Has(status.GoodRevision) && s == t.History.At(status.GoodRevision, target.Cluster):
		return "", false // How an earlier Job ended says nothing about this revision.
	case interpreter.FailedWithRollout(t.Template.Unstructured): // A retry must not take the release anywhere without its hook.
		return "is a hook that failed with the first try, and does not run again: make the release anew, or delete the hook", true
	}
	problem = unhealthy(work, s, target)
	ended := problem != notSent && len(work.Status.ManifestStatuses) > 0 && interpreter.Ended(t.Template.Key().GroupKind(), work.Status.ManifestStatuses[0].Status)
	if suspended, _, _ := unstructured.NestedBool(t.Template.Object, "spec", "suspend"); problem == "" && !ended && !suspended {
		return "has not succeeded yet", false
	}
	return problem, ended && work.Status.ManifestStatuses[0].Health == workv1alpha2.ResourceUnhealthy
}

const notSent = "has not been sent"

// unhealthy says why a Work does not show a healthy copy of a snapshot. Its status counts only once it has that very snapshot, and
// the target's share.
func unhealthy(work *workv1alpha1.Work, s fleetv1alpha1.Snapshot, target bindingmeta.Target) string {
	if work == nil || !workmeta.Active(work) {
		return notSent
	}
	if origin, _ := workmeta.OriginOf(work); origin.Snapshot != s.GetName() || origin.Replicas != target.Replicas {
		return notSent
	}
	why, reports := workmeta.DeliveryOf(work).Message, work.Status.ManifestStatuses
	switch {
	case why != "" && work.Spec.SuspendDispatching:
		return "is not applied: dispatching is suspended"
	case why != "":
		return "is not applied: " + why
	case len(reports) == 0:
		return "is not healthy"
	case reports[0].Health != workv1alpha2.ResourceHealthy:
		return strings.TrimSuffix("is not healthy: "+reports[0].HealthMessage, ": ")
	}
	return ""
}
