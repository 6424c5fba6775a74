package pods

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/plan/podview"
)

// A member is a cluster whose pods are being followed.
type member struct {
	session   *session
	cluster   string
	follower  *members.Follower[*corev1.Pod]
	refresher *view.Refresher
	stop      context.CancelFunc
	// scope is the namespace that is watched, or "" for all. The session's lock guards it.
	scope string
	// read has the namespaces whose pods have been traced while the member answered. The session's lock guards it.
	read sets.Set[string]
	// traced has the last tracer of each namespace that is shown. Only the refresher's goroutine uses it.
	traced map[string]*tracer
}

func (s *session) newMember(cluster, scope string) *member {
	ctx, stop := context.WithCancel(s.lifetime)
	m := &member{session: s, cluster: cluster, refresher: view.NewRefresher(), stop: stop, scope: scope, read: sets.New[string](), traced: map[string]*tracer{}}
	m.follower = members.NewFollower[*corev1.Pod](s.source.pool, cluster, m.open, m.refresher.Mark)
	go m.follower.Run(ctx)
	go m.refresher.Run(ctx, m.refresh)
	return m
}

func (m *member) open(_ context.Context, connection *members.Connection) (informer.Feed, error) {
	m.session.mu.Lock()
	defer m.session.mu.Unlock()
	return informer.From(connection.Core().Pods(m.scope), &corev1.Pod{}, metav1.ListOptions{}), nil
}

// refresh derives the views of one namespace or, given "", of all.
func (m *member) refresh(ctx context.Context, changed string) (failure error) {
	m.session.mu.Lock()
	shown := sets.New(m.session.shown(m.cluster)...)
	m.read = m.read.Intersection(shown)
	m.session.mu.Unlock()
	for namespace := range m.traced {
		if !shown.Has(namespace) {
			m.session.cache.Replace(ctx, m.cluster, namespace, nil)
			delete(m.traced, namespace)
		}
	}
	for namespace := range shown {
		if changed == metav1.NamespaceAll || changed == namespace {
			failure = cmp.Or(m.refreshNamespace(ctx, namespace), failure)
		}
	}
	return failure
}

// refreshNamespace shows all the pods that it can, even if it fails to trace some.
func (m *member) refreshNamespace(ctx context.Context, namespace string) (failure error) {
	following := m.follower.Now()
	if following.Cache == nil {
		return nil
	}
	unreachable, connection := following.Stale != nil, following.Connection
	if unreachable {
		connection = nil
	}
	tracing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	t := newTracer(connection, m.session.source.replicaSets, namespace, m.session.copiesIn(m.cluster, namespace), m.traced[namespace])
	var entries []view.Entry
	for _, pod := range following.Cache.List(namespace) {
		lineage, err := t.trace(tracing, pod)
		if failure = cmp.Or(failure, err); lineage == nil || lineage.Copy.UID == pod.UID { // A Pod template is listed in place of its copies.
			continue
		}
		entries = append(entries, view.Entry{
			Namespace: namespace, Name: podview.Name(pod.Name, m.cluster), UID: pod.UID,
			Version: fmt.Sprint(pod.ResourceVersion, "/", lineage.Owner().UID, "/", unreachable),
			Build:   func() runtime.Object { return internal(podview.View(pod, *lineage, unreachable)) },
		})
	}
	t.earlier, t.listed, m.traced[namespace] = nil, nil, t
	m.session.cache.Replace(ctx, m.cluster, namespace, entries)
	// An owner that still cannot be read when the member is no longer new may never be.
	if !unreachable && !following.Superseded && (failure == nil || !m.follower.IsNew()) {
		m.session.mu.Lock()
		defer m.session.mu.Unlock()
		m.read.Insert(namespace)
	}
	return failure
}

// hasRead reports whether the cache has the member's pods, however old, of one namespace or, given "", of all.
func (m *member) hasRead(namespace string) bool {
	m.session.mu.Lock()
	defer m.session.mu.Unlock()
	if namespace == metav1.NamespaceAll {
		return m.read.HasAll(m.session.shown(m.cluster)...)
	}
	return m.read.Has(namespace)
}
