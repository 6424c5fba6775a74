// Package pods tests Skein as pods, on three clusters with a real containerd, kubelet, kube-proxy and CoreDNS each.
// Run it with `make test-pods`.
//
// The tests start themselves again in user, mount, PID, network and cgroup namespaces of their own, which have no route out. Outside
// those they touch only a temporary directory, and a cgroup below the caller's.
package pods
