package review

import (
	"fmt"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned/fake"
)

func secrets(names ...string) (copies []strayreport.Copy) {
	for _, name := range names {
		copies = append(copies, strayreport.Copy{
			GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, NamespacedName: types.NamespacedName{Namespace: "shop", Name: name},
		})
	}
	return copies
}

func workOf(name string, deleted, preserved bool) *workv1alpha1.Work {
	work := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: strayreport.NewReport("", "", secrets(name)).Spec}
	work.Spec.PreserveResourcesOnDeletion = preserved
	if deleted {
		work.DeletionTimestamp = new(metav1.Now())
	}
	return work
}

func TestAReviewShowsAllThatWouldGoAndItsCodeFollowsThat(t *testing.T) {
	fleet := &fleetv1alpha1.Fleet{}
	hold.Place(fleet, time.Unix(1, 0))
	earlier := strayreport.NewReport("east", hold.Since(fleet), secrets("a"))
	hold.Place(fleet, time.Unix(2, 0))
	report := strayreport.NewReport("east", hold.Since(fleet), secrets("a", "b"))

	codes := map[string]bool{}
	for _, tc := range []struct {
		name  string
		works []*workv1alpha1.Work
		want  string
	}{
		{"strays", []*workv1alpha1.Work{report}, "[{east Secret shop/a} {east Secret shop/b}] []"},
		{"a stray that has a Work again", []*workv1alpha1.Work{report, workOf("a", false, false)}, "[{east Secret shop/b}] []"},
		{"a report that was in the backup", []*workv1alpha1.Work{earlier}, "[] [east]"},
		{"deletions that wait for a silent member", []*workv1alpha1.Work{workOf("c", true, false), workOf("d", true, true)}, "[{east Secret shop/c}] [east]"},
	} {
		r := &Review{fleet: fleet}
		r.add("east", tc.works)
		if got := fmt.Sprint(r.Losses, r.Silent); got != tc.want || codes[r.Code()] {
			t.Errorf("%s: got %s with the code %s, want %s with a new one", tc.name, got, r.Code(), tc.want)
		}
		codes[r.Code()] = true
	}
}

// reportingClock runs a function at each sleep.
type reportingClock struct {
	*testingclock.FakeClock
	onSleep func()
}

func (c reportingClock) Sleep(d time.Duration) {
	c.Step(d)
	c.onSleep()
}

func TestAReviewWaitsALittleForSilentMembers(t *testing.T) {
	for reports, want := range map[bool]string{true: "[{east Secret shop/a}] []", false: "[] [east]"} {
		fleet := &fleetv1alpha1.Fleet{ObjectMeta: metav1.ObjectMeta{Name: fleetv1alpha1.DefaultFleet}}
		hold.Place(fleet, time.Unix(1, 0))
		hub := fake.NewSimpleClientset(fleet, &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "east"}})
		report := sync.OnceFunc(func() {
			if !reports {
				return
			}
			if err := hub.Tracker().Add(strayreport.NewReport("east", hold.Since(fleet), secrets("a"))); err != nil {
				t.Error(err)
			}
		})
		r, err := ReadSettled(t.Context(), hub, reportingClock{testingclock.NewFakeClock(time.Unix(2, 0)), report})
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(r.Losses, r.Silent); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
