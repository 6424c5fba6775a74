package controller

import (
	"context"

	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/controller/autoscaling/cronhpa"
	"github.com/skein-dev/skein/internal/controller/autoscaling/federatedhpa"
	"github.com/skein-dev/skein/internal/controller/autoscaling/memberhpa"
	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/plan/interpreter"
)

// autoscalers subscribes the enabled controllers that scale templates, and returns their Run functions.
func (p *process) autoscalers(h *hubcache.Hub, interpreters interpreter.Finder, now clock.PassiveClock) (controllers []func(context.Context) error) {
	if p.enabled.Has(nameFederatedHPA) {
		controllers = append(controllers, federatedhpa.New(h, p.config.Fleet, interpreters, now, p.hpaPeriod).Run)
	}
	if p.enabled.Has(nameCronHPA) {
		controllers = append(controllers, cronhpa.New(h, interpreters, now).Run)
	}
	if p.enabled.Has(nameHPAMarker) {
		controllers = append(controllers, memberhpa.NewMarker(h).Run)
	}
	if p.enabled.Has(nameReplicasSyncer) {
		controllers = append(controllers, memberhpa.NewSyncer(h).Run)
	}
	return controllers
}
