package autoscaling

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/plan/timetable"
	"github.com/skein-dev/skein/internal/validation/check"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

const (
	// maxRules keeps the status small enough to store, even when every rule's history is full.
	maxRules          = 100
	maxRuleName       = 32
	maxHistoryLimit   = 32
	maxScheduleLength = 1024
)

type rule = autoscalingv1alpha1.CronFederatedHPARule

// ValidateCronFederatedHPA checks a CronFederatedHPA.
func ValidateCronFederatedHPA(cron *autoscalingv1alpha1.CronFederatedHPA) field.ErrorList {
	path, rules := field.NewPath("spec", "rules"), cron.Spec.Rules
	errs := append(check.Name(cron), validateReference(field.NewPath("spec", "scaleTargetRef"), cron.Spec.ScaleTargetRef)...)
	switch {
	case len(rules) == 0:
		return append(errs, field.Required(path, "give at least one rule"))
	case len(rules) > maxRules:
		return append(errs, field.TooMany(path, len(rules), maxRules))
	}
	validateEffect := validateReplicas
	if cron.Spec.TargetsFederatedHPA() {
		validateEffect = validateNewBounds
	}
	return slices.Concat(errs,
		check.Unique(path, rules, func(r *rule) string { return r.Name }),
		check.Each(path, rules, validateRule),
		check.Each(path, rules, validateEffect))
}

// CronFederatedHPAWarnings names the fields of a valid CronFederatedHPA that have no effect on its kind of target.
func CronFederatedHPAWarnings(cron *autoscalingv1alpha1.CronFederatedHPA) (warnings []string) {
	for i, r := range cron.Spec.Rules {
		path := field.NewPath("spec", "rules").Index(i)
		switch bounds := cron.Spec.TargetsFederatedHPA(); {
		case bounds && r.TargetReplicas != nil:
			warnings = append(warnings, path.String()+": targetReplicas has no effect on a FederatedHPA")
		case !bounds && (r.TargetMinReplicas != nil || r.TargetMaxReplicas != nil):
			warnings = append(warnings, path.String()+": targetMinReplicas and targetMaxReplicas have no effect, except on a FederatedHPA")
		}
	}
	return warnings
}

// ValidateCronFederatedHPAStatus checks a CronFederatedHPA's status.
func ValidateCronFederatedHPAStatus(status *autoscalingv1alpha1.CronFederatedHPAStatus) field.ErrorList {
	return check.Unique(field.NewPath("status", "executionHistories"), status.ExecutionHistories,
		func(history *autoscalingv1alpha1.ExecutionHistory) string { return history.RuleName })
}

func validateRule(path *field.Path, r *rule) field.ErrorList {
	errs := slices.Concat(
		check.Required(path.Child("name"), r.Name, "name the rule"),
		check.MaxLength(path.Child("name"), r.Name, maxRuleName),
		between(path.Child("successfulHistoryLimit"), r.SuccessfulHistoryLimit, 1, maxHistoryLimit),
		between(path.Child("failedHistoryLimit"), r.FailedHistoryLimit, 0, maxHistoryLimit))
	if r.TimeZone != nil {
		if _, err := timetable.Zone(*r.TimeZone); err != nil {
			errs = append(errs, field.Invalid(path.Child("timeZone"), *r.TimeZone, err.Error()))
		}
	}
	if tooLong := check.MaxLength(path.Child("schedule"), r.Schedule, maxScheduleLength); tooLong != nil {
		return append(errs, tooLong...)
	}
	if _, err := timetable.Parse(r.Schedule, ""); err != nil {
		errs = append(errs, field.Invalid(path.Child("schedule"), r.Schedule, err.Error()))
	}
	return errs
}

func validateReplicas(path *field.Path, r *rule) field.ErrorList {
	if r.TargetReplicas == nil {
		return field.ErrorList{field.Required(path.Child("targetReplicas"), "give the replicas to scale to; only a FederatedHPA has bounds")}
	}
	return check.AtLeast(path.Child("targetReplicas"), r.TargetReplicas, 0)
}

func validateNewBounds(path *field.Path, r *rule) field.ErrorList {
	if r.TargetMinReplicas == nil && r.TargetMaxReplicas == nil {
		return field.ErrorList{field.Required(path.Child("targetMinReplicas"), "the target is a FederatedHPA: give targetMinReplicas, targetMaxReplicas or both")}
	}
	return validateBounds(path, "targetMinReplicas", r.TargetMinReplicas, "targetMaxReplicas", r.TargetMaxReplicas)
}
