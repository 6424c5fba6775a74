package migrate

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/model/template"
)

func TestARefusalQuotesNoValueOfASecretOrAnOverride(t *testing.T) {
	for want, refusal := range map[string]error{
		"Invalid (spec.a: FieldValueInvalid)": apierrors.NewInvalid(schema.GroupKind{}, "o", field.ErrorList{field.Invalid(field.NewPath("spec", "a"), "hunter2", "not hunter2")}),
		`BadRequest (unknown field "spec.b")`: apierrors.NewBadRequest(`hunter2: strict decoding error: unknown field "spec.b"`),
		"Forbidden;":                          apierrors.NewForbidden(schema.GroupResource{}, "o", errors.New("a webhook dislikes hunter2")),
		"InternalError;":                      apierrors.NewInternalError(errors.New("hunter2")),
	} {
		for _, key := range []template.Key{{Kind: "Secret"}, {Group: policyKind.Group, Kind: "OverridePolicy"}, {Group: policyKind.Group, Kind: "ClusterOverridePolicy"}} {
			if got := concealed(key, refusal).Error(); !strings.HasPrefix(got, want) || strings.Contains(got, "hunter2") {
				t.Errorf("%s: got %q, want %q", key.Kind, got, want)
			}
		}
		if got := concealed(template.Key{Kind: "ConfigMap"}, refusal); !errors.Is(got, refusal) {
			t.Errorf("a ConfigMap's refusal became %q", got)
		}
	}
}
