package hubcache

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/kube/informer"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Fleet returns the cached Fleet, or nil.
func (h *Hub) Fleet() *fleetv1alpha1.Fleet {
	return h.RestoreHold.fleets.Get("", fleetv1alpha1.DefaultFleet)
}

// OnFleet has f called whenever the cached Fleet changes.
func (h *Hub) OnFleet(f func()) {
	h.RestoreHold.fleets.Subscribe(func(informer.Change[*fleetv1alpha1.Fleet]) { f() })
}

// UpdateFleetStatus stores the Fleet's status, unless someone has written since it was read.
func (h *Hub) UpdateFleetStatus(ctx context.Context, fleet *fleetv1alpha1.Fleet) error {
	_, err := h.fleets.UpdateStatus(ctx, fleet, metav1.UpdateOptions{})
	return err
}

// Failing reports whether some cache cannot list or watch. Those of templates and interpreters do not count, since a
// failure there concerns only some kinds.
func (h *Hub) Failing() bool {
	return slices.ContainsFunc(h.informers, func(r runner) bool {
		cache, ok := r.(interface{ Failing() bool })
		return ok && cache.Failing()
	})
}
