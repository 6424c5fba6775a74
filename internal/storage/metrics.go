package storage

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	sizeGauge  = newGauge("size_bytes", "Size of the store's file.")
	usedGauge  = newGauge("used_bytes", "Part of the store's file that stores objects and their history.")
	quotaGauge = newGauge("quota_bytes", "Size that the store's file may reach.")
	fullGauge  = newGauge("full", "1 while the store refuses to grow, and otherwise 0.")

	memoryUsedGauge  = newGauge("memory_used_bytes", "Live heap of the server, which caches what it stores.")
	memoryQuotaGauge = newGauge("memory_quota_bytes", "Live heap at which the store stops growing, or 0 if the server has no memory limit.")
)

func newGauge(name, help string) *metrics.Gauge {
	gauge := metrics.NewGauge(&metrics.GaugeOpts{Namespace: "skein", Subsystem: "store", Name: name, Help: help})
	legacyregistry.MustRegister(gauge)
	return gauge
}

func (u usage) publish(m *memory) {
	sizeGauge.Set(float64(u.size))
	usedGauge.Set(float64(u.used))
	quotaGauge.Set(float64(u.quota))
	memoryUsedGauge.Set(float64(liveHeap()))
	if m != nil {
		memoryQuotaGauge.Set(float64(m.quota()))
	}
	if u.full() || u.volumeFull || m.full() {
		fullGauge.Set(1)
	} else {
		fullGauge.Set(0)
	}
}
