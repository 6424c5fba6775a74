package memberhpa_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/controller/autoscaling/memberhpa"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	web      = "deployments/web"
	retained = `{.metadata.labels.resourcetemplate\.karmada\.io/retain-replicas}`
	retain   = "labels: {resourcetemplate.karmada.io/retain-replicas: 'true'}"
)

// placedAutoscaler is a HorizontalPodAutoscaler of a Deployment, with its name and a place in east.
func placedAutoscaler(name string) string {
	return manifest.Object("autoscaling/v2", "HorizontalPodAutoscaler", name, "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: "+name+"}}") +
		manifest.Binding("autoscaling/v2", "HorizontalPodAutoscaler", name, "clusters: [{name: east}]")
}

func TestATemplateIsLabelledWhileAnAutoscalerIsPlacedAndAUsersLabelStays(t *testing.T) {
	t.Parallel()
	h := fakehub.New(t)
	h.Fleet.Apply(manifest.Deployment("web", 1, "") + manifest.Binding("apps/v1", "Deployment", "web", "") + placedAutoscaler("web") +
		manifest.Deployment("own, "+retain, 1, "") + manifest.Binding("apps/v1", "Deployment", "own", "") + placedAutoscaler("own"))
	h.Cache.Templates.Watch(schema.GroupKind{Group: "apps", Kind: "Deployment"})
	h.Run(memberhpa.NewMarker(h.Cache).Run)
	h.Fleet.Await(web, retained, "true")

	h.Fleet.Delete("horizontalpodautoscalers/own")
	h.Fleet.Delete("horizontalpodautoscalers/web")
	h.Fleet.Await(web, retained+"{.metadata.annotations.*}", "")
	h.Fleet.Want("deployments/own", retained, "true")
}

func TestTheMembersTotalBecomesTheTemplatesReplicas(t *testing.T) {
	t.Parallel()
	h := fakehub.New(t)
	h.Fleet.Apply(manifest.Deployment("web, "+retain, 3, "") + manifest.Binding("apps/v1", "Deployment", "web",
		"replicas: 3, clusters: [{name: east, replicas: 1}, {name: west, replicas: 2}], placement: {replicaScheduling: {replicaSchedulingType: Divided}}"))
	h.Fleet.Patch("resourcebindings/web-deployment", "spec: {resource: {uid: '"+h.Fleet.Field(web, manifest.UID)+"'}}")
	h.Run(memberhpa.NewSyncer(h.Cache).Run)
	const east = `{conditions: [{type: Scheduled, status: "True"}], aggregatedStatus: [{clusterName: east, applied: true, status: {specReplicas: 4}}, `
	h.Fleet.PatchStatus("resourcebindings/web-deployment", east+"{clusterName: west}]}")
	h.Fleet.PatchStatus("resourcebindings/web-deployment", east+"{clusterName: west, applied: true, status: {specReplicas: 2}}]}")
	h.Fleet.Await(web, manifest.Replicas, "6")
	h.Fleet.WantRequests("patch deployments", 1)
}
