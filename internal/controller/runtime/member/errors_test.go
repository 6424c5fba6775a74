package member

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
)

func TestAMembersRefusalOfASecretNamesTheFieldButNotItsValue(t *testing.T) {
	refusal := apierrors.NewInvalid(schema.GroupKind{}, "db", field.ErrorList{field.Invalid(field.NewPath("data", "password"), "hunter2", "too short")})
	for kind, quotes := range map[string]bool{"Secret": false, "ConfigMap": true} {
		err := redactSecret(Ref{Resource: apicatalog.Resource{Kind: kind}, Namespace: "shop", Name: "db"}, refusal)
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "data.password") || strings.Contains(err.Error(), "hunter2") != quotes {
			t.Errorf("%s: %v", kind, err)
		}
	}
}

func TestOnlyARefusalThatNamesImmutableFieldsCountsAsOne(t *testing.T) {
	spec := field.NewPath("spec")
	immutable := field.Invalid(spec, "hunter2", "field is immutable")
	invalid := func(errs ...*field.Error) error { return apierrors.NewInvalid(schema.GroupKind{}, "a", errs) }
	frozen := apierrors.NewInvalid(schema.GroupKind{}, "a", nil)
	frozen.ErrStatus.Details.Causes = []metav1.StatusCause{{Message: "ValidatingAdmissionPolicy 'freeze' denied request: may not change in December"}}
	for err, want := range map[error]bool{
		invalid(immutable): true,
		invalid(field.Forbidden(spec, "updates to statefulset spec for fields other than 'replicas' are forbidden")): true,
		redactSecret(Ref{Resource: apicatalog.Resource{Kind: "Secret"}}, invalid(immutable)):                         true,
		invalid(immutable, field.NotFound(spec, "a")):                                                                false,
		frozen: false,
	} {
		if got := namesOnlyImmutableFields(err); got != want {
			t.Errorf("got %t for %v", got, err)
		}
	}
}
