package restore

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlySomeonesOwnWriteSinceTheHoldIsAFreshEdit(t *testing.T) {
	const before, since, after = 10, 20, 30
	wrote := func(manager, subresource string, at int64) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Subresource: subresource, Time: new(metav1.Unix(at, 0))}
	}
	for name, tc := range map[string]struct {
		created       int64
		last          metav1.ManagedFieldsEntry
		changed, want bool
	}{
		"as in the backup":         {before, wrote("kubectl", "", before), false, false},
		"edited":                   {before, wrote("kubectl", "", after), false, true},
		"edited in that second":    {since, wrote("kubectl", "", since), false, false},
		"made anew":                {after, metav1.ManagedFieldsEntry{}, false, true},
		"a field removed":          {before, wrote("kubectl", "", before), true, true},
		"its status written":       {before, wrote("kube-controller-manager", "status", after), false, false},
		"scaled by an autoscaler":  {before, wrote(ownManager, "scale", after), true, false},
		"scaled with kubectl":      {before, wrote("kubectl", "scale", after), true, true},
		"labelled by a controller": {before, wrote(ownManager, "", after), true, false},
	} {
		obj := &metav1.ObjectMeta{CreationTimestamp: metav1.Unix(tc.created, 0), ManagedFields: []metav1.ManagedFieldsEntry{tc.last}}
		if got := editedSince(obj, time.Unix(since, 0), tc.changed); got != tc.want {
			t.Errorf("%s: edited is %t", name, got)
		}
	}
}
