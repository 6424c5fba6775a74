package placement

import (
	"context"
	"fmt"
	"slices"

	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/schedule"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// place copies the template's replicas, requirements and dependencies to the binding. It then schedules the binding under the
// policy settings that are already in its spec, unless something prevents that.
func (p *planner) place(ctx context.Context, priority *policyv1alpha1.SchedulePriority) error {
	replicas, err := p.Kind.Replicas(ctx, p.Template.Unstructured)
	if err != nil {
		return err
	}
	if replicas != nil && replicas.Undeclared && p.runsWhole() {
		replicas = nil
	}
	p.spec.Replicas, p.spec.ReplicaRequirements, p.spec.Components = 0, nil, nil
	if replicas != nil {
		p.spec.Replicas, p.spec.ReplicaRequirements, p.spec.Components = replicas.Count, replicas.Requirements, replicas.Components
	}
	if err := p.findDependencies(ctx); err != nil {
		return err
	}

	hasPriority, err := p.setPriority(priority)
	switch {
	case err != nil:
		return err
	case !hasPriority:
		p.dropDeparted()
		p.setScheduled(metav1.ConditionFalse, workv1alpha2.ReasonSchedulerError,
			fmt.Sprintf("spec.schedulePriority.priorityClassName: the fleet has no PriorityClass %q: apply one to the fleet endpoint", priority.PriorityClassName))
	case p.spec.SchedulerName != policyv1alpha1.DefaultSchedulerName:
		// Another scheduler writes the clusters and the Scheduled condition. Skein removes only the condition that it set itself.
		if c := meta.FindStatusCondition(p.Binding.GetStatus().Conditions, workv1alpha2.ConditionScheduled); c != nil && c.Reason == bindingmeta.ReasonWaitingForTemplateChange {
			meta.RemoveStatusCondition(&p.Binding.GetStatus().Conditions, c.Type)
		}
		p.failOver(schedule.Input{Spec: p.spec.DeepCopy(), HasReplicas: replicas != nil, Clusters: p.Fleet.Clusters(), Limit: p.Limit, Now: p.Now}, externalScheduler)
	case len(p.record.Dependencies) > 0 && p.awaitsOverrides():
		// Nothing is rendered while an override is missing. A move would take the dependencies away and leave the copies behind.
		p.dropDeparted()
		p.setScheduled(metav1.ConditionFalse, "WaitingForOverrides", "It stays where it is until the override policies in dependentOverrides exist")
	case p.spec.Suspension != nil && p.spec.Suspension.Scheduling:
		p.dropDeparted()
		p.setScheduled(metav1.ConditionFalse, "Suspended", "spec.suspension.scheduling is set on the binding")
	default:
		p.schedule(replicas != nil && len(replicas.Components) == 0)
	}
	return p.followOverrides(ctx)
}

// runsWhole reports whether the template has whole copies under a placement that divides, and that nobody has edited since.
// Learning of its replicas must not then take pods away from those copies.
func (p *planner) runsWhole() bool {
	if p.Current == nil {
		return false
	}
	stored := p.Current.GetSpec()
	return bindingmeta.Divided(stored) && stored.Replicas == 0 && len(stored.Clusters) > 0 && assigned(stored) == 0 &&
		equality.Semantic.DeepEqual(stored.Placement, p.spec.Placement)
}

// PriorityClassKey names the template that a policy's schedulePriority refers to.
func PriorityClassKey(name string) template.Key {
	return template.Key{Group: schedulingv1.GroupName, Kind: "PriorityClass", Name: name}
}

// setPriority sets the binding's priority from its PriorityClass.
// It reports false if the class does not exist and the binding has no earlier value.
func (p *planner) setPriority(priority *policyv1alpha1.SchedulePriority) (bool, error) {
	if priority == nil {
		p.spec.SchedulePriority = nil
		return true, nil
	}
	class, err := p.Fleet.PriorityClass(priority.PriorityClassName)
	if class == nil {
		return p.spec.SchedulePriority != nil, err // as a pod does, a binding keeps the value of a deleted class
	}
	value, _, err := unstructured.NestedInt64(class.Object, "value")
	p.spec.SchedulePriority = &workv1alpha2.SchedulePriority{Priority: int32(value)}
	return true, err
}

func (p *planner) schedule(hasReplicas bool) {
	status := p.Binding.GetStatus()
	// A finished Job must not be scheduled, because it would run again in any new cluster. That is so even if all its clusters
	// have left the fleet. The exception is a host object that was never placed: it has finished only on the host.
	done := Finished(p.Template) && (!p.Template.OnHost || len(p.spec.Clusters) > 0 || status.LastScheduledTime != nil)
	trigger := p.spec.RescheduleTriggeredAt
	if p.Current != nil && len(p.spec.Clusters) > 0 && hasReplicas && schedule.ByCapacity(p.spec.Placement) &&
		!equality.Semantic.DeepEqual(p.Current.GetSpec().ReplicaRequirements, p.spec.ReplicaRequirements) {
		p.record.SharesOutdated = true
	}
	in := schedule.Input{
		Spec:             p.spec.DeepCopy(),
		HasReplicas:      hasReplicas,
		WillServe:        p.willServe(),
		PlacementChanged: !p.settled(),
		PlacementEdited:  p.record.SharesOutdated,
		Rebalance:        trigger != nil && !trigger.After(p.Now) && status.LastScheduledTime.Before(trigger),
		Group:            status.SchedulerObservingAffinityName,
		Clusters:         p.Fleet.Clusters(),
		Limit:            p.Limit,
		Now:              p.Now,
	}
	if p.Template.Key().GroupKind() == template.NamespaceKind { // It needs nowhere to go, since it is removed only once it is empty.
		in.Spec.Clusters = slices.DeleteFunc(in.Spec.Clusters, func(share workv1alpha2.TargetCluster) bool { return p.outside(p.Limit, share.Name) })
	}
	p.Contended = contended(p.spec)
	if p.Contended {
		in.Reserved = p.Fleet.Reservations()
		in.AffinityPeers, in.AntiAffinityPeers = p.peers()
	}
	result := p.failOver(in, func(in schedule.Input) schedule.Result {
		if done {
			return schedule.Stay(in, "the Job has finished, and would run again if it were moved")
		}
		result := schedule.Schedule(in)
		p.listComponents(result.Shares)
		return result
	})
	p.Schedule, status.SchedulerObservingAffinityName = &result.Result, result.Group
	if trigger != nil && trigger.After(p.Now) && (p.Next.IsZero() || trigger.Time.Before(p.Next)) {
		p.Next = trigger.Time
	}
	p.record.SharesOutdated = p.record.SharesOutdated && result.Failure != nil
	if failure := result.Failure; failure != nil {
		message := failure.Message
		if failure.Reason == schedule.NoClusterFit && len(result.Shares) > 0 {
			message += "; its copies stay where they are until the placement matches a cluster"
		}
		// What is free changes with every pod in a cluster, which is not worth a write of each binding that waits.
		if stored := meta.FindStatusCondition(status.Conditions, workv1alpha2.ConditionScheduled); stored != nil && schedule.SameCause(stored.Message, message) {
			message = stored.Message
		}
		p.setScheduled(metav1.ConditionFalse, string(failure.Reason), message)
		return
	}
	// A rebalance counts as requested until LastScheduledTime reaches its trigger, so a partial rebalance must not advance the time.
	if !result.Unfinished && (in.PlacementChanged || in.Rebalance || !equality.Semantic.DeepEqual(in.Spec.Clusters, result.Shares)) {
		status.LastScheduledTime = new(metav1.NewTime(p.Now).Rfc3339Copy())
	}
	p.setScheduled(metav1.ConditionTrue, workv1alpha2.ReasonSuccess, "The template is scheduled")
}

// willServe returns a function that reports whether the kind's CRD is being sent to a cluster, or nil if the fleet has no such
// CRD. Those clusters are eligible before they report the API. Otherwise the first cluster to report it would get, and keep,
// all the replicas of a divided template.
func (p *planner) willServe() func(string) bool {
	crd, defined := p.crd()
	if !defined {
		return nil
	}
	targets := bindingmeta.Targets(p.Fleet.Binding(crd))
	return func(cluster string) bool {
		return p.sendsCRD() || slices.ContainsFunc(targets, func(t bindingmeta.Target) bool { return t.Cluster == cluster && !t.Frozen })
	}
}

// listComponents lists every component in every share, with all its replicas: components are never divided.
func (p *planner) listComponents(shares []workv1alpha2.TargetCluster) {
	for i := range shares {
		shares[i].Components = nil
		for _, c := range p.spec.Components {
			shares[i].Components = append(shares[i].Components, workv1alpha2.TargetComponent{Name: c.Name, Replicas: c.Replicas})
		}
	}
}

// settled reports whether the stored shares were successfully scheduled under the placement that the binding is about to have.
func (p *planner) settled() bool {
	if p.Current == nil {
		return false
	}
	spec, status := p.Current.GetSpec(), p.Current.GetStatus()
	return status.SchedulerObservedGeneration == p.Current.GetGeneration() &&
		(meta.IsStatusConditionTrue(status.Conditions, workv1alpha2.ConditionScheduled) || bindingmeta.OverQuota(p.Current) && len(spec.Clusters) > 0) &&
		equality.Semantic.DeepEqual(spec.Placement, p.spec.Placement) &&
		equality.Semantic.DeepEqual(spec.WorkloadAffinityGroups, p.spec.WorkloadAffinityGroups)
}

// contended reports whether scheduling a binding depends on free capacity, or on where other workloads are.
func contended(spec *workv1alpha2.ResourceBindingSpec) bool {
	return spec.WorkloadAffinityGroups != nil || len(spec.Placement.SpreadConstraints) > 0 || schedule.ByCapacity(spec.Placement)
}

// peers returns the clusters that run other workloads of the binding's affinity group, and of its anti-affinity group.
func (p *planner) peers() (together, apart sets.Set[string]) {
	own := p.spec.WorkloadAffinityGroups
	if own == nil {
		return nil, nil
	}
	together, apart = sets.New[string](), sets.New[string]()
	for _, other := range p.Fleet.Grouped(p.Template.GetNamespace()) {
		if bindingmeta.KeyOf(other) == p.Template.Key() {
			continue
		}
		groups := other.GetSpec().WorkloadAffinityGroups
		for _, share := range other.GetSpec().Clusters {
			if own.AffinityGroup != "" && own.AffinityGroup == groups.AffinityGroup {
				together.Insert(share.Name)
			}
			if own.AntiAffinityGroup != "" && own.AntiAffinityGroup == groups.AntiAffinityGroup {
				apart.Insert(share.Name)
			}
		}
	}
	return together, apart
}

func (p *planner) setScheduled(status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.Binding.GetStatus().Conditions, metav1.Condition{
		Type: workv1alpha2.ConditionScheduled, Status: status, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(p.Now),
	})
}

// Reservations returns, by cluster, the replicas that a binding has placed but that have no pod yet. The cluster's status does
// not count them, so the scheduler must subtract them from its capacity.
func Reservations(ctx context.Context, b workv1alpha2.Binding, registry interpreter.Finder) map[string]schedule.Demand {
	spec := b.GetSpec()
	kind := registry.For(schema.FromAPIVersionAndKind(spec.Resource.APIVersion, spec.Resource.Kind))
	reported := map[string]workv1alpha2.AggregatedStatusItem{}
	for _, item := range b.GetStatus().AggregatedStatus {
		reported[item.ClusterName] = item
	}
	demands := map[string]schedule.Demand{}
	for _, share := range spec.Clusters {
		var started int32
		item := reported[share.Name]
		arrived := item.Applied || item.Status != nil
		if arrived {
			started, _ = kind.Started(ctx, share.Replicas, item.Status) // an unreadable status counts as no pods
		}
		switch {
		case len(spec.Components) > 0 && !arrived:
			demands[share.Name] = schedule.Demand{Replicas: 1, Parts: schedule.Demands(spec.Components)}
		case share.Replicas > started:
			demands[share.Name] = schedule.Demand{Requirements: spec.ReplicaRequirements, Replicas: share.Replicas - started}
		}
	}
	return demands
}
