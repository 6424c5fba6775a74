package controller

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein-dev/skein/internal/controller/cluster/clusterstatus"
	"github.com/skein-dev/skein/internal/controller/propagation/execution"
	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/controller/services/collect"
)

// listingTimeout is how long readiness waits for the first lists of templates and of their copies.
const listingTimeout = 30 * time.Second

// A starter fills its caches, and returns the Run functions of the controllers that read them.
type starter func(context.Context) ([]func(context.Context) error, error)

// supervisor is what the hub's process and an agent's have in common.
type supervisor struct {
	enabled sets.Set[string]
	probing clusterstatus.Probing

	// contact is needed only by a supervisor that serves.
	contact *contact
	// starting is set while the process should be working and is not. It is not set on a standby.
	starting atomic.Bool
	// listing, if the starter sets it, reports whether a cache that the controllers have asked for is still being filled.
	listing func() bool
}

// endpoints are the addresses on which a process serves its probes, metrics and profiles.
type endpoints struct {
	probeAddress, metricsAddress, profileAddress string
	metricsSecure                                bool
	metricsCertDir                               string
}

func (e *endpoints) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&e.probeAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz, or 0 for none.")
	flags.StringVar(&e.metricsAddress, "metrics-bind-address", ":8080", "Address of Prometheus' /metrics, or 0 for none.")
	flags.BoolVar(&e.metricsSecure, "metrics-secure", true, "Serve /metrics over HTTPS, and only to callers whom the cluster allows to get that URL. Otherwise it is plain HTTP for anyone.")
	flags.StringVar(&e.metricsCertDir, "metrics-cert-dir", "", "Directory with the tls.crt and tls.key of /metrics. Without it, the certificate is self-signed.")
	flags.StringVar(&e.profileAddress, "pprof-bind-address", "0", "Address of Go's /debug/pprof, or 0 for none. It asks for no credential, so keep it on loopback.")
}

// serve answers on the endpoints while work runs.
func (s *supervisor) serve(ctx context.Context, config *rest.Config, at endpoints, work manager.RunnableFunc) error {
	log.SetLogger(klog.Background())
	metrics, err := at.metricsOptions()
	if err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{
		HealthProbeBindAddress: at.probeAddress,
		PprofBindAddress:       at.profileAddress,
		Metrics:                metrics,
	})
	if err != nil {
		return err
	}
	// Only readiness depends on the server, since a restart would not bring it back.
	reachesServer := func(*http.Request) error { return s.contact.check(time.Now()) }
	if err := errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", s.ready), mgr.AddReadyzCheck("server", reachesServer), mgr.Add(work),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (s *supervisor) ready(*http.Request) error {
	if s.starting.Load() {
		return errors.New("the caches are not filled yet")
	}
	return nil
}

// supervise runs the controllers until ctx ends, and restarts them after an error, since Skein's API server may come up later.
func (s *supervisor) supervise(ctx context.Context, start starter) {
	defer s.starting.Store(false)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		s.starting.Store(true)
		if err := s.run(ctx, start); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "The controllers cannot run, and will try again")
		}
	}, time.Second)
}

func (s *supervisor) run(ctx context.Context, start starter) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	controllers, err := start(ctx)
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Running", "controllers", sets.List(s.enabled))

	running, ctx := errgroup.WithContext(ctx)
	for _, run := range controllers {
		running.Go(func() error { return run(ctx) })
	}
	// Wait for the first lists, but only for a while. One kind or one member that never lists must not keep the process unready.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, listingTimeout, false, func(context.Context) (bool, error) {
		return s.listing == nil || !s.listing(), nil
	})
	s.starting.Store(false)
	return running.Wait()
}

// inMembers subscribes the enabled controllers that act in members: on the hub for Push clusters, and in an agent for its own
// cluster. Add the name of any new controller here to perMember too.
func (s *supervisor) inMembers(view *hubcache.View, members *member.Pool, interpreters *hubcache.Interpreters) (controllers []func(context.Context) error) {
	now := clock.RealClock{}
	controllers = append(controllers, view.RestoreHold.Run)
	if s.enabled.Has(nameClusterStatus) {
		controllers = append(controllers, clusterstatus.New(view, members, now, s.probing).Run)
	}
	executing := execution.Duties{Write: s.enabled.Has(nameExecution), Reflect: s.enabled.Has(nameWorkStatus)}
	if executing.Write || executing.Reflect {
		controllers = append(controllers, execution.New(view, members, interpreters, now, executing).Run)
	}
	collecting := collect.Duties{Exports: s.enabled.Has(nameServiceExport), Providers: s.enabled.Has(nameEndpointSliceCollect)}
	if collecting.Exports || collecting.Providers {
		controllers = append(controllers, collect.New(view, members, collecting).Run)
	}
	return controllers
}
