package fleetendpoint_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

func TestTablesSayWhatIsWantedOfAllCopies(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"}, hubtest.Member{Name: "west"})
	client := kubernetes.NewForConfigOrDie(h.Fleet.Config).Discovery().RESTClient()
	asTable := func(path string) *rest.Request {
		return client.Get().AbsPath(path).SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1")
	}
	// awaitCell waits until the row of a name has a value in a column.
	awaitCell := func(t *testing.T, h *hubtest.Hub, path, name, column, want string) {
		t.Helper()
		h.Eventually(fmt.Sprintf("%s of %s in %s is %s", column, name, path, want), func() bool {
			var table metav1.Table
			raw, err := asTable(path).DoRaw(t.Context())
			if err != nil || json.Unmarshal(raw, &table) != nil {
				t.Fatalf("%v: %s", err, raw)
			}
			i := slices.IndexFunc(table.ColumnDefinitions, func(c metav1.TableColumnDefinition) bool { return c.Name == column })
			return slices.ContainsFunc(table.Rows, func(row metav1.TableRow) bool { return row.Cells[0] == name && fmt.Sprint(row.Cells[i]) == want })
		})
	}
	runs := func(h *hubtest.Hub, member string, replicas int) {
		m := h.Member(member)
		m.Await("deployments/web", "{.spec.replicas}", fmt.Sprint(replicas))
		m.PatchStatus("deployments/web", manifest.Ready(m.Field("deployments/web", "{.metadata.generation}"), replicas))
	}

	h.Run("a get, a list and a watch show a broken member", func(t *testing.T, h *hubtest.Hub) {
		path := "/apis/apps/v1/namespaces/" + h.Namespace + "/deployments"
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		stream, err := asTable(path).Param("watch", "true").Stream(ctx)
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Close()
		events := json.NewDecoder(stream)
		awaitEvent := func(want string) {
			t.Helper()
			var event struct{ Object metav1.Table }
			for len(event.Object.Rows) == 0 || event.Object.Rows[0].Cells[1] != want {
				if err := events.Decode(&event); err != nil {
					t.Fatalf("the watch did not show %s: %v", want, err)
				}
			}
		}

		h.Fleet.Apply(manifest.Deployment("web", 2, "") + manifest.Deployment("unplaced", 3, "") +
			manifest.Policy("web", "apiVersion: apps/v1, kind: Deployment, name: web", manifest.To("east", "west")))
		runs(h, "east", 2)
		awaitEvent("2/4")
		awaitCell(t, h, path+"/web", "web", "Ready", "2/4")
		awaitCell(t, h, path+"/web/status", "web", "Ready", "2/4")
		awaitCell(t, h, path, "web", "Ready", "2/4")
		awaitCell(t, h, path, "unplaced", "Ready", "0/3")
		awaitCell(t, h, "/apis/apps/v1/deployments", "web", "Ready", "2/4")
		h.Fleet.Want("deployments/web", "{.status.readyReplicas} {.spec.replicas}", "2 2")
		runs(h, "west", 2)
		awaitEvent("4/4")
	})

	h.Run("an override's replicas are what its copy should have", func(t *testing.T, h *hubtest.Hub) {
		h.Fleet.Apply(manifest.Object("policy.karmada.io/v1alpha1", "OverridePolicy", "fewer", `spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}],
			overrideRules: [{targetCluster: {clusterNames: [west]}, overriders: {plaintext: [{path: /spec/replicas, operator: replace, value: 1}]}}]}`) +
			manifest.Deployment("web", 3, "") + manifest.Propagate("apps/v1", "Deployment", manifest.To("east", "west")))
		runs(h, "east", 3)
		runs(h, "west", 1)
		awaitCell(t, h, "/apis/apps/v1/namespaces/"+h.Namespace+"/deployments", "web", "Ready", "4/4")
	})

	const (
		pods     = "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]"
		scalable = "spec: {replicas: 2, selector: {matchLabels: {app: a}}, " + pods + "}}}"
	)
	for _, tc := range []struct{ apiVersion, kind, resource, spec, column, want string }{
		{"apps/v1", "StatefulSet", "statefulsets", scalable, "Ready", "0/4"},
		{"apps/v1", "ReplicaSet", "replicasets", scalable, "Desired", "4"},
		{"batch/v1", "Job", "jobs", "spec: {completions: 3, " + pods + ", restartPolicy: Never}}}", "Completions", "0/6"},
	} {
		h.Run(tc.kind, func(t *testing.T, h *hubtest.Hub) {
			h.Fleet.Apply(manifest.Object(tc.apiVersion, tc.kind, "app", tc.spec) + manifest.Propagate(tc.apiVersion, tc.kind, manifest.To("east", "west")))
			awaitCell(t, h, "/apis/"+tc.apiVersion+"/namespaces/"+h.Namespace+"/"+tc.resource, "app", tc.column, tc.want)
		})
	}
}
