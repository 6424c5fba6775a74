package admit

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/endpoints/request"
)

func TestADeepBodyIsRefusedBeforeItIsDecodedAndAnyOtherArrivesWhole(t *testing.T) {
	const asJSON, asYAML = "application/json", "application/apply-patch+yaml"
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	brackets := strings.Repeat("[", 9000)
	for name, tc := range map[string]struct {
		verb, subresource, contentType, body string
		refused                              bool
	}{
		"at the limit":               {"create", "", asJSON, nested(maxBodyNesting), false},
		"past it":                    {"create", "", asJSON, nested(maxBodyNesting + 1), true},
		"in a status":                {"update", "status", asJSON, nested(9000), true},
		"in an apply":                {"patch", "", asYAML, nested(9000), true},
		"in YAML's own syntax":       {"patch", "", asYAML, strings.Repeat("- ", 9000) + "a", true},
		"brackets in a string":       {"create", "", asJSON, `{"a": "` + brackets + `"}`, false},
		"brackets in a YAML string":  {"patch", "", asYAML, "{a: '" + brackets + "'}", false},
		"brackets in protobuf":       {"create", "", "application/vnd.kubernetes.protobuf", "k8s\x00" + brackets, false},
		"what is passed to a member": {"create", "proxy", asJSON, nested(9000), false},
	} {
		var arrived []byte
		handler := RefuseDeepBodies(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { arrived, _ = io.ReadAll(r.Body) }))
		ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{Verb: tc.verb, Subresource: tc.subresource})
		r, answer := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(tc.body)), httptest.NewRecorder()
		r.Header.Set("Content-Type", tc.contentType)
		handler.ServeHTTP(answer, r)
		switch {
		case !tc.refused && string(arrived) != tc.body:
			t.Errorf("%s: %d of %d bytes arrived, and the answer is %s", name, len(arrived), len(tc.body), answer.Body)
		case tc.refused && (arrived != nil || answer.Code != http.StatusBadRequest || !strings.Contains(answer.Body.String(), "more than 200 levels")):
			t.Errorf("%s: %d bytes arrived, and the answer is %d %s", name, len(arrived), answer.Code, answer.Body)
		}
	}
}
