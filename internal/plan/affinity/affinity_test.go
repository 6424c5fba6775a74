package affinity

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const paris = `
metadata: {name: paris, labels: {tier: gold, gpus: "8"}}
spec: {region: eu-west, zones: [a, b], zone: old}
status: {kubernetesVersion: v1.33.0-gke.100}
`

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	var value *T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestCheckGivesTheReasonForARefusal(t *testing.T) {
	field := func(key, operator, values string) string {
		return fmt.Sprintf("fieldSelector: {matchExpressions: [{key: %s, operator: %s, values: [%s]}]}", key, operator, values)
	}
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	for _, tc := range []struct{ affinity, reason string }{
		{"null", ""},
		{"{}", ""},
		{"{clusterNames: [rome, paris], labelSelector: {}}", ""},
		{"clusterNames: [rome]", "it is not in clusterNames"},
		{"{clusterNames: [paris], exclude: [paris]}", "it is in exclude"},
		{"labelSelector: {matchExpressions: [{key: colour, operator: NotIn, values: [red]}]}", ""},
		{"{clusterNames: [paris], labelSelector: {matchLabels: {tier: lead}}}", "labelSelector wants tier=lead, and it has tier=gold"},
		{"labelSelector: {matchExpressions: [{key: colour, operator: Exists}]}", "labelSelector wants colour, and it has no such label"},
		{"labelSelector: {matchExpressions: [{key: tier, operator: Near}]}", "labelSelector is invalid"},
		{field("region", "In", "eu-west"), ""},
		{field("region", "NotIn", "eu-west, us"), "fieldSelector wants region notin (eu-west,us), and it has eu-west"},
		{field("provider", "In", "aws"), "fieldSelector wants provider in (aws), and it has none"},
		{field("provider", "NotIn", "aws"), ""},
		{field("zone", "In", "b"), ""},
		{field("zone", "In", "old"), ""},
		{field("zone", "NotIn", "b"), "fieldSelector wants zone notin (b), and it has a,b,old"},
		{field("colour", "In", "red"), `fieldSelector is invalid: key "colour"`},
		{field("zone", "Exists", ""), `fieldSelector is invalid: operator "Exists"`},
		{`expression: cluster.name == "paris" && cluster.region.startsWith("eu-") && cluster.provider == ""`, ""},
		{`expression: cluster.zone == "a" && "old" in cluster.zones && int(cluster.labels.gpus) >= 4`, ""},
		{`expression: semver(cluster.version).compareTo(semver("1.33.0")) >= 0`, ""},
		{`expression: cluster.labels[?"colour"].orValue("none") == "none" && !has(cluster.labels.colour)`, ""},
		{`expression: cluster.labels.tier == "lead"`, "expression is false"},
		{`expression: cluster.labels.colour == "red"`, "expression failed: no such key: colour"},
		{`expression: cluster.regoin == "eu"`, "expression is invalid"},
		{`expression: "` + strings.Repeat(ten+".all(x, ", 8) + `x < 10))))))))"`, "expression failed: operation cancelled: actual cost limit exceeded"},
	} {
		a, c := parse[policyv1alpha1.ClusterAffinity](t, tc.affinity), parse[clusterv1alpha1.Cluster](t, paris)
		reason, ok := Check(a, c)
		if ok != (tc.reason == "") || ok != New(a).Matches(c) || !strings.HasPrefix(reason, tc.reason) {
			t.Errorf("%s: got %t, %q; want the reason %q", tc.affinity, ok, reason, tc.reason)
		}
	}
}

func TestCompileRefusesBadExpressionsInOneLine(t *testing.T) {
	for _, tc := range []struct{ expression, want string }{
		{`cluster.regoin == "eu"`, "line 1, column 8: undefined field 'regoin'"},
		{`cluster.name == 1`, "no matching overload"},
		{`cluster.name ==`, "Syntax error"},
		{`cluster.name`, "must be a bool, not string"},
		{`cluster.name.matches("(")`, "missing closing )"},
		{strings.Repeat("true && ", 600) + "true", "must be at most 4096 bytes long"},
	} {
		if err := Compile(tc.expression); err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.40s: got %v, want %q", tc.expression, err, tc.want)
		}
	}
}

func TestTheCacheOfProgramsIsBounded(t *testing.T) {
	for i := range cachedPrograms + 10 {
		if err := Compile(fmt.Sprintf("%d > 0", i)); err != nil {
			t.Fatal(err)
		}
	}
	if programs.Len() != cachedPrograms {
		t.Errorf("%d programs are cached, want %d", programs.Len(), cachedPrograms)
	}
}
