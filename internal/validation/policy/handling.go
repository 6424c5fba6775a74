package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const (
	// MaxCreateOnlyFields is the most createOnlyFields.
	MaxCreateOnlyFields = 100
	maxCreateOnlyField  = 500
)

// ValidateCopyHandling checks createOnlyFields and onImmutableChange in the spec of a policy, a binding or a Work.
func ValidateCopyHandling(spec *field.Path, createOnly []string, onImmutable policyv1alpha1.ImmutableChangeAction) field.ErrorList {
	return slices.Concat(
		validateList(spec.Child("createOnlyFields"), createOnly, MaxCreateOnlyFields, validateCreateOnlyField),
		check.OptionalEnum(spec.Child("onImmutableChange"), onImmutable, policyv1alpha1.ImmutableChangeReport, policyv1alpha1.ImmutableChangeRecreate),
	)
}

func validateCreateOnlyField(path *field.Path, pointer *string) field.ErrorList {
	if errs := check.MaxLength(path, *pointer, maxCreateOnlyField); errs != nil {
		return errs
	}
	invalid := func(cure string) field.ErrorList { return field.ErrorList{field.Invalid(path, *pointer, cure)} }
	steps := strings.Split(*pointer, "/")
	if len(steps) < 2 || steps[0] != "" || slices.Contains(steps[1:], "") {
		return invalid("must be a JSON pointer, such as /spec/template/spec/containers/*/resources")
	}
	switch steps[1] {
	case "apiVersion", "kind", "status":
		return invalid("must name a field that an edit of the template can change in a copy")
	case "metadata":
		if len(steps) != 4 || steps[2] != "labels" && steps[2] != "annotations" {
			return invalid("in metadata, must name one label or annotation, such as /metadata/labels/example.com~1tier")
		}
		if domain, _, _ := strings.Cut(steps[3], "~1"); domain == fleetv1alpha1.GroupName || strings.HasSuffix("."+domain, ".karmada.io") {
			return invalid("is Skein's own mark: name a label or annotation of the template")
		}
	}
	return nil
}

func coversReplicas(pointer string) bool { return pointer == "/spec" || pointer == "/spec/replicas" }
