// Package hubtest runs a hub inside a test's process: Skein's API server, its controllers, a stand-in host and Push members.
// It needs no other program, and touches only loopback and the test's temporary directory. Only tests import it.
//
//	h := hubtest.Start(t, hubtest.Member{Name: "east"})
//	h.Fleet.Apply(deploymentAndPolicy)
//	h.Member("east").Await("deployments/default/web", "{.spec.replicas}", "3")
//
// The host and the members are Kubernetes' own stores on etcd, with its CRD server, namespace lifecycle, garbage collector
// and TTL controller. Nothing runs workloads there: a test creates pods and writes status itself.
// Every caller is an administrator and the host forwards nothing to Skein's server, so RBAC and Pull members are left to test/e2e.
//
// A test binary that imports this package is slow to link, and each Start takes seconds. So the tests of a package share a hub
// by [Hub.Run], and a reconciler that needs no other is tested on package fakehub. Package manifest has the fixtures of both.
//
// All that the controllers send passes through a tap. It records writes ([Hub.Writes]), and can pause one ([Hub.Pause])
// or make a cache lag ([Hub.DelayWatch]), which turns a race into a deterministic test.
package hubtest
