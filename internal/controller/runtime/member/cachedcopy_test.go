package member

import (
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/testing/fixture"
)

func TestACachedCopyIsWholeAgainAfterItsDecodedFormIsCollected(t *testing.T) {
	const text = `{apiVersion: example.com/v1, kind: Gadget, spec: {big: 9007199254740993, half: 0.5, markup: "<a>&\u2028", none: null, empty: {}, list: []}, status: {ready: true},
		metadata: {namespace: shop, name: web, managedFields: [{manager: skein}], annotations: {work.karmada.io/namespace: karmada-es-a, work.karmada.io/name: web-1}}}`
	cached, want := newCachedCopy(fixture.Parse[unstructured.Unstructured](text)), fixture.Parse[unstructured.Unstructured](text)
	want.SetManagedFields(nil)
	runtime.GC()
	if cached.decoded.Value() != nil {
		t.Error("the cache keeps the decoded form alive")
	}
	if diff := cmp.Diff(want, cached.Object()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if !cached.SameAs(newCachedCopy(want.DeepCopy())) || cached.SameAs(nil) {
		t.Error("a new list would report the wrong changes")
	}
	if work := (types.NamespacedName{Namespace: "karmada-es-a", Name: "web-1"}); cached.Work != work {
		t.Errorf("its Work is %v, want %v", cached.Work, work)
	}
}
