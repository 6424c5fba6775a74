package state

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/binding"
	"github.com/skein-dev/skein/internal/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestABindingIsAheadOnlyOfTheVersionThatItReplacesAndUntilItsWriteEnds(t *testing.T) {
	at := func(version, revision string) workv1alpha2.Binding {
		return &workv1alpha2.ResourceBinding{
			ObjectMeta: metav1.ObjectMeta{ResourceVersion: version, Annotations: map[string]string{binding.RevisionAnnotation: revision}},
			Spec:       workv1alpha2.ResourceBindingSpec{Resource: workv1alpha2.ObjectReference{APIVersion: "v1", Kind: "Secret", Name: "a"}},
		}
	}
	var heard []template.Key
	ahead := Ahead{OnAdd: func(key template.Key) { heard = append(heard, key) }}
	expect := func(when, version, want string) {
		t.Helper()
		if got := binding.RecordOf(ahead.Of(at(version, "stored"))).Revision; got != want {
			t.Errorf("%s: got the %s revision, want the %s", when, got, want)
		}
	}

	next := at("1", "next")
	done := ahead.Add(next)
	next.SetResourceVersion("2") // as its write does
	expect("during the write", "1", "next")
	expect("once someone has written", "2", "stored")
	done()
	expect("after a write that failed", "1", "stored")
	if !slices.Equal(heard, []template.Key{binding.KeyOf(next)}) {
		t.Errorf("heard of %v", heard)
	}
}
