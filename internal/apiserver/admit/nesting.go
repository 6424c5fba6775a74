package admit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/validation/check"
)

// maxBodyNesting is above all that admission accepts: a template within a Work, and the managed fields of either.
const maxBodyNesting = 3 * check.MaxNesting

// RefuseDeepBodies answers 400 to a write whose body nests far too deep. Admission would refuse it too, but only after the field
// manager has spent time in the square of its depth. It belongs after authorization.
func RefuseDeepBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context())
		if !slices.Contains([]string{"create", "update", "patch"}, info.Verb) || !slices.Contains([]string{"", "status", "scale", "finalize"}, info.Subresource) {
			next.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(io.LimitReader(r.Body, MaxRequestBytes+1)) // The handler refuses one that is longer.
		if err == nil && len(body) <= MaxRequestBytes && nestsTooDeep(body, r.Header.Get("Content-Type")) {
			err = fmt.Errorf("the request's body nests more than %d levels deep: flatten it, or keep the deep part in a string", check.MaxNesting)
		}
		if err != nil {
			responsewriters.WriteRawJSON(http.StatusBadRequest, responsewriters.ErrorToAPIStatus(apierrors.NewBadRequest(err.Error())), w)
			return
		}
		r = r.WithContext(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// nestsTooDeep is false for a body that is neither JSON nor YAML, which is left to the handler.
func nestsTooDeep(body []byte, contentType string) bool {
	if strings.Contains(contentType, "yaml") && !json.Valid(body) {
		body, _ = yaml.YAMLToJSON(body)
	}
	return check.Nesting(nil, body, maxBodyNesting) != nil && json.Valid(body)
}
