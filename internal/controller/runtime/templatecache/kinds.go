package templatecache

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/model/template"
)

// Served returns the kinds that the fleet stores, and whether that list is sure to be whole. It starts no watch.
func (s *Cache) Served() (kinds []apicatalog.Resource, complete bool) {
	served := s.served.Load()
	if served == nil {
		return nil, false
	}
	return served.kinds, served.complete
}

// OnServed calls f when what Served returns may have changed.
func (s *Cache) OnServed(f func()) { s.onServed.Add(f) }

// ListInFleet is List without the host's objects. It starts no watch of the host.
func (s *Cache) ListInFleet(kind schema.GroupKind, namespace string) []*template.Template {
	var found []*template.Template
	for _, obj := range s.fleet.list(kind, namespace) {
		found = append(found, &template.Template{Unstructured: s.Marked(obj)})
	}
	return found
}

type servedKinds struct {
	kinds    []apicatalog.Resource
	complete bool
}

func (s *Cache) fleetAPIsChanged() {
	s.fleet.apisChanged()
	apis := s.fleet.catalog.APIs()
	served := &servedKinds{complete: apis.Complete()}
	for _, resource := range apis.Preferred() {
		if resource.Stored {
			served.kinds = append(served.kinds, resource)
		}
	}
	s.served.Store(served)
	for handle := range s.onServed.All {
		handle()
	}
}
