package interpreter

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// This file reads the parts of a status that follow Kubernetes' conventions. Operators follow them loosely, so a field of an
// unexpected type reads as absent.

// Condition is an entry of a custom resource's conditions.
type Condition struct {
	condition
	// ObservedGeneration is zero if the condition does not say which generation it is about.
	ObservedGeneration int64
}

// Conditions are in the order of the status.
type Conditions []Condition

// ConditionsIn returns the conditions of a status, or of a part of one. Of a type that repeats, as in a history, it keeps the last.
func ConditionsIn(status map[string]any) (all Conditions) {
	for _, item := range listAt(status, "conditions") {
		fields, _ := item.(map[string]any)
		since, _ := time.Parse(time.RFC3339, textAt(item, "lastTransitionTime"))
		c := Condition{condition: condition{
			Type: textAt(item, "type"), Status: metav1.ConditionStatus(textAt(item, "status")),
			Reason: textAt(item, "reason"), Message: textAt(item, "message"), LastTransitionTime: metav1.NewTime(since),
		}}
		switch fields["status"] { // A boolean must not read as absent, since a condition with no status holds.
		case true:
			c.Status = metav1.ConditionTrue
		case false:
			c.Status = metav1.ConditionFalse
		}
		c.ObservedGeneration, _ = fields["observedGeneration"].(int64)
		if c.Type != "" {
			all = append(slices.DeleteFunc(all, func(earlier Condition) bool { return earlier.Type == c.Type }), c)
		}
	}
	return all
}

// Find returns the condition of that type.
func (cs Conditions) Find(conditionType string) (Condition, bool) {
	if i := slices.IndexFunc(cs, func(c Condition) bool { return c.Type == conditionType }); i >= 0 {
		return cs[i], true
	}
	return Condition{}, false
}

func (cs Conditions) anyTrue(types ...string) bool {
	return slices.ContainsFunc(cs, func(c Condition) bool { return c.Status == metav1.ConditionTrue && slices.Contains(types, c.Type) })
}

// Predates reports whether the condition says that it is about an earlier generation.
func (c Condition) Predates(generation int64) bool {
	return c.ObservedGeneration > 0 && c.ObservedGeneration < generation
}

// Unseen is the verdict on a copy whose status is about an earlier generation.
func Unseen() Verdict { return unseen }

// BeingDeleted is the verdict on a copy that has a deletion timestamp.
func BeingDeleted() Verdict {
	return Verdict{Reason: workv1alpha2.HealthReasonTerminating, Message: "it is being deleted"}
}

// Lags reports whether a copy's status.observedGeneration names another generation than the copy's.
func Lags(live *unstructured.Unstructured) bool {
	switch observed := mapAt(live.Object, "status")["observedGeneration"].(type) {
	case int64:
		return live.GetGeneration() != 0 && observed != live.GetGeneration()
	case string: // It may be a hash, which says nothing.
		number, err := strconv.ParseInt(observed, 10, 64)
		return err == nil && number < live.GetGeneration()
	}
	return false
}

// phase is a word with which a status sums itself up.
type phase struct {
	field, value string
}

var phaseFields = [][]string{
	{"phase"}, {"state"}, {"status"}, {"health"}, {"printableStatus"}, {"state", "phase"}, {"state", "state"}, {"health", "status"},
}

func phasesIn(status map[string]any) (found []phase) {
	for _, path := range phaseFields {
		if value, _, _ := unstructured.NestedString(status, path...); value != "" {
			found = append(found, phase{strings.Join(path, "."), value})
		}
	}
	return found
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// is matches the phase in lower case and without separators, so that NOT_READY and NotReady are one word.
func (p phase) is(words *regexp.Regexp) bool {
	return words.MatchString(separators.Replace(strings.ToLower(p.value)))
}
