package hold

import (
	"crypto/sha256"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// These are stored, so they must not change.
const (
	// ConditionNewerCopy is on a Work whose copy's stamp has been compared with the hub's history. It is True if the copy is
	// newer than the Work, and the copy is then not written. Its lastTransitionTime is the start of the era of that comparison.
	ConditionNewerCopy = "NewerCopy"
	// ReasonHubIsOlder is ConditionNewerCopy's reason if the stamp shows that the hub has gone back in time,
	// and there is no hold yet.
	ReasonHubIsOlder = "HubIsOlder"

	// IgnoreStampsAnnotation, set to "true" on a Cluster, keeps the stamps on its copies from putting the fleet on hold.
	IgnoreStampsAnnotation = fleetv1alpha1.GroupName + "/ignore-stamps"

	// overwriteAnnotation is on a Work whose newer copy may be overwritten. Its value is a digest of the NewerCopy condition
	// that the permission was given for.
	overwriteAnnotation = fleetv1alpha1.GroupName + "/overwrite-newer"
)

// Newer returns a Work's NewerCopy condition if it is True, which means that the copy must be left alone. Otherwise it returns nil.
func Newer(status *workv1alpha1.WorkStatus) *metav1.Condition {
	if c := meta.FindStatusCondition(status.Conditions, ConditionNewerCopy); c != nil && c.Status == metav1.ConditionTrue {
		return c
	}
	return nil
}

// Compared reports whether a Work's status says that its copy was compared with the hub's history in this era.
func (e Era) Compared(status *workv1alpha1.WorkStatus) bool {
	c := meta.FindStatusCondition(status.Conditions, ConditionNewerCopy)
	return c != nil && c.LastTransitionTime.Unix() == e.Start.Unix()
}

// Covers reports whether a Work may have come from a backup: the hold is in place, or the Work was created before its release.
// Such a Work needs checking even after the release, because its member may have been unreachable during the hold.
func (e Era) Covers(work *workv1alpha1.Work) bool {
	return e.Held || !e.Released.IsZero() && !work.CreationTimestamp.After(e.Released)
}

// Record sets a Work's NewerCopy condition to c, the result of a comparison made in this era.
func (e Era) Record(status *workv1alpha1.WorkStatus, c metav1.Condition) {
	c.Type, c.LastTransitionTime = ConditionNewerCopy, metav1.NewTime(e.Start)
	meta.SetStatusCondition(&status.Conditions, c)
	meta.FindStatusCondition(status.Conditions, ConditionNewerCopy).LastTransitionTime = c.LastTransitionTime
}

// AllowOverwrite lets a Work be applied over a newer copy. The permission is only for the copy that this condition describes.
func AllowOverwrite(work *workv1alpha1.Work, newer *metav1.Condition) {
	metav1.SetMetaDataAnnotation(&work.ObjectMeta, overwriteAnnotation, digestOf(newer))
}

// OverwriteAllowed reports whether AllowOverwrite was called with that condition.
func OverwriteAllowed(work *workv1alpha1.Work, newer *metav1.Condition) bool {
	return work.Annotations[overwriteAnnotation] == digestOf(newer)
}

func digestOf(c *metav1.Condition) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(c.LastTransitionTime.UTC().Format(time.RFC3339)+c.Message)))
}
