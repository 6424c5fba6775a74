package quota

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/quota"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// coalesce gathers the many binding changes of one release into one write.
const coalesce = 300 * time.Millisecond

// Status is the controller `federatedResourceQuotaStatus`. What it writes is only informational: the scheduler does not read it.
type Status struct {
	*loop.Loop[types.NamespacedName]
	hub *hubcache.Hub
}

// NewStatus subscribes the controller to the hub.
func NewStatus(h *hubcache.Hub) *Status {
	s := &Status{hub: h}
	s.Loop = loop.New("federatedResourceQuotaStatus", 2, s.reconcile)
	subscribe(h, s.Loop)
	h.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) {
		if namespace := c.Latest().GetNamespace(); namespace != "" && !c.Replay && c.SpecChanged() {
			for _, q := range h.Quotas.In(namespace) {
				s.AddAfter(coalesce, client.ObjectKeyFromObject(q))
			}
		}
	})
	return s
}

func (s *Status) reconcile(ctx context.Context, name types.NamespacedName) error {
	q := s.hub.Quotas.Get(name.Namespace, name.Name)
	if q == nil {
		return nil
	}
	updated := q.DeepCopy()
	if quota.AtScheduling(q) {
		updated.Status = policyv1alpha1.FederatedResourceQuotaStatus{OverallUsed: quota.Used(q, placement.Requests(s.hub.Bindings.In(q.Namespace)...))}
	} else {
		updated.Status = sum(s.hub.OwnedWorks(ownerKey(name)))
	}
	updated.Status.Overall = updated.Spec.Overall
	if equality.Semantic.DeepEqual(q.Status, updated.Status) {
		return nil
	}
	return client.IgnoreNotFound(s.hub.Quotas.UpdateStatus(ctx, updated))
}

// sum adds up what the members' ResourceQuotas report.
func sum(works []*workv1alpha1.Work) policyv1alpha1.FederatedResourceQuotaStatus {
	status := policyv1alpha1.FederatedResourceQuotaStatus{OverallUsed: corev1.ResourceList{}}
	slices.SortFunc(works, func(a, b *workv1alpha1.Work) int { return cmp.Compare(a.Namespace, b.Namespace) })
	for _, work := range works {
		if !workmeta.HasActiveCopy(work) {
			continue
		}
		var reported corev1.ResourceQuotaStatus
		if raw := work.Status.ManifestStatuses[0].Status; raw != nil && json.Unmarshal(raw.Raw, &reported) == nil {
			status.AggregatedStatus = append(status.AggregatedStatus,
				policyv1alpha1.ClusterQuotaStatus{ClusterName: workmeta.ClusterOf(work), Hard: reported.Hard, Used: reported.Used})
			quota.Add(status.OverallUsed, reported.Used, 1)
		}
	}
	return status
}
