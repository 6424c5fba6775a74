package placement

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestADependencyOfManyWorkloadsInManyClustersListsEachClusterOnce(t *testing.T) {
	const clusters, workloads = 1000, 6
	w := newWorld()
	for i := len(w.clusters); i < clusters; i++ {
		w.clusters = append(w.clusters, &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("edge-%03d", i)}})
	}
	expect := func(when string, users, listed, copies int) {
		t.Helper()
		b := w.bindings[template.Key{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}]
		got := 0
		for _, user := range b.GetSpec().RequiredBy {
			got += len(user.Clusters)
		}
		if len(b.GetSpec().RequiredBy) != users || got != listed || len(bindingmeta.Targets(b)) != copies {
			t.Fatalf("%s: %d users list %d clusters, for %d copies; want %d, %d and %d",
				when, len(b.GetSpec().RequiredBy), got, len(bindingmeta.Targets(b)), users, listed, copies)
		}
	}
	add := func(i int, placement string) {
		name := fmt.Sprint("web", i)
		w.do(deployment(name, clusters))
		w.play(t, policy(name, name, withDeps+placement))
	}
	w.do(settings)
	for i := range workloads - 1 {
		add(i, "placement: {},")
	}
	expect("at the limit", workloads-1, mostRequired, clusters)
	last := fmt.Sprint("web", workloads-1)
	add(workloads-1, evenly)
	expect("past it", workloads, clusters, clusters)

	// The last user lists no cluster now, and must still keep the copies where it ran.
	w.play(t, deployment(last, 0))
	for i := range workloads - 1 {
		add(i, toA)
	}
	expect("with the others gone, and one scaled to zero", workloads, workloads-1+clusters, clusters)
	w.do(deployment(last, 1))
	w.play(t, policy(last, last, withDeps+toB))
	expect("once that has moved too", workloads, workloads, 2)
}

func TestAUserAtZeroKeepsAFoldedDependencyOnlyWhereItWas(t *testing.T) {
	const clusters, others = 1000, 6
	w := newWorld()
	for i := len(w.clusters); i < clusters; i++ {
		w.clusters = append(w.clusters, &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("edge-%03d", i)}})
	}
	placeOthers := func(placement string) {
		for i := range others {
			name := fmt.Sprint("web", i)
			w.do(deployment(name, 1))
			w.play(t, policy(name, name, withDeps+placement))
		}
	}
	w.do(settings)
	placeOthers("placement: {},")
	w.do(deployment("worker", 1)) // It is the last by name, so it lists no cluster.
	w.play(t, policy("worker", "worker", withDeps+"placement: {clusterAffinity: {clusterNames: [b]}, replicaScheduling: {replicaSchedulingType: Divided}},"))
	w.play(t, deployment("worker", 0))
	if b := w.bindings[template.Key{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}]; !bindingmeta.RecordOf(b).Folded {
		t.Fatal("the list is not folded")
	}

	placeOthers(toA)
	if got := w.describe("settings"); got != "a,b" {
		t.Errorf("it is in %.40s", got)
	}
}
