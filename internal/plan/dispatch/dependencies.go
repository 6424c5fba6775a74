package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/render"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Dependency is a template that must be sent to the same clusters as the template being dispatched.
type Dependency struct {
	Key template.Key
	// Template is nil while its kind has not been listed.
	Template *template.Template
	// Binding may be nil.
	Binding workv1alpha2.Binding
	Works   []*workv1alpha1.Work
	// Due, if the dependency follows a rollout, returns the name of the snapshot that a cluster's revision has of it, or "".
	Due func(cluster string) string
	// Recorded is true once that rollout has a snapshot of it.
	Recorded bool
	// ProvenWithout names the snapshot, if there is one, of the template being dispatched that passed every stage of that same
	// rollout in a revision without the dependency.
	ProvenWithout string
	// Unwanted, if set, reports whether the revision that a cluster has of the template being dispatched does not bring the
	// dependency there.
	Unwanted func(cluster string) bool
}

// Sends reports whether taking the step gives the member a new copy, or changes the one that it has.
func (s Step) Sends() bool {
	if s.Decision != nil || s.Wanted == nil || s.Wanted == s.Current || s.Wanted.Spec.SuspendDispatching {
		return false
	}
	return s.Current == nil || s.Current.Spec.SuspendDispatching || !reflect.DeepEqual(s.Current.Spec.Workload, s.Wanted.Spec.Workload)
}

// AwaitDependencies delays each step that would send a copy to a cluster before a dependency that the copy refers to, such as
// its ConfigMap, is there. It changes the steps in place, and returns the dependencies that they wait for.
func AwaitDependencies(ctx context.Context, in Input, steps []Step, dependencies []Dependency) ([]template.Key, error) {
	// Dependencies are sent only to the template's own clusters, and not to those that it reaches as a dependency itself.
	ownClusters := sets.New[string]()
	for _, share := range bindingmeta.Footprint(in.Binding.GetSpec()) {
		ownClusters.Insert(share.Name)
	}
	awaited, record := sets.New[template.Key](), bindingmeta.RecordOf(in.Binding)
	for _, d := range dependencies {
		works := map[string]*workv1alpha1.Work{}
		for _, work := range d.Works {
			works[workmeta.ClusterOf(work)] = work
		}
		progress := d.progress(works)
		for i := range steps {
			step := &steps[i]
			if !step.Sends() || !ownClusters.Has(step.Cluster) || d.Unwanted != nil && d.Unwanted(step.Cluster) {
				continue
			}
			// What only an earlier revision's overrides name is recorded from the Work, and so cannot arrive before it.
			if step.Wanted.Annotations[workmeta.BehindAnnotation] != "" && !record.Needs(d.Key, step.Cluster) {
				continue
			}
			waits, err := in.waits(ctx, step, d, progress(step.Cluster))
			if err != nil {
				return nil, err
			}
			if waits {
				awaited.Insert(d.Key)
				in.delay(step)
			} else if work := works[step.Cluster]; work != nil && workmeta.Active(work) {
				step.CountsOn = append(step.CountsOn, work)
			}
		}
	}
	return awaited.UnsortedList(), nil
}

// NamedByOverrides returns the dependencies of the overridden copies that steps send. The binding may not list them yet, if an
// override has only just changed.
func NamedByOverrides(ctx context.Context, in Input, steps []Step) (keys []template.Key, err error) {
	for _, step := range steps {
		if !in.Binding.GetSpec().PropagateDeps || !step.Sends() || len(step.Applied) == 0 {
			continue
		}
		named, err := placement.DependenciesOfWork(ctx, in.Kind, step.Wanted)
		if err != nil {
			return nil, err
		}
		for _, d := range named {
			if d.Name != "" {
				keys = append(keys, d.Key())
			}
		}
	}
	return keys, nil
}

// dependencyState says how far a dependency has got in one cluster. The zero value means that it is on its way.
type dependencyState struct {
	// done is true if the member has an object of that name, and waiting would not bring a newer version.
	done bool
	// stuck says why the member does not have the dependency, and will not get it until someone acts.
	stuck string
	// notDue is true if what it is stuck on is a rollout.
	notDue bool
}

// progress returns a function that gives the dependency's state in a cluster. It takes the dependency's Works by cluster.
func (d Dependency) progress(works map[string]*workv1alpha1.Work) func(cluster string) dependencyState {
	if d.Template == nil {
		return d.progressUnread
	}
	revision, trouble := render.Revision(d.Template.Unstructured), d.whyUnsendable()
	return func(cluster string) dependencyState {
		work, obstacle := works[cluster], trouble
		switch {
		case d.Template.Deleted && d.Due != nil && d.Due(cluster) == "":
			return dependencyState{done: true} // The cluster has taken its deletion, so it will never come.
		case work != nil && (work.DeletionTimestamp != nil || removal.Obsolete(work, d.Template)):
			// This counts as stuck, so that existing copies do not wait. An old volume claim cannot go while pods mount it, and
			// the edit that is being sent may be the one that ends those pods.
			return dependencyState{stuck: "its earlier copy is still being deleted"}
		case (work == nil || !workmeta.Active(work)) && d.Recorded && d.Due(cluster) == "":
			return dependencyState{stuck: "a rollout keeps the cluster at a revision without it", notDue: true}
		case work == nil || !workmeta.Active(work):
			return dependencyState{stuck: trouble}
		}
		origin, _ := workmeta.OriginOf(work)
		delivery := workmeta.DeliveryOf(work)
		switch {
		case delivery.State == workmeta.Conflict:
			return dependencyState{done: true} // The copy can use the member's own object.
		case origin.Revision != revision, d.Due != nil && cmp.Or(d.Due(cluster), origin.Snapshot) != origin.Snapshot:
		case work.Spec.SuspendDispatching:
			obstacle = "dispatching is suspended"
		case delivery.State == workmeta.Pending:
			return dependencyState{}
		case delivery.Applied():
			return dependencyState{done: true}
		default:
			obstacle = delivery.Message
		}
		if obstacle != "" && workmeta.HasActiveCopy(work) {
			return dependencyState{done: true} // The member has an older version, and an edit that cannot be delivered delays nothing else.
		}
		return dependencyState{stuck: obstacle}
	}
}

// progressUnread is the state of a dependency whose template is not known. That passes, unless it is a host object whose kind is
// turned off. The copies that such an object has are then all that it will have.
func (d Dependency) progressUnread(cluster string) dependencyState {
	if d.Binding == nil {
		return dependencyState{}
	}
	rendered := meta.FindStatusCondition(d.Binding.GetStatus().Conditions, bindingmeta.ConditionRendered)
	if rendered == nil || rendered.Reason != bindingmeta.ReasonHostKindOff {
		return dependencyState{}
	}
	if slices.ContainsFunc(d.Works, func(w *workv1alpha1.Work) bool { return workmeta.ClusterOf(w) == cluster && workmeta.HasActiveCopy(w) }) {
		return dependencyState{done: true}
	}
	return dependencyState{stuck: rendered.Message}
}

// whyUnsendable returns the message of a condition that keeps the dependency from being planned or rendered, or "".
func (d Dependency) whyUnsendable() string {
	if d.Binding == nil {
		return ""
	}
	for _, c := range d.Binding.GetStatus().Conditions {
		planned := c.Reason != workv1alpha2.ReasonSchedulerError && c.Reason != workv1alpha2.ReasonQuotaExceeded
		if c.Status == metav1.ConditionFalse && (c.Type == bindingmeta.ConditionRendered || c.Type == workv1alpha2.ConditionScheduled && !planned) {
			return c.Message
		}
	}
	return ""
}

// waits reports whether a step must wait for a dependency. If it must and the dependency is stuck, it sets step.Blocked.
func (in Input) waits(ctx context.Context, step *Step, d Dependency, a dependencyState) (bool, error) {
	if a.done {
		return false, nil
	}
	// The binding also lists the dependencies of earlier revisions, which this copy may not need.
	if needed, err := in.refersTo(ctx, step.Wanted, d.Key); !needed || err != nil {
		return false, err
	}
	if a.stuck == "" {
		return true, nil
	}
	// A copy that already runs without the dependency is not made worse by being scaled or edited.
	if step.Current != nil && workmeta.HasActiveCopy(step.Current) {
		if already, err := in.refersTo(ctx, step.Current, d.Key); already || err != nil {
			return false, err
		}
	} else if a.notDue { // Placement is not staged.
		if without, err := in.runsWithout(ctx, step, d); without || err != nil {
			return false, err
		}
	}
	step.Blocked = fmt.Sprintf("it waits for %s, which is not applied: %s", d.Key.Title(), a.stuck)
	return true, nil
}

// runsWithout reports whether a step's copy is known to do without a dependency that a rollout has yet to bring, as it does if
// that is optional. Either it has passed the stages so, or it runs in another cluster that is not due.
func (in Input) runsWithout(ctx context.Context, step *Step, d Dependency) (bool, error) {
	if d.ProvenWithout != "" && d.ProvenWithout == step.Wanted.Annotations[workmeta.SnapshotAnnotation] {
		return true, nil
	}
	for _, work := range in.Works {
		if !workmeta.HasCopy(work) || d.Due(workmeta.ClusterOf(work)) != "" {
			continue
		}
		if refers, err := in.refersTo(ctx, work, d.Key); refers || err != nil {
			return refers, err
		}
	}
	return false, nil
}

// refersTo reports whether a Work's copy refers to a dependency.
func (in Input) refersTo(ctx context.Context, work *workv1alpha1.Work, dependency template.Key) (bool, error) {
	if dependency.GroupKind() == template.CRDKind && (dependency.Name == in.Kind.CRD() || slices.Contains(template.CRDsMark.Of(in.Template.Unstructured), dependency.Name)) {
		return true, nil
	}
	named, err := placement.DependenciesOfWork(ctx, in.Kind, work)
	return slices.ContainsFunc(named, func(d interpreter.Dependency) bool {
		return template.NewKey(d.APIVersion, d.Kind, d.Namespace, cmp.Or(d.Name, dependency.Name)) == dependency
	}), err
}

// delay changes a step so that it leaves the cluster's manifest as it is, or creates no Work. The policy's settings still reach
// an existing Work, except that a suspension is not lifted, which would send the old manifest.
func (in Input) delay(step *Step) {
	step.CountsOn = nil
	if step.Current == nil {
		step.Wanted = nil
		return
	}
	step.Wanted = step.Current.DeepCopy()
	step.Wanted.Spec.Removal = nil
	delete(step.Wanted.Annotations, workmeta.DiscardAnnotation)
	in.setHandling(step.Wanted)
	step.Wanted.Spec.SuspendDispatching = step.Current.Spec.SuspendDispatching
}

// IsPropagated reports whether the dependency exists, and will be sent to the clusters of a workload that the policy claims.
func (d Dependency) IsPropagated(policy policyv1alpha1.Propagator, user workv1alpha2.Binding) bool {
	t := d.Template
	suspended := d.Binding != nil && d.Binding.GetAnnotations()[bindingmeta.SuspendedAnnotation] != ""
	claimed := d.Binding != nil && bindingmeta.RecordOf(d.Binding).Claimed()
	return t != nil && !suspended && !getsNoNewCopy(t) && !bindingmeta.Migrating(t.Unstructured) && placement.Reaches(policy, user, t, claimed)
}
