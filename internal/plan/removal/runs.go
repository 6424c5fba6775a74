package removal

import (
	"slices"

	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// RecordsRun reports whether a Work is a template's, and has a Job or a Pod that does not restart. It is then the only record that
// the copy was sent.
func RecordsRun(work *workv1alpha1.Work) bool {
	if origin, _ := workmeta.OriginOf(work); !interpreter.MayRunOnce(origin.Key.GroupKind()) {
		return false
	}
	manifests, _ := workmeta.Manifests(work) // A manifest that cannot be decoded has never run.
	return slices.ContainsFunc(manifests, interpreter.RunsOnce)
}
