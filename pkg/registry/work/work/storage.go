// Package work stores Works.
// It reads no other object, and never shows more of a manifest than its kind.
package work

import (
	"cmp"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/skein-dev/skein/internal/model/workmeta"
	workvalidation "github.com/skein-dev/skein/internal/validation/work"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type work = *workv1alpha1.Work

var rules = store.Rules[work, workv1alpha1.WorkSpec, workv1alpha1.WorkStatus]{
	Spec:           func(w work) *workv1alpha1.WorkSpec { return &w.Spec },
	Status:         func(w work) *workv1alpha1.WorkStatus { return &w.Status },
	MachineWritten: true,
	Compact:        workmeta.Intern,
	Validate:       workvalidation.ValidateWork,
	ValidateStatus: workvalidation.ValidateWorkStatus,
	Columns: []store.Column[work]{
		store.Text("Workload-Kind", "The kinds of the Work's objects.", manifestKinds),
		store.Text("Applied", "Whether the member has every object, as the Work has it now.", applied),
		store.Age[work](),
	},
}

func applied(w work) string {
	switch delivery := workmeta.DeliveryOf(w); {
	case delivery.Applied():
		return string(metav1.ConditionTrue)
	case delivery.Refused():
		return string(metav1.ConditionFalse)
	}
	return string(metav1.ConditionUnknown)
}

func manifestKinds(w work) string {
	var kinds []string
	for _, manifest := range w.Spec.Workload.Manifests {
		var header metav1.TypeMeta
		if json.Unmarshal(manifest.Raw, &header) == nil {
			kinds = append(kinds, header.Kind)
		}
	}
	return cmp.Or(strings.Join(kinds, ","), store.Empty)
}

// NewStorage returns the storage of Works, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	works, err := store.New(scheme, getter, &workv1alpha1.Work{}, &workv1alpha1.WorkList{}, store.Names{
		Plural:     workv1alpha1.Resource("works"),
		Singular:   "work",
		Short:      []string{"wk"},
		Categories: []string{store.Category},
		Namespaced: true,
	}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(works), nil
}
