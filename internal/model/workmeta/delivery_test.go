package workmeta

import (
	"testing"

	"github.com/skein-dev/skein/internal/testing/fixture"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

func TestAWorkIsAppliedOnlyIfTheAnswerIsForItsPresentSpec(t *testing.T) {
	for name, tc := range map[string]struct {
		condition string
		want      State
		earlier   bool
	}{
		"no answer":           {"", Pending, false},
		"applied":             {`{type: Applied, status: "True", observedGeneration: 2}`, Applied, false},
		"applied before":      {`{type: Applied, status: "True", observedGeneration: 1}`, Pending, true},
		"refused":             {`{type: Applied, status: "False", reason: AppliedFailed, observedGeneration: 2}`, Failed, false},
		"refused before":      {`{type: Applied, status: "False", reason: AppliedFailed, observedGeneration: 1}`, Pending, false},
		"changed in a member": {`{type: Applied, status: "False", reason: Drifted, observedGeneration: 2}`, Drifted, false},
		"the member's own":    {`{type: Applied, status: "False", reason: Conflict, observedGeneration: 2}`, Conflict, false},
	} {
		d := DeliveryOf(fixture.Parse[workv1alpha1.Work]("{metadata: {generation: 2}, status: {conditions: [" + tc.condition + "]}}"))
		if d.State != tc.want || d.EarlierApplied != tc.earlier {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}
