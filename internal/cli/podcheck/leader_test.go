package podcheck

import (
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var tenOClock = time.Date(2027, 1, 1, 10, 0, 0, 0, time.UTC)

func leaseOf(holder string, held time.Duration) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "d"}, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: &holder, AcquireTime: &metav1.MicroTime{Time: tenOClock.Add(-held)}, RenewTime: &metav1.MicroTime{Time: tenOClock},
	}}
}

func TestAPodLeadsOnceItHasHeldTheLeaseForAWhileWithoutACrash(t *testing.T) {
	crashed := func(at string) string {
		return `containerStatuses: [{name: c, ready: true, lastState: {terminated: {reason: OOMKilled, finishedAt: "2027-01-01T` + at + `Z"}}}]`
	}
	for _, c := range []struct {
		lease        *coordinationv1.Lease
		status, want string
	}{
		{leaseOf("old_:8081", time.Hour), "", "no pod of d leads yet"},
		{leaseOf("", time.Hour), "", "no pod of d leads yet"},
		{leaseOf("new_:8081", 5*time.Second), "", "has only just begun to lead"},
		{leaseOf("new_:8081", time.Minute), crashed("09:59:55"), "OOMKilled"},
		{leaseOf("new_:8081", time.Minute), crashed("09:59:10"), "<nil>"},
		{leaseOf("new_:8081", time.Minute), "", "<nil>"},
	} {
		if err := midRollout(podWith(t, c.status), c.lease).Leads(t.Context(), "d"); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v, %s: got %v, want %q", c.lease.Spec, c.status, err, c.want)
		}
	}
}

func TestAProcessOutsideTheDeploymentIsNotItsPod(t *testing.T) {
	for holder, want := range map[string]bool{"d-6f7c-x2x9k_:8081": true, "laptop_127.0.0.1:8081": false, "": false} {
		if got, err := midRollout(leaseOf(holder, time.Hour)).LedByPod(t.Context(), "d"); err != nil || got != want {
			t.Errorf("%q: got %t and %v", holder, got, err)
		}
	}
	if got, err := midRollout().LedByPod(t.Context(), "d"); err != nil || got {
		t.Errorf("without a Lease: got %t and %v", got, err)
	}
}
