// Package monitor turns what the fleet's leader knows into Prometheus metrics.
// It reads the hub's caches, and sends no request to anyone.
package monitor

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/render"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

var (
	propagationDuration = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
		Name:    "skein_propagation_duration_seconds",
		Help:    "Time from a template's change to its arrival in the last member.",
		Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800},
	})
	evictions = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "skein_evictions_total",
		Help: "Copies that were evicted from a member.",
	}, []string{"reason"})

	// These are read from the caches at each scrape, so they are right after a restart, and a standby has none.
	clusterReady  = prometheus.NewDesc("skein_cluster_ready", "Whether a member is Ready (1) or not (0).", []string{"cluster"}, nil)
	clusterServed = prometheus.NewDesc("skein_cluster_served", "Whether some controller selects a member (1) or none does (0).", []string{"cluster"}, nil)
	works         = prometheus.NewDesc("skein_works", "A member's Works, by state.", []string{"cluster", "state"}, nil)
	unscheduled   = prometheus.NewDesc("skein_bindings_unscheduled", "Bindings that cannot be scheduled.", nil, nil)
	underWay      = prometheus.NewDesc("skein_propagations_pending", "Templates whose change has yet to reach its last member.", nil, nil)
)

// Evicted counts an eviction.
func Evicted(reason string) { evictions.WithLabelValues(reason).Inc() }

// Monitor is a Prometheus collector.
type Monitor struct {
	hub          *hubcache.Hub
	propagations *propagations
}

// New subscribes a monitor to the hub. Call it before creating the controllers, so that the monitor sees a change before they act
// on it.
func New(ctx context.Context, h *hubcache.Hub, interpreters interpreter.Finder, members *member.Pool, clock clock.PassiveClock) *Monitor {
	scheduled := func(key template.Key) workv1alpha2.Binding {
		b, t := h.BoundTemplate(key)
		if t == nil || !placement.IsCurrent(ctx, b, t, interpreters.For(t.GroupVersionKind())) {
			return nil
		}
		return b
	}
	j := &propagations{scheduled: scheduled, works: h.WorksOf, clock: clock, observe: propagationDuration.Observe, open: map[template.Key]*pendingChange{}}
	h.Templates.OnChange(func(c informer.Change[*unstructured.Unstructured]) {
		switch key := template.KeyOf(c.Latest()); {
		case c.New == nil:
			j.abandon(key)
		case templatecache.Edited(c) && (propagates(h.Binding(key)) || len(h.Claims.Matching(c.New)) > 0):
			j.edited(key, render.Revision(c.New))
		}
	})
	h.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) {
		if key := bindingmeta.KeyOf(c.Latest()); propagates(c.New) {
			j.bindingChanged(key)
		} else {
			j.abandon(key)
		}
	})
	h.Works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) {
		if c.New != nil {
			j.workChanged(c.New, stateOf(c.New))
		}
	})
	// The write of a Work's status may be delayed, so this event comes sooner for the members that this process applies to.
	members.OnApplied(func(work *workv1alpha1.Work) { j.workChanged(work, applied) })

	// Create the series at zero, or rate() would miss the first eviction.
	evictions.WithLabelValues(workv1alpha2.EvictionReasonTaintUntolerated)
	evictions.WithLabelValues(workv1alpha2.EvictionReasonApplicationFailure)
	return &Monitor{hub: h, propagations: j}
}

// propagates reports whether a binding, which may be nil, sends its template's changes to members.
func propagates(b workv1alpha2.Binding) bool {
	return b != nil && (bindingmeta.RecordOf(b).Claimed() || len(b.GetSpec().RequiredBy) > 0)
}

// Run serves the gauges until ctx ends.
func (m *Monitor) Run(ctx context.Context) error {
	// The registry is the process's. If tests run several hubs in one process, the first has the gauges.
	if err := metrics.Registry.Register(m); err == nil {
		defer metrics.Registry.Unregister(m)
	} else if !errors.As(err, &prometheus.AlreadyRegisteredError{}) {
		return err
	}
	<-ctx.Done()
	return nil
}

// Describe names the gauges.
func (m *Monitor) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{clusterReady, clusterServed, works, unscheduled, underWay} {
		out <- desc
	}
}

// Collect reads the gauges.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for _, cluster := range m.hub.Clusters.All() {
		gauge(clusterReady, oneIf(meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ConditionReady)), cluster.Name)
		gauge(clusterServed, oneIf(!clustermeta.Unserved(cluster)), cluster.Name)
		counts := map[workState]int{applied: 0, pending: 0, failed: 0, suspended: 0, deleting: 0}
		for _, work := range m.hub.Works.In(clusterv1alpha1.ExecutionNamespace(cluster.Name)) {
			counts[stateOf(work)] += oneIf(!workmeta.IsReport(work))
		}
		for s, count := range counts {
			gauge(works, count, cluster.Name, string(s))
		}
	}
	stuck := 0
	for _, b := range m.hub.Bindings.All() {
		stuck += oneIf(meta.IsStatusConditionFalse(b.GetStatus().Conditions, workv1alpha2.ConditionScheduled))
	}
	gauge(unscheduled, stuck)
	gauge(underWay, m.propagations.count())
}

func oneIf(is bool) int {
	if is {
		return 1
	}
	return 0
}

type workState string

const (
	applied   workState = "applied"
	pending   workState = "pending"
	failed    workState = "failed"
	suspended workState = "suspended"
	deleting  workState = "deleting"
)

func stateOf(work *workv1alpha1.Work) workState {
	switch delivery := workmeta.DeliveryOf(work); {
	case work.DeletionTimestamp != nil:
		return deleting
	case work.Spec.SuspendDispatching:
		return suspended
	case delivery.State == workmeta.Pending:
		return pending
	case delivery.Applied():
		return applied
	}
	return failed
}
