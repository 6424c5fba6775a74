package operators

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// health judges a kind that gets a status. A copy is healthy if its status is about its present generation, and passes the rules.
type health struct {
	// Unwatched is true of a copy for which the operator does not keep the status current, such as a suspended one. It is healthy
	// without a status, and with an old one that reports no failure.
	Unwatched *expression `json:"unwatched"`
	// IgnoreGeneration is for an operator that does not record every generation that it has seen.
	IgnoreGeneration bool `json:"ignoreGeneration"`
	// RunsOnce marks a job, which would start again from the beginning in another cluster.
	RunsOnce bool `json:"runsOnce"`
	// Rules are tried in order, until one gives a verdict.
	Rules []rule `json:"rules"`
}

// rule has one of the fields after When.
type rule struct {
	// When limits the rule to some copies.
	When *expression `json:"when"`

	Phase     *phaseRule     `json:"phase"`
	Condition *conditionRule `json:"condition"`
	Count     *countRule     `json:"count"`
	// Healthy skips the remaining rules.
	Healthy bool `json:"healthy"`
	// Progressing and Failed give that verdict, with the expression's result as its message.
	Progressing *expression `json:"progressing"`
	Failed      *expression `json:"failed"`
}

// phaseRule passes a copy in a good phase. Any phase that it does not list is on its way.
type phaseRule struct {
	At     path     `json:"at"`
	Good   []string `json:"good"`
	Failed []string `json:"failed"`
	// Detail are the paths at which the status may explain its phase.
	Detail []path `json:"detail"`
}

// conditionRule checks conditions by type.
type conditionRule struct {
	// In is the path of each object whose conditions are checked, by default the status.
	In path `json:"in"`
	// Forbidden conditions report a failure by being True.
	Forbidden []string `json:"forbidden"`
	// Required conditions must be True, and so must Expected ones that are present.
	Required []string `json:"required"`
	Expected []string `json:"expected"`
	// FailedReasons matches the reasons for which one of those, if it is False, reports a failure.
	FailedReasons *regexp.Regexp `json:"failedReasons"`
}

// countRule compares the lowest of the counts that are present, or else zero, with the wanted one.
type countRule struct {
	At []path      `json:"at"`
	Of *expression `json:"of"`
	// Are completes the message "1 of 3 ...".
	Are string `json:"are"`
}

func (h *health) validate() error {
	for i, r := range h.Rules {
		set := []bool{r.Phase != nil, r.Condition != nil, r.Count != nil, r.Healthy, r.Progressing != nil, r.Failed != nil}
		if len(slices.DeleteFunc(set, func(is bool) bool { return !is })) != 1 || r.Count != nil && r.Count.Of == nil {
			return fmt.Errorf("rule %d must have one whole check", i+1)
		}
	}
	return nil
}

// Health implements interpreter.Kind.
func (k known) Health(ctx context.Context, live *unstructured.Unstructured) (interpreter.Verdict, error) {
	if k.knowledge.Health == nil || live.GetDeletionTimestamp() != nil {
		return k.Kind.Health(ctx, live)
	}
	return k.knowledge.Health.verdict(live), nil
}

func (h *health) verdict(live *unstructured.Unstructured) interpreter.Verdict {
	verdict, err := h.judge(live)
	if err != nil { // The error may quote the object.
		return interpreter.Progressing("its status cannot be read")
	}
	return verdict
}

func (h *health) judge(live *unstructured.Unstructured) (interpreter.Verdict, error) {
	s, generation := subjectOf(live.Object), live.GetGeneration()
	unwatched, err := h.Unwatched.holds(s)
	switch {
	case err != nil:
		return interpreter.Verdict{}, err
	case unwatched:
		if verdict, err := h.apply(s, 0); err != nil || verdict.Reason == workv1alpha2.HealthReasonFailed {
			return verdict, err
		}
		return interpreter.Healthy, nil
	case len(path("status.*").in(map[string]any(s))) == 0:
		return interpreter.Progressing("its operator has reported no status"), nil
	case h.IgnoreGeneration:
		generation = 0
	case interpreter.Lags(live):
		return interpreter.Unseen(), nil
	}
	return h.apply(s, generation)
}

// apply runs the rules. Conditions must be about that generation, or a later one.
func (h *health) apply(s subject, generation int64) (interpreter.Verdict, error) {
	for _, r := range h.Rules {
		applies, err := r.When.holds(s)
		if err != nil {
			return interpreter.Verdict{}, err
		}
		if r.When != nil && !applies {
			continue
		}
		if verdict, err := r.check(s, generation); err != nil || !verdict.Healthy || r.Healthy {
			return verdict, err
		}
	}
	return interpreter.Healthy, nil
}

func (r rule) check(s subject, generation int64) (interpreter.Verdict, error) {
	switch {
	case r.Phase != nil:
		return r.Phase.check(s), nil
	case r.Condition != nil:
		return r.Condition.check(s, generation), nil
	case r.Count != nil:
		return r.Count.check(s)
	case r.Progressing != nil:
		message, err := evaluate[string](r.Progressing, s)
		return interpreter.Progressing("%s", message), err
	case r.Failed != nil:
		message, err := evaluate[string](r.Failed, s)
		return interpreter.Failed("%s", message), err
	}
	return interpreter.Healthy, nil
}

func (r *phaseRule) check(s subject) interpreter.Verdict {
	phase := cmp.Or(valuesAt[string](s, r.At)...)
	message := strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", r.At, cmp.Or(phase, "not set"), cmp.Or(valuesAt[string](s, r.Detail...)...)), ": ")
	among := func(phases []string) bool {
		return slices.ContainsFunc(phases, func(p string) bool { return strings.EqualFold(p, phase) })
	}
	switch {
	case among(r.Good):
		return interpreter.Healthy
	case among(r.Failed):
		return interpreter.Failed("%s", message)
	}
	return interpreter.Progressing("%s", message)
}

func (r *conditionRule) check(s subject, generation int64) interpreter.Verdict {
	for _, holder := range valuesAt[map[string]any](s, cmp.Or(r.In, "status")) {
		verdict := r.checkList(interpreter.ConditionsIn(holder), generation)
		if verdict.Healthy {
			continue
		}
		if name := cmp.Or(valuesAt[string](holder, "name", "parentRef.name", "ancestorRef.name")...); r.In != "" && name != "" {
			verdict.Message = name + ": " + verdict.Message
		}
		return verdict
	}
	return interpreter.Healthy
}

func (r *conditionRule) checkList(conditions interpreter.Conditions, generation int64) interpreter.Verdict {
	for _, conditionType := range r.Forbidden {
		if c, _ := conditions.Find(conditionType); c.Status == metav1.ConditionTrue && !c.Predates(generation) {
			return interpreter.Failed("%s", c)
		}
	}
	for _, conditionType := range slices.Concat(r.Expected, r.Required) {
		switch c, found := conditions.Find(conditionType); {
		case !found:
		case c.Predates(generation):
			return interpreter.Unseen()
		case c.Status == metav1.ConditionFalse && r.FailedReasons != nil && r.FailedReasons.MatchString(c.Reason):
			return interpreter.Failed("%s", c)
		case c.Status != metav1.ConditionTrue:
			return interpreter.Progressing("%s", c)
		}
	}
	for _, conditionType := range r.Required {
		if _, found := conditions.Find(conditionType); !found {
			return interpreter.Progressing("it has no condition %s yet", conditionType)
		}
	}
	return interpreter.Healthy
}

func (r *countRule) check(s subject) (interpreter.Verdict, error) {
	var have int64
	if counts := valuesAt[int64](s, r.At...); len(counts) > 0 {
		have = slices.Min(counts)
	}
	wanted, err := evaluate[int64](r.Of, s)
	if err != nil || have < wanted {
		return interpreter.Progressing("%d of %d %s", have, wanted, r.Are), err
	}
	return interpreter.Healthy, nil
}

// RunFailed implements interpreter.Kind.
func (k known) RunFailed(reflected *runtime.RawExtension) bool {
	h := k.knowledge.Health
	var status map[string]any
	if h == nil || !h.RunsOnce || reflected == nil || utiljson.Unmarshal(reflected.Raw, &status) != nil {
		return false
	}
	verdict, err := h.apply(subjectOf(map[string]any{"status": status}), 0)
	return err == nil && verdict.Reason == workv1alpha2.HealthReasonFailed
}

// Aggregate implements interpreter.Kind. The template does not wait for a generation that no operator will record.
func (k known) Aggregate(ctx context.Context, in interpreter.Aggregation) (map[string]any, error) {
	if h := k.knowledge.Health; h != nil {
		in.Judge = h.verdict
		if unwatched, _ := h.Unwatched.holds(subjectOf(in.Template.Object)); unwatched || h.IgnoreGeneration {
			in.Reports = slices.Clone(in.Reports)
			for i := range in.Reports {
				in.Reports[i].Generation = math.MinInt64
			}
		}
	}
	return k.Kind.Aggregate(ctx, in)
}
