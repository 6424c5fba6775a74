package fakehub

import (
	"encoding/json"
	"errors"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// store never changes an object that it has stored.
type store struct {
	mu      sync.Mutex
	objects map[string]*unstructured.Unstructured
	// history has every change. Its length is the resource version.
	history []change
	// changed is closed and replaced by each change.
	changed chan struct{}
}

type change struct {
	old, new *unstructured.Unstructured
	deleted  bool
}

func newStore() store {
	// The first entry keeps the version from being 0, which means any version.
	return store{objects: map[string]*unstructured.Unstructured{}, history: []change{{}}, changed: make(chan struct{})}
}

func (c call) key() string { return path.Join(c.kind, c.Namespace, c.Name) }

func (c call) conflict() error {
	return apierrors.NewConflict(schema.GroupResource{Resource: c.plural}, c.Name, errors.New("the object has been modified"))
}

func (s *store) list(c call) (found []*unstructured.Unstructured) {
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if c.selects(s.objects[key]) {
			found = append(found, s.objects[key])
		}
	}
	return found
}

func (s *store) handle(c call) (map[string]any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, resource := s.objects[c.key()], schema.GroupResource{Resource: c.plural}
	applies := c.http.Header.Get("Content-Type") == string(types.ApplyPatchType)
	switch {
	case c.Verb == "list":
		list, items := c.form("List"), []any{}
		for _, obj := range s.list(c) {
			items = append(items, c.present(obj))
		}
		list["items"], list["metadata"] = items, metav1.ListMeta{ResourceVersion: strconv.Itoa(len(s.history))}
		return list, nil
	case c.Verb == "create" && old != nil:
		return nil, apierrors.NewAlreadyExists(resource, c.Name)
	case c.Verb != "create" && !applies && old == nil, c.subresource == "scale" && c.kind != "Gadget":
		return nil, apierrors.NewNotFound(resource, c.Name)
	case c.subresource == "scale":
		return s.scale(c, old)
	case c.Verb == "get":
		return c.present(old), nil
	case c.Verb == "delete":
		return s.delete(c, old)
	}
	body := []byte(c.Body)
	if c.Verb == "patch" && !applies {
		stored, err1 := json.Marshal(old)
		patched, err2 := jsonpatch.MergePatch(stored, body)
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		body = patched
	}
	obj := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(body, &obj.Object); err != nil {
		return nil, err
	}
	if applies && old != nil {
		obj.SetFinalizers(old.GetFinalizers())
	}
	return s.write(c, old, obj)
}

// write stores a new object with its status. Of one that exists it changes either the status or the rest.
func (s *store) write(c call, old, obj *unstructured.Unstructured) (map[string]any, error) {
	obj.SetAPIVersion(c.groupVersion)
	obj.SetKind(c.kind)
	obj.SetNamespace(c.Namespace)
	if old == nil {
		obj.SetUID(uuid.NewUUID())
		obj.SetCreationTimestamp(metav1.Now())
		obj.SetGeneration(1)
		return s.commit(c, nil, obj), nil
	}
	if version := obj.GetResourceVersion(); version != "" && version != old.GetResourceVersion() {
		return nil, c.conflict()
	}
	status := old.Object["status"]
	if c.subresource == "status" {
		status, obj = obj.Object["status"], old.DeepCopy()
	}
	if obj.Object["status"] = status; status == nil {
		delete(obj.Object, "status")
	}
	obj.SetUID(old.GetUID())
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	obj.SetDeletionTimestamp(old.GetDeletionTimestamp())
	obj.SetResourceVersion(old.GetResourceVersion())
	obj.SetGeneration(old.GetGeneration())
	if !reflect.DeepEqual(obj.Object["spec"], old.Object["spec"]) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	if reflect.DeepEqual(obj, old) {
		return c.present(old), nil
	}
	return s.commit(c, old, obj), nil
}

func (s *store) delete(c call, old *unstructured.Unstructured) (map[string]any, error) {
	var options metav1.DeleteOptions
	if err := json.Unmarshal([]byte(c.Body), &options); err != nil {
		return nil, err
	}
	if p := options.Preconditions; p != nil && (p.UID != nil && *p.UID != old.GetUID() || p.ResourceVersion != nil && *p.ResourceVersion != old.GetResourceVersion()) {
		return nil, c.conflict()
	}
	if old.GetDeletionTimestamp() != nil {
		return c.present(old), nil
	}
	obj := old.DeepCopy()
	obj.SetDeletionTimestamp(new(metav1.Now()))
	obj.SetGeneration(old.GetGeneration() + 1)
	return s.commit(c, old, obj), nil
}

func (s *store) scale(c call, gadget *unstructured.Unstructured) (map[string]any, error) {
	size, _, _ := unstructured.NestedInt64(gadget.Object, "spec", "size")
	if c.Verb != "get" {
		var scale struct{ Spec struct{ Replicas int64 } }
		if err := json.Unmarshal([]byte(c.Body), &scale); err != nil {
			return nil, err
		}
		scaled := gadget.DeepCopy()
		size, scaled.Object["spec"] = scale.Spec.Replicas, map[string]any{"size": scale.Spec.Replicas}
		s.commit(c, gadget, scaled)
		gadget = scaled
	}
	return map[string]any{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": gadget.Object["metadata"], "spec": map[string]any{"replicas": size}}, nil
}

// commit stores obj, or removes it if it is being deleted and has no finalizer. A namespace also has them in its spec.
func (s *store) commit(c call, old, obj *unstructured.Unstructured) map[string]any {
	inSpec, _, _ := unstructured.NestedStringSlice(obj.Object, "spec", "finalizers")
	deleted := obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers())+len(inSpec) == 0
	s.history = append(s.history, change{old, obj, deleted})
	obj.SetResourceVersion(strconv.Itoa(len(s.history)))
	if s.objects[c.key()] = obj; deleted {
		delete(s.objects, c.key())
	}
	close(s.changed)
	s.changed = make(chan struct{})
	return c.present(obj)
}
