package hubcache

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// A deleted template has a stand-in for as long as a rollout keeps it in some cluster. To the scheduler it is a template like any
// other, so its copies go on following failover and placement. Stand-ins are worked out from snapshots and policies alone, so one
// is there from the moment of the deletion, and after a restart.

// InterpretWith gives the hub the interpreters with which it sets the replicas of stand-ins. Call it before Start.
func (h *Hub) InterpretWith(ctx context.Context, kinds interpreter.Finder) {
	h.newStandIn = func(newest fleetv1alpha1.Snapshot, replicas *int32) (*template.Template, error) {
		source := newest.GetSpec().Source
		return rollout.StandIn(ctx, newest, kinds.For(schema.FromAPIVersionAndKind(source.APIVersion, source.Kind)), replicas)
	}
}

// get is Templates.Get, together with what rollouts know of the template.
func (h *Hub) get(key template.Key, onHost bool) (*template.Template, error) {
	t, err := h.Templates.Get(key, onHost)
	if err != nil || onHost || t != nil && t.OnHost {
		return t, err
	}
	keepers := h.Keepers(key)
	switch {
	case t != nil:
		t.Staged = len(keepers) > 0
		return t, nil
	case len(keepers) == 0:
		return nil, nil
	}
	if namespace := h.Namespaces.Get("", key.Namespace); key.Namespace != "" && (namespace == nil || namespace.DeletionTimestamp != nil) {
		return nil, nil // Removing a namespace waits for nothing.
	}
	history, status := h.History(keepers[0], key), keepers[0].GetStatus()
	if !history.Lingers(status) {
		return nil, nil
	}
	if t, err = h.standIn(history.At(status.Revision, "")); err != nil {
		return nil, err
	}
	marked := *t
	marked.Unstructured = h.Templates.Marked(t.Unstructured)
	return &marked, nil
}

func (h *Hub) standIn(newest fleetv1alpha1.Snapshot) (*template.Template, error) {
	if known, found := h.standIns.Load(newest.GetUID()); found {
		return known.(*template.Template), nil
	}
	var replicas *int32
	if b := h.Binding(rollout.SourceOf(newest)); b != nil && b.GetSpec().Placement != nil && !bindingmeta.RecordOf(b).OnHost {
		replicas = &b.GetSpec().Replicas
	}
	t, err := h.newStandIn(newest, replicas)
	if err != nil {
		return nil, err
	}
	h.standIns.Store(newest.GetUID(), t)
	return t, nil
}

// list is Templates.List, together with the stand-ins.
func (h *Hub) list(kind schema.GroupKind, namespace string) []*template.Template {
	return append(h.Templates.List(kind, namespace), h.listStandIns(kind, namespace)...)
}

func (h *Hub) listStandIns(kind schema.GroupKind, namespace string) (found []*template.Template) {
	recorded := sets.New[template.Key]()
	for _, s := range h.Snapshots.ByIndex(byKind, kind.String()) {
		if namespace == "" || s.GetNamespace() == namespace {
			recorded.Insert(rollout.SourceOf(s))
		}
	}
	for key := range recorded {
		if live, _ := h.Templates.Get(key, false); live != nil {
			continue
		}
		if t, _ := h.get(key, false); t != nil {
			found = append(found, t)
		}
	}
	return found
}
