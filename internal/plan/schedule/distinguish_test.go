package schedule

import (
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/randfill"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// An affinity that is added to Placement, and not to affinitiesOf, would go unnoticed when a cluster is relabelled.
func TestEveryAffinityOfAPlacementIsListed(t *testing.T) {
	var placement policyv1alpha1.Placement
	randfill.NewWithSeed(1).NilChance(0).NumElements(1, 2).Fill(&placement)
	listed, found := affinitiesOf(&placement), 0
	var visit func(path string, v reflect.Value)
	visit = func(path string, v reflect.Value) {
		switch v = reflect.Indirect(v); {
		case v.Type() == reflect.TypeFor[policyv1alpha1.ClusterAffinity]():
			found++
			if !slices.Contains(listed, v.Addr().Interface().(*policyv1alpha1.ClusterAffinity)) {
				t.Errorf("%s is not listed", path)
			}
		case v.Kind() == reflect.Slice:
			for _, item := range v.Seq2() {
				visit(path, item)
			}
		case v.Kind() == reflect.Struct:
			for field, value := range v.Fields() {
				visit(path+"."+field.Name, value)
			}
		}
	}
	visit("Placement", reflect.ValueOf(&placement))
	if found != len(listed) {
		t.Errorf("%d are listed, and the placement has %d", len(listed), found)
	}
}
