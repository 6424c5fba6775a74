package dispatch

import (
	"context"
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/fixture"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

func TestAMoveDoesNotWaitForADependencyThatTheWorkloadRunsWithout(t *testing.T) {
	extras := &template.Template{Unstructured: fixture.Parse[unstructured.Unstructured]("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: extras}}")}
	pods := *fixture.Parse[map[string]any]("{template: {spec: {containers: [{name: app, envFrom: [{configMapRef: {name: extras, optional: true}}]}]}}}")
	input := func(spec string, refers bool, works []*workv1alpha1.Work) Input {
		in := state{spec: spec}.input(works)
		if refers {
			maps.Copy(in.Template.Object["spec"].(map[string]any), pods)
		}
		in.Staged = func(context.Context, bindingmeta.Target, *workv1alpha1.Work) (Version, error) {
			return Version{Template: in.Template.Unstructured, Snapshot: "first"}, nil
		}
		return in
	}
	// The workload is added to b, which is not due for the ConfigMap.
	for name, tc := range map[string]struct {
		runsInA, refersInA, dueInA bool
		provenWithout              string
		sent                       bool
	}{
		"it is new":                              {},
		"it passed the stages without it":        {provenWithout: "first", sent: true},
		"another version did":                    {provenWithout: "other"},
		"it runs without it elsewhere":           {runsInA: true, refersInA: true, sent: true},
		"it runs only beside it":                 {runsInA: true, refersInA: true, dueInA: true},
		"what runs elsewhere has no need for it": {runsInA: true},
	} {
		var works []*workv1alpha1.Work
		if tc.runsInA {
			works = carryOut(nil, Plan(t.Context(), input(inA, tc.refersInA, nil)))
			works[0].Status.ManifestStatuses = []workv1alpha1.ManifestStatus{{UID: "copy"}}
		}
		d := Dependency{Key: extras.Key(), Template: extras, Recorded: true, ProvenWithout: tc.provenWithout, Due: func(cluster string) string {
			if cluster == "a" && tc.dueInA {
				return "extras"
			}
			return ""
		}}
		in := input(inBoth, true, works)
		steps := Plan(t.Context(), in).Steps
		if _, err := AwaitDependencies(t.Context(), in, steps, []Dependency{d}); err != nil {
			t.Fatal(err)
		}
		if b := steps[1]; b.Sends() != tc.sent || (b.Blocked == "") != tc.sent {
			t.Errorf("%s: sent is %t, and blocked is %q", name, b.Sends(), b.Blocked)
		}
	}
}
