package policy

import (
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/apitest"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func teamQuota(t *testing.T, spec string) *policyv1alpha1.FederatedResourceQuota {
	return apitest.Parse[policyv1alpha1.FederatedResourceQuota](t, "metadata: {name: team}, spec: {"+spec+"}")
}

func TestAnImpossibleQuotaIsRefusedWithItsField(t *testing.T) {
	const four = "overall: {cpu: 4}, staticAssignments: "
	for _, c := range []struct {
		spec  string
		paths []string
	}{
		{"overall: {cpu: 500m, limits.memory: 1Gi, count/jobs.batch: 3, requests.example.com/gpu: 1, hugepages-2Mi: 4Mi}", nil},
		{four + "[{clusterName: a, hard: {cpu: 2500m}}, {clusterName: b, hard: {cpu: 1500m}}]", nil},
		{"", []string{"spec.overall"}},
		{"overall: {cpu: -1}", []string{"spec.overall[cpu]"}},
		{"overall: {cpus: 1}", []string{"spec.overall[cpus]"}},
		{"overall: {pods: 1500m}", []string{"spec.overall[pods]"}},
		{four + "[{clusterName: a, hard: {cpu: 2501m}}, {clusterName: b, hard: {cpu: 1500m}}]", []string{"spec.overall[cpu]"}},
		{four + "[{clusterName: a, hard: {memory: 1Gi}}]", []string{"spec.staticAssignments[0].hard[memory]"}},
		{four + "[{clusterName: a, hard: {cpu: 1}}, {clusterName: a, hard: {cpu: 1}}]", []string{"spec.staticAssignments[1]"}},
		{four + "[{clusterName: A}]", []string{"spec.staticAssignments[0].clusterName", "spec.staticAssignments[0].hard"}},
	} {
		apitest.WantErrors(t, ValidateQuota(teamQuota(t, c.spec)), c.paths...)
	}
}

func TestALimitThatSchedulingCannotCountGetsAWarning(t *testing.T) {
	const overall = "overall: {cpu: 1, pods: 1, requests.memory: 1, limits.cpu: 1}"
	if got := QuotaWarnings(teamQuota(t, overall)); len(got) != 1 || !strings.Contains(got[0], "spec.overall[limits.cpu]") {
		t.Errorf("got %q, want one warning about limits.cpu", got)
	}
	if got := QuotaWarnings(teamQuota(t, overall+", staticAssignments: [{clusterName: a, hard: {limits.cpu: 1}}]")); got != nil {
		t.Errorf("got %q, though the member enforces the limit", got)
	}
}
