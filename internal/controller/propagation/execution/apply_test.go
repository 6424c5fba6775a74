package execution

import (
	"context"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/validation/check"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// verbatim is a kind whose status is reported as it is given.
type verbatim struct {
	interpreter.Kind
	status string
}

func (k verbatim) Reflect(context.Context, *unstructured.Unstructured) (*runtime.RawExtension, error) {
	return &runtime.RawExtension{Raw: []byte(k.status)}, nil
}

func TestAStatusThatTheServerWouldRefuseIsLeftOutAndSaysWhy(t *testing.T) {
	deep := verbatim{status: strings.Repeat("[", check.MaxReportNesting+1) + strings.Repeat("]", check.MaxReportNesting+1)}
	var status workv1alpha1.ManifestStatus
	err := new(pass).reflectInto(t.Context(), &status, deep, &unstructured.Unstructured{})
	if status.Status != nil || err == nil || !strings.Contains(err.Error(), "more than 100 levels") {
		t.Errorf("got the status %v and the error %v", status.Status, err)
	}
}

func TestADigestIsDoubtedOnceAManifestMayHaveComeAndGone(t *testing.T) {
	for generation, doubted := range map[int64]bool{4: false, 5: false, 6: true} {
		p := &pass{
			Reconciler: &Reconciler{duties: Duties{Write: true}},
			work:       &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Generation: generation}},
			status:     &workv1alpha1.WorkStatus{Conditions: []metav1.Condition{{Type: workv1alpha1.ConditionDispatching, ObservedGeneration: 4}}},
		}
		if got := p.missedAManifest(); got != doubted {
			t.Errorf("at generation %d with a status of 4, doubted is %t", generation, got)
		}
	}
}
