package work_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/hubtest"
)

const (
	newImage = "spec: {template: {spec: {containers: [{name: c, image: v2}]}}}"
	image    = "{.spec.template.spec.containers[0].image}"
)

func TestAnEditThatMovesNoShareArrivesWithoutAWriteOfTheBinding(t *testing.T) {
	h, east, _ := start(t)
	h.Fleet.Apply(web("") + policy(deployments, to("east")))
	h.Fleet.Await(webBinding, condition("FullyApplied", "status"), "True")

	h.Fleet.Patch(webRef, newImage)
	east.Await(webRef, image, "v2")
	h.Fleet.Patch(webRef, "spec: {replicas: 3}")
	east.Await(webRef, "{.spec.replicas}", "3")
	for _, write := range h.Writes(hubtest.Match{Verb: "update", Resource: "resourcebindings", Name: "web-deployment"}) {
		if !strings.Contains(write.Body, `"replicas":3`) {
			t.Errorf("The binding was written for the image: %s", write)
		}
	}
}

func TestOneMoreReplicaIsWrittenToOneMember(t *testing.T) {
	h, east, west := start(t)
	h.Fleet.Apply(strings.Replace(web(""), "spec: {selector", "spec: {replicas: 2, selector", 1) +
		policy(deployments, "placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}}"))
	const applied = "{.status.templateGeneration} " + `{.status.conditions[?(@.type=="FullyApplied")].status}`
	h.Fleet.Await(webBinding, applied, "1 True")

	h.Fleet.Patch(webRef, "spec: {replicas: 3}")
	h.Fleet.Await(webBinding, applied, "2 True")
	const state = "{.spec.replicas} replicas at generation {.metadata.generation}"
	got := []string{east.Field(webRef, state), west.Field(webRef, state)}
	slices.Sort(got)
	if want := []string{"1 replicas at generation 1", "2 replicas at generation 2"}; !slices.Equal(got, want) {
		t.Errorf("The members have %q, want %q", got, want)
	}
}

func TestAnEditDoesNotOvertakeTheSuspensionBeforeIt(t *testing.T) {
	h, east, west := start(t)
	h.Fleet.Apply(web("") + policy(deployments, to("east", "west")))
	h.Fleet.Await(webBinding, condition("FullyApplied", "status"), "True")

	suspension := h.Pause(hubtest.Match{Verb: "update", Resource: "resourcebindings", Name: "web-deployment"})
	h.Fleet.Apply(policy(deployments, "suspension: {dispatchingOnClusters: {clusterNames: [east]}}, "+to("east", "west")))
	suspension.Await()
	h.Fleet.Patch(webRef, newImage)
	// A second Deployment passes through the same caches and queues, behind the edit.
	h.Fleet.Apply(strings.ReplaceAll(web(""), "web", "marker"))
	west.AwaitPresent("deployments/default/marker")
	suspension.Release()

	west.Await(webRef, image, "v2")
	h.Fleet.Await(webBinding, condition("FullyApplied", "message"), "east: Dispatching is suspended")
	if got := east.Field(webRef, image); got != "app" {
		t.Errorf("The suspended cluster was given the image %s", got)
	}
}
