package preview

import (
	"context"
	"fmt"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// customKind is a version of a kind whose CRD the input creates or changes. The server does not
// have that schema yet, so its own libraries are run here.
type customKind struct {
	namespaced bool
	structure  *structuralschema.Structural
	validator  validation.SchemaValidator
	rules      *cel.Validator // nil if there are none
}

// define learns the kinds of a CRD that the server has accepted.
func (r *dryRunner) define(obj *unstructured.Unstructured) error {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd); err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		if !version.Served || version.Schema == nil {
			continue
		}
		var props apiextensions.JSONSchemaProps
		err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &props, nil)
		if err != nil {
			return err
		}
		kind := &customKind{namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped}
		if kind.structure, err = structuralschema.NewStructural(&props); err != nil {
			return err
		}
		if kind.validator, _, err = validation.NewSchemaValidator(&props); err != nil {
			return err
		}
		kind.rules = cel.NewValidator(kind.structure, true, celconfig.PerCallLimit)
		r.newKinds[schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}] = kind
	}
	return nil
}

// apply merges obj with the live object, which may be nil, then defaults and validates the result.
func (k *customKind) apply(ctx context.Context, obj, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if live != nil {
		if err := merge(obj, live); err != nil {
			return nil, err
		}
	}
	unknown := pruning.PruneWithOptions(obj.Object, k.structure, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	if len(unknown) > 0 {
		return nil, fmt.Errorf("its CRD has no field %s", strings.Join(unknown, ", "))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, k.structure)
	defaulting.Default(obj.Object, k.structure)
	errs := validation.ValidateCustomResource(nil, obj.Object, k.validator)
	if len(errs) == 0 {
		errs, _ = k.rules.Validate(ctx, nil, k.structure, obj.Object, nil, celconfig.RuntimeCELCostBudget)
	}
	return obj, errs.ToAggregate()
}

// merge replaces obj with the result of applying it over live.
func merge(obj, live *unstructured.Unstructured) error {
	_, patch, err := threeWay(obj, live)
	if err != nil {
		return err
	}
	merged, err := live.MarshalJSON()
	if err != nil {
		return err
	}
	if merged, err = jsonpatch.MergePatch(merged, patch); err != nil {
		return err
	}
	return obj.UnmarshalJSON(merged)
}
