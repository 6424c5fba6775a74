package interpreter

import (
	"cmp"
	"encoding/json"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	jobKind = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}
	podKind = schema.GroupKind{Kind: "Pod"}
)

// MayRunOnce reports whether RunsOnce can be true for an object of this kind.
func MayRunOnce(kind schema.GroupKind) bool { return kind == jobKind || kind == podKind }

// RunsOnce reports whether an object runs to an end: it is a Job, or a Pod that does not always restart.
func RunsOnce(obj *unstructured.Unstructured) bool {
	kind, restart := obj.GroupVersionKind().GroupKind(), corev1.RestartPolicy(textAt(obj.Object["spec"], "restartPolicy"))
	return kind == jobKind || kind == podKind && (restart == corev1.RestartPolicyNever || restart == corev1.RestartPolicyOnFailure)
}

// PodSucceeded reports whether an object is a Pod that does not restart, and has succeeded. Failed is not as final: a kubelet also
// gives that phase to a pod that it evicts, or that is deleted.
func PodSucceeded(obj *unstructured.Unstructured) bool {
	return textAt(obj.Object["status"], "phase") == string(corev1.PodSucceeded) && obj.GroupVersionKind().GroupKind() == podKind && RunsOnce(obj)
}

// outcome is the part of a Job's or a Pod's status that says whether it has ended.
type outcome struct {
	Phase      corev1.PodPhase `json:"phase"`
	Conditions conditions      `json:"conditions"`
}

func (o outcome) ended() bool {
	cs := o.Conditions
	return o.Phase == corev1.PodSucceeded || o.Phase == corev1.PodFailed || cs.isTrue(jobComplete) || cs.isTrue(jobFailed) ||
		cs.isTrue(string(batchv1.JobSuccessCriteriaMet)) || cs.isTrue(string(batchv1.JobFailureTarget))
}

// Ended reports whether a status from Reflect, which may be nil, is that of a Job or a Pod that has succeeded or failed.
func Ended(kind schema.GroupKind, reflected *runtime.RawExtension) bool {
	if !MayRunOnce(kind) {
		return false
	}
	status, err := fromRaw[outcome](reflected)
	return err == nil && status.ended()
}

// PodFailed reports whether a status from Reflect, which may be nil, is that of a Pod that has failed.
func PodFailed(reflected *runtime.RawExtension) bool {
	status, err := fromRaw[outcome](reflected)
	return err == nil && status.Phase == corev1.PodFailed
}

// Outcome returns a status of which Ended is true without its messages, and without all else that Aggregate does not need of it.
func Outcome(reflected *runtime.RawExtension) runtime.RawExtension {
	type verdict struct {
		Type   string `json:"type"`
		Status string `json:"status"`
		Reason string `json:"reason,omitempty"`
	}
	kept, _ := fromRaw[struct {
		Phase          string    `json:"phase,omitempty"`
		Succeeded      int32     `json:"succeeded,omitempty"`
		Failed         int32     `json:"failed,omitempty"`
		StartTime      string    `json:"startTime,omitempty"`
		CompletionTime string    `json:"completionTime,omitempty"`
		Conditions     []verdict `json:"conditions,omitempty"`
	}](reflected) // Ended has parsed it.
	// A Job announces its outcome while its last pods end, and its cluster may leave before the outcome itself is reported.
	for i, c := range kept.Conditions {
		final := map[string]string{string(batchv1.JobSuccessCriteriaMet): jobComplete, string(batchv1.JobFailureTarget): jobFailed}[c.Type]
		kept.Conditions[i].Type = cmp.Or(final, c.Type)
	}
	kept.Conditions = slices.Compact(kept.Conditions)
	raw, _ := json.Marshal(kept) // strings and numbers always encode
	return runtime.RawExtension{Raw: raw}
}

// HasEnded is like Ended, but reads a member's live copy. RunsOnce must be true of that copy.
func HasEnded(live *unstructured.Unstructured) bool {
	status, err := decode[outcome](live, "status")
	if err != nil {
		return false
	}
	// A kubelet marks a running pod Failed when the pod is deleted. That does not count as having ended.
	interrupted := status.Phase == corev1.PodFailed && live.GetDeletionTimestamp() != nil
	return status.ended() && !interrupted
}
