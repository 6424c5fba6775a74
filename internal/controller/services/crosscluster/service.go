package crosscluster

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/endpoints"
	"github.com/skein-dev/skein/internal/plan/services"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// NewService subscribes the controller `multiclusterservice` to the hub. The Service itself is propagated through its binding,
// like any template. This controller asks each provider that has the Service to report its EndpointSlices.
func NewService(h *hubcache.Hub) *Controller {
	return newController(h, "multiclusterservice", func(ctx context.Context, name types.NamespacedName) error {
		service, key := h.Services.Get(name.Namespace, name.Name), services.Key(services.ServiceKind, name)
		roles := services.RolesOf(service, h.ClustersFor(name.Namespace))

		var wanted []*workv1alpha1.Work
		for _, provider := range clustersOf(within(withCopy(h, key), roles.Providers)) {
			wanted = append(wanted, endpoints.Request(provider, name))
		}
		current := slices.DeleteFunc(h.OwnedWorks(services.Key(services.MultiClusterKind, name)), func(w *workv1alpha1.Work) bool { return !isRequest(w) })
		err := h.Converge(ctx, current, wanted)

		works := within(h.WorksOf(key), roles.All())
		problems := lacking(roles.All(), works)
		if len(works) == 0 && len(problems) > 0 {
			problems = []string{"no cluster has been sent it: check that the fleet has " + key.Title()}
		}
		for _, work := range works {
			if why := workmeta.DeliveryOf(work).Message; why != "" {
				problems = append(problems, workmeta.ClusterOf(work)+": "+why)
			}
		}
		return errors.Join(err, report(ctx, h, service, networkingv1alpha1.ConditionServiceApplied, problems))
	})
}

// lacking returns a message for each of the clusters that has none of the Service's Works.
func lacking(clusters []string, works []*workv1alpha1.Work) (problems []string) {
	if len(clusters) == 0 {
		return []string{"no cluster takes part: spec.types must have CrossCluster, and the clusters must have joined and be among those that the namespace may use"}
	}
	present := clustersOf(works)
	for _, cluster := range clusters {
		if !slices.Contains(present, cluster) {
			problems = append(problems, cluster+" does not have the Service")
		}
	}
	return problems
}

// report sets a condition of a service, which may be nil. It is True unless there are problems.
func report(ctx context.Context, h *hubcache.Hub, service *networkingv1alpha1.MultiClusterService, kind string, problems []string) error {
	if service == nil {
		return nil
	}
	condition := metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: "Applied", Message: "Every cluster is up to date", ObservedGeneration: service.Generation}
	slices.Sort(problems)
	if len(problems) > 0 {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, "NotApplied", bindingmeta.Abridge(slices.Compact(problems))
	}
	service = service.DeepCopy()
	if !meta.SetStatusCondition(&service.Status.Conditions, condition) {
		return nil
	}
	return client.IgnoreNotFound(h.Services.UpdateStatus(ctx, service))
}
