// Package fakehub runs one reconciler, on the real caches, against API servers that keep objects in memory. Only tests import it.
//
//	h := fakehub.New(t)
//	h.Run(remedy.New(h.Cache).Run)
//	h.Fleet.Apply(clusterAndRemedy)
//
// It starts in milliseconds and links no server. The servers neither default, validate nor admit, and no other controller runs,
// so the test writes what those would. A test of several reconcilers together belongs on package hubtest.
package fakehub

import (
	"context"
	"encoding/base64"
	"fmt"
	"sync"
	"testing"

	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	"github.com/skein-dev/skein/internal/testing/hubtest/testclient"
)

// Hub is a fleet endpoint, a host, and the caches of both.
type Hub struct {
	Fleet, Host *Server
	Config      hubcache.Config
	// Cache is empty until Run is called.
	Cache *hubcache.Hub

	t   testing.TB
	ctx context.Context
}

// New returns a hub that has nothing but its Fleet.
func New(t testing.TB) *Hub {
	t.Helper()
	h := &Hub{t: t, ctx: klog.NewContext(t.Context(), klog.Logger{}), Fleet: NewServer(t, "fleet"), Host: NewServer(t, "host")}
	h.Fleet.Create(manifest.Object("fleet.skein.dev/v1alpha1", "Fleet", "default", ""))
	h.Config = hubcache.Config{Fleet: h.Fleet.Config, Host: h.Host.Config, HostKinds: features.Every()}
	var err error
	if h.Cache, err = hubcache.New(h.ctx, h.Config); err != nil {
		t.Fatal(err)
	}
	return h
}

// Run fills the caches, and then runs the controllers until the test ends.
func (h *Hub) Run(controllers ...func(context.Context) error) {
	h.t.Helper()
	if err := h.Cache.Start(h.ctx); err != nil {
		h.t.Fatal(err)
	}
	var running sync.WaitGroup
	h.t.Cleanup(running.Wait)
	for _, run := range controllers {
		running.Go(func() {
			if err := run(h.ctx); err != nil && h.ctx.Err() == nil {
				h.t.Errorf("Running a controller: %v", err)
			}
		})
	}
}

// Join starts a server for a Push member, and stores its Cluster and credential.
func (h *Hub) Join(name string) *Server {
	h.t.Helper()
	s := NewServer(h.t, name)
	h.Host.Apply(manifest.Object("v1", "Secret", name+", namespace: skein-system",
		"data: {token: dG9rZW4=, caBundle: "+base64.StdEncoding.EncodeToString(s.Config.CAData)+"}"))
	h.Fleet.Apply(manifest.Cluster(name, "apiEndpoint: '"+s.Config.Host+"', secretRef: {namespace: skein-system, name: "+name+"}"))
	return s
}

// Pool returns connections to the members that have joined.
func (h *Hub) Pool() *member.Pool {
	return member.NewPool(h.ctx, h.Cache.UID, nil, func(name string) (memberconfig.Address, error) {
		cluster := h.Cache.Cluster(name)
		if cluster == nil {
			return memberconfig.Address{}, fmt.Errorf("%s has left the fleet", name)
		}
		return memberconfig.AddressOf(cluster, h.Cache.Credential(cluster))
	})
}

// Eventually waits until a condition is true, and fails the test if it never is.
func (h *Hub) Eventually(what string, condition func() bool) {
	h.t.Helper()
	testclient.Eventually(h.t, what, condition)
}
