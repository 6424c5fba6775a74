package informer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skein-dev/skein/internal/kube/informer"
)

// restorable accepts a watch from any version, as Kubernetes does, and ends it at its timeout.
type restorable struct {
	streams bool

	mu      sync.Mutex
	version string
	objects []object
	lists   int
	events  *watch.RaceFreeFakeWatcher
	// late delays the end of each watch, as a frozen process sees it.
	late time.Duration
}

func (s *restorable) List(context.Context, metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lists++
	return &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: s.version}, Items: slices.Clone(s.objects)}, nil
}

func (s *restorable) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if options.SendInitialEvents != nil && !s.streams {
		return nil, apierrors.NewBadRequest("sendInitialEvents is forbidden")
	}
	s.events = watch.NewRaceFreeFake()
	if options.SendInitialEvents != nil {
		s.lists++
		for _, obj := range s.objects {
			s.events.Add(obj.DeepCopy())
		}
		end := at(s.version)
		end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		s.events.Action(watch.Bookmark, end)
	}
	timeout := time.AfterFunc(time.Duration(*options.TimeoutSeconds)*time.Second+s.late, s.events.Stop)
	context.AfterFunc(ctx, func() { timeout.Stop() })
	return s.events, nil
}

func (s *restorable) restore(version string, objects ...object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version, s.objects = version, objects
	s.events.Stop()
}

func (s *restorable) listed() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lists
}

func named(name, version, content string) object {
	return object{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version, Generation: 1, Labels: map[string]string{"v": content}}}
}

func inBothModes(t *testing.T, test func(*testing.T, *restorable)) {
	for _, streams := range []bool{true, false} {
		t.Run(fmt.Sprint("streams=", streams), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, &restorable{streams: streams, version: "50"}) })
		})
	}
}

func TestAServerThatWentBackIsListedAnewEvenIfItHasPassedTheOldRevision(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *restorable) {
		s.objects = []object{named("same", "10", "a"), named("reused", "40", "a"), named("lost", "50", "a")}
		m := informer.New[*object](informer.From(s, &object{}, metav1.ListOptions{}))
		notified := make(chan string, 10)
		m.Subscribe(func(c informer.Change[*object]) {
			if !c.Replay {
				notified <- fmt.Sprint(c.Latest().Name, " ", c.New != nil, " ", c.SpecChanged())
			}
		})
		m.OnRelist(func() { notified <- "relisted" })
		go m.Run(t.Context())
		time.Sleep(time.Minute)

		s.restore("90", named("same", "10", "a"), named("reused", "40", "b"))
		time.Sleep(time.Second)
		var got []string
		for len(notified) > 0 {
			got = append(got, <-notified)
		}
		if want := []string{"lost false true", "reused true true", "relisted"}; !slices.Equal(got, want) {
			t.Errorf("subscribers were notified of %q, want %q", got, want)
		}
		if content := m.Get("", "reused").Labels["v"]; content != "b" {
			t.Errorf("the cache still has the content %q", content)
		}
	})
}

func TestAWriterWaitsForItsWriteAfterTheServerWentBack(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *restorable) {
		s.objects = []object{named("lost", "50", "a")}
		m := informer.New[*object](informer.From(s, &object{}, metav1.ListOptions{}))
		go m.Run(t.Context())
		time.Sleep(time.Minute)
		s.restore("20")
		time.Sleep(time.Second)

		began := time.Now()
		m.Await(t.Context(), at("21"))
		if time.Since(began) == 0 {
			t.Error("a write counts as shown because the other history had passed its version")
		}
	})
}

func TestOnlyAWatchThatTimesOutOnTimeIsResumed(t *testing.T) {
	for late, relists := range map[time.Duration]bool{0: false, 10 * time.Second: true} {
		inBothModes(t, func(t *testing.T, s *restorable) {
			s.late = late
			go informer.New[*object](informer.From(s, &object{}, metav1.ListOptions{})).Run(t.Context())
			time.Sleep(time.Hour)
			if lists := s.listed(); (lists > 1) != relists {
				t.Errorf("with watches that end %s late, there were %d lists", late, lists)
			}
		})
	}
}

func TestAListThatFailsItsCheckIsNotShown(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *restorable) {
		s.objects = []object{named("a", "10", "a")}
		until := time.Now().Add(time.Minute)
		m := informer.New[*object](informer.Checked(informer.From(s, &object{}, metav1.ListOptions{}), func(context.Context) error {
			if time.Now().Before(until) {
				return errors.New("not yet")
			}
			return nil
		}))
		go m.Run(t.Context())
		time.Sleep(50 * time.Second)
		if m.Synced() || m.Get("", "a") != nil {
			t.Error("the refused list shows")
		}
		time.Sleep(time.Minute)
		if !m.Synced() || m.Get("", "a") == nil {
			t.Error("the list was not asked for again")
		}
	})
}

func TestAWatchThatEndsEarlyIsResumedOnlyIfAWitnessRulesOutARestore(t *testing.T) {
	for name, tc := range map[string]struct {
		before, after informer.Testimony
		err           error
		resumed       bool
	}{
		"the same process":      {informer.Testimony{Process: "a", Version: "50"}, informer.Testimony{Process: "a", Version: "90"}, nil, true},
		"another process":       {informer.Testimony{Process: "a", Version: "50"}, informer.Testimony{Process: "b", Version: "90"}, nil, false},
		"a store that is older": {informer.Testimony{Process: "a", Version: "50"}, informer.Testimony{Process: "a", Version: "20"}, nil, false},
		"a nameless server":     {informer.Testimony{Version: "50"}, informer.Testimony{Version: "90"}, nil, false},
		"no answer":             {informer.Testimony{Process: "a", Version: "50"}, informer.Testimony{Process: "a", Version: "90"}, errors.New("timed out"), false},
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, s *restorable) {
				change := time.Now().Add(time.Minute)
				witness := func(context.Context) (informer.Testimony, error) {
					if time.Now().Before(change) {
						return tc.before, nil
					}
					return tc.after, tc.err
				}
				go informer.New[*object](informer.Witnessed(informer.From(s, &object{}, metav1.ListOptions{}), witness)).Run(t.Context())
				time.Sleep(time.Minute)
				s.restore(tc.after.Version)
				time.Sleep(time.Second)
				if lists := s.listed(); (lists == 1) != tc.resumed {
					t.Errorf("there were %d lists", lists)
				}
			})
		})
	}
}
