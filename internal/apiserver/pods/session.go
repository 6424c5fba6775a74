package pods

import (
	"cmp"
	"context"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/plan/podview"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// A session lasts while anybody is looking at pods. It knows all copies, and follows the members that have some in a namespace which
// is being looked at.
type session struct {
	source     *Source
	lifetime   context.Context
	cache      *view.Cache
	works      *informer.Informer[*work]
	namespaces *view.Shared[string, struct{}]

	mu sync.Mutex
	// copies are by cluster, namespace and their UID in the member.
	copies map[string]map[string]map[types.UID]podview.Copy
	byWork map[cache.ObjectName]podview.Copy
	// wanted counts the looks at each namespace, and under "" those at all. A new one can begin before the last has been taken away.
	wanted   map[string]int
	followed map[string]*member
}

// work is what is kept of a Work. Its copy is zero unless that may own pods.
type work struct {
	metav1.PartialObjectMetadata
	copy podview.Copy
}

func (s *Source) newSession(ctx context.Context, works view.Stored) *session {
	n := &session{
		source: s, lifetime: ctx, cache: view.NewCache(),
		copies: map[string]map[string]map[types.UID]podview.Copy{}, byWork: map[cache.ObjectName]podview.Copy{},
		wanted: map[string]int{}, followed: map[string]*member{},
	}
	n.namespaces = view.NewShared(ctx, clock.RealClock{}, view.Linger, func(ctx context.Context, namespace string) struct{} {
		n.want(namespace, 1)
		context.AfterFunc(ctx, func() { n.want(namespace, -1) })
		return struct{}{}
	})
	n.works = informer.New[*work](informer.Reduced(informer.From(view.Local{Stored: works}, &workv1alpha1.Work{}, metav1.ListOptions{}), func(whole *workv1alpha1.Work) *work {
		w := &work{}
		w.Namespace, w.Name, w.ResourceVersion = whole.Namespace, whole.Name, whole.ResourceVersion
		w.copy, _ = podview.CopyOf(whole)
		return w
	}))
	n.works.Subscribe(n.workChanged)
	go n.works.Run(ctx)
	return n
}

func (s *session) workChanged(change informer.Change[*work]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A deletion's Old is the Work's last state, which need not be the one that was seen before.
	name := cache.MetaObjectToName(change.Latest())
	was, is := s.byWork[name], ptr.Deref(change.New, work{}).copy
	if was.UID == is.UID && was.Template.UID == is.Template.UID {
		return
	}
	if s.byWork[name] = is; is.UID == "" {
		delete(s.byWork, name)
	}
	if was.UID != "" {
		if delete(s.copies[was.Cluster][was.Namespace], was.UID); len(s.copies[was.Cluster][was.Namespace]) == 0 {
			delete(s.copies[was.Cluster], was.Namespace)
		}
	}
	if is.UID != "" {
		if s.copies[is.Cluster] == nil {
			s.copies[is.Cluster] = map[string]map[types.UID]podview.Copy{}
		}
		if s.copies[is.Cluster][is.Namespace] == nil {
			s.copies[is.Cluster][is.Namespace] = map[types.UID]podview.Copy{}
		}
		s.copies[is.Cluster][is.Namespace][is.UID] = is
	}
	cluster := cmp.Or(is.Cluster, was.Cluster)
	if s.follow(cluster); s.followed[cluster] != nil {
		s.followed[cluster].refresher.Mark(cmp.Or(is.Namespace, was.Namespace))
	}
}

func (s *session) want(namespace string, looks int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted[namespace] += looks; s.wanted[namespace] == 0 {
		delete(s.wanted, namespace)
	}
	for cluster := range s.copies {
		s.follow(cluster)
	}
}

// shown returns the namespaces that are being looked at, and have copies in a cluster. The caller holds the lock.
func (s *session) shown(cluster string) (namespaces []string) {
	for namespace := range s.copies[cluster] {
		if s.wanted[namespace]+s.wanted[metav1.NamespaceAll] > 0 {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// follow starts, changes or ends the one watch of a member. That is of a single namespace if no more are needed, and otherwise of the
// whole cluster. The caller holds the lock.
func (s *session) follow(cluster string) {
	namespaces, scope, m := s.shown(cluster), metav1.NamespaceAll, s.followed[cluster]
	if len(namespaces) == 1 {
		scope = namespaces[0]
	}
	switch {
	case len(namespaces) == 0 && m != nil:
		m.stop()
		delete(s.followed, cluster)
		s.cache.Replace(s.lifetime, cluster, metav1.NamespaceAll, nil)
	case len(namespaces) == 0:
	case m == nil:
		s.followed[cluster] = s.newMember(cluster, scope)
	case m.scope != scope:
		m.scope = scope
		m.follower.Restart()
	}
}

// followedIn returns the members that have copies in a namespace or, given "", in any.
func (s *session) followedIn(namespace string) map[string]*member {
	s.mu.Lock()
	defer s.mu.Unlock()
	followed := maps.Clone(s.followed)
	maps.DeleteFunc(followed, func(cluster string, _ *member) bool {
		return namespace != metav1.NamespaceAll && s.copies[cluster][namespace] == nil
	})
	return followed
}

func (s *session) copiesIn(cluster, namespace string) map[types.UID]podview.Copy {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.copies[cluster][namespace])
}

// podCopies returns the copies of Pod templates in a namespace or, given "", in all.
func (s *session) podCopies(namespace string) (copies []podview.Copy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, namespaces := range s.copies {
		for in, all := range namespaces {
			if namespace != metav1.NamespaceAll && in != namespace {
				continue
			}
			for _, c := range all {
				if c.IsPod() {
					copies = append(copies, c)
				}
			}
		}
	}
	return copies
}
