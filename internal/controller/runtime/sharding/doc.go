// Package sharding decides which controller process acts in each Push member, so that no member ever has two writers.
//
// The processes that have the same --shard and --cluster-selector are a shard, and elect a leader through one shard Lease. The
// processes with neither elect the fleet's leader through the fleet Lease, which this package treats as one more shard Lease.
//
// A leader acquires each of its members by writing a member Lease. A member Lease is never renewed: it names a shard Lease and a
// holder, and is valid for as long as that holder's term lasts. Another process can acquire the member once the holder has
// stopped acting there and deleted the member Lease, or once the term is over.
//
// The package writes Leases on the host, and one condition of Clusters. It never calls a member.
package sharding
