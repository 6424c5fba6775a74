package quota_test

import (
	"fmt"
	"testing"

	"github.com/skein-dev/skein/internal/controller/propagation/quota"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const team = "federatedresourcequotas/team"

func teamQuota(spec string) string {
	return manifest.Object("policy.karmada.io/v1alpha1", "FederatedResourceQuota", "team", "spec: {"+spec+"}")
}

const assignments = "overall: {cpu: '3'}, staticAssignments: [{clusterName: east, hard: {cpu: '1'}}, {clusterName: west, hard: {cpu: '2'}}]"

func start(t *testing.T) *fakehub.Hub {
	t.Helper()
	t.Parallel()
	h := fakehub.New(t)
	h.Fleet.Apply(manifest.Cluster("east", ""))
	h.Run(quota.NewSync(h.Cache).Run, quota.NewStatus(h.Cache).Run)
	return h
}

// workIn returns the ref of the Work for the quota's assignment to a cluster.
func workIn(cluster string) string {
	work := workmeta.NewOwned(template.NewKey("policy.karmada.io/v1alpha1", "FederatedResourceQuota", "default", "team"), cluster, "quota")
	return "works/" + work.Namespace + "/" + work.Name
}

const (
	hard    = "{.spec.workload.manifests[*].spec.hard.cpu}"
	deleted = "{.metadata.deletionTimestamp}"
)

func TestEachAssignmentIsSentOnceItsClusterHasJoinedAndForAsLongAsItExists(t *testing.T) {
	h := start(t)
	h.Fleet.Apply(teamQuota(assignments))
	h.Fleet.Await(workIn("east"), hard, "1")
	h.Fleet.WantAbsent(workIn("west"))
	h.Fleet.Apply(manifest.Cluster("west", ""))
	h.Fleet.Await(workIn("west"), hard, "2")

	h.Fleet.Apply(teamQuota("overall: {cpu: '3'}, staticAssignments: [{clusterName: east, hard: {cpu: '3'}}]"))
	h.Fleet.Await(workIn("east"), hard, "3")
	h.Fleet.AwaitContaining(workIn("west"), deleted, "T")
	h.Fleet.Delete(team)
	h.Fleet.AwaitContaining(workIn("east"), deleted, "T")
}

func TestAnAssignmentGivesWayToATemplateOfTheSameNameAndSaysSo(t *testing.T) {
	h := start(t)
	h.Fleet.Apply(teamQuota(assignments))
	h.Fleet.AwaitPresent(workIn("east"))
	h.Fleet.Apply(manifest.Object("work.karmada.io/v1alpha1", "Work",
		fmt.Sprintf("rival, namespace: karmada-es-east, annotations: {%s: %q}", workmeta.TemplateAnnotation, template.NewKey("v1", "ResourceQuota", "default", "team")), ""))
	h.Fleet.AwaitEvent("team", "NotAssigned: The assignment is not in force in east: a policy sends a ResourceQuota template of the same name")
	h.Fleet.AwaitContaining(workIn("east"), deleted, "T")
}

func TestTheUseOfAnOverallQuotaFollowsTheBindingsOfItsNamespace(t *testing.T) {
	h := start(t)
	const used = "{.status.overallUsed.cpu} of {.status.overall.cpu}"
	h.Fleet.Apply(teamQuota("overall: {cpu: '9'}"))
	h.Fleet.Await(team, used, "0 of 9")
	const shares = `replicas: 3, replicaRequirements: {resourceRequest: {cpu: "2"}}, placement: {replicaScheduling: {replicaSchedulingType: Divided}},
  clusters: [{name: east, replicas: 1}, {name: west, replicas: 2}]`
	h.Fleet.Apply(manifest.Binding("apps/v1", "Deployment", "elsewhere, namespace: other", shares) + manifest.Binding("apps/v1", "Deployment", "web", shares))
	h.Fleet.Await(team, used, "6 of 9")
	h.Fleet.Delete("resourcebindings/web-deployment")
	h.Fleet.Await(team, used, "0 of 9")
}
