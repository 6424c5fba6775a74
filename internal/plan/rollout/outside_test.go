package rollout

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/apitest"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func TestAChartsCRDGoesWithTheFirstRevisionAfterIt(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1e9+second, 0) }
	// Revision 1, which b has, is from second 100, and revision 2, which a has, from second 200.
	for name, tc := range map[string]struct {
		added, notInChart bool
		cluster           string
		created, now      int64
		want              bool
		wait              time.Duration
	}{
		"the release is new, and due":          {added: true, cluster: "a", created: 150, now: 201, want: true},
		"the release is new, and not due":      {added: true, cluster: "b", created: 50, now: 999},
		"the good revision had it":             {cluster: "b", created: 50, now: 201, want: true},
		"an upgrade adds it, and is due":       {cluster: "a", created: 199, now: 201, want: true},
		"an upgrade adds it, and is not due":   {cluster: "b", created: 199, now: 999},
		"its revision may be about to be made": {cluster: "a", created: 300, now: 305, wait: 10 * time.Second},
		"it has come with no revision":         {cluster: "a", created: 300, now: 315, want: true},
		"it is needed for another reason":      {notInChart: true, cluster: "b", created: 199, now: 201, want: true},
	} {
		b := newTrackFixture(t)
		if b.record(1); tc.added {
			b.snapshots = b.track().RecordAdded(2)
		}
		b.release(2)
		b.policy.Status.History = []fleetv1alpha1.RolloutRevision{{Revision: 1, Time: metav1.NewTime(at(100))}, {Revision: 2, Time: metav1.NewTime(at(200))}}
		crd := apitest.Parse[unstructured.Unstructured](t, "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.com}")
		crd.SetCreationTimestamp(metav1.NewTime(at(tc.created)))
		track := b.track()
		if !tc.notInChart {
			track.Template.Unstructured = template.CRDsMark.With(track.Template.Unstructured, crd.GetName())
		}
		if got, wait := track.Brings(&template.Template{Unstructured: crd}, tc.cluster, at(tc.created), at(tc.now)); got != tc.want || wait != tc.wait {
			t.Errorf("%s: got %t and %s, want %t and %s", name, got, wait, tc.want, tc.wait)
		}
	}
}
