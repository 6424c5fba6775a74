package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// patchYAML edits the syntax tree, so that comments, the order of keys, and values such as 010, on and
// 1e3 stay as they were written.
func (e *editor) patchYAML(text string, o policyv1alpha1.FieldOverrider) (string, error) {
	doc, ok := parseYAML(text)
	if !ok {
		return "", fmt.Errorf("%q does not contain exactly one valid YAML document", o.FieldPath)
	}
	for i, op := range o.YAML {
		value, err := e.values.exact(op.Value)
		if err != nil {
			return "", fmt.Errorf("yaml[%d]: %w", i, err)
		}
		if !patchYAMLNode(doc.Content[0], tokens(op.SubPath), op.Operator, yamlNode(value)) {
			return "", fmt.Errorf("yaml[%d]: %w", i, errNoPlace(op.Operator, op.SubPath))
		}
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if errors.Join(encoder.Encode(doc), encoder.Close()) != nil {
		return "", fmt.Errorf("the patched document at %q cannot be written as YAML", o.FieldPath)
	}
	return out.String(), nil
}

func parseYAML(text string) (*yaml.Node, bool) {
	var doc yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if decoder.Decode(&doc) != nil {
		return nil, false
	}
	for {
		var extra any
		if err := decoder.Decode(&extra); errors.Is(err, io.EOF) {
			break
		} else if err != nil || extra != nil { // An empty document, as after a closing ---, loses nothing.
			return nil, false
		}
	}
	// Decoding refuses repeated keys, and aliases that are circular or would expand without bound.
	if doc.Decode(new(any)) != nil {
		return nil, false
	}
	return withoutAliases(&doc), true
}

// withoutAliases returns a copy with every alias written out, so that a patch changes one place only.
func withoutAliases(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		node = node.Alias
	}
	clone := *node
	clone.Anchor, clone.Content = "", make([]*yaml.Node, len(node.Content))
	if clone.Tag == "!!merge" {
		clone.Tag = "" // Or the encoder would write it out.
	}
	for i, item := range node.Content {
		clone.Content[i] = withoutAliases(item)
	}
	return &clone
}

func patchYAMLNode(node *yaml.Node, path []string, op policyv1alpha1.OverriderOperator, value *yaml.Node) (ok bool) {
	if len(path) == 0 {
		return false
	}
	token, rest := path[0], path[1:]
	if node.Kind == yaml.SequenceNode {
		if len(rest) == 0 {
			node.Content, ok = patchList(node.Content, token, op, value)
			return ok
		}
		i, ok := index(token, len(node.Content))
		return ok && patchYAMLNode(node.Content[i], rest, op, value)
	}

	// A mapping's Content alternates keys and values. A scalar has no Content.
	for i := 0; i < len(node.Content); i += 2 {
		switch {
		case node.Content[i].Value != token:
			continue
		case len(rest) > 0:
			return patchYAMLNode(node.Content[i+1], rest, op, value)
		case op == opRemove:
			node.Content = slices.Delete(node.Content, i, i+2)
		default:
			node.Content[i+1] = value
		}
		return true
	}
	if node.Kind != yaml.MappingNode || len(rest) > 0 || op != opAdd {
		return false
	}
	node.Content = append(node.Content, yamlNode(token), value)
	return true
}

// yamlNode turns a value decoded from JSON into YAML.
func yamlNode(value any) *yaml.Node {
	node := &yaml.Node{}
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, yamlNode(key), yamlNode(value[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, yamlNode(item))
		}
	case json.Number:
		node.Kind, node.Value = yaml.ScalarNode, value.String()
	case string:
		node.SetString(value)
		// Quoted unless it reads back as itself when bare, even in the YAML 1.1 where "no" is false.
		if bare, err := yaml.Marshal(value); err != nil || string(bare) != value+"\n" || value == "<<" {
			node.Style = yaml.DoubleQuotedStyle
		}
	default:
		node.Kind, node.Value = yaml.ScalarNode, string(*rawJSON(value)) // true, false or null
	}
	return node
}
