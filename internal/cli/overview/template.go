package overview

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/model/advice"
	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/model/template"
)

// Template is the little that an overview keeps of an object in the fleet. Of its annotations, which may quote a Secret, it
// has only those that name its Helm release.
type Template struct {
	metav1.ObjectMeta
	key template.Key
	// trouble is the template's if it is being deleted, or would be if nothing placed it. It may be nil.
	trouble *Trouble
}

// TemplateOf reduces an object of a kind.
func TemplateOf(kind schema.GroupKind, obj metav1.Object) *Template {
	t := &Template{
		key: template.Key{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
			Generation: obj.GetGeneration(), Labels: obj.GetLabels(), DeletionTimestamp: obj.GetDeletionTimestamp(),
			Annotations: helm.OwnerAnnotations(obj.GetAnnotations()),
		},
	}
	switch finalizers := template.AwaitedFinalizers(obj); {
	case template.IsSystem(t.key):
	case len(finalizers) > 0:
		why, next := advice.ForFinalizers(t.key, finalizers)
		t.trouble = &Trouble{Row: newRow(t.key, is(Warning, "Deleting", why))}
		t.trouble.Next = next
	case template.NeedsPolicy(t.key, obj):
		t.trouble = &Trouble{Row: newRow(t.key, is(Warning, "Unclaimed", "No policy has claimed it, so it is sent to no cluster"))}
		t.trouble.Next = advice.ForUnclaimed(t.key)
	}
	return t
}
