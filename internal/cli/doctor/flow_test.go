package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

func TestFlowIsProvedAgainstTheControllers(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"})
	skein := versioned.NewForConfigOrDie(h.Fleet.Config)
	fleets := skein.FleetV1alpha1().Fleets()
	const fleet, conditions = "fleets/default", "{.status.conditions[*].reason}"
	// Only a check that is meant to fail uses its patience up.
	const short, long = 200 * time.Millisecond, time.Minute
	examine := func(t *testing.T, patience time.Duration) observations {
		o := observations{clusters: read(skein.ClusterV1alpha1().Clusters().List(t.Context(), metav1.ListOptions{}))}
		o.observeFlow(t.Context(), skein, patience)
		return o
	}

	h.RunAlone("an answered probe leaves nothing, and nothing else is written", func(t *testing.T, h *hubtest.Hub) {
		h.CatchUp()
		inMember := len(h.Writes(hubtest.Match{Target: "east"}))
		if o := examine(t, long); o.flow().Verdict != OK || o.deliveries()[0].Verdict != OK {
			t.Errorf("got %v and %v", o.flow(), o.deliveries())
		}
		h.Fleet.Want(fleet, conditions, "")
		if writes := h.Writes(hubtest.Match{Target: "east"}); len(writes) != inMember {
			t.Errorf("the probe caused writes in the member:\n%s", writes[inMember:])
		}
	})

	h.RunAlone("a leader whose watch is silent does not answer", func(t *testing.T, h *hubtest.Hub) {
		defer h.DelayWatch(hubtest.Fleet, "fleets").Release()
		if f := examine(t, short).flow(); f.Verdict != Trouble || !strings.Contains(f.Detail, "no controller answered") {
			t.Errorf("got %v", f)
		}
		h.Fleet.Want(fleet, conditions, "")
	})

	h.RunAlone("an interrupted probe is taken back, and no other", func(t *testing.T, h *hubtest.Hub) {
		delay := h.DelayWatch(hubtest.Fleet, "fleets")
		defer delay.Release()
		start := func(ctx context.Context) <-chan error {
			done := make(chan error, 1)
			go func() { _, err := probeFlow(ctx, fleets, long); done <- err }()
			return done
		}
		ctx, interrupt := context.WithCancel(t.Context())
		interrupted, other := start(ctx), start(t.Context())
		h.Fleet.Await(fleet, conditions, "Sent Sent")
		interrupt()
		if err := <-interrupted; !errors.Is(err, context.Canceled) {
			t.Errorf("the interrupted probe gave %v", err)
		}
		h.Fleet.Want(fleet, conditions, "Sent")
		delay.Release()
		if err := <-other; err != nil {
			t.Errorf("the other probe gave %v", err)
		}
	})

	h.RunAlone("the next leader removes a killed command's probe, and keeps other conditions", func(_ *testing.T, h *hubtest.Hub) {
		h.StopControllers()
		const rest = `status: Unknown, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"`
		h.Fleet.PatchStatus(fleet, "{conditions: [{type: probe.fleet.skein.dev/A, reason: Sent, "+rest+"}, {type: Other, reason: Kept, "+rest+"}]}")
		h.StartControllers()
		h.Fleet.Await(fleet, conditions, "Kept")
	})

	h.RunAlone("a ready member's unanswered Work is found, and a suspended one is not", func(t *testing.T, h *hubtest.Hub) {
		h.Fleet.Apply(manifest.ConfigMap("settings", "a: b") + manifest.Propagate("v1", "ConfigMap", manifest.To("east")))
		h.Fleet.Apply(manifest.Service("paused") + manifest.Propagate("v1", "Service", "suspension: {dispatching: true}, "+manifest.To("east")))
		h.CatchUp()
		delay := h.DelayWatch(hubtest.Fleet, "works")
		defer delay.Release()
		h.Fleet.Apply(manifest.ConfigMap("settings", "a: c"))
		var got []Finding
		h.Eventually("the edit is in a Work", func() bool {
			got = examine(t, short).deliveries()
			return got[0].Verdict != OK
		})
		if len(got) != 1 || got[0].Verdict != Trouble || got[0].Part != "Works of east" ||
			!strings.Contains(got[0].Detail, "left 1 unanswered") || !strings.HasSuffix(got[0].Detail, "ConfigMap "+h.Namespace+"/settings") {
			t.Errorf("got %v", got)
		}
		delay.Release()
		if got := examine(t, long).deliveries(); slices.ContainsFunc(got, func(f Finding) bool { return f.Verdict != OK }) {
			t.Errorf("once the member answers, got %v", got)
		}
	})
}
