package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/plan/promql"
	"github.com/skein-dev/skein/internal/plan/timetable"
	"github.com/skein-dev/skein/internal/validation/check"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Limits on the checks of a stage.
const (
	// MaxChecks is the most checks in one stage.
	MaxChecks = 10
	// MaxQueryBytes is the longest query.
	MaxQueryBytes = 4096
	// MinCheckIntervalSeconds is the lowest intervalSeconds.
	MinCheckIntervalSeconds = 5
)

func validateChecks(path *field.Path, checks []fleetv1alpha1.RolloutCheck) field.ErrorList {
	return slices.Concat(
		validateList(path, checks, MaxChecks, validateCheck),
		check.Unique(path, checks, func(c *fleetv1alpha1.RolloutCheck) string { return c.Name }),
	)
}

func validateCheck(path *field.Path, c *fleetv1alpha1.RolloutCheck) field.ErrorList {
	errs := slices.Concat(
		check.Format(path.Child("name"), c.Name, validation.IsDNS1123Label),
		validateQuery(path.Child("query"), c.Query),
		check.AtLeast(path.Child("intervalSeconds"), c.IntervalSeconds, MinCheckIntervalSeconds),
	)
	if len(validation.IsDNS1123Label(c.Server)) > 0 {
		errs = append(errs, field.Invalid(path.Child("server"), c.Server, "must be the name that an administrator has given a server, such as main, and not an address"))
	}
	switch {
	case c.Min == nil && c.Max == nil:
		errs = append(errs, field.Required(path.Child("max"), "set min, max or both"))
	case c.Min != nil && c.Max != nil && *c.Min > *c.Max:
		errs = append(errs, field.Invalid(path.Child("min"), *c.Min, "must not be above max"))
	}
	return errs
}

func validateQuery(path *field.Path, query string) field.ErrorList {
	if len(query) > MaxQueryBytes {
		return field.ErrorList{field.TooLong(path, "", MaxQueryBytes)}
	}
	if _, err := promql.Expand(query, ""); err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	return check.Required(path, strings.TrimSpace(query), "give PromQL that has one number as its result")
}

func validateWindow(path *field.Path, window *fleetv1alpha1.RolloutWindow) field.ErrorList {
	if window == nil {
		return nil
	}
	errs := slices.Concat(
		validateList(path.Child("days"), window.Days, len(timetable.Weekdays), func(path *field.Path, day *fleetv1alpha1.Weekday) field.ErrorList {
			return check.Enum(path, *day, timetable.Weekdays...)
		}),
		check.Unique(path.Child("days"), window.Days, func(day *fleetv1alpha1.Weekday) string { return string(*day) }),
		validateTimeOfDay(path.Child("start"), window.Start),
		validateTimeOfDay(path.Child("end"), window.End),
	)
	if _, err := timetable.Zone(ptr.Deref(window.TimeZone, "")); err != nil {
		errs = append(errs, field.Invalid(path.Child("timeZone"), window.TimeZone, err.Error()))
	}
	return errs
}

func validateTimeOfDay(path *field.Path, text string) field.ErrorList {
	if _, err := timetable.TimeOfDay(text); err != nil {
		return field.ErrorList{field.Invalid(path, text, err.Error())}
	}
	return nil
}
