package render

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func drawOverride(t *rapid.T, name string) policyv1alpha1.Overrider {
	pick := func(what string, among ...string) string { return rapid.SampledFrom(among).Draw(t, what) }
	rule := func() string {
		return fmt.Sprintf("{%s overriders: {%s}}",
			pick("target", "", "targetCluster: {clusterNames: [a]},", "targetCluster: {labelSelector: {matchLabels: {tier: gold}}},",
				"targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: In, values: [eu]}]}},"),
			pick("overrider", "labelsOverrider: [{operator: add, value: {one: x}}]", "annotationsOverrider: [{operator: add, value: {where: '${cluster.region}'}}]",
				"annotationsOverrider: [{operator: add, value: {tier: '${cluster.labels.tier}'}}]", "plaintext: [{path: /spec/nope, operator: remove}]"))
	}
	return policy(t, "shop", name, fmt.Sprintf("expandVariables: %t, overrideRules: [%s, %s]", rapid.IntRange(0, 3).Draw(t, "expands") == 0, rule(), rule()))
}

func drawCluster(t *rapid.T, name string) *clusterv1alpha1.Cluster {
	return &clusterv1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"tier": rapid.SampledFrom([]string{"gold", "silver"}).Draw(t, "tier")}},
		Spec:       clusterv1alpha1.ClusterSpec{Region: rapid.SampledFrom([]string{"eu", "us"}).Draw(t, "region")},
	}
}

func TestAMemoGivesEachClusterWhatItWouldGetAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in, memo := input(object(t, web), drawOverride(t, "first"), drawOverride(t, "second")), Memo{}
		in.Shares = rapid.SampledFrom([][]workv1alpha2.TargetCluster{nil, {{Name: "a", Replicas: 1}, {Name: "b", Replicas: 3}}}).Draw(t, "shares")
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			in.Cluster, in.Work.Namespace = drawCluster(t, name), clusterv1alpha1.ExecutionNamespace(name)
			in.Labels = rapid.SampledFrom([]map[string]string{nil, {"checkpoint": name}}).Draw(t, "labels")
			want, wantErr := Render(t.Context(), in)
			got, err := memo.Render(t.Context(), in)
			equal(t, fmt.Sprint(wantErr), fmt.Sprint(err))
			equal(t, want, got)
		}
	})
}

func TestAnOverrideThatDoesNotDistinguishTwoVersionsOfAClusterGivesThemOneCopy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		override, before, after := drawOverride(t, "only"), drawCluster(t, "a"), drawCluster(t, "a")
		if Distinguishes(override, before, after) {
			return
		}
		in := input(object(t, web), override)
		in.Cluster = before
		want, _ := Render(t.Context(), in)
		in.Cluster = after
		got, _ := Render(t.Context(), in)
		equal(t, want, got)
	})
}
