package registry

import (
	"fmt"
	"math/rand"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/randfill"
)

// eachRandomObject calls test with random objects of every kind and list in every served version.
func eachRandomObject(t *testing.T, scheme *runtime.Scheme, test func(t *testing.T, obj runtime.Object)) {
	t.Helper()
	rawJSON := func(serializer.CodecFactory) []any {
		return []any{
			func(j *apiextensionsv1.JSON, c randfill.Continue) {
				j.Raw = fmt.Appendf(nil, `{"a":[%d,"b"]}`, c.Int31())
			},
			func(r *runtime.RawExtension, c randfill.Continue) { r.Raw = fmt.Appendf(nil, `{"a":%d}`, c.Int31()) },
		}
	}
	for kind, goType := range scheme.AllKnownTypes() {
		if kind.Version == runtime.APIVersionInternal || !strings.Contains(goType.PkgPath(), "/skein/") {
			continue
		}
		t.Run(kind.Version+"/"+kind.Kind, func(t *testing.T) {
			filler := fuzzer.FuzzerFor(fuzzer.MergeFuzzerFuncs(metafuzzer.Funcs, rawJSON), rand.NewSource(1), serializer.NewCodecFactory(scheme))
			filler.NilChance(0.2).NumElements(1, 2)
			for range 20 {
				obj := reflect.New(goType).Interface().(runtime.Object)
				filler.Fill(obj)
				obj.GetObjectKind().SetGroupVersionKind(kind)
				test(t, obj)
			}
		})
	}
}

func wantEqual(t *testing.T, want, got runtime.Object) {
	t.Helper()
	if !equality.Semantic.DeepEqual(want, got) {
		t.Fatalf("-want +got:\n%s", cmp.Diff(want, got))
	}
}

func TestEveryKindSurvivesJSON(t *testing.T) {
	scheme := NewScheme()
	info, _ := runtime.SerializerInfoForMediaType(serializer.NewCodecFactory(scheme).SupportedMediaTypes(), runtime.ContentTypeJSON)
	eachRandomObject(t, scheme, func(t *testing.T, obj runtime.Object) {
		data, err := runtime.Encode(info.Serializer, obj.DeepCopyObject())
		if err != nil {
			t.Fatal(err)
		}
		got, err := runtime.Decode(info.StrictSerializer, data)
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, obj, got)
	})
}

// Server-side apply and dynamic clients take this path.
func TestEveryKindSurvivesBeingUnstructured(t *testing.T) {
	eachRandomObject(t, NewScheme(), func(t *testing.T, obj runtime.Object) {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			t.Fatal(err)
		}
		got := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(runtime.Object)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, got); err != nil {
			t.Fatal(err)
		}
		wantEqual(t, obj, got)
	})
}

func TestEveryKindSurvivesConversionToItsStoredVersion(t *testing.T) {
	scheme := NewScheme()
	eachRandomObject(t, scheme, func(t *testing.T, obj runtime.Object) {
		stored, err := scheme.ConvertToVersion(obj, runtime.InternalGroupVersioner)
		if err != nil {
			t.Fatal(err)
		}
		got, err := scheme.ConvertToVersion(stored, obj.GetObjectKind().GroupVersionKind().GroupVersion())
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, obj, got)
	})
}

// Stored objects are defaulted again each time they are read.
func TestDefaultingTwiceChangesNothing(t *testing.T) {
	scheme := NewScheme()
	eachRandomObject(t, scheme, func(t *testing.T, obj runtime.Object) {
		scheme.Default(obj)
		again := obj.DeepCopyObject()
		scheme.Default(again)
		wantEqual(t, obj, again)
	})
}
