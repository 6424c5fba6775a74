package drift

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// object makes one of a kind from its content, and pairs of a manager and the fields that it owns.
func object(t *testing.T, kind, content string, managers ...string) *unstructured.Unstructured {
	t.Helper()
	var entries []string
	for i := 0; i < len(managers); i += 2 {
		entries = append(entries, fmt.Sprintf(`{manager: %s, operation: Apply, time: "2030-01-02T03:04:05Z", fieldsV1: {%s}}`, managers[i], managers[i+1]))
	}
	text, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: v1, kind: %s, metadata: {managedFields: [%s]}, %s}", kind, strings.Join(entries, ", "), content))
	obj := &unstructured.Unstructured{}
	if err != nil || obj.UnmarshalJSON(text) != nil {
		t.Fatalf("fixture %s: %v", content, err)
	}
	return obj
}

func show(fields []workv1alpha2.DriftedField) string {
	return list(fields, 0, func(f workv1alpha2.DriftedField) string {
		return strings.TrimSpace(fmt.Sprintf("%s %s>%s %s", f.Path, f.Wanted, f.Found, f.Manager))
	})
}

func TestOnlyTheFieldsThatSkeinSetsAreCompared(t *testing.T) {
	const (
		web   = "spec: {containers: [{name: web, image: a, args: [x]}]}"
		image = `"f:spec": {"f:containers": {'k:{"name":"web"}': {"f:image": {}}}}`
		whole = `"f:spec": {"f:containers": {'k:{"name":"web"}': {".": {}, "f:name": {}, "f:image": {}, "f:args": {}}}}`
		key   = `"f:data": {"f:k": {}}`
	)
	for name, c := range map[string]struct {
		kind, wanted, sets, found string
		managers                  []string
		want                      string
	}{
		"an equal copy": {"Pod", web, whole, web, nil, ""},
		"a changed field names its manager": {"Pod", web, whole, strings.Replace(web, "image: a", "image: b", 1), []string{"other", key, "kubectl", image},
			`.spec.containers[name="web"].image "a">"b" kubectl`},
		"one that Skein still owns is its own": {"Pod", web, whole, strings.Replace(web, "image: a", "image: b", 1), []string{"kubectl", image, "skein", image},
			`.spec.containers[name="web"].image "a">"b" skein`},
		"what a member adds": {"Pod", web, whole, "spec: {nodeName: x, containers: [{name: sidecar}, {name: web, image: a, args: [x], tty: true}]}", nil, ""},
		"a list that is one value": {"Pod", web, whole, strings.Replace(web, "[x]", "[x, z]", 1), nil,
			`.spec.containers[name="web"].args ["x"]>["x","z"]`},
		"a removed item is one difference": {"Pod", web, whole, "spec: {containers: [{name: other}]}", nil,
			`.spec.containers[name="web"] {"args":["x"],"image":"a","name":"web"}>`},
		"what the member does not keep":  {"ConfigMap", "", key, "data: {k: v}", nil, ""},
		"a value of another shape":       {"Gadget", "data: {k: v}", key, "data: 3", nil, `.data.k "v">`},
		"a set's items stay out of path": {"Gadget", "tags: [p]", `"f:tags": {'v:"p"': {}}`, "tags: [q]", nil, `.tags ["p"]>["q"]`},
		"a Secret is masked":             {"Secret", "data: {k: YQ==}", key, "data: {k: Yg==}", nil, ".data.k ***>***"},
		"also when all its data is gone": {"Secret", "data: {k: YQ==}", key, "", nil, ".data ***>"},
	} {
		t.Run(name, func(t *testing.T) {
			fields, err := Compare(object(t, c.kind, c.wanted, "skein", c.sets), object(t, c.kind, c.found, c.managers...), "skein")
			if got := show(fields); err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
			for _, f := range fields {
				if (f.Manager == "") != (f.ChangedAt == nil) {
					t.Errorf("%s was changed by %q at %v", f.Path, f.Manager, f.ChangedAt)
				}
			}
		})
	}
}

func TestOnlyAFieldWithAValueCanBeLost(t *testing.T) {
	found := object(t, "ConfigMap", "data: {extra: x}, empty: {}")
	found.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "{}"})
	got := show(Removed(found, fieldpath.NewSet(
		fieldpath.MakePathOrDie("data", "extra"), fieldpath.MakePathOrDie("data", "absent"), fieldpath.MakePathOrDie("empty"),
		fieldpath.MakePathOrDie("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"))))
	if want := `.data.extra >"x"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLongValuesAreCutAroundTheirFirstDifference(t *testing.T) {
	filler := strings.Repeat("é", 5000)
	f := describe(object(t, "ConfigMap", ""), fieldpath.MakePathOrDie("data", filler), filler+"<wanted>"+filler, filler+"<found>")
	if !strings.Contains(f.Wanted, "<wanted>") || !strings.HasSuffix(f.Found, `<found>"`) || !strings.HasPrefix(f.Found, "…") ||
		utf8.RuneCountInString(f.Wanted) != maxValue || utf8.RuneCountInString(f.Path) != maxPath {
		t.Errorf("got %+v", f)
	}
}

func TestARecordIsBoundedAndKeepsItsTimeWhileTheDriftLasts(t *testing.T) {
	start := time.Unix(1e9, 0)
	fields := make([]workv1alpha2.DriftedField, 13)
	fields[0] = workv1alpha2.DriftedField{Path: ".a", Wanted: "hidden", Found: "hidden", Manager: "kubectl"}
	first := Changed(nil, fields, start)
	if got := Summary(first); len(first.Fields) != maxFields || !strings.HasPrefix(got, "was changed in .a by kubectl") || !strings.HasSuffix(got, "and 3 more") {
		t.Errorf("%d fields: %s", len(first.Fields), got)
	}
	if public := fmt.Sprint(*WithoutValues(first)); strings.Contains(public, "hidden") || first.Fields[0].Found != "hidden" {
		t.Errorf("%v became %s", first, public)
	}
	if later := Deleted(first, start.Add(time.Hour)); !later.DetectedAt.Time.Equal(start) {
		t.Errorf("lasting drift is dated %s", later.DetectedAt)
	}
	repaired := Repaired(first, start.Add(time.Minute))
	if again := Deleted(repaired, start.Add(time.Hour)); Lasts(repaired) || !Lasts(again) || again.DetectedAt.Time.Equal(start) {
		t.Errorf("%v is followed by %v", repaired, again)
	}
}
