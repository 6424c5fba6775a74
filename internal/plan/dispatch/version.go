package dispatch

import (
	"bytes"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/removal"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Version is what one cluster's copy is made from.
type Version struct {
	// Absence, unless it is Present, says why nothing is rendered. The other fields are then empty.
	Absence  Absence
	Template *unstructured.Unstructured
	// Overrides are the override policies that select Template, in the order in which they apply.
	Overrides []policyv1alpha1.Overrider
	// Snapshot is the name of the rollout snapshot for this version. It is empty if there is no rollout.
	Snapshot string
	// Behind is true if the template or its overrides have changed since the snapshot, so that this is an older version.
	Behind bool
	// HasShare is true if Template is a cluster's own copy: it is pruned, and has the cluster's share.
	HasShare bool
	// Same is set if the cluster's Work was made from this very version. It reports whether a fresh rendering may replace that
	// Work without a new revision.
	Same func(ctx context.Context, stored, fresh *workv1alpha1.Work, addedLabels []string) (bool, error)
}

// Absence says why a cluster's revision gives it no copy of a template that is placed there.
type Absence int

const (
	// Present means that it does give one.
	Present Absence = iota
	// NotDue means that the cluster gets no copy, and keeps any that it has.
	NotDue
	// TakenBack means that the cluster has gone back to a revision before the template. Nobody has asked to delete its copy's data.
	TakenBack
	// Deleted means that the cluster has taken the revision that deletes the template.
	Deleted
	// Replaced means that the cluster has taken a template that was made anew, so the old one's copy goes first.
	Replaced
)

// absent returns the step for a cluster whose revision gives it no copy.
func (in Input) absent(step Step, why Absence) Step {
	current := step.Current
	switch {
	case current == nil:
	case why == NotDue:
		step.Wanted = current.DeepCopy()
		in.setHandling(step.Wanted)
	case why == TakenBack:
		step = Retire(current, Context{Cause: removal.Unplaced, Labels: in.Template.GetLabels()})
	default:
		step = Retire(current, Context{Cause: DeletionOf(current), Labels: in.Template.GetLabels()})
	}
	switch why {
	case Deleted:
		step.Held = "The template is deleted, and a rollout keeps it in other clusters"
	case NotDue, TakenBack:
		step.Held = "A rollout keeps the cluster at a revision without it"
	case Present, Replaced:
	}
	return step
}

// DeletionOf returns how the template of a Work was deleted, for a deletion that reaches the Work after the template has gone.
func DeletionOf(work *workv1alpha1.Work) removal.Cause {
	switch work.Annotations[workmeta.CascadeAnnotation] {
	case string(metav1.DeletePropagationOrphan):
		return removal.DeletedAsOrphan
	case string(metav1.DeletePropagationForeground):
		return removal.DeletedInForeground
	}
	return removal.Deleted
}

// holdIfDifferent returns fresh, unless something outside the revision has changed the copy. Then it returns the stored Work with a
// mark, which makes the rollout record a revision.
func (in Input) holdIfDifferent(ctx context.Context, stored, fresh *workv1alpha1.Work, version Version) (*workv1alpha1.Work, error) {
	if manifests := stored.Spec.Workload.Manifests; len(manifests) != 1 || bytes.Equal(manifests[0].Raw, fresh.Spec.Workload.Manifests[0].Raw) {
		return fresh, nil
	}
	same, err := version.Same(ctx, stored, fresh, in.failoverLabels())
	if same {
		return fresh, nil
	}
	held := stored.DeepCopy()
	if err == nil {
		held.Annotations[workmeta.BehindAnnotation] = workmeta.BehindRendering
	}
	return held, err
}

// failoverLabels returns the labels that come and go with an eviction, which does not wait for a rollout.
func (in Input) failoverLabels() (keys []string) {
	for _, rule := range bindingmeta.PreservationRules(in.Binding.GetSpec()) {
		keys = append(keys, rule.AliasLabelName)
	}
	return keys
}

// alreadyPruned keeps a customization that was edited later from changing a recorded copy.
type alreadyPruned struct{ interpreter.Kind }

func (alreadyPruned) Prune(context.Context, *unstructured.Unstructured) error { return nil }
