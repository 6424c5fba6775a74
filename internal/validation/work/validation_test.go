package work

import (
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/apitest"
	"github.com/skein-dev/skein/internal/validation/check"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const web = "resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}, "

func binding(t *testing.T, spec string) *workv1alpha2.ResourceBinding {
	t.Helper()
	return apitest.Default(t, apitest.Parse[workv1alpha2.ResourceBinding](t, "metadata: {name: b, namespace: shop}, spec: {"+spec+"}"))
}

func TestABindingNeedsNoPlacement(t *testing.T) {
	apitest.WantErrors(t, ValidateBinding(binding(t, web+"clusters: [{name: a, replicas: 2}]")))
	apitest.WantErrors(t, ValidateBinding(binding(t, web+"requiredBy: [{name: other, clusters: [{name: a}]}]")))
}

func TestABadBindingIsRefusedAtItsField(t *testing.T) {
	const task = web + "gracefulEvictionTasks: [{fromCluster: a, producer: me, "
	for _, tc := range []struct{ path, spec string }{
		{"resource.name", "resource: {apiVersion: v1, kind: Secret}"},
		{"resource.namespace", "resource: {apiVersion: v1, kind: Secret, namespace: bank, name: a}"},
		{"replicas", web + "replicas: -1"},
		{"clusters[1]", web + "clusters: [{name: a}, {name: a}]"},
		{"clusters[0].replicas", web + "clusters: [{name: a, replicas: -1}]"},
		{"components[0].name", web + "components: [{name: " + strings.Repeat("a", 33) + "}]"},
		{"requiredBy[0].name", web + "requiredBy: [{}]"},
		{"gracefulEvictionTasks[0].reason", task + "}]"},
		{"gracefulEvictionTasks[0].purgeMode", task + "reason: R, purgeMode: Soon}]"},
		{"gracefulEvictionTasks[0].message", task + "reason: R, message: " + strings.Repeat("a", 1025) + "}]"},
		{"conflictResolution", web + "conflictResolution: Merge"},
		{"placement.spreadConstraints[0].maxGroups", web + "placement: {spreadConstraints: [{maxGroups: -1}]}"},
		{"failover.cluster.purgeMode", web + "failover: {cluster: {purgeMode: Never}}"},
		{"suspension.dispatchingOnClusters", web + "suspension: {dispatching: true, dispatchingOnClusters: {clusterNames: [a]}}"},
	} {
		t.Run(tc.path, func(t *testing.T) {
			apitest.WantErrors(t, ValidateBinding(binding(t, tc.spec)), "spec."+tc.path)
		})
	}
}

func TestAClusterBindingHasAPlainNameAndAClusterScopedTemplate(t *testing.T) {
	b := apitest.Parse[workv1alpha2.ClusterResourceBinding](t, "metadata: {name: 'system:web'}, spec: {"+web+"}")
	apitest.WantErrors(t, ValidateBinding(apitest.Default(t, b)), "metadata.name", "spec.resource.namespace")
}

func TestABindingReportsEachMemberOnce(t *testing.T) {
	status := apitest.Parse[workv1alpha2.ResourceBindingStatus](t, "aggregatedStatus: [{clusterName: a}, {clusterName: a, health: Fine}]")
	apitest.WantErrors(t, ValidateBindingStatus(status), "status.aggregatedStatus[1]", "status.aggregatedStatus[1].health")
}

func TestAMembersReportMayNestOnlySoDeep(t *testing.T) {
	deep := "status: " + strings.Repeat("[", check.MaxReportNesting+1) + strings.Repeat("]", check.MaxReportNesting+1)
	ofWork := apitest.Parse[workv1alpha1.WorkStatus](t, "manifestStatuses: [{status: {ready: [1]}}, {"+deep+"}]")
	apitest.WantErrors(t, ValidateWorkStatus(ofWork), "status.manifestStatuses[1].status")
	ofBinding := apitest.Parse[workv1alpha2.ResourceBindingStatus](t, "aggregatedStatus: [{clusterName: a, "+deep+"}]")
	apitest.WantErrors(t, ValidateBindingStatus(ofBinding), "status.aggregatedStatus[0].status")
}

func TestAManifestNeedsAnIdentity(t *testing.T) {
	const path = "spec.workload.manifests[0]"
	for manifest, want := range map[string][]string{
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'A:b'}}": nil,

		"{apiVersion: v1, kind: Secret}":                      {path + ".metadata.name"},
		"{apiVersion: v1, Kind: Secret, metadata: {name: a}}": {path + ".kind"},
		"[a]":  {path},
		"null": {path},
	} {
		work := apitest.Parse[workv1alpha1.Work](t, "metadata: {name: w}, spec: {workload: {manifests: ["+manifest+"]}}")
		apitest.WantErrors(t, ValidateWork(work), want...)
	}
}
