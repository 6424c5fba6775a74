// Package probe is how a command proves that changes reach the leading controller. The command adds a condition to the Fleet's
// status, and the controller removes it when its watch shows it. So an answered probe leaves nothing behind, and neither does
// one whose sender was killed. The package imports no client.
package probe

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// prefix begins the type of a probe's condition. An ID follows, so that several commands can probe at once.
const prefix = "probe." + fleetv1alpha1.GroupName + "/"

// Send adds a probe. Its ID must be letters and digits.
func Send(fleet *fleetv1alpha1.Fleet, id string, now time.Time) {
	meta.SetStatusCondition(&fleet.Status.Conditions, metav1.Condition{
		Type: prefix + id, Status: metav1.ConditionUnknown, Reason: "Sent", LastTransitionTime: metav1.NewTime(now),
		Message: "`skein doctor` asks whether changes reach the leading controller, which answers by removing this",
	})
}

// Waiting reports whether a probe is still there.
func Waiting(fleet *fleetv1alpha1.Fleet, id string) bool {
	return meta.FindStatusCondition(fleet.Status.Conditions, prefix+id) != nil
}

// Withdraw removes one probe, and reports whether it was there.
func Withdraw(fleet *fleetv1alpha1.Fleet, id string) bool {
	return meta.RemoveStatusCondition(&fleet.Status.Conditions, prefix+id)
}

// Answer removes every probe, and reports whether there was one.
func Answer(fleet *fleetv1alpha1.Fleet) bool {
	before := len(fleet.Status.Conditions)
	fleet.Status.Conditions = slices.DeleteFunc(fleet.Status.Conditions, func(c metav1.Condition) bool { return strings.HasPrefix(c.Type, prefix) })
	return len(fleet.Status.Conditions) < before
}
