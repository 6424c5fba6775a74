package hold_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/hold"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

func TestEachHoldBeginsALaterEraThatOutlastsItsRelease(t *testing.T) {
	fleet := &fleetv1alpha1.Fleet{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Unix(100, 0)}}
	workAt := func(second int64) *workv1alpha1.Work {
		return &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Unix(second, 0), ResourceVersion: fmt.Sprint(second)}}
	}
	first := hold.EraOf(fleet)
	hold.Place(fleet, time.Unix(50, 0)) // by a clock that is behind
	second := hold.EraOf(fleet)
	if first.Covers(workAt(100)) || !hold.NewStamp("a", second, workAt(1)).After(hold.NewStamp("a", first, workAt(900))) {
		t.Errorf("the eras are %+v and %+v", first, second)
	}
	hold.Lift(fleet, time.Unix(200, 0))
	if era := hold.EraOf(fleet); era.Held || !era.Start.Equal(second.Start) || !era.Covers(workAt(150)) || era.Covers(workAt(201)) {
		t.Errorf("after the release, the era is %+v", era)
	}
}
