// Package fleetendpoint is the fleet endpoint: a whole Kubernetes API, without a listener, in which objects are only stored.
// It is assembled from Kubernetes' own stores, and runs none of their hooks, allocators or admission plugins.
// Beside what it stores it shows views: members' pods, and workloads' revisions. It touches Skein's etcd, and reads the host's RBAC
// to list a caller's rights.
package fleetendpoint
