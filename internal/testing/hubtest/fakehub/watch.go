package fakehub

import (
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

// selects reports whether a list or a watch includes an object, which may be nil.
func (c call) selects(obj *unstructured.Unstructured) bool {
	if obj == nil || obj.GetKind() != c.kind || c.Namespace != "" && obj.GetNamespace() != c.Namespace {
		return false
	}
	byLabels, err1 := labels.Parse(c.http.URL.Query().Get("labelSelector"))
	byFields, err2 := fields.ParseSelector(c.http.URL.Query().Get("fieldSelector"))
	return err1 == nil && err2 == nil && byLabels.Matches(labels.Set(obj.GetLabels())) && byFields.Matches(fields.Set{metav1.ObjectNameField: obj.GetName()})
}

// form returns a kind as the client wants it: as it is, or as metadata.
func (c call) form(suffix string) map[string]any {
	if strings.Contains(c.http.Header.Get("Accept"), "as=PartialObjectMetadata") {
		return map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata" + suffix}
	}
	return map[string]any{"apiVersion": c.groupVersion, "kind": c.kind + suffix}
}

func (c call) present(obj *unstructured.Unstructured) map[string]any {
	presented := maps.Clone(obj.Object)
	maps.Copy(presented, c.form(""))
	return presented
}

func (s *Server) watch(w http.ResponseWriter, c call) {
	send := func(kind watch.EventType, obj *unstructured.Unstructured) {
		_ = json.NewEncoder(w).Encode(map[string]any{"type": kind, "object": c.present(obj)}) // the client may have left
	}
	query := c.http.URL.Query()
	sent, _ := strconv.Atoi(query.Get("resourceVersion"))
	if query.Get("sendInitialEvents") == "true" {
		s.mu.Lock()
		initial := s.list(c)
		sent = len(s.history)
		s.mu.Unlock()
		for _, obj := range initial {
			send(watch.Added, obj)
		}
		bookmark := &unstructured.Unstructured{}
		bookmark.SetResourceVersion(strconv.Itoa(sent))
		bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		send(watch.Bookmark, bookmark)
	}
	for {
		s.mu.Lock()
		changes, next := s.history[sent:], s.changed
		s.mu.Unlock()
		if s.intercept(c) != 0 {
			return
		}
		for _, change := range changes {
			switch was, is := c.selects(change.old), c.selects(change.new) && !change.deleted; {
			case was && is:
				send(watch.Modified, change.new)
			case is:
				send(watch.Added, change.new)
			case was:
				send(watch.Deleted, change.new)
			}
		}
		sent += len(changes)
		w.(http.Flusher).Flush()
		select {
		case <-next:
		case <-c.http.Context().Done():
			return
		}
	}
}
