//go:build upgrade

package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// resources returns what an endpoint stores, in every version that it serves.
func (f fleet) resources(t *testing.T, endpoint string) []schema.GroupVersionResource {
	t.Helper()
	_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(f.config(t, endpoint)).ServerGroupsAndResources()
	expect.NoError(t, err)
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch"}}, lists))
	expect.NoError(t, err)
	return slices.Collect(maps.Keys(resources))
}

// contents are all of a fleet's objects.
type contents map[schema.GroupVersionResource][]unstructured.Unstructured

// contents reads the fleet, and fails if it has no object of some kind.
func (f fleet) contents(t *testing.T) contents {
	t.Helper()
	client, all := dynamic.NewForConfigOrDie(f.config(t, "fleet")), contents{}
	for _, resource := range f.resources(t, "fleet") {
		list, err := client.Resource(resource).List(t.Context(), metav1.ListOptions{})
		expect.NoError(t, err)
		if all[resource] = list.Items; len(list.Items) == 0 {
			t.Errorf("the fleet has no %s: add one to testdata", resource)
		}
	}
	return all
}

// withdrawn reports whether the changelog says that a resource is no longer served.
func withdrawn(resource schema.GroupVersionResource) bool {
	return resource.GroupVersion().String() == "work.karmada.io/v1alpha1" && strings.HasSuffix(resource.Resource, "resourcebindings")
}

// wantWhole requires each object to have every field that it had. The controller must not have run in between.
func (f fleet) wantWhole(t *testing.T, before contents) {
	t.Helper()
	client, compared := dynamic.NewForConfigOrDie(f.config(t, "fleet")), 0
	for resource, objects := range before {
		if withdrawn(resource) {
			continue
		}
		list, err := client.Resource(resource).List(t.Context(), metav1.ListOptions{})
		expect.NoError(t, err)
		for _, old := range objects {
			name := fmt.Sprintf("%s %s/%s", resource.GroupResource(), old.GetNamespace(), old.GetName())
			i := slices.IndexFunc(list.Items, func(now unstructured.Unstructured) bool { return now.GetUID() == old.GetUID() })
			if i < 0 {
				t.Errorf("%s is gone", name)
				continue
			}
			if paths := lost("", lasting(old).Object, list.Items[i].Object); len(paths) > 0 {
				t.Errorf("%s has lost or changed %s", name, strings.Join(paths, ", "))
			}
			compared++
		}
	}
	t.Logf("Compared %d objects of %d resources.", compared, len(before))
}

// lasting leaves out what is written while the controller is stopped: the agent's reports, and a restore's hold.
func lasting(object unstructured.Unstructured) *unstructured.Unstructured {
	kept := object.DeepCopy()
	byAgent := object.GetNamespace() == "karmada-es-"+pullMember || object.GetName() == pullMember
	if byAgent || object.GetKind() == "Fleet" {
		for _, path := range [][]string{{"status"}, {"spec", "renewTime"}, {"metadata", "resourceVersion"}, {"metadata", "managedFields"}} {
			unstructured.RemoveNestedField(kept.Object, path...)
		}
	}
	return kept
}

// lost returns the paths at which a JSON value is missing or different. Only objects may have gained anything.
func lost(path string, before, after any) (paths []string) {
	switch before := before.(type) {
	case map[string]any:
		after, ok := after.(map[string]any)
		if !ok {
			return []string{path}
		}
		for _, key := range slices.Sorted(maps.Keys(before)) {
			paths = append(paths, lost(path+"."+key, before[key], after[key])...)
		}
	case []any:
		after, ok := after.([]any)
		if !ok || len(after) != len(before) {
			return []string{path}
		}
		for i := range before {
			paths = append(paths, lost(fmt.Sprintf("%s[%d]", path, i), before[i], after[i])...)
		}
	default:
		if before != after {
			return []string{path}
		}
	}
	return paths
}

func TestTheComparisonNoticesEachKindOfLoss(t *testing.T) {
	const before = `{a: {flag: false, none: {}}, list: [{b: 0}]}`
	for after, want := range map[string]string{
		`{a: {flag: false, none: {}, new: 1}, list: [{b: 0, new: 1}]}`: "",
		`{a: {none: {}}, list: [{b: 1}]}`:                              ".a.flag .list[0].b",
		`{a: {flag: false}, list: [{b: 0}, {b: 0}]}`:                   ".a.none .list",
		`{a: [], list: {}}`:                                            ".a .list",
	} {
		var old, now any
		expect.NoError(t, yaml.Unmarshal([]byte(before), &old))
		expect.NoError(t, yaml.Unmarshal([]byte(after), &now))
		if got := strings.Join(lost("", old, now), " "); got != want {
			t.Errorf("%s has lost %q, want %q", after, got, want)
		}
	}
}

// A place is where an object is in the members.
type place struct{ member, resource, namespace, name string }

// running has the UIDs of the members' pods and of Skein's copies, and of the revisions by which workloads begin to replace pods.
type running map[place]types.UID

var (
	podResources = []string{"pods", "replicasets", "controllerrevisions"}
	// steady are the namespaces in which no step of the test asks for another pod.
	steady = []string{"default", "saas", "shop"}
)

// running reads the members, in these namespaces and outside any.
func (f fleet) running(t *testing.T, namespaces ...string) running {
	t.Helper()
	found := running{}
	for _, member := range members {
		client := metadata.NewForConfigOrDie(f.config(t, member))
		for _, resource := range f.resources(t, member) {
			var options metav1.ListOptions
			if !slices.Contains(podResources, resource.Resource) {
				options.LabelSelector = "karmada.io/managed"
			}
			list, err := client.Resource(resource).List(t.Context(), options)
			expect.NoError(t, err)
			for _, object := range list.Items {
				if object.Namespace == "" || slices.Contains(namespaces, object.Namespace) {
					at := place{member, resource.Resource, object.Namespace, object.Name}
					found[at] = object.UID
					if object.DeletionTimestamp != nil { // It then equals neither what was there before, nor what has gone.
						found[at] += " being deleted"
					}
				}
			}
		}
	}
	return found
}

// wantUndisturbed requires that, in these namespaces and outside any, no pod or copy has been removed or made anew, and no pod added.
func (f fleet) wantUndisturbed(t *testing.T, before running, namespaces ...string) {
	t.Helper()
	now, pods := f.running(t, namespaces...), 0
	for at, uid := range before {
		if (at.namespace == "" || slices.Contains(namespaces, at.namespace)) && now[at] != uid {
			t.Errorf("%v was deleted or made anew", at)
		}
	}
	for at := range now {
		if _, existed := before[at]; !existed && slices.Contains(podResources, at.resource) {
			t.Errorf("%v is new", at)
		}
		if at.resource == "pods" {
			pods++
		}
	}
	t.Logf("Compared %d objects in the members, of which %d are pods.", len(now), pods)
}
