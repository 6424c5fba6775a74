package member

import (
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"unique"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// A CachedCopy is one of Skein's objects in a member. It is kept as JSON, since nested maps take several times the memory.
type CachedCopy struct {
	// ObjectMeta has only the name, namespace, UID, resourceVersion and deletionTimestamp.
	metav1.ObjectMeta
	// Work is what the object's annotations name as its Work.
	Work types.NamespacedName

	// own is the JSON of the metadata and the status. content is that of the rest, which most members' copies of a template share.
	own     string
	content unique.Handle[string]

	mu sync.Mutex
	// decoded saves decoding the object for the pass that follows its event, and lasts until the next garbage collection.
	decoded weak.Pointer[unstructured.Unstructured]
}

func newCachedCopy(obj *unstructured.Unstructured) *CachedCopy {
	obj.SetManagedFields(nil)
	own, content := map[string]any{}, maps.Clone(obj.Object)
	for _, name := range []string{"metadata", "status"} {
		if value, has := content[name]; has {
			own[name] = value
			delete(content, name)
		}
	}
	annotations := obj.GetAnnotations()
	return &CachedCopy{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(), DeletionTimestamp: obj.GetDeletionTimestamp(),
		},
		Work: types.NamespacedName{Namespace: annotations[workv1alpha2.WorkNamespaceAnnotation], Name: annotations[workv1alpha2.WorkNameAnnotation]},
		own:  encode(own), content: unique.Make(encode(content)), decoded: weak.Make(obj),
	}
}

func encode(fields map[string]any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(fields) // What was decoded from JSON always encodes.
	return text.String()
}

// SameAs implements informer.Comparer.
func (c *CachedCopy) SameAs(other metav1.Object) bool {
	o, ok := other.(*CachedCopy)
	return ok && c.own == o.own && c.content == o.content
}

// Object returns the whole object without its managed fields, or nil if c is nil. It is shared, and must not be changed.
func (c *CachedCopy) Object() *unstructured.Unstructured {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	obj := c.decoded.Value()
	if obj == nil {
		obj = &unstructured.Unstructured{}
		for _, part := range []string{c.own, c.content.Value()} {
			_ = utiljson.Unmarshal([]byte(part), &obj.Object) // It adds to the map what encode wrote.
		}
		c.decoded = weak.Make(obj)
	}
	return obj
}
