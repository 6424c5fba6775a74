package removal

import (
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Obsolete reports whether a Work was made from an earlier template of t's name, so that its copy must be deleted before t gets
// a copy. That is how a Job that is deleted and created again runs again. A namespace or a CRD is never obsolete: the new
// template takes over the copy, with all that it contains.
func Obsolete(work *workv1alpha1.Work, t *template.Template) bool {
	origin, _ := workmeta.OriginOf(work)
	return origin.SupersededBy(t) && !IsContainer(origin.Key.GroupKind())
}
