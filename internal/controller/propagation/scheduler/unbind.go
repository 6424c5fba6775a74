package scheduler

import (
	"context"
	"fmt"
	"slices"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/removal"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// unbind deletes the binding of a template that is missing from the cache, once the server confirms that the template is gone. b
// may be nil.
func (r *Reconciler) unbind(ctx context.Context, b workv1alpha2.Binding, onHost bool, works []*workv1alpha1.Work) error {
	// Wait for the Work reconciler, which reads from the binding whether the copies and their dependencies are preserved.
	if b == nil || slices.ContainsFunc(works, workmeta.Active) {
		return nil
	}
	_, exists, err := r.hub.Templates.Fetch(ctx, bindingmeta.KeyOf(b), onHost)
	if err != nil {
		return fmt.Errorf("confirming that the template is gone: %w", err)
	}
	if exists {
		return nil // The cache is behind, and its event will queue the template.
	}
	return r.hub.Bindings.Delete(ctx, b)
}

// unbindPredecessor deletes the binding of an earlier template with t's name, once the Work reconciler has retired that
// template's Works.
func (r *Reconciler) unbindPredecessor(ctx context.Context, b workv1alpha2.Binding, t *template.Template, works []*workv1alpha1.Work) error {
	if slices.ContainsFunc(works, func(w *workv1alpha1.Work) bool { return workmeta.Active(w) && removal.Obsolete(w, t) }) {
		return nil
	}
	return r.hub.Bindings.Delete(ctx, b)
}
