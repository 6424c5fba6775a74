// Package quota sends the static assignments of FederatedResourceQuotas to members, and reports
// use. It writes Works and the quotas' status. `overall` is enforced where bindings are planned.
package quota

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

func ownerKey(name types.NamespacedName) template.Key {
	return template.Key{Group: policyv1alpha1.GroupName, Kind: "FederatedResourceQuota", Namespace: name.Namespace, Name: name.Name}
}

// templateKey returns the key of the template whose copy would be the same ResourceQuota in a member.
func templateKey(name types.NamespacedName) template.Key {
	return template.Key{Kind: "ResourceQuota", Namespace: name.Namespace, Name: name.Name}
}

// subscribe queues a quota in l whenever it changes, or a Work for a ResourceQuota of its name does.
func subscribe(h *hubcache.Hub, l *loop.Loop[types.NamespacedName]) {
	h.Quotas.Subscribe(func(c informer.Change[*policyv1alpha1.FederatedResourceQuota]) {
		l.AddWithPriority(c.Priority(), client.ObjectKeyFromObject(c.Latest()))
	})
	h.Works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) {
		key, owned := workmeta.OwnerOf(c.Latest())
		if !owned {
			origin, _ := workmeta.OriginOf(c.Latest())
			key = origin.Key
		}
		name := types.NamespacedName{Namespace: key.Namespace, Name: key.Name}
		if key == ownerKey(name) || key == templateKey(name) {
			l.AddWithPriority(c.Priority(), name)
		}
	})
}

// Sync is the controller `federatedResourceQuotaSync`.
type Sync struct {
	*loop.Loop[types.NamespacedName]
	hub *hubcache.Hub
}

// NewSync subscribes the controller to the hub.
func NewSync(h *hubcache.Hub) *Sync {
	s := &Sync{hub: h}
	s.Loop = loop.New("federatedResourceQuotaSync", 2, s.reconcile)
	subscribe(h, s.Loop)
	queueAll := func() {
		for _, q := range h.Quotas.All() {
			s.AddLowPriority(client.ObjectKeyFromObject(q))
		}
	}
	h.OnLimit(func(string) { queueAll() })
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if !c.Replay && c.Old == nil {
			queueAll()
		}
	})
	return s
}

func (s *Sync) reconcile(ctx context.Context, name types.NamespacedName) error {
	current := s.hub.OwnedWorks(ownerKey(name))
	q := s.hub.Quotas.Get(name.Namespace, name.Name)
	if q == nil {
		return s.hub.Converge(ctx, current, nil)
	}
	var wanted []*workv1alpha1.Work
	rivals := s.hub.WorksOf(templateKey(name))
	for _, assignment := range q.Spec.StaticAssignments {
		cluster := assignment.ClusterName
		switch {
		case slices.ContainsFunc(rivals, func(w *workv1alpha1.Work) bool { return workmeta.ClusterOf(w) == cluster }):
			s.warn(q, cluster, "a policy sends a ResourceQuota template of the same name there: rename one of them")
		case !s.hub.Open(cluster):
		case !s.hub.OpenTo(q.Namespace, cluster):
			s.warn(q, cluster, s.hub.Limit(q.Namespace).Why())
		default:
			wanted = append(wanted, workmeta.AddManifest(workmeta.NewOwned(ownerKey(name), cluster, "quota"), &corev1.ResourceQuota{
				TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"},
				ObjectMeta: metav1.ObjectMeta{Namespace: q.Namespace, Name: q.Name},
				Spec:       corev1.ResourceQuotaSpec{Hard: assignment.Hard},
			}))
		}
	}
	for _, work := range current {
		if delivery := workmeta.DeliveryOf(work); delivery.Refused() {
			s.warn(q, workmeta.ClusterOf(work), delivery.Message)
		}
	}
	return s.hub.Converge(ctx, current, wanted)
}

func (s *Sync) warn(q *policyv1alpha1.FederatedResourceQuota, cluster, why string) {
	s.hub.Events.Eventf(q, corev1.EventTypeWarning, "NotAssigned", "The assignment is not in force in %s: %s", cluster, why)
}
