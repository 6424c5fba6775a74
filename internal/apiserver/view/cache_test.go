package view

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	apistorage "k8s.io/apiserver/pkg/storage"
	clocktesting "k8s.io/utils/clock/testing"
)

func entry(namespace, name, uid string, version int) Entry {
	return Entry{Namespace: namespace, Name: name, UID: types.UID(uid), Version: strconv.Itoa(version), Build: func() runtime.Object {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(uid), Generation: int64(version)}}
	}}
}

func filled(ctx context.Context, entries ...Entry) *Cache {
	cache := NewCache()
	cache.Replace(ctx, "east", "", entries)
	return cache
}

var all = Filter{Matches: func(runtime.Object) bool { return true }}

// A mirror is what a client knows, by name.
type mirror map[string]string

func (m mirror) add(obj runtime.Object) {
	pod := obj.(*corev1.Pod)
	m[pod.Namespace+"/"+pod.Name] = fmt.Sprint(pod.UID, pod.Generation)
}

func mirrorOf(objects []runtime.Object) mirror {
	m := mirror{}
	for _, obj := range objects {
		m.add(obj)
	}
	return m
}

func TestAWatchFromAnyEarlierListEndsAtThePresentList(t *testing.T) {
	filters := []Filter{all, {Namespace: "a", Matches: func(obj runtime.Object) bool { return obj.(*corev1.Pod).Generation%2 == 0 }}}
	for seed := range uint64(200) {
		random, cache, filter := rand.New(rand.NewPCG(seed, 0)), NewCache(), filters[seed%2]
		change := func() {
			source, scope := []string{"east", "west"}[random.IntN(2)], []string{"", "a", "b"}[random.IntN(3)]
			var entries []Entry
			for i := range 6 {
				if namespace := []string{"a", "b"}[i%2]; random.IntN(3) > 0 && (scope == "" || scope == namespace) {
					entries = append(entries, entry(namespace, fmt.Sprint(i, ".", source), strconv.Itoa(random.IntN(2)), random.IntN(3)))
				}
			}
			cache.Replace(t.Context(), source, scope, entries)
		}
		for range random.IntN(5) {
			change()
		}
		objects, listed := cache.List(filter)
		known := mirrorOf(objects)
		for range random.IntN(10) {
			change()
		}

		cursor := cache.Resume(filter, listed.Digest)
		events, _, _ := cursor.Advance()
		for _, event := range events {
			pod := event.Object.(*corev1.Pod)
			if _, has := known[pod.Namespace+"/"+pod.Name]; has == (event.Type == watch.Added) {
				t.Fatalf("seed %d: %s of %s, when the client has %v", seed, event.Type, pod.Name, known)
			}
			if known.add(pod); event.Type == watch.Deleted {
				delete(known, pod.Namespace+"/"+pod.Name)
			}
		}
		if objects, now := cache.List(filter); !maps.Equal(known, mirrorOf(objects)) || cursor.Digest != now.Digest {
			t.Fatalf("seed %d: the watch ends at %v, and the list is %v", seed, known, mirrorOf(objects))
		}
	}
}

func TestAnotherServerResumesOnlyFromAStateThatItHasHad(t *testing.T) {
	_, listed := filled(t.Context(), entry("a", "x", "1", 1), entry("a", "y", "2", 1)).List(all)
	if filled(t.Context(), entry("a", "y", "2", 1), entry("a", "x", "1", 1)).Resume(all, listed.Digest) == nil {
		t.Error("the same views have another digest")
	}
	if filled(t.Context(), entry("a", "x", "1", 1)).Resume(all, listed.Digest) != nil {
		t.Error("a watch would miss the deletion of y")
	}
}

func TestAWatcherThatFallsBehindTheLogIsTold(t *testing.T) {
	cache := NewCache()
	_, cursor := cache.List(all)
	for version := range logSize + 1 {
		cache.Replace(t.Context(), "east", "a", []Entry{entry("a", "x", "1", version)})
	}
	if _, _, ok := cursor.Advance(); ok || cache.Resume(all, cursor.Digest) != nil {
		t.Error("it goes on, with a change missing")
	}
}

func TestAValueIsSharedAndEndsOnlyAfterItsLastUser(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	shared := NewShared(t.Context(), clock, time.Minute, func(ctx context.Context, _ string) context.Context { return ctx })
	leave := func(end context.CancelFunc) {
		end()
		waits := func(context.Context) (bool, error) { return clock.HasWaiters(), nil }
		if err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, waits); err != nil {
			t.Fatalf("no timer was set when a user left: %v", err)
		}
		clock.Step(time.Minute)
	}
	first, endFirst := context.WithCancel(t.Context())
	second, endSecond := context.WithCancel(t.Context())
	value := shared.Hold(first, "key")
	if shared.Hold(second, "key") != value {
		t.Fatal("the second user got a value of its own")
	}
	if leave(endFirst); value.Err() != nil {
		t.Fatal("it ended while it had a user")
	}
	leave(endSecond)
	<-value.Done()
	if shared.Hold(t.Context(), "key").Err() != nil {
		t.Error("a later user got the value that has ended")
	}
}

func TestTheLogDoesNotKeepOutdatedObjectsForLong(t *testing.T) {
	clock, cache := clocktesting.NewFakeClock(time.Now()), NewCache()
	cache.clock = clock
	for version := range 100 {
		clock.Step(logAge / 2)
		cache.Replace(t.Context(), "east", "a", []Entry{entry("a", "x", "1", version)})
	}
	if len(cache.log) != 3 {
		t.Errorf("it has %d changes", len(cache.log))
	}
}

func TestOnlyAClientThatHasSeenASourceWaitsWhileThatIsUnread(t *testing.T) {
	sight := Sight{Cache: filled(t.Context(), entry("a", "x", "1", 1)), Unread: []string{"west"}}
	reader := Reader{
		Look:      func(context.Context, string) (Sight, error) { return sight, nil },
		Predicate: func(labels.Selector, fields.Selector) apistorage.SelectionPredicate { return apistorage.Everything },
		NewObject: func() runtime.Object { return &corev1.Pod{} },
		NewItems:  func() runtime.Object { return &corev1.PodList{} },
	}
	from := func(version string) *metainternalversion.ListOptions {
		return &metainternalversion.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true}
	}
	list, err := reader.List(t.Context(), from(""))
	if err != nil {
		t.Fatal(err)
	}
	onlyEast := list.(*corev1.PodList).ResourceVersion
	w, err := reader.Watch(t.Context(), from(onlyEast))
	if err != nil {
		t.Fatalf("a watch from this server's own list gets %v", err)
	}
	sight.Replace(t.Context(), "west", "", []Entry{entry("a", "y", "2", 1)})
	<-w.ResultChan()
	both := (<-w.ResultChan()).Object.(*corev1.Pod).ResourceVersion

	// The server restarts, and east's pod changes meanwhile.
	sight.Cache = filled(t.Context(), entry("a", "x", "1", 2))
	_, listErr := reader.List(t.Context(), from(both))
	_, watchErr := reader.Watch(t.Context(), from(both))
	if !apierrors.IsTooManyRequests(listErr) || !apierrors.IsTooManyRequests(watchErr) {
		t.Errorf("for a client that has seen west, a list gets %v, and a watch %v", listErr, watchErr)
	}
	if _, err := reader.List(t.Context(), from(onlyEast)); err != nil {
		t.Errorf("for a client that has not, a list gets %v", err)
	}
	sight.Unread = []string{"east"}
	if _, err := reader.List(t.Context(), from(onlyEast)); !apierrors.IsTooManyRequests(err) {
		t.Errorf("without the source that a client has listed, a list gets %v", err)
	}
	sight.Unread = nil
	if _, err := reader.List(t.Context(), from(both)); err != nil {
		t.Errorf("once all are read, a list gets %v", err)
	}
}
