// Package dispatch turns a binding into Works, one for each cluster that should have a copy. It is the step after package
// placement on the path of a change.
//
// Plan is the entry point. It returns a Step for each cluster, which creates, updates or deletes that cluster's Work. Package
// render makes each manifest, and package removal decides what becomes of the copies in clusters that the binding has dropped.
// AwaitDependencies then delays the steps whose dependencies have not arrived.
//
// The package is pure and imports no client, so the controller and the CLI reach the same answer.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/failover"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/render"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Input is all that a template's Works are computed from.
type Input struct {
	Template *template.Template
	Kind     interpreter.Kind
	// Binding must be current for the template. See placement.MayRender.
	Binding workv1alpha2.Binding
	// Overrides are the policies of the template's namespace, and the cluster-scoped ones.
	Overrides []policyv1alpha1.Overrider
	// Cluster returns the named cluster, or nil.
	Cluster func(name string) *clusterv1alpha1.Cluster
	// Limit is the clusters that the template's namespace may use. Any other gets no copy and no edit, whoever has placed it there.
	Limit tenancy.Limit
	// Fleet is the fleet's UID, with which every copy is marked.
	Fleet types.UID
	// Works are the template's stored Works.
	Works []*workv1alpha1.Work
	// BesideWorkload, if set, reports whether a cluster has a workload that the template must stay with. See removal.Accompanies.
	BesideWorkload func(cluster string) bool
	// Staged returns the version of the template that a cluster gets, given its Work, which may be nil. It is nil unless the
	// template follows a rollout policy.
	Staged func(context.Context, bindingmeta.Target, *workv1alpha1.Work) (Version, error)
	// Deferred, if set, says why a cluster is not to get its first copy yet, or returns "".
	Deferred func(cluster string) string

	// revision is the template's revision. Plan computes it once for all clusters.
	revision string
	// unscaledRevision is the value of workmeta.UnscaledAnnotation, or "".
	unscaledRevision string
	// render is a render.Memo's, unless clusters may be at different versions.
	render func(context.Context, render.Input) (render.Output, error)
	// skipped are the overrides that select the template, and may not change it.
	skipped []render.Skipped
}

// Step is what becomes of one cluster's Work.
type Step struct {
	Cluster string
	// Current is the stored Work, or nil.
	Current *workv1alpha1.Work
	// Wanted is the Work as it should be, or nil if there should be none.
	Wanted *workv1alpha1.Work
	// Final is an update that must be stored before the Work is deleted, so that the member's side handles the copy correctly.
	// It is set only if Wanted is nil, and Current needs the update.
	Final *workv1alpha1.Work
	// Decision is what becomes of the copy if the template is not placed in the cluster. It is nil if the template is.
	Decision *removal.Decision
	// Blocked says which dependency is stuck in the cluster, and why. The cluster is sent nothing new meanwhile.
	Blocked string
	// CountsOn has the active Works, in the cluster, of the dependencies that Wanted did not have to wait for.
	CountsOn []*workv1alpha1.Work
	// Held says why the cluster's revision gives it no copy.
	Held string
	// Outside says why the namespace may not use the cluster, if the template is placed there or its copy is retained.
	Outside string
	// Applied lists the overrides that were applied to Wanted. It is empty if the manifest was not rendered again.
	Applied []render.Applied
	// Err says why the cluster's copy could not be rendered. The cluster keeps the copy that it has.
	Err error
}

// Outcome is the steps to take, sorted by cluster name.
type Outcome struct {
	Steps []Step
	// Awaited names the dependent overrides that are missing. While there are any, there are no steps.
	Awaited []string
	Skipped []render.Skipped
	// Failure is the error of an interpreter script or webhook, or pending.Err. If it is set there are no steps, because giving
	// only some clusters their new shares would lose or double replicas.
	Failure error
}

// Plan computes a template's Works.
func Plan(ctx context.Context, in Input) Outcome {
	var out Outcome
	out.Awaited = bindingmeta.RecordOf(in.Binding).Awaited(in.Template.GetNamespace(), func(_, name string) bool {
		return slices.ContainsFunc(in.Overrides, func(o policyv1alpha1.Overrider) bool { return o.GetName() == name })
	})
	if len(out.Awaited) > 0 {
		return out
	}
	in.revision = render.Revision(in.Template.Unstructured)
	in.Overrides, out.Skipped = render.Select(in.Template.Unstructured, in.Overrides)
	in.skipped, in.unscaledRevision, in.render = out.Skipped, in.revisionAtAnyScale(ctx), render.Render
	if in.Staged == nil {
		in.render = render.Memo{}.Render
	}

	stored := map[string]*workv1alpha1.Work{}
	for _, work := range in.Works {
		stored[workmeta.ClusterOf(work)] = work
	}
	for _, target := range bindingmeta.Targets(in.Binding) {
		if in.acceptsWorks(target.Cluster) {
			out.Steps = append(out.Steps, in.step(ctx, target, stored[target.Cluster]))
		}
	}
	for _, step := range out.Steps {
		if errors.Is(step.Err, interpreter.ErrCustomization) || errors.Is(step.Err, pending.Err) {
			return Outcome{Failure: step.Err}
		}
	}
	out.Steps = append(out.Steps, Withdraw(in)...)
	slices.SortFunc(out.Steps, func(a, b Step) int { return strings.Compare(a.Cluster, b.Cluster) })
	return out
}

// acceptsWorks reports whether a cluster has joined the fleet, and is not leaving.
func (in Input) acceptsWorks(name string) bool {
	cluster := in.Cluster(name)
	return cluster != nil && cluster.DeletionTimestamp == nil
}

func (in Input) step(ctx context.Context, target bindingmeta.Target, current *workv1alpha1.Work) Step {
	step := Step{Cluster: target.Cluster, Current: current, Wanted: current}
	if !in.Limit.Allows(in.Cluster(target.Cluster)) {
		step.Outside = "Nothing is sent there, because " + in.Limit.Why()
		// Suspended, the Work is neither delivered late nor used to repair its copy. It can still be removed.
		if current != nil && workmeta.Active(current) && !current.Spec.SuspendDispatching {
			step.Wanted = current.DeepCopy()
			step.Wanted.Spec.SuspendDispatching = true
		}
		return step
	}
	work := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{
		Namespace: clusterv1alpha1.ExecutionNamespace(target.Cluster), Name: workmeta.WorkName(in.Template.Key()), Finalizers: []string{workmeta.Finalizer},
	}}
	if current != nil {
		if current.DeletionTimestamp != nil || removal.Obsolete(current, in.Template) {
			return step // the old copy must be deleted first
		}
		work = current.DeepCopy()
		work.Spec.Removal = nil // A retained copy is reused in place.
		delete(work.Annotations, workmeta.DiscardAnnotation)
	}
	if target.Frozen || current == nil && (target.Leaving || getsNoNewCopy(in.Template)) {
		return step
	}
	if current == nil && in.Deferred != nil {
		if step.Held = in.Deferred(target.Cluster); step.Held != "" {
			return step
		}
	}
	version := Version{Template: in.Template.Unstructured, Overrides: in.Overrides}
	if step.Err = in.wouldRedirect(current); step.Err == nil && in.Staged != nil {
		version, step.Err = in.Staged(ctx, target, current)
	}
	if step.Err == nil && version.Absence != Present {
		return in.absent(step, version.Absence)
	}
	if step.Err == nil {
		step.Applied, step.Err = in.renderInto(ctx, work, target, version)
	}
	if step.Err == nil && current != nil && version.Same != nil {
		work, step.Err = in.holdIfDifferent(ctx, current, work, version)
	}
	if step.Err == nil || current != nil {
		in.setHandling(work)
		step.Wanted = work
	}
	return step
}

// wouldRedirect fails if a copy that directs traffic has an override which is now skipped. Rendering it without that would send the
// traffic to the template's addresses, which nobody has asked for. The Work may be nil.
func (in Input) wouldRedirect(work *workv1alpha1.Work) error {
	if kind := in.Template.GetKind(); work == nil || kind != "Endpoints" && kind != "EndpointSlice" {
		return nil
	}
	for _, skipped := range in.skipped {
		if slices.ContainsFunc(render.AppliedTo(work.Annotations), func(a render.Applied) bool {
			return a.Namespace == skipped.Policy.GetNamespace() && a.Name == skipped.Policy.GetName()
		}) {
			return errors.New(skipped.Reason)
		}
	}
	return nil
}

// getsNoNewCopy reports whether a template must not be sent to any further cluster:
// it is being deleted, or is a finished Job or Pod, which would run again.
func getsNoNewCopy(t *template.Template) bool {
	return t.GetDeletionTimestamp() != nil || !t.OnHost && placement.Finished(t)
}

// renderInto renders a cluster's copy into its Work, and returns the overrides that applied.
func (in Input) renderInto(ctx context.Context, work *workv1alpha1.Work, target bindingmeta.Target, version Version) ([]render.Applied, error) {
	spec := in.Binding.GetSpec()
	source := render.Input{
		Template: version.Template, Kind: in.Kind, Cluster: in.Cluster(target.Cluster), Labels: failover.PreservedLabels(spec, target.Cluster),
		Overrides: version.Overrides, Fleet: in.Fleet, Work: types.NamespacedName{Namespace: work.Namespace, Name: work.Name},
	}
	if version.HasShare {
		source.Kind = alreadyPruned{in.Kind}
	} else {
		source.Shares = in.withDepartedRuns(shares(spec, target.Cluster))
	}
	rendered, err := in.render(ctx, source)
	if err != nil {
		return nil, err
	}
	return rendered.Applied, in.setManifest(work, target, version, rendered)
}

// shares returns the list of shares from which a cluster's replicas are rendered, or nil if the binding is not divided. The old
// copies that eviction tasks keep are listed only for those clusters: they are no part of the total that the others divide.
func shares(spec *workv1alpha2.ResourceBindingSpec, cluster string) []workv1alpha2.TargetCluster {
	switch {
	case !bindingmeta.Divided(spec):
		return nil
	case slices.ContainsFunc(spec.GracefulEvictionTasks, func(t workv1alpha2.GracefulEvictionTask) bool { return t.FromCluster == cluster }):
		return bindingmeta.Footprint(spec)
	default:
		return spec.Clusters
	}
}

// withDepartedRuns adds to a divided Job's shares those that ended in clusters which have left, so that no other copy is given their
// completions.
func (in Input) withDepartedRuns(shares []workv1alpha2.TargetCluster) []workv1alpha2.TargetCluster {
	if shares == nil || !interpreter.MayRunOnce(in.Template.Key().GroupKind()) {
		return shares
	}
	for _, run := range bindingmeta.RecordOf(in.Binding).DepartedRuns {
		shares = append(slices.Clip(shares), run.Share())
	}
	return shares
}

// maxWithheldMessage is short, because a binding may have one such message for each of its clusters.
const maxWithheldMessage = 500

// Withheld returns the copies that cannot be rendered or sent. Problems of the template as a whole are only in Condition.
func (o Outcome) Withheld() (copies []workv1alpha2.WithheldCopy) {
	for _, step := range o.Steps {
		c := workv1alpha2.WithheldCopy{ClusterName: step.Cluster, Reason: workv1alpha2.AppliedReasonBlocked, Message: step.Blocked}
		if step.Held != "" {
			c.Reason, c.Message = workv1alpha2.AppliedReasonHeld, step.Held
		}
		if step.Outside != "" {
			c.Reason, c.Message = workv1alpha2.AppliedReasonOutsideTenant, step.Outside
		}
		if step.Err != nil {
			c.Reason, c.Message = workv1alpha2.AppliedReasonOverrideFailed, step.Err.Error()
		}
		if c.Message != "" {
			c.Message = fmt.Sprintf("%.*s", maxWithheldMessage, c.Message)
			copies = append(copies, c)
		}
	}
	return copies
}

// Condition returns the binding's Rendered condition, or nil if there is no problem to report.
func (o Outcome) Condition() *metav1.Condition {
	condition := &metav1.Condition{Type: bindingmeta.ConditionRendered, Status: metav1.ConditionFalse}
	var problems, blocked []string
	for _, step := range o.Steps {
		if step.Err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", step.Cluster, step.Err))
		}
		if step.Blocked != "" {
			blocked = append(blocked, step.Cluster+": "+step.Blocked)
		}
	}
	switch {
	case o.Failure != nil:
		condition.Reason, problems = bindingmeta.ReasonCustomizationFailed, []string{o.Failure.Error()}
	case len(o.Awaited) > 0:
		condition.Reason = bindingmeta.ReasonWaitingForOverrides
		problems = []string{"Nothing is sent until the override policies in dependentOverrides exist: " + strings.Join(o.Awaited, ", ")}
	case len(problems) > 0:
		condition.Reason = "OverrideFailed"
	case len(blocked) > 0:
		condition.Reason, problems = bindingmeta.ReasonWaitingForDependencies, blocked
	case len(o.Skipped) > 0:
		condition.Status, condition.Reason = metav1.ConditionTrue, "OverrideSkipped"
		for _, skipped := range o.Skipped {
			problems = append(problems, skipped.Reason)
		}
	default:
		return nil
	}
	condition.Message = bindingmeta.Abridge(problems)
	return condition
}
