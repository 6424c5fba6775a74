package hold

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// conditionReviewed is on a Fleet whose hold was released. Its lastTransitionTime is when that hold began.
const conditionReviewed = "RestoreReviewed"

// An Era is the time from the start of one hold to the start of the next. The hub's store is not restored within an era, so
// resourceVersions from the same era can be compared.
type Era struct {
	// Start is when the latest hold began or, if there has been none, when the fleet was created.
	Start time.Time
	// Held is true until the hold is released. Released is the time of the release, or zero.
	Held     bool
	Released time.Time
}

// EraOf returns the era that a fleet is in. The fleet may be nil.
func EraOf(fleet *fleetv1alpha1.Fleet) Era {
	if fleet == nil {
		return Era{}
	}
	held := meta.FindStatusCondition(fleet.Status.Conditions, fleetv1alpha1.ConditionDeletionsHeld)
	reviewed := meta.FindStatusCondition(fleet.Status.Conditions, conditionReviewed)
	switch {
	case held != nil && held.Status == metav1.ConditionTrue:
		return Era{Start: held.LastTransitionTime.Time, Held: true}
	case held != nil && reviewed != nil:
		return Era{Start: reviewed.LastTransitionTime.Time, Released: held.LastTransitionTime.Time}
	}
	return Era{Start: fleet.CreationTimestamp.Time}
}
