package robustness

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A life is one object in a member, from its creation to its deletion. One that is deleted and made again has two.
type life struct {
	place
	// object is the last state seen.
	object client.Object
	// changes has the first state seen, and each later one with another content.
	changes []change
	// ended is when the object was first seen deleted or terminating, and zero until then.
	ended time.Time
	// made and deleted are the member's revisions at the two ends, which order the events of all kinds.
	// They are zero for an event that a list showed, and once the member's store has gone back.
	made, deleted uint64
	// rewound marks an object that a member had after its store went back, and lost one that it no longer had.
	rewound, lost bool
}

type change struct {
	seen    time.Time
	content string
	// rewind marks a change that came from the member's store going back.
	rewind bool
}

// born is no later than the object's creation.
func (l life) born() time.Time { return l.object.GetCreationTimestamp().Time }

// seen is no earlier than the object's creation.
func (l life) seen() time.Time { return l.changes[0].seen }

func (l life) alive() bool { return l.ended.IsZero() }

// A witness records the lives of the objects in one namespace of one member.
type witness struct {
	member, namespace string
	client            client.WithWatch
	stop              func()

	mu    sync.Mutex
	lives []*life
	// latest has the newest life of each UID. A UID has several only if the store went back to before its deletion.
	latest map[types.UID]*life
}

func newWitness(member, namespace string, c client.WithWatch) *witness {
	return &witness{member: member, namespace: namespace, client: c, latest: map[types.UID]*life{}, stop: func() {}}
}

// start follows the member until stop. If its store has just gone back, saved is when the copy of it was begun.
func (w *witness) start(ctx context.Context, saved time.Time) {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	for _, kind := range memberKinds {
		following.Go(func() { w.follow(ctx, kind, saved) })
	}
	w.stop = func() {
		cancel()
		following.Wait()
	}
}

// follow lists and watches one kind. Whenever the watch ends it lists again, so no deletion hides in an outage.
func (w *witness) follow(ctx context.Context, kind string, saved time.Time) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		items := blankList(kind)
		if w.client.List(ctx, items, client.InNamespace(w.namespace)) != nil {
			return // the member is down
		}
		w.listed(kind, itemsOf(items), saved)
		saved = time.Time{}
		from := &client.ListOptions{Namespace: w.namespace, Raw: &metav1.ListOptions{ResourceVersion: items.GetResourceVersion()}}
		events, err := w.client.Watch(ctx, blankList(kind), from)
		if err != nil {
			return
		}
		defer events.Stop()
		for event := range events.ResultChan() {
			if event.Type == watch.Error {
				return
			}
			w.watched(event.Type, event.Object.(client.Object))
		}
	}, pollInterval)
}

func (w *witness) watched(event watch.EventType, obj client.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	revision, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64) // zero means unknown
	l := w.see(obj, false)
	if event == watch.Added {
		l.made = revision
	}
	if l.alive() && (event == watch.Deleted || obj.GetDeletionTimestamp() != nil) {
		l.ended, l.deleted = time.Now(), revision
	}
}

func (w *witness) listed(kind string, objects []client.Object, saved time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rewind, present := !saved.IsZero(), sets.New[types.UID]()
	for _, obj := range objects {
		if obj.GetDeletionTimestamp() != nil {
			w.see(obj, rewind)
			continue
		}
		if old := w.latest[obj.GetUID()]; old != nil && !old.alive() {
			delete(w.latest, obj.GetUID())
		}
		present.Insert(obj.GetUID())
		l := w.see(obj, rewind)
		l.rewound = l.rewound || rewind
	}
	for _, l := range w.lives {
		if l.kind != kind {
			continue
		}
		if rewind {
			l.made, l.deleted = 0, 0
		}
		if l.alive() && !present.Has(l.object.GetUID()) {
			l.ended, l.lost = time.Now(), rewind && l.seen().After(saved)
		}
	}
}

func (w *witness) see(obj client.Object, rewind bool) *life {
	l := w.latest[obj.GetUID()]
	if l == nil {
		l = &life{place: place{w.member, refOf(obj)}}
		w.lives, w.latest[obj.GetUID()] = append(w.lives, l), l
	}
	l.object = obj
	if now := content(obj); len(l.changes) == 0 || now != absent && now != l.changes[len(l.changes)-1].content {
		l.changes = append(l.changes, change{time.Now(), now, rewind})
	}
	return l
}

// record returns the lives so far, in the order in which they were first seen.
func (w *witness) record() (lives []life) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.lives {
		if l.name != rootCA {
			lives = append(lives, *l)
			lives[len(lives)-1].changes = slices.Clone(l.changes)
		}
	}
	return lives
}

func blankList(kind string) client.ObjectList {
	items, err := scheme.New(kinds[kind].WithKind(kind + "List"))
	if err != nil {
		panic(err)
	}
	return items.(client.ObjectList)
}

func itemsOf(list client.ObjectList) (objects []client.Object) {
	items, err := meta.ExtractList(list)
	if err != nil {
		panic(err)
	}
	for _, item := range items {
		objects = append(objects, item.(client.Object))
	}
	return objects
}
