package interpreter

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// commonStatus is the part of a reflected status that all kinds share.
type commonStatus struct {
	ObservedGeneration *int64     `json:"observedGeneration"`
	Conditions         conditions `json:"conditions"`

	// Reflect adds the fields below. They depend on the copy's spec, which overrides and the member's autoscaler may have
	// changed, and which is not reported to the hub.

	// SpecReplicas is the copy's spec.replicas.
	SpecReplicas *int32 `json:"specReplicas"`
	// Reconciling says that kstatus does not find the copy Current.
	Reconciling bool `json:"reconciling"`
	// RollingOut says that `kubectl rollout status` would not pass in the member.
	RollingOut bool `json:"rollingOut"`
}

// pick returns the named fields of a copy's status.
func pick(live *unstructured.Unstructured, names ...string) map[string]any {
	status, picked := mapAt(live.Object, "status"), map[string]any{}
	for _, name := range names {
		if value := status[name]; value != nil {
			picked[name] = value
		}
	}
	return picked
}

// pickWithConditions returns the named fields of a copy's status, with its conditions and kstatus's verdict. It drops the
// conditions' heartbeat times.
func pickWithConditions(live *unstructured.Unstructured, names ...string) map[string]any {
	status := pick(live, names...)
	var quiet []any
	for _, item := range listAt(live.Object, "status", "conditions") {
		condition, _ := item.(map[string]any)
		condition = maps.Clone(condition)
		delete(condition, "lastProbeTime")
		delete(condition, "lastUpdateTime")
		quiet = append(quiet, condition)
	}
	if quiet != nil {
		status["conditions"] = quiet
	}
	if !isCurrent(live) {
		status["reconciling"] = true
	}
	return status
}

// reflectWorkload reflects the counts of a kind whose controller reports the generation it has seen.
func reflectWorkload(live *unstructured.Unstructured, rolledOut bool, names ...string) (*runtime.RawExtension, error) {
	status := pickWithConditions(live, names...)
	status["observedGeneration"] = observedGeneration(live)
	if replicas, ok := mapAt(live.Object, "spec")["replicas"]; ok {
		status["specReplicas"] = replicas
	}
	if !rolledOut {
		status["rollingOut"] = true
	}
	return toRaw(status)
}

func observedGeneration(obj *unstructured.Unstructured) int64 {
	observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	return observed
}
