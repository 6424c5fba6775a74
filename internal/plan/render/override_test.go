package render

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func TestOverriders(t *testing.T) {
	const (
		pod  = "/spec/template/spec"
		name = "/metadata/labels/app.kubernetes.io~1name"
	)
	for title, tt := range map[string]struct{ overriders, pointer, want string }{
		"images reach init containers": {"imageOverrider: [{component: Registry, operator: replace, value: m.example}]", pod + "/initContainers/0/image", "'m.example/setup:1'"},
		"a predicate picks one image": {
			"imageOverrider: [{predicate: {path: " + pod + "/initContainers/0/image}, component: Tag, operator: remove}]",
			pod, "{initContainers: [{name: setup, image: setup}], containers: [{name: app, image: 'r.example/app:v', args: [-v, --debug, -v]}]}"},
		"args are appended":                    {"argsOverrider: [{containerName: app, operator: add, value: ['--in=${cluster.region}']}]", pod + "/containers/0/args", "[-v, --debug, -v, --in=eu]"},
		"equal args are all removed":           {"argsOverrider: [{containerName: app, operator: remove, value: [-v, --absent]}]", pod + "/containers/0/args", "[--debug]"},
		"a command is made if need be":         {"commandOverrider: [{containerName: setup, operator: add, value: [sh]}]", pod + "/initContainers/0/command", "[sh]"},
		"an absent container is fine":          {"argsOverrider: [{containerName: ghost, operator: add, value: [x]}]", pod + "/containers/0/args", "[-v, --debug, -v]"},
		"a slashed key is added":               {"annotationsOverrider: [{operator: add, value: {example.com/a: b}}]", "/metadata/annotations/example.com~1a", "b"},
		"a slashed key is replaced":            {"labelsOverrider: [{operator: replace, value: {app.kubernetes.io/name: b}}]", name, "b"},
		"a slashed key is removed":             {"labelsOverrider: [{operator: remove, value: {app.kubernetes.io/name: '', ghost: ''}}]", name, "null"},
		"a missing key is not replaced":        {"labelsOverrider: [{operator: replace, value: {ghost: b}}]", "/metadata/labels/ghost", "null"},
		"plaintext adds a first annotation":    {"plaintext: [{path: /metadata/annotations/a~1b, operator: add, value: c}]", "/metadata/annotations/a~1b", "c"},
		"plaintext keeps big integers":         {"plaintext: [{path: /spec/a, operator: add, value: 9007199254740993}]", "/spec/a", "9007199254740993"},
		"a negative index counts from the end": {"plaintext: [{path: " + pod + "/containers/-1/args/-2, operator: remove}]", pod + "/containers/0/args", "[-v, -v]"},
		"a null is written":                    {"plaintext: [{path: " + pod + "/containers/0/args/0, operator: replace, value: null}]", pod + "/containers/0/args", "[null, --debug, -v]"},
		"a variable reaches every container":   {"envOverrider: [{operator: add, value: {REGION: '${cluster.region}'}}]", pod + "/initContainers/0/env", "[{name: REGION, value: eu}]"},
		"or the one that is named":             {"envOverrider: [{containerName: app, operator: add, value: {A: b}}]", pod + "/initContainers/0/env", "null"},
		"plaintext comes last in a rule": {
			"plaintext: [{path: " + name + ", operator: replace, value: last}], labelsOverrider: [{operator: add, value: {app.kubernetes.io/name: first}}]", name, "last"},
		"variables stay strings, expanded once": {
			"plaintext: [{path: /spec/a, operator: add, value: {b: ['${cluster.labels.example.com/tier}', '${cluster.provider}'], '${cluster.name}': 1}}]",
			"/spec/a", `{b: ['010', 'a", "b": "${cluster.name}'], '${cluster.name}': 1}`},
	} {
		t.Run(title, func(t *testing.T) {
			obj, err := overridden(t, object(t, web), tt.overriders)
			must(t, err)
			equal(t, object(t, "want: "+tt.want).Object["want"], at(obj, tt.pointer))
		})
	}
}

func TestAnEnvironmentVariableIsSetInPlaceByItsName(t *testing.T) {
	const env = "/spec/template/spec/containers/0/env"
	for overrider, want := range map[string]string{
		"operator: add, value: {A: new, C: new}":     "[{name: A, value: new}, {name: B, value: $(A)}, {name: C, value: new}]",
		"operator: replace, value: {A: new, C: new}": "[{name: A, value: new}, {name: B, value: $(A)}]",
		"operator: remove, value: {A: '', C: ''}":    "[{name: B, value: $(A)}]",
		"operator: remove, value: {A: '', B: ''}":    "null",
	} {
		template := object(t, web)
		before := object(t, "env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: B, value: $(A)}, {name: A, value: again}]")
		must(t, patch(template.Object, env, opAdd, before.Object["env"]))
		obj, err := overridden(t, template, "envOverrider: [{"+overrider+"}]")
		must(t, err)
		equal(t, object(t, "want: "+want).Object["want"], at(obj, env))
	}
}

func TestVariablesAreTextUnlessAskedFor(t *testing.T) {
	out, err := Render(t.Context(), input(object(t, web), policy(t, "shop", "local", "overriders: {annotationsOverrider: [{operator: add, value: {a: '$${HOME} ${cluster.name}'}}]}")))
	must(t, err)
	equal(t, "$${HOME} ${cluster.name}", out.Object.GetAnnotations()["a"])
}

func TestImageComponents(t *testing.T) {
	digest, other := "sha256:"+strings.Repeat("ab", 32), "sha256:"+strings.Repeat("cd", 32)
	for _, tt := range []struct{ image, component, op, value, want string }{
		{"r.example:5000/a/b:1@" + digest, "Registry", "replace", "m.example", "m.example/a/b:1@" + digest},
		{"r.example:5000/a/b", "Registry", "remove", "", "a/b"},
		{"r.example/a/b", "Registry", "add", ":5000", "r.example:5000/a/b"},
		{"team/app:1", "Registry", "replace", "m.example/hub", "m.example/hub/team/app:1"},
		{"localhost/app", "Registry", "replace", "m.example", "m.example/app"},
		{"nginx", "Registry", "add", "m.example", "m.example/nginx"},
		{"r.example:5000/a/b@" + digest, "Repository", "replace", "c", "r.example:5000/c@" + digest},
		{"a/b:1", "Repository", "add", "-arm", "a/b-arm:1"},
		{"r.example:5000/b", "Tag", "replace", "2", "r.example:5000/b:2"},
		{"b:1@" + digest, "Tag", "add", "-rc", "b:1-rc@" + digest},
		{"b:1@" + digest, "Tag", "replace", "2", "b:2"},
		{"b:1@" + digest, "Tag", "replace", other, "b@" + other},
		{"b:1", "Tag", "replace", "2@" + other, "b:2@" + other},
		{"b:1@" + digest, "Tag", "remove", "", "b"},
	} {
		cronJob := object(t, `{apiVersion: batch/v1, kind: CronJob, metadata: {name: report, namespace: shop},
			spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: app, image: '`+tt.image+`'}]}}}}}}`)
		obj, err := overridden(t, cronJob, fmt.Sprintf("imageOverrider: [{component: %s, operator: %s, value: '%s'}]", tt.component, tt.op, tt.value))
		must(t, err)
		equal[any](t, tt.want, at(obj, "/spec/jobTemplate/spec/template/spec/containers/0/image"))
	}
}

func withDocument(t failer, kind, document string) *unstructured.Unstructured {
	obj := object(t, "{apiVersion: v1, kind: "+kind+", metadata: {name: settings, namespace: shop}}")
	obj.Object["data"] = map[string]any{"app": document}
	return obj
}

func TestEmbeddedDocumentsKeepWhatIsNotTouched(t *testing.T) {
	for name, tt := range map[string]struct{ document, patch, want string }{
		"JSON": {
			`{"z": 123456789012345678901234567890, "db": {"host": "a", "debug": true}, "f": 1.10, "html": "<&>", "ports": [1]}`,
			"json: [{subPath: /db/host, operator: replace, value: '<b>'}, {subPath: /db/debug, operator: remove}, {subPath: /ports/-, operator: add, value: 9007199254740993}]",
			`{"z":123456789012345678901234567890,"db":{"host":"<b>"},"f":1.10,"html":"<&>","ports":[1,9007199254740993]}`},
		"JSON with a BOM, and a variable that contains quotes": {
			"\uFEFF{}\r\n", "json: [{subPath: /a~1b, operator: add, value: '${cluster.provider}'}, {subPath: /c, operator: add, value: null}]",
			`{"a/b":"a\", \"b\": \"${cluster.name}","c":null}`},
		"YAML": {
			"# Settings.\nz: 123456789012345678901234567890\nmode: 010 # octal\nflag: on\ndb:\n  host: a\n  debug: true\nports:\n  - 1\n",
			"yaml: [{subPath: /db/host, operator: replace, value: c}, {subPath: /db/debug, operator: remove}, {subPath: /ports/0, operator: add, value: {a: [5, true, null]}}]",
			"# Settings.\nz: 123456789012345678901234567890\nmode: 010 # octal\nflag: on\ndb:\n  host: c\nports:\n  - a:\n      - 5\n      - true\n      - null\n  - 1\n"},
		"YAML with CRLF, and variables that look like other types": {
			"---\r\na: 1\r\n---\r\n",
			"yaml: [{subPath: /b, operator: add, value: ['${cluster.labels.public}', '${cluster.labels.example.com/tier}', '${cluster.provider}']}]",
			"a: 1\nb:\n  - \"no\"\n  - \"010\"\n  - \"a\\\", \\\"b\\\": \\\"${cluster.name}\"\n"},
		"YAML with aliases": {
			"a: &base\n  k: 1\nb: *base\nc:\n  <<: *base\n", "yaml: [{subPath: /a/k, operator: replace, value: 2}]",
			"a:\n  k: 2\nb:\n  k: 1\nc:\n  <<:\n    k: 1\n"},
	} {
		t.Run(name, func(t *testing.T) {
			obj, err := overridden(t, withDocument(t, "ConfigMap", tt.document), "fieldOverrider: [{fieldPath: /data/app, "+tt.patch+"}]")
			must(t, err)
			equal[any](t, tt.want, at(obj, "/data/app"))
		})
	}
}

func TestFailuresNameTheOverriderAndQuoteNoValue(t *testing.T) {
	const field = "fieldOverrider: [{fieldPath: /data/app, "
	for _, tt := range []struct{ document, overriders, want string }{
		{"hush", "plaintext: [{path: /data/b, operator: add, value: hush}, {path: /data/c, operator: replace, value: hush}]", `plaintext[1]: cannot replace "/data/c"`},
		{"hush", "plaintext: [{path: /data/app/a, operator: add, value: hush}]", `plaintext[0]: cannot add at "/data/app/a"`},
		{"hush", "plaintext: [{path: /metadata/labels/a, operator: add, value: [hush]}]", "plaintext[0]: the values of metadata.labels must be strings"},
		{"hush", "plaintext: [{path: /metadata, operator: replace, value: {name: hush}}]", "plaintext[0]: an override may not change"},
		{"hush", "plaintext: [{path: /apiversion, operator: add, value: hush}]", "plaintext[0]: an override may not change"},
		{"hush", "plaintext: [{path: '', operator: replace, value: hush}]", `plaintext[0]: cannot replace ""`},
		{"hush", "imageOverrider: [{predicate: {path: /metadata/name}, component: Repository, operator: add, value: hush}]", "imageOverrider[0]: an override may not change"},
		{"hush", "imageOverrider: [{predicate: {path: /data/app}, component: Tag, operator: add, value: hush hush}]", "imageOverrider[0]: the result is not a valid image"},
		{"hush", "imageOverrider: [{predicate: {path: /data}, component: Tag, operator: remove}]", `imageOverrider[0]: there is no string at "/data"`},
		{"hush", "labelsOverrider: [{operator: add, value: {a: 'hush${cluster.zone}'}}]", "labelsOverrider[0]: cluster east has no value for ${cluster.zone}"},
		{"{hush", field + "json: [{subPath: /a, operator: remove}]}]", `fieldOverrider[0]: "/data/app" does not contain a JSON`},
		{"", field + "json: [{subPath: /a, operator: remove}]}]", `fieldOverrider[0]: "/data/app" does not contain a JSON`},
		{`{"a":"hush"}`, field + "json: [{subPath: /b, operator: replace, value: hush}]}]", `fieldOverrider[0]: json[0]: cannot replace "/b"`},
		{"hush: 1\nhush: 2", field + "yaml: [{subPath: /a, operator: remove}]}]", `fieldOverrider[0]: "/data/app" does not contain exactly one`},
		{"a: 1\n---\nhush: 2", field + "yaml: [{subPath: /a, operator: remove}]}]", `fieldOverrider[0]: "/data/app" does not contain exactly one`},
		{"a: &hush [*hush]", field + "yaml: [{subPath: /a, operator: remove}]}]", `fieldOverrider[0]: "/data/app" does not contain exactly one`},
		{"hush", field + "yaml: [{subPath: /a, operator: add, value: hush}]}]", `fieldOverrider[0]: yaml[0]: cannot add at "/a"`},
	} {
		_, err := overridden(t, withDocument(t, "Secret", tt.document), tt.overriders)
		want := "OverridePolicy shop/local: spec.overrideRules[0].overriders." + tt.want
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s:\ngot  %v\nwant %s", tt.overriders, err, want)
		}
	}
}

func TestPatchingInPlaceAgreesWithAJSONPatchLibrary(t *testing.T) {
	const document = `{"a":{"a":[1,{"a":2}],"b/~":null},"b/~":[[4],null],"0":6}`
	rapid.Check(t, func(t *rapid.T) {
		obj, text := object(t, document).Object, []byte(document)
		for range 20 {
			op := rapid.SampledFrom([]policyv1alpha1.OverriderOperator{opAdd, opRemove, opReplace}).Draw(t, "op")
			pointer := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"/a", "/b~1~0", "/0", "/1", "/2", "/-", "/-1", "/-3"}), 1, 3).Draw(t, "path"), "")
			operation := jsonpatch.Operation{"op": rawJSON(op), "path": rawJSON(pointer), "value": rawJSON([]int{7})}
			want, wantErr := jsonpatch.Patch{operation}.ApplyWithOptions(text, &jsonpatch.ApplyOptions{SupportNegativeIndices: true})
			err := patch(obj, pointer, op, []any{int64(7)})
			equal(t, wantErr == nil, err == nil)
			if err == nil {
				text = want
			}
			got, err := json.Marshal(obj)
			must(t, err)
			equal(t, object(t, string(text)), object(t, string(got)))
		}
	})
}
