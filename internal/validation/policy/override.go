package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/validation/check"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// ValidateOverrider checks the name and spec of an override policy of either scope.
// Its errors never quote a patch's value, which may be meant for a Secret.
func ValidateOverrider(policy policyv1alpha1.Overrider) field.ErrorList {
	spec := policy.GetSpec()
	if errs := validateSize(spec); errs != nil {
		return errs
	}
	v := overriders{expandVariables: ptr.Deref(spec.ExpandVariables, false)}
	hasRules := len(spec.OverrideRules) > 0
	return slices.Concat(
		check.Name(policy),
		validateSelectors(spec.ResourceSelectors, policy.GetNamespace()),
		forbidHostObjects(spec.ResourceSelectors),
		validateList(specPath.Child("overrideRules"), spec.OverrideRules, MaxOverrideRules, v.rule),
		v.rule(specPath, &policyv1alpha1.RuleWithCluster{TargetCluster: spec.TargetCluster, Overriders: spec.Overriders}),
		check.Forbid(specPath.Child("targetCluster"), hasRules && spec.TargetCluster != nil,
			"cannot be set with overrideRules: move it into each rule"),
		check.Forbid(specPath.Child("overriders"), hasRules && hasTopLevelOverriders(spec),
			"cannot be set with overrideRules: move them into a rule"),
	)
}

func hasTopLevelOverriders(spec *policyv1alpha1.OverrideSpec) bool {
	return !equality.Semantic.DeepEqual(spec.Overriders, policyv1alpha1.Overriders{})
}

// overriders validates the overriders of one policy.
type overriders struct {
	expandVariables bool
}

func (v overriders) rule(path *field.Path, rule *policyv1alpha1.RuleWithCluster) field.ErrorList {
	o, under := &rule.Overriders, path.Child("overriders")
	return slices.Concat(
		ValidateAffinity(path.Child("targetCluster"), rule.TargetCluster),
		check.Each(under.Child("plaintext"), o.Plaintext, v.plaintext),
		check.Each(under.Child("imageOverrider"), o.ImageOverrider, v.image),
		check.Each(under.Child("commandOverrider"), o.CommandOverrider, v.words),
		check.Each(under.Child("argsOverrider"), o.ArgsOverrider, v.words),
		check.Each(under.Child("envOverrider"), o.EnvOverrider, v.environment),
		check.Each(under.Child("labelsOverrider"), o.LabelsOverrider, v.labels),
		check.Each(under.Child("annotationsOverrider"), o.AnnotationsOverrider, v.annotations),
		check.Each(under.Child("fieldOverrider"), o.FieldOverrider, v.document),
	)
}

func (v overriders) plaintext(path *field.Path, o *policyv1alpha1.PlaintextOverrider) field.ErrorList {
	return slices.Concat(validateTarget(path.Child("path"), o.Path), v.patch(path, o.Operator, o.Value))
}

func (v overriders) patch(path *field.Path, operator policyv1alpha1.OverriderOperator, value apiextensionsv1.JSON) field.ErrorList {
	return slices.Concat(validateOperator(path, operator), v.jsonVariables(path.Child("value"), value))
}

func (v overriders) image(path *field.Path, o *policyv1alpha1.ImageOverrider) field.ErrorList {
	errs := slices.Concat(
		check.Enum(path.Child("component"), o.Component,
			policyv1alpha1.ImageRegistry, policyv1alpha1.ImageRepository, policyv1alpha1.ImageTag),
		validateOperator(path, o.Operator),
		v.variables(path.Child("value"), o.Value),
	)
	if o.Value == "" && (o.Operator == policyv1alpha1.OverriderOpAdd || o.Operator == policyv1alpha1.OverriderOpReplace) {
		errs = append(errs, field.Required(path.Child("value"), "give a value, or use the operator remove"))
	}
	if o.Predicate != nil {
		errs = append(errs, validateTarget(path.Child("predicate", "path"), o.Predicate.Path)...)
	}
	return errs
}

func (v overriders) words(path *field.Path, o *policyv1alpha1.CommandArgsOverrider) field.ErrorList {
	return slices.Concat(
		check.Required(path.Child("containerName"), o.ContainerName, "name the container"),
		check.Enum(path.Child("operator"), o.Operator, policyv1alpha1.OverriderOpAdd, policyv1alpha1.OverriderOpRemove),
		check.Each(path.Child("value"), o.Value, func(path *field.Path, word *string) field.ErrorList { return v.variables(path, *word) }),
	)
}

func (v overriders) environment(path *field.Path, o *policyv1alpha1.EnvOverrider) field.ErrorList {
	return v.entries(path, &policyv1alpha1.LabelAnnotationOverrider{Operator: o.Operator, Value: o.Value}, validation.IsRelaxedEnvVarName)
}

func (v overriders) labels(path *field.Path, o *policyv1alpha1.LabelAnnotationOverrider) field.ErrorList {
	errs := v.entries(path, o, validation.IsQualifiedName)
	if o.Operator == policyv1alpha1.OverriderOpRemove {
		return errs
	}
	for _, key := range slices.Sorted(maps.Keys(o.Value)) {
		// What a variable expands to is known only for a given cluster.
		if value := o.Value[key]; !v.expandVariables || !strings.Contains(value, "${") {
			for _, problem := range validation.IsValidLabelValue(value) {
				errs = append(errs, field.Invalid(path.Child("value").Key(key), field.OmitValueType{}, problem))
			}
		}
	}
	return errs
}

func (v overriders) annotations(path *field.Path, o *policyv1alpha1.LabelAnnotationOverrider) field.ErrorList {
	return v.entries(path, o, func(key string) []string { return validation.IsQualifiedName(strings.ToLower(key)) })
}

func (v overriders) entries(path *field.Path, o *policyv1alpha1.LabelAnnotationOverrider, keyProblems func(string) []string) field.ErrorList {
	errs := validateOperator(path, o.Operator)
	path = path.Child("value")
	if o.Value == nil {
		errs = append(errs, field.Required(path, "give the keys and their values"))
	}
	for _, key := range slices.Sorted(maps.Keys(o.Value)) {
		errs = append(errs, check.Format(path, key, keyProblems)...)
		errs = append(errs, v.variables(path.Key(key), o.Value[key])...)
	}
	return errs
}

func (v overriders) document(path *field.Path, o *policyv1alpha1.FieldOverrider) field.ErrorList {
	operation := func(path *field.Path, op *policyv1alpha1.JSONPatchOperation) field.ErrorList {
		return slices.Concat(check.Format(path.Child("subPath"), op.SubPath, pointerProblems), v.patch(path, op.Operator, op.Value))
	}
	errs := slices.Concat(
		validateTarget(path.Child("fieldPath"), o.FieldPath),
		check.Forbid(path.Child("yaml"), len(o.JSON) > 0 && len(o.YAML) > 0, "cannot be set with json: keep the one that the field contains"),
		check.Each(path.Child("json"), o.JSON, operation),
		check.Each(path.Child("yaml"), o.YAML, func(path *field.Path, op *policyv1alpha1.YAMLPatchOperation) field.ErrorList {
			return operation(path, (*policyv1alpha1.JSONPatchOperation)(op))
		}),
	)
	if len(o.JSON)+len(o.YAML) == 0 {
		errs = append(errs, field.Required(path, "list operations under json or yaml"))
	}
	return errs
}

func validateOperator(path *field.Path, operator policyv1alpha1.OverriderOperator) field.ErrorList {
	return check.Enum(path.Child("operator"), operator,
		policyv1alpha1.OverriderOpAdd, policyv1alpha1.OverriderOpRemove, policyv1alpha1.OverriderOpReplace)
}

// identity matches the pointers to a field that identifies an object, into one, and to the metadata as a whole, which contains
// the name and namespace.
var identity = regexp.MustCompile(`^/(apiVersion|kind|metadata/name|metadata/namespace)(/|$)|^/metadata$`)

// validateTarget checks a pointer to the field of a copy that an overrider changes.
func validateTarget(path *field.Path, pointer string) field.ErrorList {
	if identity.MatchString(pointer) {
		return field.ErrorList{field.Invalid(path, pointer,
			"an override cannot change a copy's apiVersion, kind, name or namespace: point at another field, or make a second template")}
	}
	return check.Format(path, pointer, pointerProblems)
}

var badEscape = regexp.MustCompile(`~([^01]|$)`)

func pointerProblems(pointer string) []string {
	switch {
	case !strings.HasPrefix(pointer, "/"):
		return []string{"must be a JSON pointer, which starts with a slash, such as /spec/replicas"}
	case badEscape.MatchString(pointer):
		return []string{"must be a JSON pointer, in which a key's ~ is written ~0 and its / is written ~1"}
	}
	return nil
}
