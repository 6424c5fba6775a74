package hubcache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/model/pending"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	fleetclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/fleet/v1alpha1"
	workclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/work/v1alpha1"
)

// clearFor is how long to cache the server's answer that there is no hold. No server is stopped, restored and started in less
// time.
const clearFor = time.Second

var errRestored = errors.New("the hub has been restored, so the caches are no longer valid")

// Hold watches whether the fleet is on hold after a restore.
type Hold struct {
	onRelease informer.Handlers[func()]

	client fleetclient.FleetInterface
	fleets *informer.Informer[*fleetv1alpha1.Fleet]
	clock  clock.PassiveClock
	placed chan struct{}
	works  workclient.WorksGetter

	mu         sync.Mutex
	clearUntil time.Time
}

func newHold(owner interface{ addInformer(runner) }, fleets fleetclient.FleetInterface, clock clock.PassiveClock) *Hold {
	h := &Hold{client: fleets, clock: clock, placed: make(chan struct{})}
	h.fleets = informer.New[*fleetv1alpha1.Fleet](informer.From(fleets, &fleetv1alpha1.Fleet{}, metav1.ListOptions{}))
	announce := sync.OnceFunc(func() { close(h.placed) })
	h.fleets.Subscribe(func(c informer.Change[*fleetv1alpha1.Fleet]) {
		switch before, now := hold.EraOf(c.Old), hold.EraOf(c.New); {
		case c.Replay:
		case !now.Start.Equal(before.Start) || now.Held && !before.Held: // also if the hub has gone back to an earlier era
			announce()
		case before.Held && !now.Held:
			for released := range h.onRelease.All {
				released()
			}
		}
	})
	owner.addInformer(h.fleets)
	return h
}

// OnRelease has f called when a hold ends.
func (h *Hold) OnRelease(f func()) { h.onRelease.Add(f) }

// Since returns when the hold began, or "" if there is none, as the cache has it.
func (h *Hold) Since() string { return hold.Since(h.fleets.Get("", fleetv1alpha1.DefaultFleet)) }

// Era returns the fleet's era, as the cache has it.
func (h *Hold) Era() hold.Era { return hold.EraOf(h.fleets.Get("", fleetv1alpha1.DefaultFleet)) }

// checkEra fails unless the cache of the Fleet has the server's latest hold. It is called before each list of Works is put in the
// cache. After a restore each cache catches up in its own time, and no controller may see a Work from the backup before it knows
// of the restore.
func (h *Hold) checkEra(ctx context.Context) error {
	if err := h.fleets.AwaitSync(ctx); err != nil {
		return err
	}
	fleet, err := h.client.Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("asking the hub whether it has been restored: %w", err)
	}
	if !hold.EraOf(fleet).Start.Equal(h.Era().Start) {
		return errRestored
	}
	return nil
}

// Place puts the fleet on hold because a member has shown that the hub went back in time. It does nothing if the fleet is on hold
// already, or if another era has begun since era.
func (h *Hold) Place(ctx context.Context, era hold.Era, now time.Time, evidence string) error {
	fleet, err := h.client.Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil || hold.Since(fleet) != "" || !hold.EraOf(fleet).Start.Equal(era.Start) {
		return err
	}
	hold.PlaceOnEvidence(fleet, now, evidence)
	_, err = h.client.UpdateStatus(ctx, fleet, metav1.UpdateOptions{})
	return err
}

// CheckCurrent returns pending.Err if the server has a later spec of the named Work than cached, which may be nil.
func (h *Hold) CheckCurrent(ctx context.Context, namespace, name string, cached *workv1alpha1.Work) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil
	}
	stored, err := h.works.Works(namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil && (cached == nil || cached.UID != stored.UID || cached.Generation < stored.Generation) {
		return fmt.Errorf("%w: the cache of Works is behind the hub", pending.Err)
	}
	return client.IgnoreNotFound(err)
}

// Forbids reports whether the fleet is on hold, so that nothing may be deleted in members. It asks the server, because after a
// restore the cache of Works may catch up before the cache of the Fleet.
func (h *Hold) Forbids(ctx context.Context) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	asked := h.clock.Now()
	if asked.Before(h.clearUntil) {
		return false, nil
	}
	fleet, err := h.client.Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil {
		return false, fmt.Errorf("asking the hub whether deletions are on hold: %w", err)
	}
	if hold.Since(fleet) != "" {
		return true, nil
	}
	h.clearUntil = asked.Add(clearFor)
	return false, nil
}

// Run returns an error when the era changes, so that the controllers restart with empty caches.
func (h *Hold) Run(ctx context.Context) error {
	select {
	case <-h.placed:
		return errRestored
	case <-ctx.Done():
		return nil
	}
}
