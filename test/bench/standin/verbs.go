package standin

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
)

var onlyMetadata = metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "PartialObjectMetadata"}

type list struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []*Object `json:"items"`
}

// call is one request for a resource.
type call struct {
	*request.RequestInfo
	member   *Member
	model    *model
	resource schema.GroupVersionResource
	// shown is the type in which the client wants objects.
	shown metav1.TypeMeta
	w     http.ResponseWriter
	r     *http.Request
}

func (c call) serve() error {
	var verb func() (*Object, error)
	switch {
	case c.Verb == "list":
		return c.list()
	case c.Verb == "watch":
		return c.watch()
	case c.Verb == "get":
		verb = c.get
	case c.Verb == "delete":
		verb = c.delete
	case c.Verb == "patch" && c.r.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType):
		verb = c.apply
	default:
		return apierrors.NewMethodNotSupported(c.resource.GroupResource(), c.Verb)
	}
	obj, err := verb()
	if err != nil {
		return err
	}
	return respond(c.w, http.StatusOK, c.show(obj))
}

func (c call) show(obj *Object) *Object {
	shown := *obj
	shown.TypeMeta = c.shown
	if c.shown == onlyMetadata {
		shown.Spec, shown.Status = nil, nil
	}
	return &shown
}

func (c call) covers(obj *Object) bool { return c.Namespace == "" || obj.Namespace == c.Namespace }

// stored returns the object that the request names, or nil. It needs the member's mutex.
func (c call) stored() *Object {
	key := types.NamespacedName{Namespace: c.Namespace, Name: c.Name}
	if c.Resource == "namespaces" { // Its path makes it seem to be in itself.
		key.Namespace = ""
	}
	return c.member.collection(c.resource.GroupResource()).objects[key]
}

func (c call) get() (*Object, error) {
	c.member.mu.Lock()
	defer c.member.mu.Unlock()
	if obj := c.stored(); obj != nil {
		return obj, nil
	}
	return nil, apierrors.NewNotFound(c.resource.GroupResource(), c.Name)
}

func (c call) delete() (*Object, error) {
	c.member.mu.Lock()
	defer c.member.mu.Unlock()
	obj := c.stored()
	if obj == nil {
		return nil, apierrors.NewNotFound(c.resource.GroupResource(), c.Name)
	}
	c.member.remove(c.resource.GroupResource(), obj)
	return obj, nil
}

// apply knows only one field manager, so the sent labels, annotations and spec replace the stored ones.
func (c call) apply() (*Object, error) {
	var next Object
	if err := json.NewDecoder(c.r.Body).Decode(&next); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	query := c.r.URL.Query()
	outcome, err := c.model.outcomeOf(c.r.Context(), c.Path, query.Get("fieldManager"), next)
	if err != nil {
		return nil, err
	}
	next.Spec, next.ManagedFields = outcome.Spec, outcome.ManagedFields

	c.member.mu.Lock()
	defer c.member.mu.Unlock()
	switch old := c.stored(); {
	case old == nil:
		next.UID, next.CreationTimestamp, next.Generation, next.Status = uuid.NewUUID(), metav1.Now(), 1, outcome.Status
	case next.ResourceVersion != "" && next.ResourceVersion != old.ResourceVersion, next.UID != "" && next.UID != old.UID:
		return nil, apierrors.NewConflict(c.resource.GroupResource(), c.Name, errors.New("the object has been modified"))
	case bytes.Equal(next.Spec, old.Spec) && maps.Equal(next.Labels, old.Labels) && maps.Equal(next.Annotations, old.Annotations):
		return old, nil
	default:
		next.UID, next.CreationTimestamp, next.Generation, next.Status = old.UID, old.CreationTimestamp, old.Generation+1, old.Status
	}
	if query.Has("dryRun") {
		return &next, nil
	}
	return c.member.store(c.resource.GroupResource(), &next), nil
}

func (c call) list() error {
	all := list{TypeMeta: c.shown, Items: []*Object{}}
	all.Kind += "List"
	c.member.mu.Lock()
	all.ResourceVersion = strconv.Itoa(c.member.version)
	objects := c.member.collection(c.resource.GroupResource()).since(0)
	c.member.mu.Unlock()
	for _, obj := range objects {
		if c.covers(obj) {
			all.Items = append(all.Items, c.show(obj))
		}
	}
	return respond(c.w, http.StatusOK, all)
}

func (c call) watch() error {
	w, err := c.subscribe()
	if err != nil {
		return err
	}
	defer c.unsubscribe(w)
	var timeout <-chan time.Time
	if seconds, err := strconv.Atoi(c.r.URL.Query().Get("timeoutSeconds")); err == nil {
		timeout = time.After(time.Duration(seconds) * time.Second)
	}
	c.w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	for encoder := json.NewEncoder(c.w); http.NewResponseController(c.w).Flush() == nil; {
		select {
		case <-w.wake:
		case <-timeout:
			return nil
		case <-c.r.Context().Done():
			return nil
		}
		c.member.mu.Lock()
		events, down := w.pending, c.member.down
		w.pending = nil
		c.member.mu.Unlock()
		if down {
			break
		}
		for _, e := range events {
			if e.Type == watch.Bookmark || c.covers(e.Object) {
				_ = encoder.Encode(event{e.Type, c.show(e.Object)}) // The next flush fails too.
			}
		}
	}
	return nil
}

func (c call) subscribe() (*watcher, error) {
	query := c.r.URL.Query()
	from, _ := strconv.Atoi(query.Get("resourceVersion"))
	streamsList := query.Get("sendInitialEvents") == "true"
	c.member.mu.Lock()
	defer c.member.mu.Unlock()
	objects := c.member.collection(c.resource.GroupResource())
	if streamsList {
		from = 0
	} else if from > 0 && from < objects.lastDeletion {
		return nil, apierrors.NewResourceExpired("an object has been deleted since that resourceVersion")
	}
	w := &watcher{wake: make(chan struct{}, 1)}
	for _, obj := range objects.since(from) {
		w.notify(event{watch.Added, obj})
	}
	if streamsList {
		w.notify(event{watch.Bookmark, &Object{ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: strconv.Itoa(c.member.version), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
		}}})
	}
	objects.watchers = append(objects.watchers, w)
	return w, nil
}

func (c call) unsubscribe(w *watcher) {
	c.member.mu.Lock()
	defer c.member.mu.Unlock()
	objects := c.member.collection(c.resource.GroupResource())
	objects.watchers = slices.DeleteFunc(objects.watchers, func(other *watcher) bool { return other == w })
}
