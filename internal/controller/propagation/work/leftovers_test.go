package work_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/cli/leftovers"
	"github.com/skein-dev/skein/internal/cli/review"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// awaitLeftovers waits until `skein leftovers` lists just these, each as NAME=STATE.
func awaitLeftovers(t *testing.T, h *hubtest.Hub, want string) (items []leftovers.Leftover) {
	t.Helper()
	hub := versioned.NewForConfigOrDie(h.Fleet.Config)
	h.Eventually(fmt.Sprintf("the leftovers are %q", want), func() bool {
		list, err := leftovers.Read(t.Context(), hub, "")
		if err != nil {
			return false
		}
		var got []string
		for _, item := range list.Items {
			got = append(got, item.Name+"="+string(item.State))
		}
		items = list.Items
		return strings.Join(got, " ") == want
	})
	return items
}

func TestAHostObjectsPodsGoOnlyIfItsDeletionWasSeenToTakeThem(t *testing.T) {
	h, east, _ := start(t)
	onHost := func(name string) string {
		return strings.Replace(web(""), "name: web", "name: "+name+", labels: {fleet.skein.dev/template: 'true'}", 1)
	}
	// orphan does what the host's garbage collector would.
	orphan := func(name string) {
		if err := h.Host.TryDelete("deployments/default/"+name, metav1.DeletePropagationOrphan); err != nil {
			t.Fatal(err)
		}
		h.Host.Patch("deployments/default/"+name, "metadata: {finalizers: null}")
	}
	wantCascade := func(name, want string) {
		t.Helper()
		if deletion := h.AwaitWrite(hubtest.Match{Target: "east", Verb: "delete", Resource: "deployments", Name: name}); !strings.Contains(deletion.Body, want) {
			t.Errorf("The copy of %s was deleted with %s", name, deletion.Body)
		}
	}
	h.Host.Apply("{apiVersion: v1, kind: Secret, metadata: {name: key, labels: {fleet.skein.dev/template: 'true'}}}")
	h.Fleet.Apply(policy("{apiVersion: apps/v1, kind: Deployment, hostObjects: true}, {apiVersion: v1, kind: Secret, name: key}", to("east")))
	east.AwaitPresent("secrets/default/key")
	for _, name := range []string{"plain", "orphaned", "unseen", "remade"} {
		h.Host.Apply(onHost(name))
		east.AwaitPresent("deployments/default/" + name)
	}

	h.Host.Delete("deployments/default/plain")
	wantCascade("plain", "Background")
	orphan("orphaned")
	wantCascade("orphaned", "Orphan")

	h.StopControllers()
	orphan("unseen")
	orphan("remade")
	h.Host.Apply(onHost("remade"))
	h.Host.Delete("secrets/default/key")
	h.StartControllers()
	wantCascade("remade", "Orphan")
	east.AwaitGone("secrets/default/key")
	stray := awaitLeftovers(t, h, "unseen=Stray")[0]
	east.Want("deployments/default/unseen", "{.metadata.name}{.metadata.deletionTimestamp}", "unseen")

	if err := leftovers.Delete(t.Context(), versioned.NewForConfigOrDie(h.Fleet.Config), stray); err != nil {
		t.Fatal(err)
	}
	east.AwaitGone("deployments/default/unseen")
}

func TestTheClaimsThatAStatefulSetLeavesAreLeftoversUntilItReturns(t *testing.T) {
	h, east, _ := start(t)
	hub := versioned.NewForConfigOrDie(h.Fleet.Config)
	const setRef, sets = "statefulsets/default/db", "{apiVersion: apps/v1, kind: StatefulSet}"
	h.Fleet.Apply(policy(sets, to("east")) + `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: app}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`)
	east.AwaitPresent(setRef)
	// The StatefulSet controller would not have made the last two.
	for name, app := range map[string]string{"data-db-0": "db", "data-db-1": "db", "data-db-2": "db", "data-db-4": "db", "data-db-3": "other", "data-db-copy-0": "db"} {
		east.Apply(strings.Replace(claim, "name: data", "name: "+name+", labels: {app: "+app+"}", 1))
	}
	east.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: rescue}, spec: {containers: [{name: c, image: app}],
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-4}}]}}`)

	h.Fleet.Apply(policy(sets, to("west")))
	left := awaitLeftovers(t, h, "data-db-0=LeftBehind data-db-1=LeftBehind data-db-2=LeftBehind")
	if _, err := review.Read(t.Context(), hub); !errors.Is(err, review.ErrNoHold) {
		t.Errorf("A review gives %v", err)
	}
	neverDeleted(t, h, "east", "persistentvolumeclaims")
	if err := leftovers.Delete(t.Context(), hub, left[2]); err != nil {
		t.Fatal(err)
	}
	east.AwaitGone("persistentvolumeclaims/default/data-db-2")

	t.Log("It returns, and a list from before that deletes nothing.")
	h.Fleet.Apply(policy(sets, to("east")))
	h.Fleet.AwaitGone("works/karmada-es-east/strays.report")
	if leftovers.Delete(t.Context(), hub, left[0]) == nil {
		t.Error("A claim was deleted from under its StatefulSet")
	}

	t.Log("Its template is deleted, and then one claim in the member.")
	east.AwaitPresent(setRef)
	h.Fleet.Delete(setRef)
	awaitLeftovers(t, h, "data-db-0=LeftBehind data-db-1=LeftBehind")
	east.Delete("persistentvolumeclaims/default/data-db-0")
	awaitLeftovers(t, h, "data-db-1=LeftBehind")
}
