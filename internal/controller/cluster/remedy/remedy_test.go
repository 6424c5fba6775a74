package remedy_test

import (
	"testing"

	"github.com/skein-dev/skein/internal/controller/cluster/remedy"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

func TestAClusterListsARemedysActionsWhileItsConditionMatches(t *testing.T) {
	const actions = "{.status.remedyActions[*]}"
	h := fakehub.New(t)
	h.Run(remedy.New(h.Cache).Run)
	h.Fleet.Apply(manifest.Cluster("east", "") + manifest.Cluster("west", ""))
	ready := func(cluster, status string) {
		h.Fleet.PatchStatus("clusters/"+cluster, "{conditions: [{type: Ready, status: '"+status+"'}]}")
	}
	ready("west", "False")
	ready("east", "False")
	h.Fleet.Apply(manifest.Object("remedy.karmada.io/v1alpha1", "Remedy", "dns", `spec: {actions: [TrafficControl], clusterAffinity: {clusterNames: [east]},
  decisionMatches: [{clusterConditionMatch: {conditionType: Ready, operator: Equal, conditionStatus: "False"}}]}`))
	h.Fleet.Await("clusters/east", actions+" "+manifest.Condition("Ready", "status"), "TrafficControl False")

	ready("east", "True")
	h.Fleet.Await("clusters/east", actions, "")
	ready("east", "False")
	h.Fleet.Await("clusters/east", actions, "TrafficControl")
	h.Fleet.Delete("remedies/dns")
	h.Fleet.Await("clusters/east", actions, "")
	h.Fleet.WantRequests("update clusters/status west", 0)
}
