package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skein-dev/skein/internal/plan/render/variable"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

var errValue = errors.New("the value is not valid JSON")

// values reads the values of one policy's overriders for one cluster.
type values struct {
	cluster *clusterv1alpha1.Cluster
	expand  bool
}

func (v values) text(text string) (string, error) {
	if !v.expand {
		return text, nil
	}
	return variable.Expand(text, v.cluster)
}

// exact decodes a value, with its numbers as they were written. Variables are expanded in strings
// that are already decoded, so that none can add structure.
func (v values) exact(value apiextensionsv1.JSON) (any, error) {
	if len(value.Raw) == 0 {
		return nil, nil
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(value.Raw))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return nil, errValue
	}
	return v.expandTree(tree)
}

// tree is like exact, but converts numbers to the types that an Unstructured uses.
func (v values) tree(value apiextensionsv1.JSON) (any, error) {
	tree, err := v.exact(value)
	if err != nil {
		return nil, err
	}
	if utiljson.ConvertInterfaceNumbers(&tree, 0) != nil {
		return nil, errValue
	}
	return tree, nil
}

func (v values) expandTree(tree any) (_ any, err error) {
	switch node := tree.(type) {
	case string:
		return v.text(node)
	case []any:
		for i := range node {
			if node[i], err = v.expandTree(node[i]); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) { // In order, so that a failure always reads the same.
			if node[key], err = v.expandTree(node[key]); err != nil {
				return nil, err
			}
		}
	}
	return tree, nil
}
