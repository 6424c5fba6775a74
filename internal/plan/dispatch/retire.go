package dispatch

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/removal"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Context is what Decide needs to know, besides the Work, about a copy in a cluster in which its template is not placed.
type Context struct {
	Cause removal.Cause
	// Labels are the template's, if it exists.
	Labels map[string]string
	// Cluster may be nil.
	Cluster *clusterv1alpha1.Cluster
	// Preserve is the policy's preserveResourcesOnDeletion, which may not have reached the Work yet.
	Preserve bool
	// BesideWorkload is passed on as removal.Copy.BesideWorkload.
	BesideWorkload bool
}

// Decide calls removal.Decide for the copy of the given kind in a Work.
func Decide(work *workv1alpha1.Work, kind schema.GroupKind, c Context) removal.Decision {
	return removal.Decide(removal.Copy{
		Kind: kind, Cause: c.Cause, Data: removal.IsData(kind, c.Labels) || containsData(work, kind), BesideWorkload: c.BesideWorkload,
		PreserveOnDeletion: c.Preserve || work.Spec.PreserveResourcesOnDeletion,
		ServesPreserved:    work.Annotations[workmeta.PreservedAnnotation] == "true",
		KeepWorkloads:      clustermeta.Leaving(c.Cluster) && c.Cluster.Annotations[fleetv1alpha1.KeepWorkloadsAnnotation] == "true",
	})
}

func containsData(work *workv1alpha1.Work, kind schema.GroupKind) bool {
	return slices.ContainsFunc(work.Spec.Workload.Manifests, func(manifest workv1alpha1.Manifest) bool {
		var obj metav1.PartialObjectMetadata
		_ = json.Unmarshal(manifest.Raw, &obj) // Validation has read the identity, and a fault elsewhere does not stop the decoder.
		return obj.GroupVersionKind().GroupKind() == kind && removal.IsData(kind, obj.Labels)
	})
}

// CauseOf returns why a copy is being removed or retained, from a Work that is being deleted or has spec.removal. The execution
// controller sees no templates, and uses this to reach the same decision as the hub.
func CauseOf(work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster) removal.Cause {
	var mode workv1alpha1.RemovalMode
	if work.Spec.Removal != nil {
		mode = work.Spec.Removal.Mode
	}
	_, templated := workmeta.OriginOf(work)
	switch {
	case mode == workv1alpha1.RemovalRetain:
		return removal.Placed
	case mode == workv1alpha1.RemovalWhenUnused && work.Annotations[workmeta.PreservedAnnotation] == "true":
		return removal.Unplaced // The annotation was added after spec.removal, and takes precedence.
	case mode == workv1alpha1.RemovalWhenUnused:
		return removal.Discarded // The hub has already decided that the copy may be deleted.
	case mode == workv1alpha1.RemovalForeground:
		return removal.DeletedInForeground
	case mode == workv1alpha1.RemovalOrphan:
		return removal.DeletedAsOrphan
	case mode == workv1alpha1.RemovalBackground:
		return removal.Deleted
	case clustermeta.Leaving(cluster):
		return removal.ClusterLeaving
	case templated:
		return removal.WorkDeleted
	}
	return removal.Deleted // A Work that was written by hand acts as the template of its objects.
}

// Retire returns the step for a template's Work whose copy is not placed in its cluster.
func Retire(work *workv1alpha1.Work, c Context) Step {
	step := Step{Cluster: workmeta.ClusterOf(work), Current: work, Wanted: work}
	if work.DeletionTimestamp != nil {
		return step
	}
	origin, _ := workmeta.OriginOf(work)
	decision := Decide(work, origin.Key.GroupKind(), c)
	step.Decision = &decision

	next := work.DeepCopy()
	next.Spec.Removal = nil
	if decision.Mode != "" {
		next.Spec.Removal = &workv1alpha1.Removal{Mode: decision.Mode, Message: decision.Why}
	}
	// While a copy is retained, or waits until nothing uses it, its Work is kept, so that the copy can be reused in place if
	// the template returns to the cluster. The exception is the copy of a host object that lost its label or has gone: Skein would
	// hear no more of that object, so the Work would stay for ever. The copy becomes a stray.
	outlasts := decision.Mode == workv1alpha1.RemovalWhenUnused || decision.Action == removal.Keep && c.Cause != removal.Unlabelled && c.Cause != removal.DeletedUnseen
	switch {
	case !outlasts:
		next.Spec.PreserveResourcesOnDeletion = decision.Action == removal.Release
		// Until a run's Work says that its copy goes, the server lets nobody delete it, unless its cluster is leaving.
		if next.Spec.Removal == nil && !clustermeta.Leaving(c.Cluster) && removal.RecordsRun(work) {
			next.Spec.Removal = &workv1alpha1.Removal{Mode: workv1alpha1.RemovalBackground, Message: decision.Why}
		}
		step.Wanted = nil
		if differs(work, next) {
			step.Final = next
		}
	case workmeta.Removed(work) && !differs(work, next):
		step.Wanted = nil
	default:
		step.Wanted = next
	}
	return step
}

// Withdraw returns the steps for the Works in clusters that the binding no longer names.
func Withdraw(in Input) (steps []Step) {
	placed := sets.New[string]()
	for _, target := range bindingmeta.Targets(in.Binding) {
		placed.Insert(target.Cluster)
	}
	for _, work := range in.Works {
		cluster := workmeta.ClusterOf(work)
		if placed.Has(cluster) || !in.acceptsWorks(cluster) || removal.Obsolete(work, in.Template) {
			continue
		}
		c := Context{Cause: removal.Unplaced, Labels: in.Template.GetLabels()}
		switch record := bindingmeta.RecordOf(in.Binding); {
		case work.Annotations[workmeta.DiscardAnnotation] == "true":
			c.Cause = removal.Discarded
		case record.Recreated && record.Claimed():
			c.Cause = removal.Unscheduled
		case record.Recreated:
			c.Cause = removal.BindingDeleted
		case in.BesideWorkload != nil && work.DeletionTimestamp == nil:
			c.BesideWorkload = in.BesideWorkload(cluster)
		}
		step := Retire(work, c)
		if step.Wanted != nil && workmeta.Retained(step.Wanted) != "" && !in.Limit.Allows(in.Cluster(cluster)) {
			step.Outside = "Its copy is left there, although " + in.Limit.Why()
		}
		steps = append(steps, step)
	}
	return steps
}

// Writes reports whether taking the step changes anything.
func (s Step) Writes() bool {
	return s.Current != s.Wanted && (s.Current == nil || s.Wanted == nil || differs(s.Current, s.Wanted))
}

func differs(a, b *workv1alpha1.Work) bool {
	return !maps.Equal(a.Annotations, b.Annotations) || !reflect.DeepEqual(a.Spec, b.Spec)
}
