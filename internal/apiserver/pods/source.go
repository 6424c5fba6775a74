// Package pods shows on the fleet endpoint the pods that Skein's copies own in members, with their logs, streams, Events and metrics.
// It reads Works, and in members reads pods and their owners. Its only write is the deletion of a pod that a user asks for.
// The user's rights are checked on the fleet endpoint, and the member sees Skein's own account.
package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	api "k8s.io/kubernetes/pkg/apis/core"
	corev1conversions "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/plan/podview"
)

// requestTimeout bounds the search for one pod.
const requestTimeout = 10 * time.Second

// ReplicaSets finds the fleet's ReplicaSet of a Deployment's pod.
type ReplicaSets interface {
	ReplicaSetAt(ctx context.Context, namespace string, deployment metav1.OwnerReference, generation int64) (*podview.ReplicaSet, error)
}

// Tenants says why a namespace may not use a cluster, or "" if it may.
type Tenants interface {
	WhyOutside(ctx context.Context, namespace, cluster string) (string, error)
}

// Source has the views of pods.
type Source struct {
	pool        *members.Pool
	replicaSets ReplicaSets
	tenants     Tenants
	// templates are the stored Pods.
	templates rest.Getter
	sessions  *view.Shared[struct{}, *session]
}

var _ view.Source = (*Source)(nil)

// NewSource returns a source that watches nothing until somebody looks. Its watches end with ctx.
func NewSource(ctx context.Context, pool *members.Pool, works view.Stored, templates rest.Getter, replicaSets ReplicaSets, tenants Tenants) *Source {
	s := &Source{pool: pool, replicaSets: replicaSets, tenants: tenants, templates: templates}
	s.sessions = view.NewShared(ctx, clock.RealClock{}, view.Linger, func(ctx context.Context, _ struct{}) *session { return s.newSession(ctx, works) })
	return s
}

func (s *Source) session(ctx context.Context) (*session, error) {
	session := s.sessions.Hold(ctx, struct{}{})
	return session, session.works.AwaitSync(ctx)
}

// Look waits for the members that have copies in the namespace, and names in warnings those that do not answer.
func (s *Source) Look(ctx context.Context, namespace string) (view.Sight, error) {
	began := time.Now()
	session, err := s.session(ctx)
	if err != nil {
		return view.Sight{}, err
	}
	session.namespaces.Hold(ctx, namespace)
	followed := session.followedIn(namespace)
	_, failures := members.Ask(ctx, members.Patience-time.Since(began), slices.Collect(maps.Keys(followed)), func(ctx context.Context, cluster string) (struct{}, error) {
		stale := followed[cluster].follower.Confirm(ctx)
		return struct{}{}, cmp.Or(stale, followed[cluster].refresher.Await(ctx, namespace))
	})
	failures.Warn(ctx, "pods")
	sight := view.Sight{Cache: session.cache}
	for cluster := range failures {
		if !followed[cluster].hasRead(namespace) {
			sight.Unread = append(sight.Unread, cluster)
		}
	}
	return sight, nil
}

// MayName is true of a name that may end in a cluster's.
func (*Source) MayName(name string) bool {
	_, _, ok := podview.ParseName(name)
	return ok
}

// A located pod has just been read from its member, and found to descend from a copy in its namespace.
type located struct {
	*corev1.Pod
	lineage    podview.Lineage
	connection *members.Connection
}

func (l *located) view() runtime.Object { return internal(podview.View(l.Pod, l.lineage, false)) }

func internal(pod *corev1.Pod) runtime.Object {
	converted := &api.Pod{}
	utilruntime.Must(corev1conversions.Convert_v1_Pod_To_core_Pod(pod, converted, nil)) // This conversion cannot fail.
	return converted
}

// locate returns the pod of a view's name in the request's namespace, or nil. It trusts no cache of the member.
func (s *Source) locate(ctx context.Context, view string) (*located, error) {
	name, cluster, ok := podview.ParseName(view)
	if !ok {
		return nil, nil
	}
	session, err := s.session(ctx)
	if err != nil {
		return nil, err
	}
	namespace := request.NamespaceValue(ctx)
	copies := session.copiesIn(cluster, namespace)
	if len(copies) == 0 {
		return nil, nil
	}
	found, failures := members.Ask(ctx, requestTimeout, []string{cluster}, func(ctx context.Context, _ string) (*located, error) {
		connection, err := s.pool.Connect(ctx, cluster)
		if err != nil {
			return nil, err
		}
		pod, err := connection.Core().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		lineage, err := newTracer(connection, s.replicaSets, namespace, copies, nil).trace(ctx, pod)
		if lineage == nil {
			return nil, err
		}
		return &located{pod, *lineage, connection}, nil
	})
	return found[cluster], failures.Err()
}

// locateCopies returns the copies of the Pod template of that name, by cluster. isTemplate is false if there is no such template.
func (s *Source) locateCopies(ctx context.Context, name string) (copies map[string]*located, _ members.Failures, isTemplate bool, _ error) {
	template, err := s.templates.Get(ctx, name, &metav1.GetOptions{})
	if err != nil {
		return nil, nil, false, client.IgnoreNotFound(err)
	}
	session, err := s.session(ctx)
	if err != nil {
		return nil, nil, true, err
	}
	var clusters []string
	for _, c := range session.podCopies(request.NamespaceValue(ctx)) {
		if c.Template.UID == template.(metav1.Object).GetUID() {
			clusters = append(clusters, c.Cluster)
		}
	}
	copies, failures := members.Ask(ctx, members.Patience, clusters, func(ctx context.Context, cluster string) (*located, error) {
		return s.locate(ctx, podview.Name(name, cluster))
	})
	maps.DeleteFunc(copies, func(_ string, pod *located) bool { return pod == nil })
	return copies, failures, true, nil
}

// Get reads one pod from its member.
func (s *Source) Get(ctx context.Context, name string) (runtime.Object, error) {
	pod, err := s.locate(ctx, name)
	if pod == nil {
		return nil, err
	}
	return pod.view(), nil
}

// Delete deletes the pod that Get has just returned, and no later one of its name.
func (s *Source) Delete(ctx context.Context, obj runtime.Object, options *metav1.DeleteOptions) (runtime.Object, error) {
	pod := obj.(*api.Pod)
	name, cluster, _ := podview.ParseName(pod.Name)
	preconditions := ptr.Deref(options.Preconditions, metav1.Preconditions{})
	if preconditions.UID != nil && *preconditions.UID != pod.UID {
		return nil, apierrors.NewConflict(corev1.Resource("pods"), pod.Name, fmt.Errorf("its UID is %s, and not %s", pod.UID, *preconditions.UID))
	}
	preconditions.UID = &pod.UID
	connection, err := s.pool.Connect(ctx, cluster)
	if err != nil {
		return nil, members.Unavailable(cluster, err)
	}
	err = connection.Core().Pods(pod.Namespace).Delete(ctx, name, metav1.DeleteOptions{
		GracePeriodSeconds: options.GracePeriodSeconds, DryRun: options.DryRun, Preconditions: &preconditions,
	})
	if _, answered := errors.AsType[*apierrors.StatusError](err); err != nil && !answered {
		return nil, members.Unavailable(cluster, err)
	}
	return pod, err
}
