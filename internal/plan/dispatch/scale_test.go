package dispatch

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/render"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

type withScripts struct{ interpreter.Kind }

func (withScripts) Customized() bool { return true }

const oneMoreInB = "clusters: [{name: a, replicas: 2}, {name: b, replicas: 5}], placement: {replicaScheduling: {replicaSchedulingType: Divided}},"

func TestARolloutThatBeginsAfterScalingSendsNothingToAClusterThatItHolds(t *testing.T) {
	works := carryOut(nil, Plan(t.Context(), state{metadata: "generation: 1", spec: divided}.input(nil)))
	scaled := state{metadata: "generation: 2", spec: oneMoreInB}
	works = carryOut(works, Plan(t.Context(), scaled.input(works)))
	first := scaled.input(nil).Template.Unstructured
	for i, s := range []state{scaled, {metadata: "generation: 3, labels: {edited: 'yes'}", spec: oneMoreInB}} {
		in := s.input(works)
		in.Staged = func(context.Context, bindingmeta.Target, *workv1alpha1.Work) (Version, error) {
			return Version{Template: first, Snapshot: "first", Behind: i > 0}, nil
		}
		out := Plan(t.Context(), in)
		if slices.ContainsFunc(out.Steps, Step.Sends) {
			t.Errorf("at %s, a copy is sent", s.metadata)
		}
		works = carryOut(works, out)
	}
}

func TestScalingSendsOnlyTheCopiesWhoseShareChanges(t *testing.T) {
	const setInA = "{targetCluster: {clusterNames: [a]}, overriders: {plaintext: [{path: /spec/minReadySeconds, operator: add, value: 1}]}}"
	for name, tc := range map[string]struct {
		rule            string
		scripted        bool
		minReadySeconds int64
		sent            []string
	}{
		"one more replica":                    {sent: []string{"b"}},
		"under an override":                   {rule: setInA, sent: []string{"b"}},
		"together with an edit":               {minReadySeconds: 5, sent: []string{"a", "b"}},
		"with an edit that an override hides": {rule: setInA, minReadySeconds: 5, sent: []string{"a", "b"}},
		"of a kind with scripts":              {scripted: true, sent: []string{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			input := func(generation int, spec string, replicas, minReadySeconds int64, works []*workv1alpha1.Work) Input {
				in := state{metadata: fmt.Sprint("generation: ", generation), spec: spec, rule: tc.rule}.input(works)
				in.Template.Object["spec"] = map[string]any{"replicas": replicas, "minReadySeconds": minReadySeconds}
				if tc.scripted {
					in.Kind = withScripts{in.Kind}
				}
				return in
			}
			works := carryOut(nil, Plan(t.Context(), input(1, divided, 6, 0, nil)))
			in := input(2, oneMoreInB, 7, tc.minReadySeconds, works)
			out := Plan(t.Context(), in)
			var sent []string
			for _, step := range out.Steps {
				if step.Sends() {
					sent = append(sent, step.Cluster)
				}
				if origin, _ := workmeta.OriginOf(step.Wanted); origin.Revision != render.Revision(in.Template.Unstructured) {
					t.Errorf("the Work in %s does not count as one of the new revision", step.Cluster)
				}
			}
			if !slices.Equal(sent, tc.sent) {
				t.Errorf("sent to %v, want %v", sent, tc.sent)
			}
			in.Works = carryOut(works, out)
			if slices.ContainsFunc(Plan(t.Context(), in).Steps, Step.Writes) {
				t.Error("a second plan writes again")
			}
		})
	}
}
