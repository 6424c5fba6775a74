package controller

import (
	"context"
	"errors"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/model/probe"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// answerProbes subscribes the loop that answers `skein doctor`. It reads the Fleet only from the cache, as the reconcilers read
// their inputs, so an answer shows that the watch delivers, that the queues are worked, and that the process can write.
func answerProbes(h *hubcache.Hub) *loop.Loop[string] {
	answers := loop.New("probes", 1, func(ctx context.Context, _ string) error {
		fleet := h.Fleet().DeepCopy()
		switch {
		case fleet == nil || !probe.Answer(fleet):
			return nil
		case h.Failing():
			return errors.New("a probe is left unanswered, since a cache cannot list and watch")
		}
		return h.UpdateFleetStatus(ctx, fleet)
	})
	h.OnFleet(func() { answers.Add(fleetv1alpha1.DefaultFleet) })
	return answers
}
