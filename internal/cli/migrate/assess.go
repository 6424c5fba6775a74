package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/render"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// assess compares what Skein would send with the manifests in Karmada's Works, and suspends the binding accordingly.
func (r *simulation) assess(ctx context.Context, t *candidate) (Adoption, error) {
	a := Adoption{Key: t.Key(), Binding: t.stored, Clusters: r.clusterSummary(t)}
	if t.planned.Binding == nil {
		a.Delay = "no policy or workload needs it, so its copies run on unmanaged"
		return a, nil
	}
	works := r.snapshot.Dispatch(ctx, t.Template, t.planned.Binding, nil).Outcome
	var err error
	if a.Differences, err = r.differences(ctx, t, works); err != nil {
		return a, err
	}
	a.Delay = r.delay(t)
	if t.stored != nil {
		return a, nil
	}

	a.Binding, a.New = pin(t.planned.Binding, t.seed), true
	suspension := bindingmeta.UntilReady
	if len(a.Differences) > 0 {
		suspension = bindingmeta.UntilResumed
		meta.SetStatusCondition(&a.Binding.GetStatus().Conditions, metav1.Condition{
			Type: bindingmeta.ConditionRendered, Status: metav1.ConditionFalse, Reason: "Suspended", LastTransitionTime: metav1.NewTime(r.now),
			Message: "Skein would change what Karmada left, as `skein migrate --dry-run` shows. To let it, run: " + ResumeCommand(a.Binding),
		})
	} else {
		record := bindingmeta.RecordOf(a.Binding)
		record.DependentOverrides = overridesIn(works)
		bindingmeta.MarkImported(a.Binding, record)
	}
	a.Binding.SetAnnotations(labels.Merge(a.Binding.GetAnnotations(), labels.Set{bindingmeta.SuspendedAnnotation: suspension}))
	return a, nil
}

// clusterSummary lists Karmada's shares or, for a template with no shares of its own, the clusters of its Works.
func (r *simulation) clusterSummary(t *candidate) string {
	targets := bindingmeta.Targets(t.seed)
	if len(t.seed.GetSpec().Clusters) == 0 {
		targets = nil
		for _, cluster := range sets.List(sets.KeySet(r.source.copies[t.Key()])) {
			targets = append(targets, bindingmeta.Target{Cluster: cluster})
		}
	}
	return bindingmeta.Summarize(targets)
}

// ResumeCommand returns the command that ends a binding's suspension.
func ResumeCommand(b workv1alpha2.Binding) string {
	if b.GetNamespace() == "" {
		return fmt.Sprintf("kubectl annotate clusterresourcebinding %s %s-", b.GetName(), bindingmeta.SuspendedAnnotation)
	}
	return fmt.Sprintf("kubectl annotate resourcebinding %s -n %s %s-", b.GetName(), b.GetNamespace(), bindingmeta.SuspendedAnnotation)
}

func overridesIn(works dispatch.Outcome) []string {
	names := sets.New[string]()
	for _, step := range works.Steps {
		for _, applied := range step.Applied {
			names.Insert(applied.Name)
		}
	}
	return sets.List(names)
}

func (r *simulation) differences(ctx context.Context, t *candidate, works dispatch.Outcome) (all []string, err error) {
	copies, record := r.source.copies[t.Key()], bindingmeta.RecordOf(t.planned.Binding)
	switch {
	case copies == nil:
	case t.planned.Failure != nil:
		return []string{t.planned.Failure.Error()}, nil
	case works.Failure != nil || len(works.Awaited) > 0:
		return []string{works.Condition().Message}, nil
	}
	if owner := r.source.owner(t.Key()); owner.Name != "" && owner != record.Policy {
		all = append(all, fmt.Sprintf("%s %s claims it in Karmada, and %s would in Skein", owner.Kind, owner.Name, cmp.Or(record.Policy.Name, "no policy")))
	}

	steps, followed := map[string]dispatch.Step{}, sets.KeySet(copies)
	for _, step := range works.Steps {
		steps[step.Cluster] = step
	}
	for _, target := range bindingmeta.Targets(t.planned.Binding) {
		followed.Insert(target.Cluster)
		if target.Frozen {
			followed.Delete(target.Cluster)
		}
	}
	selected, skipped := render.Select(t.Unstructured, r.source.overrides)
	for _, cluster := range sets.List(followed) {
		// Any value of a copy that either side overrides may be the override's.
		c := &comparison{secret: confidential(t.Key()) || len(selected)+len(skipped)+len(steps[cluster].Applied) > 0}
		fields, err := c.differIn(ctx, copies[cluster], steps[cluster], record.Automatic)
		if err != nil {
			return nil, err
		}
		for _, field := range fields {
			all = append(all, cluster+": "+field)
		}
	}
	return all, nil
}

// differIn compares Karmada's and Skein's copies for one cluster, of which either may be missing. Adding a copy of a namespace is
// harmless, and does not count as a difference.
func (c *comparison) differIn(ctx context.Context, karmadas karmadaCopy, step dispatch.Step, namespace bool) ([]string, error) {
	switch {
	case karmadas.manifest == nil && (step.Wanted == nil || namespace):
		return nil, nil
	case karmadas.manifest == nil:
		return []string{"Skein would add a copy"}, nil
	case step.Err != nil:
		return []string{"Skein cannot make the copy: " + step.Err.Error()}, nil
	case step.Wanted == nil:
		return []string{"Skein would have no copy here, and leave Karmada's for you to delete"}, nil
	}
	manifests, err := workmeta.Manifests(step.Wanted)
	if err != nil {
		return nil, err
	}
	return c.of(ctx, karmadas.manifest, manifests[0])
}

func (r *simulation) delay(t *candidate) string {
	b := t.planned.Binding
	targets := bindingmeta.Targets(b)
	for _, target := range targets {
		switch cluster := target.Cluster; {
		case r.absent.Has(cluster):
			return "waits until " + cluster + " is ready"
		case target.Frozen:
			return "no policy claims it, so its copies run on untouched until one does"
		case bindingmeta.Suspended(b.GetSpec(), cluster):
			return "its policy suspends dispatching to " + cluster
		case r.source.copies[t.Key()][cluster].failed:
			return "Karmada could not apply it in " + cluster
		}
	}
	if !slices.ContainsFunc(targets, func(target bindingmeta.Target) bool { return r.source.copies[t.Key()][target.Cluster].manifest != nil }) {
		return "it runs nowhere yet"
	}
	return ""
}
