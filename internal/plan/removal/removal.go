// Package removal decides what becomes of a copy: whether it is kept, removed or released, and why. It is the only
// place that does. The package is pure and imports no client, so the controller and the CLI reach one answer.
// docs/deletion.md states the same rules for users.
package removal

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Cause is the reason why a copy might have to leave its cluster.
type Cause int

const (
	// Placed means that there is no such reason: the template's binding names the cluster.
	Placed Cause = iota
	// Unplaced means that the template exists, and its binding no longer names the cluster.
	Unplaced
	// BindingDeleted means that the template exists, no policy claims it, and its binding was deleted.
	BindingDeleted
	// Unscheduled means that a claimed template's binding was deleted, and that the new one has no clusters yet.
	Unscheduled
	// WorkDeleted means that the copy's Work was deleted without spec.removal.
	WorkDeleted
	// Unlabelled means that a host object exists, and is no longer a template.
	Unlabelled
	// DeletedUnseen means that a host object has gone, and that its deletion may have been meant to spare its pods.
	DeletedUnseen
	// ClusterLeaving means that the Cluster is being deleted.
	ClusterLeaving
	// Discarded means that the copy is unplaced, and that someone has asked for it to be deleted.
	Discarded
	// Deleted means that the API server has confirmed the template's deletion.
	Deleted
	// DeletedInForeground means that the template is being deleted with --cascade=foreground.
	DeletedInForeground
	// DeletedAsOrphan means that the template is being deleted with --cascade=orphan.
	DeletedAsOrphan
)

// TemplateDeleted reports whether the cause is the deletion of the copy's own template.
func (c Cause) TemplateDeleted() bool {
	return c == Deleted || c == DeletedInForeground || c == DeletedAsOrphan
}

// OfUnseenDeletion returns the cause for a host object that was deleted with an unknown cascade. Nothing that its copy owns may be
// deleted then. To orphan that would leave it running with no record, unless it ends by itself or there is a successor to adopt it.
func OfUnseenDeletion(kind schema.GroupKind, hasSuccessor bool) Cause {
	switch {
	case !mayOwn(kind):
		return Deleted
	case hasSuccessor || kind == jobKind:
		return DeletedAsOrphan
	}
	return DeletedUnseen
}

// Copy is all that a decision depends on.
type Copy struct {
	Kind  schema.GroupKind
	Cause Cause
	// Data marks a copy whose content cannot be made again from its template. See IsData.
	Data bool
	// PreserveOnDeletion is the policy's preserveResourcesOnDeletion.
	PreserveOnDeletion bool
	// ServesPreserved marks a dependency of a workload that was preserved in this cluster.
	ServesPreserved bool
	// KeepWorkloads marks a cluster that is unjoined with --keep-workloads.
	KeepWorkloads bool
	// BesideWorkload says that the cluster still has a workload which the same policy placed. See Accompanies.
	BesideWorkload bool
}

// Action is what is done with a copy.
type Action string

const (
	// Keep leaves the copy in its member, with Skein's marks.
	Keep Action = "keep"
	// Remove deletes the copy.
	Remove Action = "remove"
	// Release leaves the copy in its member, without Skein's marks.
	Release Action = "release"
)

// Decision is what becomes of a copy.
type Decision struct {
	Action Action `json:"action"`
	// Why completes the sentence "The copy is kept, removed or released because".
	Why string `json:"why"`
	// Mode is the spec.removal.mode that the copy's Work must have. It is empty if simply deleting the Work has the right effect.
	Mode workv1alpha1.RemovalMode `json:"-"`
}

// Decide says what becomes of a copy.
func Decide(c Copy) Decision {
	switch {
	case c.Cause == Placed:
		return Decision{Action: Keep, Why: "its template is placed there"}
	case c.Cause == Discarded:
		return discard(c)
	case c.Cause == Unscheduled:
		return Decision{Action: Keep, Why: "its binding was made anew, and has no clusters yet", Mode: workv1alpha1.RemovalRetain}
	case c.ServesPreserved:
		return Decision{Action: Release, Why: "a preserved workload may use it"}
	case c.PreserveOnDeletion && c.Cause != Unplaced: // A move must not leave a second copy running.
		return Decision{Action: Release, Why: "its policy has preserveResourcesOnDeletion"}
	case c.KeepWorkloads:
		return Decision{Action: Release, Why: "the cluster is unjoined with --keep-workloads"}
	case c.Cause == DeletedUnseen:
		return Decision{Action: Keep, Why: "its template may have been deleted with --cascade=orphan", Mode: workv1alpha1.RemovalRetain}
	case c.Cause.TemplateDeleted():
		return removeWithTemplate(c)
	case c.Cause == ClusterLeaving && c.Data:
		return Decision{Action: Release, Why: "it has data, which an unjoin never deletes"}
	case c.Cause == ClusterLeaving:
		return Decision{Action: Remove, Why: "the cluster is leaving the fleet" + claimsStay(c)}
	case c.Data:
		return Decision{Action: Keep, Why: "it has data, which goes only with its template", Mode: workv1alpha1.RemovalRetain}
	case c.Cause == WorkDeleted:
		return Decision{Action: Remove, Why: "its Work is deleted" + claimsStay(c)}
	case c.BesideWorkload:
		return Decision{Action: Keep, Why: "a workload of the same policy is still there", Mode: workv1alpha1.RemovalRetain}
	}
	why := "its template is no longer placed there" + claimsStay(c)
	if IsContainer(c.Kind) || UsedByPods(c.Kind) {
		return Decision{Action: Remove, Why: why, Mode: workv1alpha1.RemovalWhenUnused}
	}
	return Decision{Action: Remove, Why: why}
}

func discard(c Copy) Decision {
	const why = "someone asked for that with `skein leftovers delete`"
	if c.Kind == StatefulSetKind { // Background would delete its volume claims too.
		return Decision{Action: Remove, Why: why + claimsStay(c), Mode: workv1alpha1.RemovalWhenUnused}
	}
	return remove(c, why, workv1alpha1.RemovalBackground)
}

func removeWithTemplate(c Copy) Decision {
	const why = "its template is deleted"
	switch {
	case c.Cause == DeletedAsOrphan:
		return remove(c, why+" with --cascade=orphan", workv1alpha1.RemovalOrphan)
	case c.Cause == DeletedInForeground:
		return remove(c, why+" with --cascade=foreground", workv1alpha1.RemovalForeground)
	case c.Data || c.Kind == StatefulSetKind || IsContainer(c.Kind):
		return remove(c, why, workv1alpha1.RemovalBackground)
	}
	return Decision{Action: Remove, Why: why} // Setting spec.removal would cost a write, and change nothing.
}

// remove returns the decision to delete a copy at someone's request. Even then a namespace or a CRD stays until it is empty,
// because nobody asked to delete its contents.
func remove(c Copy, why string, mode workv1alpha1.RemovalMode) Decision {
	if IsContainer(c.Kind) {
		mode = workv1alpha1.RemovalWhenUnused
	}
	return Decision{Action: Remove, Why: why, Mode: mode}
}

func claimsStay(c Copy) string {
	if c.Kind == StatefulSetKind {
		return "; its volume claims stay"
	}
	return ""
}

// String describes the decision for a copy that is not placed. The text follows the copy's name, as in "stays, because ...".
func (d Decision) String() string {
	switch {
	case d.Action == Keep:
		return "stays, because " + d.Why
	case d.Action == Release:
		return "stays, no longer managed, because " + d.Why
	case d.Mode == workv1alpha1.RemovalWhenUnused:
		return "is removed once nothing there uses it, because " + d.Why
	}
	return "is removed, because " + d.Why
}
