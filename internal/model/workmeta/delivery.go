package workmeta

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// State says whether a member has applied a Work's current spec.
type State string

const (
	// Pending means that no result has been reported for the Work's current spec. The member may have an earlier spec.
	Pending State = "Pending"
	// Applied means that the member has the current spec.
	Applied State = "Applied"
	// Drifted means that the current spec was applied, and that the copy has since been changed in the member.
	Drifted State = "Drifted"
	// Conflict means that the member already has an object of that name, which Skein does not manage.
	Conflict State = "Conflict"
	// Failed means that the current spec could not be applied, for any other reason.
	Failed State = "Failed"
)

// ReasonDrifted is the reason of a Work's Applied condition while its copy has drift that is not repaired.
const ReasonDrifted = "Drifted"

// Delivery is the answer to "is this Work applied?". Use it instead of reading the Applied condition.
type Delivery struct {
	State State
	// EarlierApplied is true if State is Pending, and the last result, which was for an earlier spec, was a success.
	EarlierApplied bool
	// Message says why the Work is not applied. It is empty if State is Applied.
	Message string
	// Since is the Applied condition's lastTransitionTime, whichever spec that was for. It is zero before the first result.
	Since time.Time
}

// DeliveryOf reads a Work's Applied condition. A result for an earlier generation says nothing about the current spec.
func DeliveryOf(work *workv1alpha1.Work) Delivery {
	d := Delivery{State: Pending, Message: "it is on its way"}
	c := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.ConditionApplied)
	if c == nil {
		return d
	}
	d.Since = c.LastTransitionTime.Time
	switch {
	case c.ObservedGeneration != work.Generation:
		d.EarlierApplied = c.Status == metav1.ConditionTrue
	case c.Status == metav1.ConditionTrue:
		d.State, d.Message = Applied, ""
	case c.Reason == ReasonDrifted:
		d.State, d.Message = Drifted, c.Message
	case c.Reason == workv1alpha1.ReasonConflict:
		d.State, d.Message = Conflict, c.Message
	default:
		d.State, d.Message = Failed, c.Message
	}
	return d
}

// Applied reports whether the member has the Work's current spec.
func (d Delivery) Applied() bool { return d.State == Applied }

// Refused reports whether a result has been reported for the current spec, and it is a failure, a conflict or drift.
func (d Delivery) Refused() bool { return d.State != Applied && d.State != Pending }

// Answered reports whether a result has ever been reported, for any spec of the Work.
func (d Delivery) Answered() bool { return !d.Since.IsZero() }
