package podtrouble

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/plan/interpreter"
)

// Matter reports whether a copy's pods can add to its verdict. They do if it is unhealthy, or is a Job none of whose pods is ready:
// a Job's own status does not show that it is stuck.
func Matter(live *unstructured.Unstructured, v interpreter.Verdict) bool {
	if !v.Healthy {
		return live.GetNamespace() != ""
	}
	active, _, _ := unstructured.NestedInt64(live.Object, "status", "active")
	ready, _, _ := unstructured.NestedInt64(live.Object, "status", "ready")
	return active > 0 && ready == 0 && live.GroupVersionKind().GroupKind() == schema.GroupKind{Group: "batch", Kind: "Job"}
}

// Explain adds to a copy's verdict the commonest trouble of its pods. The candidates are the troubled pods of its namespace.
func Explain(live *unstructured.Unstructured, v interpreter.Verdict, candidates []*Pod) interpreter.Verdict {
	selector, counts := selectorOf(live), map[Trouble]int{}
	for _, pod := range candidates {
		if slices.Contains(pod.Owners, live.GetUID()) || selector.Matches(labels.Set(pod.Labels)) {
			counts[pod.Trouble]++
		}
	}
	found := slices.Collect(maps.Keys(counts))
	if v.Healthy || slices.ContainsFunc(found, Trouble.Lasting) {
		found = slices.DeleteFunc(found, func(t Trouble) bool { return !t.Lasting() })
	}
	if len(found) == 0 {
		return v
	}
	commonest := slices.MinFunc(found, func(a, b Trouble) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message))
	})
	pods := "1 pod"
	if counts[commonest] > 1 {
		pods = fmt.Sprintf("%d pods", counts[commonest])
	}
	own := cmp.Or(v.Message, "none of its pods is ready")
	if !commonest.Lasting() {
		return interpreter.Verdict{Reason: v.Reason, Message: fmt.Sprintf("%s; in %s, %s", own, pods, commonest.Message)}
	}
	return interpreter.Verdict{Reason: commonest.Reason, Message: fmt.Sprintf("%s in %s: %s; %s", commonest.Reason, pods, commonest.Message, own)}
}

// selectorOf returns the selector of a copy's pods, from where workloads and scalable custom resources keep it.
func selectorOf(live *unstructured.Unstructured) labels.Selector {
	var written metav1.LabelSelector
	fields, _, _ := unstructured.NestedMap(live.Object, "spec", "selector")
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &written) == nil {
		if selector, err := metav1.LabelSelectorAsSelector(&written); err == nil && !selector.Empty() {
			return selector
		}
	}
	for _, name := range []string{"selector", "labelSelector"} {
		text, _, _ := unstructured.NestedString(live.Object, "status", name)
		if selector, err := labels.Parse(text); err == nil && !selector.Empty() {
			return selector
		}
	}
	return labels.Nothing()
}
