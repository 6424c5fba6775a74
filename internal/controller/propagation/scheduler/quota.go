package scheduler

import (
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/plan/placement"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func (f fleet) Quotas(namespace string) []*policyv1alpha1.FederatedResourceQuota {
	if namespace == "" {
		return nil
	}
	return f.hub.Quotas.In(namespace)
}

func (f fleet) BindingsIn(namespace string) []workv1alpha2.Binding {
	cached := func() []workv1alpha2.Binding { return f.hub.Bindings.In(namespace) }
	// Quota that a write frees does not count as free until the write is stored.
	return f.reservations.withAssumed(namespace, cached, func(a *assumption) bool { return a.usesQuota || a.state == writeStored })
}

// subscribeQuotas retries the templates that are over quota whenever their namespace may have quota to spare.
func (r *Reconciler) subscribeQuotas() {
	r.hub.Quotas.Subscribe(func(c informer.Change[*policyv1alpha1.FederatedResourceQuota]) {
		if !c.Replay && c.SpecChanged() {
			r.retryWaiting()
		}
	})
	r.hub.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) {
		switch namespace := c.Latest().GetNamespace(); {
		case c.Replay || namespace == "":
		case bindingmeta.OverQuota(c.New) && !bindingmeta.OverQuota(c.Old):
			// Quota may have been freed between this binding's plan and its write. That event retried only the bindings that were
			// already marked as over quota, so retry this one here.
			r.contention.enqueue(contender{bindingmeta.KeyOf(c.New), bindingmeta.Priority(c.New)})
		case c.Old != nil && c.SpecChanged() && len(r.hub.Quotas.In(namespace)) > 0 &&
			!equality.Semantic.DeepEqual(placement.Requests(c.Old), placement.Requests(c.New)):
			r.retryWaiting()
		}
	})
}
