package render

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// FuzzOverriders checks that whatever is admitted renders the same object each time, and leaves the template alone.
func FuzzOverriders(f *testing.F) {
	for _, seed := range []string{
		`plaintext: [{path: /spec/replicas, operator: replace, value: 1}, {path: /metadata/labels/a~1b, operator: add, value: "${cluster.name}"}]`,
		`plaintext: [{path: /spec/template/spec/containers/-, operator: add, value: [null, {a: 1e3}]}, {path: /metadata/labels, operator: remove}]`,
		`plaintext: [{path: /spec/template/spec/containers/0, operator: replace, value: 7}, {path: /Kind, operator: add, value: a}]`,
		`imageOverrider: [{component: Tag, operator: add, value: "-${cluster.region}"}, {component: Registry, operator: replace, value: "r:5000"}]`,
		`imageOverrider: [{predicate: {path: /spec/template/spec/containers/0/image}, component: Repository, operator: remove}]`,
		`argsOverrider: [{containerName: app, operator: remove, value: [-v]}], commandOverrider: [{containerName: app, operator: add, value: [a]}]`,
		`labelsOverrider: [{operator: replace, value: {app.kubernetes.io/name: b}}], annotationsOverrider: [{operator: add, value: {a: "$${b}"}}]`,
	} {
		f.Add(seed)
	}
	template := object(f, web)
	f.Fuzz(func(t *testing.T, overriders string) {
		p := &policyv1alpha1.OverridePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "p"}}
		p.Spec.ExpandVariables = new(true)
		if yaml.Unmarshal([]byte("{"+overriders+"}"), &p.Spec.Overriders) != nil || len(policyvalidation.ValidateOverrider(p)) > 0 {
			t.Skip()
		}
		in := input(template.DeepCopy(), p)
		first, err := Render(t.Context(), in)
		second, errAgain := Render(t.Context(), in)
		equal(t, template, in.Template)
		if err != nil {
			equal(t, err.Error(), errAgain.Error())
			return
		}
		equal(t, first, second)
		must(t, identityOf(template).check(first.Object))
		_, err = first.Object.DeepCopy().MarshalJSON()
		must(t, err)
	})
}

// FuzzEmbeddedDocuments checks that a patched document can still be read, and has the value where it was put.
func FuzzEmbeddedDocuments(f *testing.F) {
	f.Add("a: &x {b: [1, 010]} # note\nc: *x\nd: {<<: *x}\n", "/a/b/0", `{"k":["no",1.5,null]}`, true)
	f.Add("- a\n- |\n  text\n- ? k\n  : !!str v\n- >\n  folded\n---\n", "/0", `"two\nlines"`, true)
	f.Add("a:\n  # note\n  b: 'c'\n  d:\n", "/a/~0~1", `"<<"`, true)
	f.Add(`{"a": {"b": [1, null]}, "c": null}`, "/a/b/1", `"<&>"`, false)
	f.Add("\uFEFF[[], {\"\": 1e3}]\r\n", "/1/", `{"a":null}`, false)
	f.Fuzz(func(t *testing.T, document, pointer, value string, isYAML bool) {
		op := policyv1alpha1.JSONPatchOperation{SubPath: pointer, Operator: opAdd, Value: apiextensionsv1.JSON{Raw: []byte(value)}}
		o := policyv1alpha1.FieldOverrider{FieldPath: "/text", JSON: []policyv1alpha1.JSONPatchOperation{op}}
		if isYAML {
			o.JSON, o.YAML = nil, []policyv1alpha1.YAMLPatchOperation{policyv1alpha1.YAMLPatchOperation(op)}
		}
		p := &policyv1alpha1.OverridePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "p"}}
		p.Spec.Overriders.FieldOverrider = []policyv1alpha1.FieldOverrider{o}
		var want any
		// All of these arrive as JSON, and so as UTF-8.
		if text := document + " " + pointer + " " + value; strings.ToValidUTF8(text, "") != text ||
			json.Unmarshal([]byte(value), &want) != nil || len(policyvalidation.ValidateOverrider(p)) > 0 {
			t.Skip()
		}
		e := &editor{obj: object(t, "kind: Note")}
		e.obj.Object["text"] = document
		if e.field(o) != nil {
			return
		}

		patched := e.obj.Object["text"].(string)
		if _, ok := parseYAML(patched); isYAML && !ok || !isYAML && !json.Valid([]byte(patched)) {
			t.Fatalf("%q became %q, which cannot be read", document, patched)
		}
		var node any
		if isYAML && yaml.Unmarshal([]byte(patched), &node) != nil || !isYAML && json.Unmarshal([]byte(patched), &node) != nil {
			return // Such as a key that is a list, or a number past a float's range.
		}
		for _, token := range tokens(pointer) {
			var found bool
			node, found = child(node, token)
			if !found {
				return // Such as the end of a list, or a key that reads as another type.
			}
		}
		if !reflect.DeepEqual(node, want) {
			t.Fatalf("%q became %q, which has %#v at %s and not %#v", document, patched, node, pointer, want)
		}
	})
}
