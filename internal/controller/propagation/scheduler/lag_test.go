package scheduler_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	oneCPU = "resources: {requests: {cpu: 1}}"
	shares = "{.spec.clusters[*].replicas}"
)

func byCapacityOf(member string) string {
	return deployments("placement: {clusterAffinity: {clusterNames: [" + member + "]}, replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}}")
}

func workload(name string, replicas int) string {
	return manifest.Deployment(name+", labels: {group: shop}", replicas, oneCPU)
}

func TestAPlaceIsGivenOutOnce(t *testing.T) {
	t.Parallel()
	// Each subtest that fills a member has its own.
	h := hubtest.Start(t, hubtest.Member{Name: "large"},
		hubtest.Member{Name: "small", CPU: "4"}, hubtest.Member{Name: "scaled", CPU: "4"}, hubtest.Member{Name: "retried", CPU: "4"})

	// In each case there is a place for only one workload of three replicas.
	for _, c := range []struct{ name, member, rules string }{
		{"capacity", "small", byCapacityOf("small")},
		{"anti-affinity", "large", deployments("placement: {clusterAffinity: {clusterNames: [large]}, workloadAffinity: {antiAffinity: {groupByLabelKey: group}}}")},
		{"quota", "large", teamQuota("overall: {cpu: 4}") + deployments(manifest.To("large"))},
	} {
		h.RunAlone("by "+c.name+", while the bindings' cache lags", func(t *testing.T, h *hubtest.Hub) {
			h.Fleet.Apply(c.rules)
			for _, quota := range h.Fleet.List("federatedresourcequotas", h.Namespace) {
				h.AwaitWrite(hubtest.Match{Resource: "federatedresourcequotas/status", Namespace: h.Namespace, Name: quota.GetName()})
			}

			lag := h.DelayWatch(hubtest.Fleet, "resourcebindings")
			defer lag.Release()
			h.Fleet.Apply(workload("first", 3))
			h.Fleet.Await(bindingOf("first"), shares, "3")
			h.Fleet.Apply(workload("second", 3))
			h.Fleet.AwaitPresent(bindingOf("second"))
			if got := h.Fleet.Field(bindingOf("second"), shares); got != "" {
				t.Fatalf("The second workload was given %s replicas in the place of the first", got)
			}

			lag.Release()
			h.Member(c.member).AwaitPresent("deployments/first")
			h.Fleet.Delete("deployments/first")
			h.Member(c.member).Await("deployments/second", manifest.Replicas, "3")
		})
	}

	h.RunAlone("for a scale-up, while the bindings' cache lags", func(t *testing.T, h *hubtest.Hub) {
		h.Fleet.Apply(byCapacityOf("scaled") + workload("first", 1))
		h.Fleet.Await(bindingOf("first"), "{.status.aggregatedStatus[*].applied}", "true")
		// Once the template shows a status, the cache has the binding's, and the scale-up meets no conflict.
		h.Member("scaled").PatchStatus("deployments/first", "{observedGeneration: 1, unavailableReplicas: 1}")
		h.Fleet.Await(bindingOf("first"), "{.status.aggregatedStatus[*].status.unavailableReplicas}", "1")
		h.Fleet.Await("deployments/first", "{.status.unavailableReplicas}", "1")

		lag := h.DelayWatch(hubtest.Fleet, "resourcebindings")
		defer lag.Release()
		// The edit also changes the binding's status. If that were stored first, the lagging scheduler would meet conflicts for ever.
		status := h.Pause(hubtest.Match{Resource: "resourcebindings/status", Namespace: h.Namespace})
		h.Fleet.Apply(workload("first", 3))
		h.Fleet.Await(bindingOf("first"), shares, "3")
		status.Release()
		h.Fleet.Apply(workload("second", 3))
		h.Fleet.AwaitPresent(bindingOf("second"))
		if got := h.Fleet.Field(bindingOf("second"), shares); got != "" {
			t.Errorf("The second workload was given %s replicas, where the first has 3 of 4", got)
		}
	})

	h.RunAlone("and is free again when its binding is refused", func(t *testing.T, h *hubtest.Hub) {
		creations := hubtest.Match{Verb: "create", Resource: "resourcebindings", Namespace: h.Namespace}
		create := h.Pause(creations)
		h.Fleet.Apply(byCapacityOf("retried") + workload("first", 3))
		create.Await()
		create.Refuse(apierrors.NewBadRequest("not now"))

		if next := h.AwaitWrite(creations); !strings.Contains(next.Body, `"name":"retried"`) {
			t.Errorf("The second try found its capacity taken by the first: %s", next.Body)
		}
		h.Fleet.Await(bindingOf("first"), manifest.Condition("Scheduled", "status"), "True")
	})
}
