package workmeta

import (
	"unique"

	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Intern makes a freshly decoded Work share with others the strings that most Works repeat, to save memory in a cache. It changes
// no value.
func Intern(work *workv1alpha1.Work) {
	if len(work.Annotations) > 0 {
		annotations := make(map[string]string, len(work.Annotations))
		for key, value := range work.Annotations {
			intern(&key, &value)
			annotations[key] = value
		}
		work.Annotations = annotations
	}
	intern(&work.APIVersion, &work.Namespace, &work.Name)
	for i := range work.Finalizers {
		intern(&work.Finalizers[i])
	}
	for i := range work.Status.Conditions {
		c := &work.Status.Conditions[i]
		intern(&c.Type, &c.Reason, &c.Message)
	}
	for i := range work.Status.ManifestStatuses {
		id := &work.Status.ManifestStatuses[i].Identifier
		intern(&id.Kind, &id.Resource, &id.Namespace, &id.Name)
	}
}

func intern(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}
