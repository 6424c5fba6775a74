package await

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/render"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// whyNotOverridden returns "" if a template's Works have reached the goal with the overrides as they are now. Its binding must say
// that it has, which is no proof, since a binding's status does not name the overrides that it speaks of. The answer is also "" for
// a user who may not read all that a copy is made from.
func (r Request) whyNotOverridden(ctx context.Context, fleet *simulate.Snapshot, t *template.Template, works []*workv1alpha1.Work) string {
	b := fleet.Binding(t.Key())
	if len(works) == 0 || !fleet.Faithful() || t.GetAPIVersion() != b.GetSpec().Resource.APIVersion {
		return ""
	}
	staying := map[string]bool{}
	for _, target := range bindingmeta.Targets(b) {
		staying[target.Cluster] = !target.Leaving
	}
	for _, step := range fleet.Dispatch(ctx, t, b, works).Steps {
		if !staying[step.Cluster] || step.Current == nil || step.Wanted == nil {
			continue
		}
		overridden := len(step.Applied) > 0 || len(render.AppliedTo(step.Current.Annotations)) > 0
		reports := step.Current.Status.ManifestStatuses
		switch {
		case step.Err != nil:
			return step.Cluster + ": " + step.Err.Error()
		case overridden && !sameCopy(fleet.Kind(t.Unstructured), step.Current, step.Wanted):
			return step.Cluster + ": the latest change of its overrides has not been sent"
		case !workmeta.DeliveryOf(step.Current).Applied():
			return step.Cluster + ": its latest copy is not applied yet"
		case r.Goal == Ready && len(reports) > 0 && reports[0].Health != workv1alpha2.ResourceHealthy:
			return step.Cluster + ": its latest copy is not known to be healthy"
		}
	}
	return ""
}

// sameCopy compares two Works' copies, apart from Skein's marks and their kind's defaults.
func sameCopy(kind interpreter.Kind, a, b *workv1alpha1.Work) bool {
	content := func(work *workv1alpha1.Work) []*unstructured.Unstructured {
		objects, _ := workmeta.Manifests(work) // The server has validated one, and the other has just been encoded.
		for _, obj := range objects {
			render.Unmark(obj)
			obj.Object = authored.Completed(obj.Object, kind.WithDefaults)
		}
		return objects
	}
	return reflect.DeepEqual(content(a), content(b))
}
