package informer_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skein-dev/skein/internal/kube/informer"
)

type object = metav1.PartialObjectMetadata

// server has nothing at first, and then whatever its watch is fed.
type server struct{ events *watch.RaceFreeFakeWatcher }

func (server) List(context.Context, metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	return &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}}, nil
}

func (s server) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		end := at("1")
		end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		s.events.Action(watch.Bookmark, end)
	}
	return s.events, nil
}

// slow answers each request with the next error that it is given.
type slow struct{ answers chan error }

func (s slow) answer(ctx context.Context) error {
	select {
	case err := <-s.answers:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s slow) List(ctx context.Context, _ metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	return nil, s.answer(ctx)
}

func (s slow) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	return nil, s.answer(ctx)
}

func TestAServerThatTakesItsTimeIsNotFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := slow{make(chan error)}
		m := informer.New[*object](informer.From(s, &object{}, metav1.ListOptions{}))
		go m.Run(t.Context())
		synctest.Wait()
		if m.Failing() {
			t.Error("failing before any answer")
		}
		s.answers <- apierrors.NewServiceUnavailable("away")
		synctest.Wait()
		if !m.Failing() {
			t.Error("not failing after a refusal")
		}
		time.Sleep(time.Minute) // of the bubble's clock
		synctest.Wait()
		if m.Failing() {
			t.Error("failing while the next request is open")
		}
	})
}

func at(version string) *object {
	return &object{ObjectMeta: metav1.ObjectMeta{Name: "v" + version, ResourceVersion: version}}
}

func TestEachWriterWaitsForItsOwnWriteAndNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := server{watch.NewRaceFreeFake()}
		m := informer.New[*object](informer.From(s, &object{}, metav1.ListOptions{}))
		go m.Run(t.Context())
		if err := m.AwaitSync(t.Context()); err != nil {
			t.Fatal(err)
		}
		var released atomic.Int32
		for _, version := range []string{"10", "9", "100"} {
			go func() {
				m.Await(t.Context(), at(version))
				released.Add(1)
			}()
		}
		for i, version := range []string{"8", "9", "11"} {
			s.events.Add(at(version))
			synctest.Wait()
			if got := released.Load(); got != int32(i) {
				t.Fatalf("after version %s, %d writers go on, want %d", version, got, i)
			}
		}
		m.Await(t.Context(), at("1000"))
		synctest.Wait()
		if got := released.Load(); got != 3 {
			t.Errorf("after the limit, %d writers go on, want all 3", got)
		}
	})
}
