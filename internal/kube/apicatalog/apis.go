package apicatalog

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Resource is one version of a kind that a server serves.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// Stored is true of objects that can be listed, watched and deleted, unlike reviews and metrics.
	Stored bool
}

// GroupVersionKind names the resource's objects.
func (r Resource) GroupVersionKind() schema.GroupVersionKind {
	return r.GroupVersion().WithKind(r.Kind)
}

// APIs is what a server served at one moment. A nil *APIs knows nothing.
type APIs struct {
	// versions has each kind's preferred version first.
	versions map[schema.GroupKind][]Resource
	// silent is the set of groups that the server lists but could not describe.
	silent sets.Set[string]
}

// NewAPIs indexes the result of discovery.
func NewAPIs(groups []*metav1.APIGroup, lists []*metav1.APIResourceList, failed map[schema.GroupVersion]error) *APIs {
	apis := &APIs{versions: map[schema.GroupKind][]Resource{}, silent: sets.New[string]()}
	for version := range failed {
		apis.silent.Insert(version.Group)
	}
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, version := range group.Versions { // in order of preference
			for _, r := range resources[version.GroupVersion] {
				if strings.Contains(r.Name, "/") {
					continue
				}
				kind := schema.GroupKind{Group: group.Name, Kind: r.Kind}
				apis.versions[kind] = append(apis.versions[kind], Resource{
					GroupVersionResource: schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: r.Name},
					Kind:                 r.Kind,
					Namespaced:           r.Namespaced,
					Stored:               sets.New(r.Verbs...).HasAll("list", "watch", "delete"),
				})
			}
		}
	}
	return apis
}

// Complete reports whether every group answered.
func (a *APIs) Complete() bool { return a != nil && a.silent.Len() == 0 }

// Knows reports whether discovery of group did not fail. If so, a kind of that group that Find does not return is really not
// served.
func (a *APIs) Knows(group string) bool { return a != nil && !a.silent.Has(group) }

// Find returns a kind in the given version, or in its preferred one if none is given.
func (a *APIs) Find(kind schema.GroupVersionKind) (Resource, bool) {
	if a != nil {
		for _, r := range a.versions[kind.GroupKind()] {
			if kind.Version == "" || kind.Version == r.Version {
				return r, true
			}
		}
	}
	return Resource{}, false
}

// All returns every version of every kind, sorted.
func (a *APIs) All() []Resource {
	var all []Resource
	for _, versions := range a.versions {
		all = append(all, versions...)
	}
	slices.SortFunc(all, func(x, y Resource) int {
		return cmp.Or(cmp.Compare(x.Group, y.Group), cmp.Compare(x.Version, y.Version), cmp.Compare(x.Resource, y.Resource))
	})
	return all
}

// Preferred returns every kind once, sorted.
func (a *APIs) Preferred() []Resource {
	return slices.DeleteFunc(a.All(), func(r Resource) bool { return a.versions[r.GroupVersionKind().GroupKind()][0] != r })
}
