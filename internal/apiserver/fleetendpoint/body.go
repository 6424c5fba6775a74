package fleetendpoint

import (
	"bytes"
	"context"
	"io"
	"mime"
	"net/http"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/skein-dev/skein/internal/apiserver/authz"
)

// body is a write of a template as the client sent it. Admission is otherwise given only the result, with its defaults.
type body struct {
	method, mediaType, userAgent string
	// manager is the field manager that the request names, as every apply does.
	manager string
	// content is complete once the handler has read the request, which is before admission runs. It stays empty for an apply.
	content bytes.Buffer
}

func (b *body) isApply() bool { return b.mediaType == string(types.ApplyYAMLPatchType) }

type bodyKey struct{}

// bodyOf returns nil unless the request writes a template itself, as opposed to a subresource.
func bodyOf(ctx context.Context) *body {
	b, _ := ctx.Value(bodyKey{}).(*body)
	return b
}

type readCloser struct {
	io.Reader
	io.Closer
}

func keepBody(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, ok := request.RequestInfoFrom(r.Context())
		writes := ok && (info.Verb == "create" || info.Verb == "update" || info.Verb == "patch")
		if writes && info.Subresource == "" && authz.IsTemplate(info.APIGroup) && info.Resource != "events" {
			b := &body{method: r.Method, userAgent: r.UserAgent(), manager: r.URL.Query().Get("fieldManager")}
			b.mediaType, _, _ = mime.ParseMediaType(r.Header.Get("Content-Type"))
			r = r.WithContext(context.WithValue(r.Context(), bodyKey{}, b))
			if !b.isApply() {
				r.Body = readCloser{io.TeeReader(r.Body, &b.content), r.Body}
			}
		}
		next.ServeHTTP(w, r)
	})
}
