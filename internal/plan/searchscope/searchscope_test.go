package searchscope

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/testing/apitest"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
)

func TestAScopeIsTheUnionOfWhatRegistriesNameAndClustersServe(t *testing.T) {
	cluster := func(name, kinds string) clusterv1alpha1.Cluster {
		return *apitest.Parse[clusterv1alpha1.Cluster](t, "metadata: {name: "+name+"}, status: {apiEnablements: [{groupVersion: v1, resources: ["+kinds+"]}]}")
	}
	registry := func(target, namespace string) searchv1alpha1.ResourceRegistry {
		return *apitest.Parse[searchv1alpha1.ResourceRegistry](t, "spec: {targetCluster: {"+target+"}, resourceSelectors: [{apiVersion: v1, kind: Pod, namespace: '"+namespace+"'}]}")
	}
	const pods = "{name: pods, kind: Pod}, {name: secrets, kind: Secret}"
	got := Of(
		[]searchv1alpha1.ResourceRegistry{registry("exclude: [north]", "a"), registry("clusterNames: [east]", ""), registry("exclude: [north]", "b")},
		[]clusterv1alpha1.Cluster{cluster("east", pods), cluster("west", pods), cluster("north", pods), cluster("bare", "")})
	want := map[schema.GroupVersionResource]Scope{{Version: "v1", Resource: "pods"}: {
		Kind: schema.GroupVersionKind{Version: "v1", Kind: "Pod"}, Namespaces: map[string]sets.Set[string]{"east": sets.New(""), "west": sets.New("a", "b")},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
