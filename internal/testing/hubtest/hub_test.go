package hubtest_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/testing/hubtest"
)

const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: nginx}]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: web}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
  placement: {clusterAffinity: {labelSelector: {matchLabels: {tier: prod}}}}
`

const deployment = "deployments/default/web"

// The steps share a hub, and each begins where the last ended.
func TestAHubInTheProcess(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east", Labels: map[string]string{"tier": "prod"}, CPU: "4"})
	east := h.Member("east")
	applies := hubtest.Match{Target: "east", Verb: "apply", Resource: "deployments", Namespace: "default", Name: "web"}

	t.Log("A template reaches the member after its Work, and its status comes back")
	h.Fleet.Apply(web)
	east.Await(deployment, "{.spec.replicas}", "3")
	work, copied := h.AwaitWrite(hubtest.Match{Target: hubtest.Fleet, Verb: "create", Resource: "works", If: func(w hubtest.Write) bool {
		return strings.Contains(w.Body, "nginx")
	}}), h.AwaitWrite(applies)
	if work.Sequence > copied.Sequence || copied.Code != http.StatusCreated {
		t.Errorf("Want the Work, then the copy's creation:\n%s\n%s", work, copied)
	}
	east.PatchStatus(deployment, "{observedGeneration: 1, replicas: 3, readyReplicas: 2}")
	h.Fleet.Await(deployment, "{.status.readyReplicas}", "2")

	t.Log("The member's pods take its capacity")
	east.Create(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: node-0, containers: [{name: c, image: i, resources: {requests: {cpu: 1}}}]}}`)
	h.Fleet.Await("clusters/east", "{.status.resourceSummary.allocated.cpu} of {.status.resourceSummary.allocatable.cpu}", "1 of 4")

	t.Log("A paused write arrives when it is released")
	pause := h.Pause(applies)
	h.Fleet.Patch(deployment, "spec: {replicas: 4}")
	if caught, got := pause.Await(), east.Field(deployment, "{.spec.replicas}"); !strings.Contains(caught.Body, `"replicas":4`) || got != "3" {
		t.Errorf("The copy has %s replicas while this is paused: %s", got, caught.Body)
	}
	pause.Release()
	east.Await(deployment, "{.spec.replicas}", "4")

	t.Log("A refused write is sent again")
	pause = h.Pause(applies)
	h.Fleet.Patch(deployment, "spec: {replicas: 5}")
	pause.Await()
	again := h.Pause(applies)
	pause.Refuse(apierrors.NewForbidden(schema.GroupResource{}, "web", errors.New("not now")))
	again.Await()
	again.Release()
	east.Await(deployment, "{.spec.replicas}", "5")

	t.Log("An edit that the cache has not seen does not reach a member that joins")
	delay := h.DelayWatch(hubtest.Fleet, "deployments")
	h.Fleet.Patch(deployment, "spec: {replicas: 6}")
	west := h.Join(hubtest.Member{Name: "west", Labels: map[string]string{"tier": "prod"}})
	west.Await(deployment, "{.spec.replicas}", "5")
	delay.Release()
	west.Await(deployment, "{.spec.replicas}", "6")

	t.Log("New controllers repair what happened while there were none")
	h.StopControllers()
	east.Delete(deployment)
	h.StartControllers()
	east.Await(deployment, "{.spec.replicas}", "6")
	if deleted := h.Writes(hubtest.Match{Verb: "delete", Resource: "deployments"}); len(deleted) > 0 {
		t.Errorf("The controllers deleted:\n%s", deleted)
	}
	h.Fleet.Delete(deployment)
	east.AwaitGone(deployment)
	h.AwaitWrite(hubtest.Match{Target: "east", Verb: "delete", Resource: "deployments", Name: "web"})

	t.Log("The fleet has Skein's admission, and a member Kubernetes' namespaces and garbage collector")
	h.Fleet.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`)
	h.Host.AwaitPresent("namespaces/shop")
	if err := east.TryApply(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: nowhere, name: c}}`); !apierrors.IsNotFound(err) {
		t.Errorf("A ConfigMap in no namespace: got %v, want NotFound", err)
	}
	east.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: c, ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: "` +
		east.Field("pods/default/p", "{.metadata.uid}") + `"}]}}`)
	east.Delete("pods/default/p")
	east.AwaitGone("configmaps/default/c")
}
