package preview

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/rollout"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Change is what would become of one template.
type Change struct {
	Template template.Key
	// From and To sum up its clusters and their shares. They are equal unless it would move.
	From, To string
	// Notes say what the diffs do not show, such as that it could no longer be scheduled.
	Notes []string
	// Diffs has a unified diff for each cluster whose copy would differ.
	Diffs map[string]string
}

// side is a template's state before the input is applied, or after. It is zero if there is no template.
type side struct {
	placement simulate.Placement
	dispatch  simulate.Dispatch
	works     map[string]*workv1alpha1.Work // by cluster
}

// followed reports whether any cluster would follow the template's edits.
func (p planned) followed() bool {
	return p.Binding != nil && (bindingmeta.RecordOf(p.Binding).Claimed() || len(p.Binding.GetSpec().RequiredBy) > 0)
}

func (p *previewer) compare(ctx context.Context, keys []template.Key) error {
	stored, err := p.before.Works(ctx, keys...)
	if err != nil {
		return err
	}
	for _, key := range keys {
		before, err := p.present(ctx, key, stored)
		if err != nil {
			return err
		}
		plan := p.planned[key]
		after := side{placement: plan.Placement, works: maps.Clone(before.works)}
		after.follow(p.after.Dispatch(ctx, plan.template, plan.Binding, slices.Collect(maps.Values(before.works))))

		change := Change{
			Template: key, From: bindingmeta.Summarize(bindingmeta.Targets(p.before.Binding(key))), To: bindingmeta.Summarize(bindingmeta.Targets(plan.Binding)),
		}
		if plan.Unknown {
			change.To = "unknown"
		}
		if change.Diffs, err = diffs(key, before.works, after.works); err != nil {
			return err
		}
		change.Notes = append(newObstacles(before, after), suspensions(before, after, change.Diffs)...)
		change.Notes = append(change.Notes, removals(after.dispatch.Steps)...)
		change.Notes = append(change.Notes, recreations(before, after, change.Diffs)...)
		if len(change.Diffs) > 0 {
			change.Notes = append(change.Notes, p.stages(plan.template, stored[key])...)
		}
		if change.From != change.To || len(change.Notes) > 0 || len(change.Diffs) > 0 {
			p.Changes = append(p.Changes, change)
		}
	}
	return nil
}

// present returns a template's side before the input is applied. It uses the stored Works, unless the user may not read them or
// some of what they were rendered from. Then it renders them here, as it does for the other side.
func (p *previewer) present(ctx context.Context, key template.Key, stored map[template.Key][]*workv1alpha1.Work) (s side, err error) {
	s.works = map[string]*workv1alpha1.Work{}
	b := p.before.Binding(key)
	if b == nil {
		return s, nil
	}
	t, err := p.before.Readable(ctx, key)
	if t == nil {
		return s, err
	}
	if s.placement, err = p.before.Place(ctx, t); err != nil {
		return s, err
	}
	s.follow(p.before.Dispatch(ctx, t, b, nil))
	if stored == nil || !p.before.Faithful() || t.GetAPIVersion() != b.GetSpec().Resource.APIVersion {
		return s, nil
	}
	clear(s.works)
	for _, work := range stored[key] {
		if work.DeletionTimestamp == nil {
			s.works[workmeta.ClusterOf(work)] = work
		}
	}
	return s, nil
}

// follow applies the steps of a dispatch plan to the side's Works.
func (s *side) follow(d simulate.Dispatch) {
	s.dispatch = d
	for _, step := range d.Steps {
		switch {
		case step.Decision == nil && step.Wanted != nil:
			s.works[step.Cluster] = step.Wanted
		case withdraws(step) && step.Decision.Action == removal.Remove:
			delete(s.works, step.Cluster)
		}
	}
}

// withdraws reports whether a step begins the removal of a copy that is no longer placed in its cluster.
func withdraws(step dispatch.Step) bool { return step.Decision != nil && workmeta.Active(step.Current) }

// removals returns notes on what would become of the copies that are no longer placed.
func removals(steps []dispatch.Step) (notes []string) {
	clusters := map[string][]string{}
	for _, step := range steps {
		if withdraws(step) {
			clusters[step.Decision.String()] = append(clusters[step.Decision.String()], step.Cluster)
		}
	}
	for _, fate := range slices.Sorted(maps.Keys(clusters)) {
		notes = append(notes, "Its copy in "+strings.Join(clusters[fate], ", ")+" "+fate)
	}
	return notes
}

func (s side) obstacles() []string {
	obstacles := s.placement.Obstacles()
	if condition := s.dispatch.Condition(); condition != nil {
		obstacles = append(obstacles, condition.Message)
	}
	for _, step := range s.dispatch.Steps {
		if step.Outside != "" {
			obstacles = append(obstacles, step.Cluster+": "+step.Outside)
		}
	}
	if slices.ContainsFunc(bindingmeta.Targets(s.placement.Binding), func(t bindingmeta.Target) bool { return t.Frozen }) {
		obstacles = append(obstacles, "No policy would claim it: its copies keep running, and follow no edit")
	}
	return obstacles
}

// newObstacles leaves out what is amiss already, so that applying the same input twice shows nothing.
func newObstacles(before, after side) []string {
	known := before.obstacles()
	obstacles := slices.DeleteFunc(after.obstacles(), func(obstacle string) bool { return slices.Contains(known, obstacle) })
	if !equality.Semantic.DeepEqual(specs(before.dispatch.LeftOut), specs(after.dispatch.LeftOut)) {
		obstacles = append(obstacles, "Its overrides would change, in a way that cannot be worked out without the right to list Clusters")
	}
	return obstacles
}

func specs(policies []policyv1alpha1.Overrider) map[string]*policyv1alpha1.OverrideSpec {
	byName := map[string]*policyv1alpha1.OverrideSpec{}
	for _, policy := range policies {
		byName[policy.GetNamespace()+"/"+policy.GetName()] = policy.GetSpec()
	}
	return byName
}

// stages returns notes on the rollouts that would delay some of a template's diffs.
func (p *previewer) stages(t *template.Template, works []*workv1alpha1.Work) (notes []string) {
	if policy := p.after.Rollout(t); policy != nil && p.before.Binding(t.Key()) != nil {
		notes = append(notes, "It follows "+rollout.Title(policy)+": replicas change at once, and the rest of each diff when that cluster's stage comes")
	}
	if behind := p.before.Behind(t, works); len(behind) > 0 {
		notes = append(notes, "A rollout has yet to send an earlier change to "+strings.Join(behind, ", ")+", so a diff there may include it, or leave it out")
	}
	return notes
}

// suspensions says where a member would not get what its diff shows, or would get more.
func suspensions(before, after side, diffs map[string]string) (notes []string) {
	for _, cluster := range slices.Sorted(maps.Keys(after.works)) {
		was := before.works[cluster] != nil && before.works[cluster].Spec.SuspendDispatching
		switch is := after.works[cluster].Spec.SuspendDispatching; {
		case is && diffs[cluster] != "":
			notes = append(notes, "Dispatching to "+cluster+" is suspended, so its diff is not sent yet")
		case was && !is:
			notes = append(notes, "Dispatching to "+cluster+" resumes, so it also gets whatever was waiting")
		}
	}
	return notes
}

// recreations says where a copy would, or might, be deleted and created again. Only the member can tell that a field is immutable.
func recreations(before, after side, diffs map[string]string) (notes []string) {
	var sure, possible []string
	for _, cluster := range slices.Sorted(maps.Keys(after.works)) {
		old := before.works[cluster]
		if old == nil || after.works[cluster].Spec.OnImmutableChange != policyv1alpha1.ImmutableChangeRecreate {
			continue
		}
		applied := meta.FindStatusCondition(old.Status.Conditions, workv1alpha1.ConditionApplied)
		switch {
		case diffs[cluster] != "":
			possible = append(possible, cluster)
		case old.Spec.OnImmutableChange != policyv1alpha1.ImmutableChangeRecreate && applied != nil && applied.Reason == workv1alpha1.ReasonImmutable:
			sure = append(sure, cluster)
		}
	}
	const unless = " deleted and created again, unless it holds data or runs only once"
	if len(sure) > 0 {
		notes = append(notes, "Its copy in "+strings.Join(sure, ", ")+" has refused an edit of an immutable field, and would be"+unless)
	}
	if len(possible) > 0 {
		notes = append(notes, "If the diff changes an immutable field, its copy in "+strings.Join(possible, ", ")+" is"+unless)
	}
	return notes
}
