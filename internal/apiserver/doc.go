// Package apiserver assembles Skein's API server: an aggregated server for Skein's groups, with the fleet endpoint inside it.
// It touches its own etcd and, on the host, only reviews, admission and flow-control settings, namespaces and its key.
// It never talks to a member.
package apiserver
