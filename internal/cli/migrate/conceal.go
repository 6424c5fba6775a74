package migrate

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skein-dev/skein/internal/model/template"
)

// unknownField matches what strict decoding says, which names a field and no value.
var unknownField = regexp.MustCompile(`unknown field "[^"]*"`)

// confidential reports whether an object's values must not be shown: it is a Secret, or an override policy, which may contain a Secret's.
func confidential(key template.Key) bool {
	return key.Group == "" && key.Kind == "Secret" || key.Group == policyKind.Group && strings.HasSuffix(key.Kind, "OverridePolicy")
}

// concealed returns the fleet's answer to a write of an object. If that is confidential, only the reason and the fields are left,
// since the server's words, or a webhook's, may quote it.
func concealed(key template.Key, err error) error {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || !confidential(key) {
		return err
	}
	status := refusal.Status()
	fields := unknownField.FindAllString(status.Message, -1)
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			if cause.Field != "" {
				fields = append(fields, cause.Field+": "+string(cause.Type))
			}
		}
	}
	text := cmp.Or(string(status.Reason), http.StatusText(int(status.Code)))
	if len(fields) > 0 {
		text += " (" + strings.Join(fields, ", ") + ")"
	}
	return errors.New(text + "; the full answer may quote its values, and `kubectl create --dry-run=server` shows it")
}
