package policy

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/plan/render/variable"
)

func (v overriders) variables(path *field.Path, text string) field.ErrorList {
	if !v.expandVariables {
		return nil
	}
	if err := variable.Check(text); err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	return nil
}

// jsonVariables checks every string in a value. Keys are not expanded, and so not checked.
func (v overriders) jsonVariables(path *field.Path, value apiextensionsv1.JSON) field.ErrorList {
	if !v.expandVariables || len(value.Raw) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(value.Raw))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, "must be JSON")}
	}
	return v.treeVariables(path, tree)
}

func (v overriders) treeVariables(path *field.Path, tree any) field.ErrorList {
	var errs field.ErrorList
	switch node := tree.(type) {
	case string:
		return v.variables(path, node)
	case []any:
		for i, item := range node {
			errs = append(errs, v.treeVariables(path.Index(i), item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			errs = append(errs, v.treeVariables(path.Key(key), node[key])...)
		}
	}
	return errs
}
