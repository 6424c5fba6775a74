package agents

import "time"

// readsPerGrace is how often a Lease is read in one grace period.
const readsPerGrace = 5

// A heartbeat measures for how long an agent has not renewed its Lease. It uses only the hub's clock, and counts only the time
// during which the hub could read the Lease.
type heartbeat struct {
	grace time.Duration
	// version is the Lease's resourceVersion, since is when that was first seen, and lastRead is when the Lease was last read.
	version  string
	since    time.Time
	lastRead time.Time
}

// silent records a read of the Lease, and reports whether the Lease has been seen unchanged for the whole grace period.
func (h *heartbeat) silent(version string, now time.Time) bool {
	away := now.Sub(h.lastRead) > h.grace/2
	if away || version != h.version {
		h.version, h.since = version, now
	}
	h.lastRead = now
	return now.Sub(h.since) >= h.grace
}

// interrupt restarts the measurement, because the agent may have been unable to renew its Lease, as when the host does not
// answer.
func (h *heartbeat) interrupt() { h.lastRead = time.Time{} }
