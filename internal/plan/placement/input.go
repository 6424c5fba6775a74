package placement

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/render"
	"github.com/skein-dev/skein/internal/plan/schedule"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Fleet is all that a plan reads besides its template. The controller answers from its caches, and the CLI from a snapshot.
type Fleet interface {
	// Policies returns the propagation policies.
	Policies() *claim.Index
	// Interpreter returns the interpreter for a kind.
	Interpreter(schema.GroupVersionKind) interpreter.Kind
	// Works returns a template's Works. An implementation returns false for known to plan the end state,
	// regardless of what has been delivered so far.
	Works(template.Key) (works []*workv1alpha1.Work, known bool)
	// Clusters returns every cluster, sorted by name. The caller must not change the slice.
	Clusters() []*clusterv1alpha1.Cluster
	// Limit returns the clusters that a namespace may use.
	Limit(namespace string) tenancy.Limit
	// NameTaken reports whether a binding of that name exists.
	NameTaken(namespace, name string) bool
	// Binding returns a template's binding, or nil.
	Binding(template.Key) workv1alpha2.Binding
	// Users returns the bindings whose Record lists the template as a dependency.
	Users(template.Key) []workv1alpha2.Binding
	// Grouped returns the bindings of a namespace that have workload affinity groups.
	Grouped(namespace string) []workv1alpha2.Binding
	// Reservations returns, by cluster, the replicas that are placed but not yet counted in its status.
	Reservations() map[string][]schedule.Demand
	// OverrideExists reports whether the namespace, or the fleet, has an override policy of that name.
	OverrideExists(namespace, name string) bool
	// Overrides returns the override policies of a namespace, and the cluster-scoped ones.
	Overrides(namespace string) []policyv1alpha1.Overrider
	// Quotas returns a namespace's quotas.
	Quotas(namespace string) []*policyv1alpha1.FederatedResourceQuota
	// BindingsIn returns a namespace's bindings, in a new slice that the caller may change.
	BindingsIn(namespace string) []workv1alpha2.Binding
	// Exposure returns the MultiClusterService of a Service, or nil.
	Exposure(service types.NamespacedName) *networkingv1alpha1.MultiClusterService
	// PriorityClass returns the fleet's PriorityClass of that name, or nil.
	PriorityClass(name string) (*template.Template, error)
}

// Input is all that a binding is computed from. Make it with NewInput.
type Input struct {
	Settings
	Template *template.Template
	Kind     interpreter.Kind
	// Current is the template's stored binding, or nil.
	Current  workv1alpha2.Binding
	Policies *claim.Index
	Fleet    Fleet
	// Limit is the clusters that the template's namespace may use.
	Limit tenancy.Limit
	// Lagging says that some member may still run an earlier revision of the template.
	Lagging bool
	// Unrendered says that the template has active Works, and that none of them was rendered from its current revision.
	Unrendered bool
	// Copies names the clusters that have a Work of the template. It is nil if that is not known.
	Copies sets.Set[string]
	// HasWorks says that the template has any Work, even one that is being deleted.
	HasWorks bool
	Now      time.Time
}

// NewInput assembles the input for a template. The controller and every CLI command use it, so that they reach the same answer.
func NewInput(fleet Fleet, t *template.Template, settings Settings, now time.Time) Input {
	in := Input{Settings: settings, Template: t, Kind: fleet.Interpreter(t.GroupVersionKind()), Policies: fleet.Policies(), Fleet: fleet, Now: now}
	in.Limit = fleet.Limit(tenancy.NamespaceOf(t.Key()))
	if b := fleet.Binding(t.Key()); b != nil && !bindingmeta.Supersedes(t, b) {
		in.Current = b
	}
	works, known := fleet.Works(t.Key())
	if !known {
		return in
	}
	in.HasWorks = len(works) > 0
	in.Copies = make(sets.Set[string], len(works))
	for _, work := range works {
		if work.DeletionTimestamp == nil && !removal.Obsolete(work, t) {
			in.Copies.Insert(workmeta.ClusterOf(work))
		}
	}
	if slices.ContainsFunc(works, workmeta.Active) {
		revision := render.Revision(t.Unstructured)
		in.Lagging = slices.ContainsFunc(works, func(work *workv1alpha1.Work) bool { return lags(work, t, revision) })
		in.Unrendered = !workmeta.AnyRenderedFrom(works, revision)
	}
	return in
}

// lags reports whether a Work's member runs, or may still run, a copy of some other revision than the given one.
func lags(work *workv1alpha1.Work, t *template.Template, revision string) bool {
	origin, _ := workmeta.OriginOf(work)
	delivery := workmeta.DeliveryOf(work)
	sent := delivery.Answered() || t.Staged // A rollout keeps a cluster at its revision, whether or not that has arrived.
	return workmeta.Active(work) && sent && (origin.Revision != revision || origin.Behind || !delivery.Applied())
}
