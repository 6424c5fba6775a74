package strayreport

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/plan/removal"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestAStrayGoesOnlyIfItWasShownAndIsNotDataOrWasNamed(t *testing.T) {
	secret := func(name string, labels map[string]string) Copy {
		return CopyOf(schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, &metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: labels})
	}
	plain, unseen := secret("plain", nil), secret("unseen", nil)
	data := secret("data", map[string]string{workv1alpha2.DeletionProtectedLabel: workv1alpha2.DeletionProtectedAlways})
	for name, tc := range map[string]struct {
		since    string
		decide   func(*workv1alpha1.Work)
		released bool
		want     string
	}{
		"outside a hold":       {"", func(*workv1alpha1.Work) {}, true, "map[]"},
		"never approved":       {"then", func(*workv1alpha1.Work) {}, true, "map[]"},
		"approved, still held": {"then", func(r *workv1alpha1.Work) { Approve(r, false) }, false, "map[]"},
		"released":             {"then", func(r *workv1alpha1.Work) { Approve(r, false) }, true, "map[Secret plain:remove]"},
		"released with --keep": {"then", func(r *workv1alpha1.Work) { Approve(r, true) }, true, "map[Secret data:release Secret plain:release]"},
		"named":                {"", func(r *workv1alpha1.Work) { RequestDeletion(r, data) }, true, "map[Secret data:remove]"},
	} {
		report := NewReport("east", tc.since, []Copy{data, plain})
		tc.decide(report)
		if got := fmt.Sprint(Decisions(report, []Copy{data, plain, unseen}, tc.released)); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestAnApprovalOutlastsANewStrayAndDoesNotCoverIt(t *testing.T) {
	stray := func(name string) Copy {
		return CopyOf(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, &metav1.ObjectMeta{Name: name, UID: types.UID(name)})
	}
	strays, report := []Copy{stray("a")}, NewReport("east", "monday", []Copy{stray("a")})
	Approve(report, false)
	for _, name := range []string{"b", "c"} {
		strays = append(strays, stray(name))
		fresh := NewReport("east", "monday", strays)
		CarryApproval(report, fresh)
		report = fresh
	}
	if got := Decisions(report, strays, true); len(got) != 1 || got[stray("a")] != removal.Remove {
		t.Errorf("got %v, want only the reviewed stray removed", got)
	}

	later := NewReport("east", "tuesday", strays)
	CarryApproval(report, later)
	if got := Decisions(later, strays, true); len(got) > 0 {
		t.Errorf("an earlier hold's approval decides %v", got)
	}
	Approve(report, false)
	if got := Decisions(report, strays, true); len(got) != len(strays) {
		t.Errorf("after a second review, got %v", got)
	}
}

func TestAStatefulSetsClaimGoesOnlyIfItWasNamed(t *testing.T) {
	claim := CopyOf(schema.GroupVersionKind{Version: "v1", Kind: "PersistentVolumeClaim"},
		&metav1.ObjectMeta{Name: "data-db-0", UID: "0", Annotations: map[string]string{StatefulSetAnnotation: "db"}})
	for _, keep := range []bool{false, true} {
		report := NewReport("east", "then", []Copy{claim})
		Approve(report, keep)
		if got := Decisions(report, Copies(report), true); len(got) > 0 {
			t.Errorf("a release decides %v", got)
		}
		RequestDeletion(report, claim)
		if got := fmt.Sprint(Decisions(report, Copies(report), true)); got != "map[PersistentVolumeClaim data-db-0:remove]" {
			t.Errorf("a request decides %s", got)
		}
	}
}
