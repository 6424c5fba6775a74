package stranded_test

import (
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

func TestATemplateThatNothingWillMoveGetsAnEvent(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"})
	service := func(name string) string { return manifest.Object("v1", "Service", name, "spec: {ports: [{port: 80}]}") }
	h.Fleet.Apply(manifest.Propagate("apps/v1", "Deployment", "propagateDeps: true, placement: {}") +
		manifest.Deployment("web", 1, "envFrom: [{configMapRef: {name: needed}}]") + manifest.ConfigMap("needed", "") +
		manifest.Object("v1", "Secret", "sh.helm.release.v1.shop.v1, labels: {owner: helm}", "") +
		manifest.ConfigMap("notes, annotations: {fleet.skein.dev/unplaced: 'true'}", "") +
		manifest.Propagate("v1", "Service", "placement: {}") + service("frozen"))
	h.Member("east").AwaitPresent("services/frozen")
	h.Fleet.Delete("propagationpolicies/service")
	h.Fleet.Apply(manifest.Object("v1", "ServiceAccount", "forgotten", "") + manifest.ConfigMap("stuck, finalizers: [example.com/keep]", ""))
	h.Fleet.Delete("configmaps/stuck")

	h.Fleet.AwaitEvent("forgotten", "No policy claims it, so it is in no cluster")
	h.Fleet.AwaitEvent("frozen", "its copies follow no edit")
	h.Fleet.AwaitEvent("stuck", "waits for the finalizers example.com/keep")
	for _, name := range []string{"web", "needed", "sh.helm.release.v1.shop.v1", "notes", "default", "serviceexports.multicluster.x-k8s.io"} {
		if events := h.Fleet.Events(name); strings.Contains(events, "No policy claims") {
			t.Errorf("%s has the Events %s", name, events)
		}
	}
}
