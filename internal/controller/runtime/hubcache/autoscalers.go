package hubcache

import (
	"cmp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// HPAKind is the kind of the autoscalers that members run themselves.
var HPAKind = schema.GroupKind{Group: autoscalingv2.GroupName, Kind: "HorizontalPodAutoscaler"}

const (
	byScaleTarget   = "scaleTarget"
	hpasByNamespace = "hpaNamespace"
)

func (h *Hub) indexAutoscalers() {
	h.FederatedHPAs.Index(byScaleTarget, func(hpa *autoscalingv1alpha1.FederatedHPA) []string {
		return []string{ScaleTarget(hpa.Namespace, hpa.Spec.ScaleTargetRef).String()}
	})
	h.Bindings.Index(hpasByNamespace, func(b workv1alpha2.Binding) []string {
		if bindingmeta.KeyOf(b).GroupKind() != HPAKind || len(b.GetSpec().Clusters) == 0 {
			return nil
		}
		return []string{b.GetNamespace()}
	})
}

// ScaleTarget returns what an autoscaler in namespace refers to.
func ScaleTarget(namespace string, ref autoscalingv2.CrossVersionObjectReference) template.Key {
	return template.NewKey(ref.APIVersion, ref.Kind, namespace, ref.Name)
}

// FederatedHPAOf returns the FederatedHPA that scales a template, which is the oldest that names it, or nil.
func (h *Hub) FederatedHPAOf(target template.Key) *autoscalingv1alpha1.FederatedHPA {
	found := h.FederatedHPAs.ByIndex(byScaleTarget, target.String())
	if len(found) == 0 {
		return nil
	}
	return slices.MinFunc(found, func(a, b *autoscalingv1alpha1.FederatedHPA) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

// PlacedHPAs returns the bindings of a namespace's HorizontalPodAutoscalers that are placed in some member.
func (h *Hub) PlacedHPAs(namespace string) []workv1alpha2.Binding {
	return h.Bindings.ByIndex(hpasByNamespace, namespace)
}

// ScaledInMembers returns the templates of a namespace that a placed HorizontalPodAutoscaler scales, each with that autoscaler's
// name. If several scale one template, the name that sorts first is returned.
func (h *Hub) ScaledInMembers(namespace string) (map[template.Key]string, error) {
	targets := map[template.Key]string{}
	for _, b := range h.PlacedHPAs(namespace) {
		hpa, err := h.Templates.Get(bindingmeta.KeyOf(b), bindingmeta.RecordOf(b).OnHost)
		if err != nil {
			return nil, err
		}
		if hpa != nil {
			ref, _, _ := unstructured.NestedStringMap(hpa.Object, "spec", "scaleTargetRef") // the server has validated it
			target := template.NewKey(ref["apiVersion"], ref["kind"], namespace, ref["name"])
			targets[target] = min(cmp.Or(targets[target], hpa.GetName()), hpa.GetName())
		}
	}
	return targets, nil
}
