package placement

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/quota"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Requests returns the pods that bindings place, and the sum of their requests. A binding may be nil.
// An evicted copy is not counted, or a namespace at its limit could not fail over.
func Requests(bindings ...workv1alpha2.Binding) corev1.ResourceList {
	total := corev1.ResourceList{}
	add := func(requests corev1.ResourceList, pods int64) {
		quota.Add(total, requests, pods)
		quota.Add(total, corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)}, pods)
	}
	for _, b := range bindings {
		if b == nil {
			continue
		}
		spec := b.GetSpec()
		var requests corev1.ResourceList
		if spec.ReplicaRequirements != nil {
			requests = spec.ReplicaRequirements.ResourceRequest
		}
		add(requests, assigned(spec))
		for _, component := range spec.Components {
			requests = nil
			if component.ReplicaRequirements != nil {
				requests = component.ReplicaRequirements.ResourceRequest
			}
			add(requests, int64(component.Replicas)*int64(len(spec.Clusters)))
		}
	}
	return total
}

// assigned returns a binding's replicas summed over all its clusters. If the binding is not divided, each cluster runs
// spec.replicas, whatever its share says.
func assigned(spec *workv1alpha2.ResourceBindingSpec) (total int64) {
	if !bindingmeta.Divided(spec) {
		return int64(spec.Replicas) * int64(len(spec.Clusters))
	}
	for _, share := range spec.Clusters {
		total += int64(share.Replicas)
	}
	return total
}

// checkQuota reports whether b uses more of some quota than the current binding does, and describes the limits that it would exceed.
func (in Input) checkQuota(b workv1alpha2.Binding) (spends bool, excess []string) {
	var rest corev1.ResourceList
	for _, q := range in.Fleet.Quotas(in.Template.GetNamespace()) {
		change := quota.Change{Before: Requests(in.Current), After: Requests(b)}
		if len(change.Increases(q)) == 0 {
			continue
		}
		if !spends {
			spends, rest = true, Requests(slices.DeleteFunc(in.Fleet.BindingsIn(q.Namespace), func(other workv1alpha2.Binding) bool {
				return bindingmeta.KeyOf(other) == in.Template.Key()
			})...)
		}
		excess = append(excess, change.Excess(q, rest)...)
	}
	slices.Sort(excess)
	return spends, excess
}

// withinQuota returns the wanted outcome if it fits the namespace's quotas. Otherwise it returns an outcome that uses no more
// than they allow, with a Scheduled condition that says so.
func (in Input) withinQuota(ctx context.Context, wanted Outcome) (Outcome, error) {
	var excess []string
	wanted.UsesQuota, excess = in.checkQuota(wanted.Binding)
	if len(excess) == 0 {
		return wanted, nil
	}
	p := &planner{Input: in, Outcome: wanted, spec: wanted.Binding.GetSpec()}
	smaller, err := in.withoutScaleUp(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if smaller.Binding != nil {
		p.Outcome = smaller
	} else {
		p.keepStoredPlacement()
	}
	p.UsesQuota = true

	// Start again from the stored Scheduled condition. The draft has set it to True, so setting it back to False would change
	// its lastTransitionTime in every plan.
	conditions := &p.Binding.GetStatus().Conditions
	meta.RemoveStatusCondition(conditions, workv1alpha2.ConditionScheduled)
	if in.Current != nil {
		stored := in.Current.GetStatus().Conditions
		if i := slices.IndexFunc(stored, func(c metav1.Condition) bool { return c.Type == workv1alpha2.ConditionScheduled }); i >= 0 {
			*conditions = slices.Insert(*conditions, min(i, len(*conditions)), stored[i])
		}
	}
	p.setScheduled(metav1.ConditionFalse, workv1alpha2.ReasonQuotaExceeded, "Waiting for quota: "+strings.Join(excess, "; "))
	return p.Outcome, nil
}

// withoutScaleUp plans a divided template with no more replicas than it has placed already, so that it still receives edits and
// leaves failed clusters while it waits for quota. The outcome is empty if even that plan exceeds a quota.
func (in Input) withoutScaleUp(ctx context.Context) (Outcome, error) {
	if in.Current == nil || !bindingmeta.Divided(in.Current.GetSpec()) || assigned(in.Current.GetSpec()) == 0 {
		return Outcome{}, nil
	}
	placed := int32(assigned(in.Current.GetSpec()))
	for _, run := range bindingmeta.RecordOf(in.Current).DepartedRuns {
		placed += run.Replicas
	}
	in.Kind = capped{in.Kind, placed}
	out, err := draft(ctx, in)
	if err != nil || !bindingmeta.Divided(out.Binding.GetSpec()) { // an undivided copy would have the template's own count
		return Outcome{}, err
	}
	if _, excess := in.checkQuota(out.Binding); len(excess) > 0 {
		return Outcome{}, nil
	}
	return out, nil
}

// capped is an interpreter.Kind that limits the replicas that it reads from a template.
type capped struct {
	interpreter.Kind
	most int32
}

func (k capped) Replicas(ctx context.Context, obj *unstructured.Unstructured) (*interpreter.Replicas, error) {
	replicas, err := k.Kind.Replicas(ctx, obj)
	if replicas == nil {
		return nil, err
	}
	fewer := *replicas
	fewer.Count = min(fewer.Count, k.most)
	return &fewer, err
}

// uncapped returns the template's own kind, also while withoutScaleUp plans with a capped one.
func (in Input) uncapped() interpreter.Kind {
	if k, isCapped := in.Kind.(capped); isCapped {
		return k.Kind
	}
	return in.Kind
}

// keepStoredPlacement discards the draft's placement, and restores the stored one. A template that has copies keeps its old
// basis too, so that no edit is sent until the whole placement fits.
func (p *planner) keepStoredPlacement() {
	p.Outcome = Outcome{Binding: p.Binding, Claim: p.Claim}
	p.spec.Clusters, *p.Binding.GetStatus() = nil, workv1alpha2.ResourceBindingStatus{}
	if p.recreated() {
		record := bindingmeta.RecordOf(p.Binding)
		record.Recreated = true
		record.WriteTo(p.Binding)
	}
	if p.Current == nil {
		return
	}
	p.Current.GetStatus().DeepCopyInto(p.Binding.GetStatus())
	if old := p.Current.GetSpec().DeepCopy(); len(bindingmeta.Targets(p.Current)) > 0 {
		p.spec.Placement, p.spec.Clusters, p.spec.GracefulEvictionTasks = old.Placement, old.Clusters, old.GracefulEvictionTasks
		p.spec.Replicas, p.spec.ReplicaRequirements, p.spec.Components = old.Replicas, old.ReplicaRequirements, old.Components
		p.dropDeparted()
		record, drafted := bindingmeta.RecordOf(p.Current), bindingmeta.RecordOf(p.Binding)
		record.Policy, record.DepartedRuns = drafted.Policy, drafted.DepartedRuns
		record.Basis.Policy = "" // The binding does not follow its policy now, and MayRender lets no edit through until it does.
		record.WriteTo(p.Binding)
	}
}
