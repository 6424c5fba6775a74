package templatecache

import (
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/render"
)

// knownRevision is the revision of one stored version of a template.
type knownRevision struct{ apiVersion, resourceVersion, revision string }

// Revision is render.Revision for a template from this cache. It hashes each stored version once.
func (s *Cache) Revision(t *template.Template) string {
	uid, now := t.GetUID(), knownRevision{apiVersion: t.GetAPIVersion(), resourceVersion: t.GetResourceVersion()}
	if stored, found := s.revisions.Load(uid); found {
		if known := stored.(knownRevision); known.apiVersion == now.apiVersion && known.resourceVersion == now.resourceVersion {
			return known.revision
		}
	}
	now.revision = render.Revision(t.Unstructured)
	s.revisions.Store(uid, now)
	return now.revision
}
