package interpreter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	reasonWaiting       = "WaitingForMembers"
	reasonFailed        = "MemberFailed"
	reasonRolloutFailed = "RolloutFailed"

	typeReady       = "Ready"
	typeReconciling = string(kstatus.ConditionReconciling)
	typeStalled     = string(kstatus.ConditionStalled)
)

// HasStatus reports whether the kind has a status subresource that Skein can write.
func (d Definition) HasStatus() bool { return d.status != nil }

// Waiting reports whether a custom resource's status is one that Aggregate wrote to make tools wait.
func Waiting(template *unstructured.Unstructured) bool {
	c := copyStatus{fields: mapAt(template.Object, "status")}
	return c.fields["observedGeneration"] == int64(0) && len(c.fields) == 1 || c.condition(typeReconciling)["reason"] == reasonWaiting ||
		c.condition(typeStalled)["reason"] == reasonFailed || c.condition(typeStalled)["reason"] == reasonRolloutFailed
}

// Health implements Kind.
func (d Definition) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	return d.judge(live), nil
}

func (d Definition) judge(live *unstructured.Unstructured) Verdict {
	omitsZero := d.status != nil && (d.statusField("readyReplicas").Type == "integer" || d.statusField("availableReplicas").Type == "integer")
	return generalHealth(live, counting{wanted: d.specReplicas, omitsZero: omitsZero})
}

// firstFailure returns the first unhealthy copy whose status reports a failure, and that in words. The words are empty if there
// is none. Reports do not have the copies' specs, so the template's stands in.
func (d Definition) firstFailure(in Aggregation, copies []copyStatus) (copyStatus, string) {
	judge := in.Judge
	if judge == nil {
		judge = d.judge
	}
	for _, c := range copies {
		if !c.observed() || c.Health != workv1alpha2.ResourceUnhealthy {
			continue
		}
		verdict := judge(&unstructured.Unstructured{Object: map[string]any{"spec": in.Template.Object["spec"], "status": c.fields}})
		if verdict.Reason == workv1alpha2.HealthReasonFailed {
			return c, fmt.Sprintf("%s: %.*s", c.Cluster, maxFailureMessage, verdict.Message)
		}
	}
	return copyStatus{}, ""
}

const maxFailureMessage = 1024

// copyStatus is a Report on a custom resource. Its fields may be anything.
type copyStatus struct {
	Report
	fields map[string]any
}

// observed reports whether the status describes the current version of the template. A copy with no status counts as unobserved
// while it is fresh; after that, its kind is assumed to have no status.
func (c copyStatus) observed() bool {
	generation, found, _ := unstructured.NestedInt64(c.fields, "observedGeneration")
	return c.Current && c.Health != workv1alpha2.ResourceUnknown && (c.Status != nil || !c.Fresh) && (!found || generation >= c.Generation)
}

func (c copyStatus) settled() bool { return c.observed() && c.Health == workv1alpha2.ResourceHealthy }

func (c copyStatus) condition(conditionType string) map[string]any {
	for _, item := range listAt(c.fields, "conditions") {
		if textAt(item, "type") == conditionType {
			condition, _ := item.(map[string]any)
			return condition
		}
	}
	return nil
}

// Aggregate claims only what is true of every member: the fields on which they agree, their summed
// replicas, and conditions that all of them report. It writes nothing that the CRD's schema lacks.
func (d Definition) Aggregate(_ context.Context, in Aggregation) (map[string]any, error) {
	if d.status == nil {
		return nil, nil
	}
	var copies []copyStatus
	var unsettled []string
	observed := in.Placed
	for _, report := range slices.SortedFunc(slices.Values(in.Reports), func(a, b Report) int { return cmp.Compare(a.Cluster, b.Cluster) }) {
		fields, err := statusFields(report.Status)
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", report.Cluster, err)
		}
		c := copyStatus{report, fields}
		copies = append(copies, c)
		observed = observed && c.observed()
		if !c.settled() {
			unsettled = append(unsettled, c.Cluster)
		}
	}
	settled := observed && len(unsettled) == 0

	status := d.commonFields(copies)
	d.addCounts(status, copies, in.Mode)
	conditions, stalled := mergeConditions(copies, settled)
	if failed, why := d.firstFailure(in, copies); why != "" {
		for _, name := range []string{"phase", "state"} {
			if word, isText := failed.fields[name].(string); isText {
				status[name] = word
			}
		}
		if !stalled && d.allowsOwnConditions() {
			conditions = slices.DeleteFunc(conditions, func(c any) bool { return textAt(c, "type") == typeStalled })
			conditions, stalled = append(conditions, d.ownCondition(in.Template, typeStalled, reasonFailed, why)), true
		}
	}
	if in.Stalled != "" && !stalled && d.allowsOwnConditions() {
		conditions = slices.DeleteFunc(conditions, func(c any) bool { return textAt(c, "type") == typeStalled })
		conditions, stalled = append(conditions, d.ownCondition(in.Template, typeStalled, reasonRolloutFailed, in.Stalled)), true
		observed = true // Tools read no condition of an earlier generation.
	}
	waits := stalled
	if !settled && !stalled && d.allowsOwnConditions() { // Reconciling would hide a failure from kstatus
		conditions, waits = append(conditions, d.ownCondition(in.Template, typeReconciling, reasonWaiting, waitingFor(unsettled))), true
	}
	// If no condition makes tools wait, keep observedGeneration behind the generation, which has the same effect.
	generation := in.Template.GetGeneration()
	if !settled && (!observed || !waits) {
		generation = max(0, min(observedGeneration(in.Template), generation-1))
	}
	if d.statusField("observedGeneration").Type == "integer" || d.status.XPreserveUnknownFields {
		status["observedGeneration"] = generation
	}
	for _, item := range conditions {
		if condition := item.(map[string]any); condition["observedGeneration"] != nil {
			condition["observedGeneration"] = generation
		}
	}
	if len(conditions) > 0 || len(listAt(status, "conditions")) > 0 {
		status["conditions"] = conditions
	}

	pruning.Prune(status, d.status, false)
	defaulting.Default(status, d.status)
	if slices.ContainsFunc(required(d.status), func(name string) bool { return status[name] == nil }) {
		return nil, nil // the server would refuse it
	}
	return status, nil
}

func statusFields(status *runtime.RawExtension) (fields map[string]any, err error) {
	if status != nil && json.Unmarshal(status.Raw, &fields) != nil {
		return nil, errors.New("the reflected status is not an object")
	}
	return fields, nil
}

func (d Definition) statusField(name string) structuralschema.Structural {
	return d.status.Properties[name]
}

func required(s *structuralschema.Structural) []string {
	if s == nil || s.ValueValidation == nil {
		return nil
	}
	return s.ValueValidation.Required
}

// weakest returns the first copy that has not settled, or else the first.
func weakest(copies []copyStatus) copyStatus {
	return copies[max(0, slices.IndexFunc(copies, func(c copyStatus) bool { return !c.settled() }))]
}

// commonFields returns the status fields on which all copies agree. If they differ in a field that the schema requires, the
// weakest copy's value is used.
func (d Definition) commonFields(copies []copyStatus) map[string]any {
	status := map[string]any{}
	reporting := slices.DeleteFunc(slices.Clone(copies), func(c copyStatus) bool { return c.fields == nil })
	if len(reporting) == 0 {
		return status
	}
	for name, value := range weakest(reporting).fields {
		differs := func(c copyStatus) bool { return !c.observed() || !reflect.DeepEqual(c.fields[name], value) }
		if !slices.ContainsFunc(copies, differs) || slices.Contains(required(d.status), name) {
			status[name] = runtime.DeepCopyJSONValue(value)
		}
	}
	return status
}

// addCounts sums the scale subresource's status, and fields named like a Deployment's counts.
func (d Definition) addCounts(status map[string]any, copies []copyStatus, mode Mode) {
	if mode == WeakestMember && len(copies) > 0 {
		copies = []copyStatus{weakest(copies)}
	}
	paths := [][]string{{"replicas"}, {"readyReplicas"}, {"availableReplicas"}, {"unavailableReplicas"}, {"updatedReplicas"}, {"currentReplicas"}}
	if d.statusReplicas != nil {
		paths = append(paths, d.statusReplicas[1:])
	}
	for _, path := range paths {
		total, counted := int64(0), false
		for _, c := range copies {
			count, found, _ := unstructured.NestedInt64(c.fields, path...)
			total, counted = total+count, counted || found
		}
		if counted {
			// some copy has a number there, so every parent on the path is a map
			_ = unstructured.SetNestedField(status, total, path...)
		}
	}
}

// mergeConditions keeps each condition on which all copies agree. If they differ, the condition becomes Unknown, because Skein
// cannot know whether True is the good value. Ready, Stalled and Reconciling are exceptions, since kstatus defines them,
// and so is Failed.
func mergeConditions(copies []copyStatus, settled bool) (merged []any, stalled bool) {
	merged = []any{}
	firstWith := map[string]copyStatus{}
	for _, c := range slices.Backward(copies) {
		for _, item := range listAt(c.fields, "conditions") {
			firstWith[textAt(item, "type")] = c
		}
	}
	delete(firstWith, "")
	delete(firstWith, typeReconciling)
	for _, conditionType := range slices.Sorted(maps.Keys(firstWith)) {
		says := func(status metav1.ConditionStatus) func(copyStatus) bool {
			return func(c copyStatus) bool { return c.observed() && c.condition(conditionType)["status"] == string(status) }
		}
		from, decisive := firstWith[conditionType], -1
		switch conditionType {
		case typeReady:
			decisive = slices.IndexFunc(copies, says(metav1.ConditionFalse))
		case typeStalled:
			decisive = slices.IndexFunc(copies, says(metav1.ConditionTrue))
			stalled = decisive >= 0
		case "Failed":
			decisive = slices.IndexFunc(copies, func(c copyStatus) bool { return says(metav1.ConditionTrue)(c) && !c.settled() })
		}
		if decisive >= 0 {
			from = copies[decisive]
		}
		condition := maps.Clone(from.condition(conditionType))
		var others []string
		for _, c := range copies {
			if !says(metav1.ConditionStatus(textAt(condition, "status")))(c) {
				others = append(others, c.Cluster)
			}
		}
		switch {
		case decisive >= 0:
			condition["message"] = strings.TrimSuffix(from.Cluster+": "+textAt(condition, "message"), ": ")
		case conditionType == typeReady && settled: // a member that has no such condition is ready for kstatus
		case len(others) > 0:
			condition["status"], condition["message"] = string(metav1.ConditionUnknown), "the members differ: "+waitingFor(others)
		}
		merged = append(merged, condition)
	}
	return merged, stalled
}

// allowsOwnConditions reports whether the schema accepts what ownCondition makes.
func (d Definition) allowsOwnConditions() bool {
	list, described := d.status.Properties["conditions"]
	if !described || list.Items == nil {
		return !described && d.status.XPreserveUnknownFields
	}
	if _, typed := list.Items.Properties["type"]; !typed && !list.Items.XPreserveUnknownFields {
		return false
	}
	for _, name := range []string{"type", "reason"} {
		if rules := list.Items.Properties[name].ValueValidation; rules != nil && len(rules.Enum) > 0 {
			return false
		}
	}
	return !slices.ContainsFunc(required(list.Items), func(name string) bool {
		return !strings.HasSuffix(name, "Time") && !slices.Contains([]string{"type", "status", "reason", "message"}, name)
	})
}

// ownCondition makes one of kstatus's conditions, which is true. This package has no clock, so the condition's times are the
// template's creation time.
func (d Definition) ownCondition(template *unstructured.Unstructured, conditionType, reason, message string) map[string]any {
	since := template.GetCreationTimestamp().UTC().Format(time.RFC3339)
	condition := map[string]any{
		"type": conditionType, "status": string(metav1.ConditionTrue), "reason": reason, "message": message, "lastTransitionTime": since,
	}
	for _, name := range required(d.statusField("conditions").Items) {
		if strings.HasSuffix(name, "Time") {
			condition[name] = since
		}
	}
	return condition
}
