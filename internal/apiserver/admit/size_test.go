package admit

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math/rand"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/skein-dev/skein/internal/validation/check"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.New(rand.NewSource(1)).Read(data)
	return data
}

func customResource(text string) runtime.Object {
	return &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"text": text}}}
}

func TestATemplateIsAcceptedOnlyIfItCanBeDelivered(t *testing.T) {
	for name, tc := range map[string]struct {
		template runtime.Object
		refusal  string
	}{
		"the largest ConfigMap of markup":             {&corev1.ConfigMap{Data: map[string]string{"a": strings.Repeat("<", 1<<20)}}, ""},
		"the largest Secret of noise":                 {&corev1.Secret{Data: map[string][]byte{"a": noise(1 << 20)}}, ""},
		"a large custom resource":                     {customResource(strings.Repeat("a", 1200<<10)), ""},
		"more than a member's etcd takes, but sparse": {customResource(strings.Repeat("a", 1700_000)), "as a member stores it"},
		"control characters":                          {&corev1.ConfigMap{Data: map[string]string{"a": strings.Repeat("\x01", 1<<20)}}, "as JSON it takes"},
		"too much markup":                             {customResource(strings.Repeat("<", 2<<20)), "escaped it takes"},
		"too much noise":                              {customResource(base64.StdEncoding.EncodeToString(noise(1400 << 10))), "as compressed JSON it takes"},
	} {
		t.Run(name, func(t *testing.T) {
			if jsonBound(reflect.ValueOf(tc.template), 0) <= maxStored {
				t.Error("the template would pass for a small one")
			}
			err := cmp.Or(checkSize(tc.template), checkMemberSize(tc.template, nil, nil, schema.GroupVersion{}))
			if tc.refusal == "" && err != nil {
				t.Errorf("refused: %v", err)
			}
			if tc.refusal != "" && (!apierrors.IsRequestEntityTooLargeError(err) || !strings.Contains(err.Error(), tc.refusal)) {
				t.Errorf("got %v, want a refusal with %q", err, tc.refusal)
			}
		})
	}
}

func TestAStoredTemplateThatIsTooLargeForAMemberMayChangeButNotGrow(t *testing.T) {
	for text, refused := range map[string]bool{strings.Repeat("b", 1400<<10): false, strings.Repeat("a", 1401<<10): true} {
		err := checkMemberSize(customResource(text), customResource(strings.Repeat("a", 1400<<10)), unconverted{}, schema.GroupVersion{})
		if (err != nil) != refused {
			t.Errorf("for %d bytes got %v", len(text), err)
		}
	}
}

func TestATemplateMayNestOnlySoDeep(t *testing.T) {
	for depth, refused := range map[int]bool{check.MaxNesting: false, check.MaxNesting + 1: true} {
		content := map[string]any{"text": `brackets in a string do not count: \"[[{{`}
		for range depth - 1 {
			content = map[string]any{"a": content}
		}
		template := &unstructured.Unstructured{Object: content}
		if err := checkSize(template); (err != nil) != refused || refused && !strings.Contains(err.Error(), "more than 200 levels") {
			t.Errorf("at depth %d got %v", depth, err)
		}
		if refused && jsonBound(reflect.ValueOf(template), 0) <= maxStored {
			t.Error("the template would pass for a shallow one")
		}
	}
}

func TestTheNestingOfARawFieldCounts(t *testing.T) {
	raw := strings.Repeat("[", check.MaxNesting) + strings.Repeat("]", check.MaxNesting)
	template := &appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: []byte(raw)}}
	if jsonBound(reflect.ValueOf(template), 0) <= maxStored {
		t.Error("the template would pass for a shallow one")
	}
	if err := checkSize(template); !apierrors.IsBadRequest(err) {
		t.Errorf("got %v", err)
	}
}

func TestAStatusAndManagedFieldsCountOnlyForTheirNesting(t *testing.T) {
	nested := func(depth int) map[string]any {
		content := map[string]any{}
		for range depth {
			content = map[string]any{"f:a": content}
		}
		return content
	}
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Gadget"}
	for name, tc := range map[string]struct {
		key     string
		value   any
		refused bool
	}{
		"a long status":          {"status", strings.Repeat("a", 3<<20), false},
		"a deep status":          {"status", nested(check.MaxNesting), true},
		"managers of some depth": {"metadata", map[string]any{"managedFields": []any{map[string]any{"fieldsV1": nested(check.MaxNesting)}}}, false},
		"deep managers":          {"metadata", map[string]any{"managedFields": []any{map[string]any{"fieldsV1": nested(2 * check.MaxNesting)}}}, true},
	} {
		gadget := &unstructured.Unstructured{Object: map[string]any{tc.key: tc.value}}
		gadget.SetGroupVersionKind(kind)
		write := admission.NewAttributesRecord(gadget, nil, kind, "", "g", kind.GroupVersion().WithResource("gadgets"), "status", admission.Update, nil, false, nil)
		err := deliverable{}.Validate(t.Context(), write, &admission.RuntimeObjectInterfaces{ObjectConvertor: unconverted{}})
		if (err != nil) != tc.refused || tc.refused && !strings.Contains(err.Error(), "levels deep") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// unconverted serves a custom resource that has one version.
type unconverted struct{ runtime.ObjectConvertor }

func (unconverted) ConvertToVersion(obj runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return obj, nil
}

func TestTheCheapBoundIsNeverBelowTheRealSize(t *testing.T) {
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs)
	for range 200 {
		var deployment appsv1.Deployment
		filler.Fill(&deployment)
		encoded, err := json.Marshal(&deployment)
		if err != nil {
			t.Fatal(err)
		}
		if bound := jsonBound(reflect.ValueOf(&deployment), 0); bound < len(encoded) {
			t.Fatalf("bound %d for %d bytes: %s", bound, len(encoded), encoded)
		}
	}
}
