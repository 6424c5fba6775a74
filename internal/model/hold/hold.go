// Package hold implements the hold after a restore: while it lasts, the fleet deletes nothing in its members and rolls nothing
// back. The package imports no client.
//
// A Work that is deleted during a hold leaves its copy behind as a stray, which is a copy that has Skein's mark but no Work.
// Copies that were created after the backup are strays too. Each member reports its strays to the hub, with or without a hold,
// and they are deleted only when an operator asks. A copy that was updated after the backup is recognized by its Stamp.
package hold

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Place begins a new hold, even if one is in place already: the store may have been restored again, so what members reported
// during the earlier hold cannot be relied on.
func Place(fleet *fleetv1alpha1.Fleet, now time.Time) { place(fleet, now, "Restored", "") }

// PlaceOnEvidence begins a hold because a member's copy shows that the hub has gone back in time.
// The evidence begins the condition's message.
func PlaceOnEvidence(fleet *fleetv1alpha1.Fleet, now time.Time, evidence string) {
	place(fleet, now, ReasonHubIsOlder, evidence+". ")
}

func place(fleet *fleetv1alpha1.Fleet, now time.Time, reason, preamble string) {
	if next := EraOf(fleet).Start.Add(time.Second); now.Before(next) {
		now = next // eras are identified and ordered by the second in which they start
	}
	meta.RemoveStatusCondition(&fleet.Status.Conditions, fleetv1alpha1.ConditionDeletionsHeld)
	meta.RemoveStatusCondition(&fleet.Status.Conditions, conditionReviewed)
	set(fleet, now, metav1.ConditionTrue, reason, preamble+"Nothing is deleted or rolled back in a member until an operator has seen it: run `skein restore review`")
}

// Lift ends the hold.
func Lift(fleet *fleetv1alpha1.Fleet, now time.Time) {
	meta.SetStatusCondition(&fleet.Status.Conditions, metav1.Condition{
		Type: conditionReviewed, Status: metav1.ConditionTrue, Reason: "Released", Message: "The hold that began at this time has been released",
		LastTransitionTime: metav1.NewTime(EraOf(fleet).Start),
	})
	set(fleet, now, metav1.ConditionFalse, "Released", "An operator has reviewed the restore")
}

func set(fleet *fleetv1alpha1.Fleet, now time.Time, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&fleet.Status.Conditions, metav1.Condition{
		Type: fleetv1alpha1.ConditionDeletionsHeld, Status: status, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(now),
	})
}

// Since returns the time at which the current hold began, which identifies that hold, or "" if there is no hold.
// The fleet may be nil.
func Since(fleet *fleetv1alpha1.Fleet) string {
	if fleet == nil {
		return ""
	}
	held := meta.FindStatusCondition(fleet.Status.Conditions, fleetv1alpha1.ConditionDeletionsHeld)
	if held == nil || held.Status != metav1.ConditionTrue {
		return ""
	}
	return held.LastTransitionTime.UTC().Format(time.RFC3339)
}
