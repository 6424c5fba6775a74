package templatecache

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/template"
)

// Read returns a template from its server, and so with its managed fields. It is nil if there is none.
func (s *Cache) Read(ctx context.Context, t *template.Template) (*unstructured.Unstructured, error) {
	if t.OnHost {
		return s.host.fetch(ctx, t.Key())
	}
	return s.fleet.fetch(ctx, t.Key())
}
