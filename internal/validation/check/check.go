// Package check has the checks of a single value that the validation of every group shares.
// Each returns nothing, or errors at the path that it is given.
package check

import (
	"fmt"
	"slices"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Name requires an object's name to be a DNS subdomain. The server checks the rest of its metadata.
func Name(obj metav1.Object) field.ErrorList {
	return Format(field.NewPath("metadata", "name"), obj.GetName(), func(name string) []string {
		return apivalidation.NameIsDNSSubdomain(name, false)
	})
}

// Required refuses an empty value, saying what to put there.
func Required(path *field.Path, value, cure string) field.ErrorList {
	if value == "" {
		return field.ErrorList{field.Required(path, cure)}
	}
	return nil
}

// Format requires a value that is not empty, and reports each message that problems returns for it.
func Format(path *field.Path, value string, problems func(string) []string) field.ErrorList {
	if value == "" {
		return field.ErrorList{field.Required(path, "")}
	}
	return OptionalFormat(path, value, problems)
}

// OptionalFormat is Format for a value that may be empty.
func OptionalFormat(path *field.Path, value string, problems func(string) []string) field.ErrorList {
	if value == "" {
		return nil
	}
	var errs field.ErrorList
	for _, problem := range problems(value) {
		errs = append(errs, field.Invalid(path, value, problem))
	}
	return errs
}

// Enum requires one of the allowed values.
func Enum[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	if !slices.Contains(allowed, value) {
		return field.ErrorList{field.NotSupported(path, string(value), allowed)}
	}
	return nil
}

// OptionalEnum is Enum for a value that may be empty.
func OptionalEnum[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	if value == "" {
		return nil
	}
	return Enum(path, value, allowed...)
}

// AtLeast refuses a number below least. A nil one is unset, and passes.
func AtLeast[T int32 | int64](path *field.Path, value *T, least T) field.ErrorList {
	if value != nil && *value < least {
		return field.ErrorList{field.Invalid(path, *value, fmt.Sprintf("must be at least %d", least))}
	}
	return nil
}

// MaxLength refuses text of more than most characters.
func MaxLength(path *field.Path, value string, most int) field.ErrorList {
	if utf8.RuneCountInString(value) > most {
		return field.ErrorList{field.TooLongCharacters(path, value, most)}
	}
	return nil
}

// Kind requires the apiVersion and kind fields under path.
func Kind(path *field.Path, apiVersion, kind string) field.ErrorList {
	errs := Required(path.Child("kind"), kind, "give a kind, such as Deployment")
	if version, err := schema.ParseGroupVersion(apiVersion); err != nil || version.Version == "" {
		errs = append(errs, field.Invalid(path.Child("apiVersion"), apiVersion, "must be VERSION or GROUP/VERSION, such as v1 or apps/v1"))
	}
	return errs
}

// Taint checks the key, value and effect fields under path.
func Taint(path *field.Path, key, value string, effect corev1.TaintEffect) field.ErrorList {
	return slices.Concat(
		Format(path.Child("key"), key, validation.IsQualifiedName),
		OptionalFormat(path.Child("value"), value, validation.IsValidLabelValue),
		Enum(path.Child("effect"), effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute),
	)
}

// ConditionStatus requires a status that a condition can have.
func ConditionStatus(path *field.Path, status *metav1.ConditionStatus) field.ErrorList {
	return Enum(path, *status, metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown)
}

// Each checks every item of a list.
func Each[T any](path *field.Path, items []T, check func(*field.Path, *T) field.ErrorList) field.ErrorList {
	var errs field.ErrorList
	for i := range items {
		errs = append(errs, check(path.Index(i), &items[i])...)
	}
	return errs
}

// Unique refuses each item of a list whose key an earlier one has.
func Unique[T any](path *field.Path, items []T, key func(*T) string) field.ErrorList {
	seen := make(map[string]bool, len(items))
	return Each(path, items, func(path *field.Path, item *T) field.ErrorList {
		k := key(item)
		if seen[k] {
			return field.ErrorList{field.Duplicate(path, k)}
		}
		seen[k] = true
		return nil
	})
}

// Forbid refuses the field at path if refused is true, saying what to do instead.
func Forbid(path *field.Path, refused bool, cure string) field.ErrorList {
	if refused {
		return field.ErrorList{field.Forbidden(path, cure)}
	}
	return nil
}
