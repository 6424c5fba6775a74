package hubtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
)

// Write is a request of the controllers' to change something. A dry run is none.
type Write struct {
	// Target is Fleet, Host or a member's name.
	Target string
	// Verb is create, update, patch, apply, delete or deletecollection. Copies are made and changed by apply.
	Verb string
	// Resource is plural and without its group. A subresource follows it, as in works/status.
	Resource        string
	Namespace, Name string
	// Body is in JSON.
	Body string
	// Code is the status of the answer, or 0 while there is none.
	Code int
	// Sequence is its place among all writes, in the order in which they were passed on to their servers.
	Sequence int
}

func (w Write) String() string {
	return fmt.Sprintf("%4d %s: %s %s %s: %d", w.Sequence, w.Target, w.Verb, w.Resource, path.Join(w.Namespace, w.Name), w.Code)
}

// Writes print one to a line.
type Writes []Write

func (ws Writes) String() string {
	var lines strings.Builder
	for _, w := range ws {
		fmt.Fprintln(&lines, w)
	}
	return lines.String()
}

// Match chooses writes. A field that is left out matches all.
type Match struct {
	Target, Verb, Resource, Namespace, Name string
	// If must not call the hub.
	If func(Write) bool
}

func (m Match) matches(w Write) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(m.Target, w.Target) && is(m.Verb, w.Verb) && is(m.Resource, w.Resource) && is(m.Namespace, w.Namespace) && is(m.Name, w.Name) &&
		(m.If == nil || m.If(w))
}

func (m Match) String() string {
	return fmt.Sprintf("%s: %s %s %s/%s", cmp.Or(m.Target, "*"), cmp.Or(m.Verb, "*"), cmp.Or(m.Resource, "*"), cmp.Or(m.Namespace, "*"), cmp.Or(m.Name, "*"))
}

// Writes returns, in order, the matching writes that have been passed on to a server, whatever it answered.
func (h *Hub) Writes(m Match) Writes {
	h.tap.mu.Lock()
	all := slices.Clone(h.tap.writes)
	h.tap.mu.Unlock()
	return slices.DeleteFunc(all, func(w Write) bool { return !m.matches(w) })
}

// AwaitWrite returns the first matching write that has succeeded, and waits if there is none yet.
func (h *Hub) AwaitWrite(m Match) (first Write) {
	h.t.Helper()
	h.Eventually("the controllers have written "+m.String(), func() bool {
		for _, first = range h.Writes(m) {
			if first.Code >= http.StatusOK && first.Code < http.StatusMultipleChoices {
				return true
			}
		}
		return false
	})
	return first
}

func newWrite(target string, info *request.RequestInfo, contentType string, body []byte) (w Write, err error) {
	w = Write{Target: target, Verb: info.Verb, Resource: path.Join(info.Resource, info.Subresource), Namespace: info.Namespace, Name: info.Name}
	if info.Resource == "namespaces" {
		w.Namespace = ""
	}
	switch contentType {
	case string(types.ApplyPatchType):
		w.Verb = "apply"
	case runtime.ContentTypeProtobuf:
		obj, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		if err != nil {
			return w, err
		}
		if body, err = json.Marshal(obj); err != nil {
			return w, err
		}
	}
	w.Body = string(body)
	if w.Verb == "create" {
		var obj metav1.PartialObjectMetadata
		err = json.Unmarshal(body, &obj)
		w.Name = cmp.Or(w.Name, obj.Name)
	}
	return w, err
}
