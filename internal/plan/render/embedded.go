package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// field patches a JSON or YAML document that is stored in a string field. The parsers' own errors are never passed
// on, because they quote the document.
func (e *editor) field(o policyv1alpha1.FieldOverrider) error {
	return editText(e.obj.Object, o.FieldPath, func(text string) (string, error) {
		switch {
		case len(o.JSON) > 0:
			return e.patchJSON(text, o)
		case len(o.YAML) > 0:
			return e.patchYAML(text, o)
		default:
			return text, nil
		}
	})
}

// patchJSON keeps the order of keys, and every value that it does not touch as it was written.
func (e *editor) patchJSON(text string, o policyv1alpha1.FieldOverrider) (string, error) {
	doc := []byte(strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")))
	if !json.Valid(doc) || doc[0] != '{' && doc[0] != '[' {
		return "", fmt.Errorf("%q does not contain a JSON object or array", o.FieldPath)
	}
	for i, op := range o.JSON {
		value, err := e.values.exact(op.Value)
		if err != nil {
			return "", fmt.Errorf("json[%d]: %w", i, err)
		}
		operation := jsonpatch.Operation{"op": rawJSON(op.Operator), "path": rawJSON(op.SubPath), "value": rawJSON(value)}
		// These options also turn off HTML escaping.
		if doc, err = (jsonpatch.Patch{operation}).ApplyWithOptions(doc, &jsonpatch.ApplyOptions{SupportNegativeIndices: true}); err != nil {
			return "", fmt.Errorf("json[%d]: %w", i, errNoPlace(op.Operator, op.SubPath))
		}
	}
	return string(doc), nil
}

func rawJSON(value any) *json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // What was decoded from JSON always encodes.
	return new(json.RawMessage(bytes.TrimSpace(text.Bytes())))
}
