package survey

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/skein-dev/skein/internal/cli/explain"
	"github.com/skein-dev/skein/internal/cli/overview"
	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// checkInterval is how often the hub is asked whether it is there, and which kinds it serves. A watch that has died does not say so.
const checkInterval = 5 * time.Second

// Live is a survey that watches keep up to date.
type Live struct {
	*overview.Board
	survey    *Survey
	informers []*informer.Informer[metav1.Object]
}

// Follow returns once everything has been read, and goes on watching until ctx ends.
func (s *Survey) Follow(ctx context.Context) (*Live, error) {
	l := &Live{Board: overview.NewBoard(s.source), survey: s}
	for _, collection := range s.collections {
		m := informer.New[metav1.Object](collection.feed)
		m.Subscribe(func(change informer.Change[metav1.Object]) {
			if change.New == nil {
				l.Delete(change.Old)
			} else {
				l.Put(change.New)
			}
		})
		l.informers = append(l.informers, m)
		go m.Run(ctx)
	}
	for _, m := range l.informers {
		if err := m.AwaitSync(ctx); err != nil {
			return nil, err
		}
	}
	w := &watches{templates: s.templates, board: l.Board, running: map[shelf]*watch{}, forbidden: sets.New[shelf]()}
	adjust := func(ctx context.Context) { l.SetUnread(slices.Concat(s.source.Unread, w.adjust(ctx))) }
	adjust(ctx)
	go wait.UntilWithContext(ctx, adjust, checkInterval)
	go wait.UntilWithContext(ctx, l.check, checkInterval)
	return l, nil
}

func (l *Live) check(ctx context.Context) {
	outage := ""
	if err := l.survey.hub.Check(ctx); err != nil {
		outage = err.Error()
	} else if slices.ContainsFunc(l.informers, (*informer.Informer[metav1.Object]).Failing) {
		outage = "the hub does not let its clusters, bindings or rollouts be watched"
	}
	l.SetOutage(outage)
}

// Explain is `skein explain`. It connects anew each time, so as to know the kinds that have been added since.
func (l *Live) Explain(ctx context.Context, key template.Key) (*explain.Explanation, error) {
	hub, err := simulate.Connect(ctx, l.survey.hub)
	if err != nil {
		return nil, err
	}
	fleet, err := simulate.ReadAround(ctx, hub, []string{key.Namespace}, l.allBindings(), time.Now())
	if err != nil {
		return nil, err
	}
	return explain.Template(ctx, fleet, key)
}

// allBindings returns every binding of the fleet, or nil if only some are being watched.
func (l *Live) allBindings() (bindings []workv1alpha2.Binding) {
	if !l.survey.whole {
		return nil
	}
	for _, m := range l.informers {
		for _, obj := range m.List(metav1.NamespaceAll) {
			if b, ok := obj.(workv1alpha2.Binding); ok {
				bindings = append(bindings, b)
			}
		}
	}
	return bindings
}
