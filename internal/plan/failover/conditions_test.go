package failover

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	remedyv1alpha1 "github.com/skein-dev/skein/pkg/apis/remedy/v1alpha1"
)

const ailing = `metadata: {name: a}, spec: {syncMode: Push, taints: [{key: old, effect: NoExecute, timeAdded: "2001-01-01T00:00:00Z"}]},
	status: {conditions: [{type: Ready, status: "True"}, {type: Storage, status: "False"}]}`

func TestTaintPoliciesActWhenAllTheirConditionsMatch(t *testing.T) {
	const (
		passes = `{conditionType: Storage, operator: In, statusValues: ["False", Unknown]}`
		fails  = `{conditionType: Ready, operator: NotIn, statusValues: ["True"]}`
		absent = `{conditionType: Network, operator: NotIn, statusValues: ["True"]}`
		add    = "taints: [{key: new, effect: NoSchedule}], addOnConditions: "
		remove = "taints: [{key: old, effect: NoExecute}], removeOnConditions: [" + passes + "]"
	)
	for name, c := range map[string]struct {
		specs []string
		want  string
	}{
		"all match":           {[]string{add + "[" + passes + "]"}, "old 2001 new"},
		"one does not":        {[]string{add + "[" + passes + ", " + fails + "]"}, "old 2001"},
		"one is not reported": {[]string{add + "[" + absent + "]"}, "old 2001"},
		"there are none":      {[]string{add + "[]"}, "old 2001"},
		"another cluster":     {[]string{add + "[" + passes + "], targetClusters: {exclude: [a]}"}, "old 2001"},
		"removal":             {[]string{remove}, ""},
		"adding wins":         {[]string{remove, strings.Replace(remove, "removeOn", "addOn", 1)}, "old 2001"},
	} {
		var policies []*policyv1alpha1.ClusterTaintPolicy
		for _, spec := range c.specs {
			policies = append(policies, fixture.Fields[policyv1alpha1.ClusterTaintPolicy]("spec: {"+spec+"}"))
		}
		var words []string
		for _, taint := range Taints(fixture.Fields[clusterv1alpha1.Cluster](ailing), policies) {
			words = append(words, taint.Key)
			if taint.TimeAdded != nil {
				words = append(words, taint.TimeAdded.UTC().Format("2006"))
			}
		}
		if got := strings.Join(words, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARemedyAppliesWhileAnyOfItsConditionsMatches(t *testing.T) {
	match := func(condition, operator string) string {
		return fmt.Sprintf(`{clusterConditionMatch: {conditionType: %s, operator: %s, conditionStatus: "False"}}`, condition, operator)
	}
	for spec, want := range map[string]bool{
		"":                                     true,
		"clusterAffinity: {clusterNames: [b]}": false,
		"decisionMatches: [" + match("Ready", "Equal") + "]":                                   false,
		"decisionMatches: [" + match("Ready", "NotEqual") + "]":                                true,
		"decisionMatches: [" + match("Network", "NotEqual") + "]":                              false,
		"decisionMatches: [" + match("Ready", "Equal") + "," + match("Storage", "Equal") + "]": true,
	} {
		remedy := fixture.Fields[remedyv1alpha1.Remedy]("spec: {actions: [TrafficControl], " + spec + "}")
		got := Actions(fixture.Fields[clusterv1alpha1.Cluster](ailing), []*remedyv1alpha1.Remedy{remedy, remedy})
		if slices.Equal(got, []string{"TrafficControl"}) != want {
			t.Errorf("%s: got the actions %v", spec, got)
		}
	}
}
