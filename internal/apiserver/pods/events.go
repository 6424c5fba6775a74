package pods

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
	api "k8s.io/kubernetes/pkg/apis/core"
	corev1conversions "k8s.io/kubernetes/pkg/apis/core/v1"
	eventstore "k8s.io/kubernetes/pkg/registry/core/event/storage"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/plan/podview"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Events is the storage of the core group's Events. To a list that names one pod, as `kubectl describe` does, it adds that pod's Events
// in its member.
type Events struct {
	*eventstore.REST
	Source *Source
}

// List lists the stored Events, and those of a pod that the field selector names.
func (e Events) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	stored, err := e.REST.List(ctx, options)
	byLabel, byField := view.Selectors(options)
	name, named := byField.RequiresExactMatch("involvedObject.name")
	kind, _ := byField.RequiresExactMatch("involvedObject.kind")
	if err != nil || !named || kind != "" && kind != "Pod" || options.Continue != "" || view.Hidden(ctx) ||
		request.NamespaceValue(ctx) == metav1.NamespaceAll || len(rest.IsValidPathSegmentName(name)) > 0 {
		return stored, err
	}

	pods, failures, isTemplate, err := e.Source.locateCopies(ctx, name)
	if err != nil {
		return nil, err
	}
	if _, cluster, isView := podview.ParseName(name); isView && !isTemplate {
		pods, failures = members.Ask(ctx, members.Patience, []string{cluster}, func(ctx context.Context, _ string) (*located, error) { return e.Source.locate(ctx, name) })
		maps.DeleteFunc(pods, func(_ string, pod *located) bool { return pod == nil })
	}
	lists, silent := members.Ask(ctx, members.Patience, slices.Collect(maps.Keys(pods)), func(ctx context.Context, cluster string) (*corev1.EventList, error) {
		pod := pods[cluster]
		return pod.connection.Core().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("involvedObject.uid", string(pod.UID)).String()})
	})
	maps.Copy(silent, failures)
	silent.Warn(ctx, "Events")

	list, predicate := stored.(*api.EventList), e.PredicateFunc(byLabel, byField)
	for _, cluster := range slices.Sorted(maps.Keys(lists)) {
		for _, event := range lists[cluster].Items {
			event.Name, event.InvolvedObject.Name, event.ManagedFields = podview.Name(event.Name, cluster), name, nil
			event.Labels = labels.Merge(event.Labels, labels.Set{fleetv1alpha1.ClusterLabel: cluster})
			if isTemplate {
				event.InvolvedObject.UID, event.Message = pods[cluster].lineage.Copy.Template.UID, cluster+": "+event.Message
			}
			var shown api.Event
			if err := corev1conversions.Convert_v1_Event_To_core_Event(&event, &shown, nil); err != nil {
				return nil, err
			}
			if matches, _ := predicate.Matches(&shown); matches {
				list.Items = append(list.Items, shown)
			}
		}
	}
	return list, nil
}
