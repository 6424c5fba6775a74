package rollout_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

// standIn is a Prometheus for one namespace. It answers with value, and not before that is set.
type standIn struct {
	value    atomic.Pointer[string]
	requests atomic.Int32
}

// startStandIn defines it as the server that is named after the hub's namespace.
func startStandIn(t *testing.T, h *hubtest.Hub) *standIn {
	s := &standIn{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.FormValue("query"); query != `errors{cluster="east"}` {
			t.Errorf("the query is %s", query)
		}
		s.requests.Add(1)
		for s.value.Load() == nil {
			select {
			case <-r.Context().Done():
				return
			case <-t.Context().Done():
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
		fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [1, %q]}]}}`, *s.value.Load())
	}))
	t.Cleanup(server.Close)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	h.Host.For(t, "skein-system").Apply(manifest.Object("v1", "Secret", "prometheus-"+h.Namespace,
		fmt.Sprintf("data: {url: %s, namespaces: %s}", encode(server.URL), encode(h.Namespace))))
	return s
}

// editUnder edits a ConfigMap under a policy whose canary, east, has more fields.
func editUnder(h *hubtest.Hub, canary string) {
	h.Fleet.Apply(manifest.ConfigMap("web", "v: old") + manifest.Propagate("v1", "ConfigMap", "placement: {}"))
	h.AwaitAcross("configmaps/web", "{.data.v}", "old old")
	h.Fleet.Apply(manifest.Object("fleet.skein.dev/v1alpha1", "RolloutPolicy", "web", `spec: {onFailure: Rollback,
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: web}], stages: [{name: canary, clusters: {clusterNames: [east]}, `+canary+`}]}`))
	h.Fleet.Await(policy, progress, "Complete 1 1")
	h.Fleet.Apply(manifest.ConfigMap("web", "v: new"))
}

func TestAStageIsJudgedByMeasurementsAndKeepsToItsWindow(t *testing.T) {
	const (
		checks              = `checks: [{name: errors, server: $NS, query: 'errors{cluster="${cluster.name}"}', max: 0.01, intervalSeconds: 5}]`
		web, value, message = "configmaps/web", "{.data.v}", "{.status.message}"
	)
	h := hubtest.Start(t, hubtest.Member{Name: "east"}, hubtest.Member{Name: "west"})

	h.RunAlone("a new controller measures before it lets a cluster pass", func(t *testing.T, h *hubtest.Hub) {
		server := startStandIn(t, h)
		editUnder(h, checks)
		h.Eventually("the server is asked", func() bool { return server.requests.Load() > 0 })
		h.StopControllers()
		h.Fleet.Want(policy, progress, "Progressing 2 1")
		server.value.Store(new("0.2"))
		h.StartControllers()
		h.Fleet.Await(policy, progress, "RolledBack 1 1")
		h.Fleet.AwaitContaining(policy, message, "east failed check errors: it must be at most 0.01, and is 0.2")
		h.AwaitAcross(web, value, "old old")

		server.value.Store(new("0"))
		h.Fleet.Patch(policy, "spec: {retry: 1}")
		h.Fleet.Await(policy, progress, "Complete 2 2")
	})

	h.Run("samples write nothing, and a bad one ends the soak", func(t *testing.T, h *hubtest.Hub) {
		server := startStandIn(t, h)
		server.value.Store(new("0.001"))
		editUnder(h, "soakSeconds: 3600, "+checks)
		h.Fleet.Await(policy, message, "Updating east, and checking that errors is at most 0.01")
		version, asked := h.Fleet.Field(policy, "{.metadata.resourceVersion}"), server.requests.Load()
		server.value.Store(new("0.002"))
		h.Eventually("two more samples are taken", func() bool { return server.requests.Load() >= asked+2 })
		h.Fleet.Want(policy, "{.metadata.resourceVersion}", version)
		h.WantAcross(web, value, "new old")

		server.value.Store(new("NaN"))
		h.Fleet.AwaitContaining(policy, message, "it must be at most 0.01, and is NaN")
		h.AwaitAcross(web, value, "old old")
	})

	h.Run("a server that nobody has defined fails the stage", func(_ *testing.T, h *hubtest.Hub) {
		editUnder(h, checks)
		h.Fleet.AwaitContaining(policy, message, "has no value after 3 attempts: server "+h.Namespace+" is not defined for this policy")
		h.AwaitAcross(web, value, "old old")
	})

	h.Run("nothing is sent outside the window", func(_ *testing.T, h *hubtest.Hub) {
		day := time.Now().UTC().AddDate(0, 0, 3)
		editUnder(h, fmt.Sprintf("window: {days: [%s], start: '09:00', end: '17:00'}", day.Weekday()))
		h.Fleet.Await(policy, message, "Stage canary waits for its window, which opens on "+day.Format("Monday 2006-01-02")+" at 09:00 UTC")
		h.CatchUp()
		h.WantAcross(web, value, "old old")
		h.Fleet.Patch(policy, "spec: {stages: [{name: all, window: {start: '00:00', end: '00:00'}}]}")
		h.AwaitAcross(web, value, "new new")
	})
}
