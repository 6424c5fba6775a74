package binding

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/claim"
	"github.com/skein-dev/skein/internal/failover"
	"github.com/skein-dev/skein/internal/kinds"
	"github.com/skein-dev/skein/internal/render"
	"github.com/skein-dev/skein/internal/schedule"
	"github.com/skein-dev/skein/internal/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Fleet is what a binding depends on besides its template and the policies.
type Fleet interface {
	// Clusters returns every cluster, sorted by name.
	Clusters() []*clusterv1alpha1.Cluster
	// NameTaken reports whether a binding of that name exists.
	NameTaken(namespace, name string) bool
	// Binding returns a template's binding, or nil.
	Binding(template.Key) workv1alpha2.Binding
	// Users returns the bindings whose Record lists the template as a dependency.
	Users(template.Key) []workv1alpha2.Binding
	// Grouped returns the bindings of a namespace that have workload affinity groups.
	Grouped(namespace string) []workv1alpha2.Binding
	// InFlight returns, by cluster, the replicas that are placed but not yet counted in its status.
	InFlight() map[string][]schedule.Demand
	// OverrideExists reports whether the namespace, or the fleet, has an override policy of that name.
	OverrideExists(namespace, name string) bool
	// Quotas returns a namespace's quotas, and Neighbours a new slice of its bindings.
	Quotas(namespace string) []*policyv1alpha1.FederatedResourceQuota
	Neighbours(namespace string) []workv1alpha2.Binding
	// Exposure returns the MultiClusterService of a Service, or nil.
	Exposure(service types.NamespacedName) *networkingv1alpha1.MultiClusterService
	// PriorityClass returns the template of that name, or nil.
	PriorityClass(name string) (*template.Template, error)
}

// Input is all that a binding is computed from.
type Input struct {
	Template *template.Template
	Kind     kinds.Kind
	// Current is the template's stored binding, or nil.
	Current  workv1alpha2.Binding
	Policies *claim.Index
	Fleet    Fleet
	// Lagging says that some member still runs an earlier revision of the template.
	Lagging bool
	// Exposures says that a Service goes where its MultiClusterService says.
	Exposures bool
	// Namespaces says that namespaces travel without a policy.
	Namespaces bool
	Failover   failover.Settings
	Now        time.Time
}

// Outcome is a binding as it should be, and why.
type Outcome struct {
	// Binding is nil if the template belongs nowhere. Otherwise it is a new object, or a changed copy of the current one.
	Binding workv1alpha2.Binding
	Claim   claim.Decision
	// Spends marks a plan that takes more of a quota, or would like to. Two must not be stored at once.
	Spends bool
	// Schedule is nil where Skein's scheduler had no say: see the Scheduled condition.
	Schedule *schedule.Result
	// Contended marks a placement that depends on what others have taken. Two must not be made at once.
	Contended bool
	// Failure is a script's or a webhook's. Binding then differs from the current one only in saying so.
	Failure error
	// Evicted are the evictions that this plan begins.
	Evicted []workv1alpha2.GracefulEvictionTask
	// Next is when the passing of time alone may change the plan. It is zero if it cannot.
	Next time.Time
}

// MayGoAhead reports whether Works may be made from the binding before it has replaced current: nothing
// but its revision is new, and no Lazy policy would take the old one as a sign of another edit.
func (o Outcome) MayGoAhead(current workv1alpha2.Binding) bool {
	lazy := o.Claim.Owner != nil && o.Claim.Owner.GetSpec().ActivationPreference == policyv1alpha1.LazyActivation
	stored, next := RecordOf(current), RecordOf(o.Binding)
	stored.Revision = next.Revision
	return !lazy && reflect.DeepEqual(stored, next) && equality.Semantic.DeepEqual(current.GetSpec(), o.Binding.GetSpec())
}

// planner is one call of Plan.
type planner struct {
	Input
	Outcome
	spec   *workv1alpha2.ResourceBindingSpec
	record Record
}

// Plan computes a template's binding. It changes nothing that it is given, and applied to its own
// outcome it changes nothing at all.
func Plan(ctx context.Context, in Input) (Outcome, error) {
	if why := in.held(); why != "" {
		held := Outcome{Claim: claim.Decision{Why: why}}
		if in.Current != nil {
			held.Binding = in.Current.DeepCopyObject().(workv1alpha2.Binding)
		}
		return held, nil
	}
	wanted, err := draft(ctx, in)
	if err != nil || wanted.Binding == nil {
		return wanted, err
	}
	return in.withinQuota(ctx, wanted)
}

// draft computes the binding as if there were no quota.
func draft(ctx context.Context, in Input) (Outcome, error) {
	p := &planner{Input: in}
	p.begin()
	var err error
	switch terms, lazy := p.claim(); {
	case terms == nil:
		p.release()
	case lazy:
		err = p.postpone(ctx, terms)
	default:
		err = p.follow(ctx, terms)
	}
	if errors.Is(err, kinds.ErrCustomization) {
		return p.fail(err), nil
	}
	if err != nil {
		return Outcome{}, fmt.Errorf("planning %s: %w", in.Template.Key(), err)
	}
	p.serveUsers()
	p.expose()

	if !p.record.Claimed() && len(p.spec.Clusters) == 0 && len(p.spec.RequiredBy) == 0 && p.spec.Placement == nil {
		return Outcome{Claim: p.Claim}, nil
	}
	p.record.Revision = render.Revision(in.Template.Unstructured)
	p.record.writeTo(p.Binding)
	return p.Outcome, nil
}

// fail undoes the plan. The binding keeps its old revision, so an edit that was not understood is not sent.
func (p *planner) fail(err error) Outcome {
	owner := p.record.Policy
	if p.Current != nil {
		p.Binding = p.Current.DeepCopyObject().(workv1alpha2.Binding)
	} else {
		*p.spec = workv1alpha2.ResourceBindingSpec{Resource: p.spec.Resource}
		Record{Policy: owner, OnHost: p.Template.OnHost}.writeTo(p.Binding)
	}
	p.scheduled(metav1.ConditionFalse, workv1alpha2.ReasonSchedulerError, err.Error())
	return Outcome{Binding: p.Binding, Claim: p.Claim, Failure: err}
}

func (p *planner) begin() {
	t := p.Template
	if p.Current != nil {
		p.Binding, p.record = p.Current.DeepCopyObject().(workv1alpha2.Binding), RecordOf(p.Current)
	} else {
		name := Name(t.Key(), func(name string) bool { return p.Fleet.NameTaken(t.GetNamespace(), name) })
		meta := metav1.ObjectMeta{Namespace: t.GetNamespace(), Name: name}
		if p.Binding = (&workv1alpha2.ResourceBinding{ObjectMeta: meta}); meta.Namespace == "" {
			p.Binding = &workv1alpha2.ClusterResourceBinding{ObjectMeta: meta}
		}
	}
	if p.record.Revision == carriedRevision {
		p.takeOver()
	}
	p.spec = p.Binding.GetSpec()
	p.spec.Resource = workv1alpha2.ObjectReference{
		APIVersion: t.GetAPIVersion(), Kind: t.GetKind(), Namespace: t.GetNamespace(), Name: t.GetName(), UID: t.GetUID(),
	}
	p.record.OnHost = t.OnHost
}

// dropDeparted forgets the shares and tasks of clusters that have left, where the scheduler will not.
func (p *planner) dropDeparted() {
	p.spec.Clusters = slices.DeleteFunc(p.spec.Clusters, func(share workv1alpha2.TargetCluster) bool { return p.departed(share.Name) })
	p.spec.GracefulEvictionTasks = slices.DeleteFunc(p.spec.GracefulEvictionTasks, func(t workv1alpha2.GracefulEvictionTask) bool { return p.departed(t.FromCluster) })
}

func (p *planner) departed(name string) bool {
	return !slices.ContainsFunc(p.Fleet.Clusters(), func(c *clusterv1alpha1.Cluster) bool { return c.Name == name && c.DeletionTimestamp == nil })
}
