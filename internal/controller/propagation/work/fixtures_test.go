package work_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/testing/hubtest"
)

const (
	claim    = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n---\n"
	claimRef = "persistentvolumeclaims/default/data"
	webRef   = "deployments/default/web"

	// These are parts of a pod's spec.
	usesClaim = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],"

	deployments = "{apiVersion: apps/v1, kind: Deployment}"
	retainedIn  = "{.status.retainedCopies[*].clusterName}"
)

func start(t *testing.T) (h *hubtest.Hub, east, west *hubtest.Server) {
	t.Helper()
	t.Parallel()
	h = hubtest.Start(t, hubtest.Member{Name: "east", Labels: map[string]string{"env": "prod"}}, hubtest.Member{Name: "west"})
	return h, h.Member("east"), h.Member("west")
}

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}\n---\n"
}

func uses(configMap string) string {
	return "volumes: [{name: v, configMap: {name: " + configMap + "}}],"
}

func web(podSpec string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {` + podSpec + " containers: [{name: c, image: app}]}}}}\n---\n"
}

func pod(name, podSpec string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + "}, spec: {" + podSpec + " containers: [{name: c, image: app}]}}\n---\n"
}

func policy(selectors, terms string) string {
	return fmt.Sprintf("{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: p}, spec: {propagateDeps: true, resourceSelectors: [%s], %s}}\n---\n", selectors, terms)
}

func to(clusters ...string) string {
	return "placement: {clusterAffinity: {clusterNames: [" + strings.Join(clusters, ", ") + "]}}"
}

func workInEast(group, kind, name string) string {
	return "works/karmada-es-east/" + workmeta.WorkName(template.Key{Group: group, Kind: kind, Namespace: "default", Name: name})
}

func condition(kind, field string) string {
	return fmt.Sprintf("{.status.conditions[?(@.type==%q)].%s}", kind, field)
}

func neverDeleted(t *testing.T, h *hubtest.Hub, cluster, resource string) {
	t.Helper()
	if deletions := h.Writes(hubtest.Match{Target: cluster, Verb: "delete", Resource: resource}); len(deletions) > 0 {
		t.Errorf("Nobody asked for this:\n%s", deletions)
	}
}
