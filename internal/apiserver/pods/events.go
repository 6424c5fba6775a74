package pods

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
	api "k8s.io/kubernetes/pkg/apis/core"
	corev1conversions "k8s.io/kubernetes/pkg/apis/core/v1"
	eventstore "k8s.io/kubernetes/pkg/registry/core/event/storage"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/plan/podview"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Events is the storage of the core group's Events. Its lists and gets also have the Events of the pods that the fleet shows, which
// are read from their members.
type Events struct {
	*eventstore.REST
	Source *Source
}

// A subject is a pod whose Events are shown.
type subject struct {
	// name is the pod's in the fleet.
	name string
	// template is the UID of the Pod template that is shown in the pod's place, or "".
	template types.UID
}

// subjects are by cluster, and by their UID there.
type subjects map[string]map[types.UID]subject

func (s subjects) add(cluster string, uid types.UID, pod subject) {
	if s[cluster] == nil {
		s[cluster] = map[types.UID]subject{}
	}
	s[cluster][uid] = pod
}

// List lists the stored Events and, on its first page, those of pods. A list from a resourceVersion, as an informer's is, has them only
// if it names one pod, since no watch would keep them current.
func (e Events) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	stored, err := e.REST.List(ctx, options)
	byLabel, byField := view.Selectors(options)
	kind, _ := byField.RequiresExactMatch("involvedObject.kind")
	if err != nil || kind != "" && kind != "Pod" || options.Continue != "" || view.Hidden(ctx) {
		return stored, err
	}
	var pods subjects
	namespace := request.NamespaceValue(ctx)
	name, named := byField.RequiresExactMatch("involvedObject.name")
	_, namesEvent := byField.RequiresExactMatch(metav1.ObjectNameField)
	switch {
	case named && namespace != metav1.NamespaceAll && len(rest.IsValidPathSegmentName(name)) == 0:
		pods, err = e.named(ctx, name)
	case !named && !namesEvent && options.ResourceVersion == "":
		pods, err = e.all(ctx)
	}
	if err != nil {
		return nil, err
	}
	lists, silent := members.Ask(ctx, members.Patience, slices.Collect(maps.Keys(pods)), func(ctx context.Context, cluster string) (*corev1.EventList, error) {
		connection, err := e.Source.pool.Connect(ctx, cluster)
		if err != nil {
			return nil, err
		}
		about := fields.OneTermEqualSelector("involvedObject.kind", "Pod")
		if uids := slices.Collect(maps.Keys(pods[cluster])); len(uids) == 1 {
			about = fields.OneTermEqualSelector("involvedObject.uid", string(uids[0]))
		}
		return connection.Core().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
	})
	silent.Warn(ctx, "Events")

	list, predicate := stored.(*api.EventList), e.PredicateFunc(byLabel, byField)
	for _, cluster := range slices.Sorted(maps.Keys(lists)) {
		for _, event := range lists[cluster].Items {
			if pod, ok := pods[cluster][event.InvolvedObject.UID]; ok {
				shown := eventView(event, cluster, pod)
				if matches, _ := predicate.Matches(shown); matches {
					list.Items = append(list.Items, *shown)
				}
			}
		}
	}
	return list, nil
}

// named returns the pod of that name in the fleet, or a Pod template's copies.
func (e Events) named(ctx context.Context, name string) (subjects, error) {
	found, failures, isTemplate, err := e.Source.locateCopies(ctx, name)
	if err != nil {
		return nil, err
	}
	if _, cluster, isView := podview.ParseName(name); isView && !isTemplate {
		found, failures = members.Ask(ctx, members.Patience, []string{cluster}, func(ctx context.Context, _ string) (*located, error) { return e.Source.locate(ctx, name) })
	}
	failures.Warn(ctx, "Events")
	pods := subjects{}
	for cluster, pod := range found {
		if pod != nil && isTemplate {
			pods.add(cluster, pod.UID, subject{name, pod.lineage.Copy.Template.UID})
		} else if pod != nil {
			pods.add(cluster, pod.UID, subject{name: name})
		}
	}
	return pods, nil
}

// all returns every pod that the fleet shows in the request's namespace.
func (e Events) all(ctx context.Context) (subjects, error) {
	namespace := request.NamespaceValue(ctx)
	sight, err1 := e.Source.Look(ctx, namespace)
	session, err2 := e.Source.session(ctx)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	pods := subjects{}
	views, _ := sight.List(view.Filter{Namespace: namespace, Matches: func(runtime.Object) bool { return true }})
	for _, obj := range views {
		pod := obj.(*api.Pod)
		_, cluster, _ := podview.ParseName(pod.Name)
		pods.add(cluster, pod.UID, subject{name: pod.Name})
	}
	for _, c := range session.podCopies(namespace) {
		pods.add(c.Cluster, c.UID, subject{c.Template.Name, c.Template.UID})
	}
	return pods, nil
}

// Get returns a stored Event, or one that a list shows. `kubectl describe events` gets each.
func (e Events) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	stored, absent := e.REST.Get(ctx, name, options)
	inMember, cluster, mayBeView := podview.ParseName(name)
	if !apierrors.IsNotFound(absent) || !mayBeView || view.Hidden(ctx) {
		return stored, absent
	}
	pods, err := e.all(ctx)
	if err != nil || pods[cluster] == nil {
		return nil, cmp.Or(err, absent)
	}
	found, failures := members.Ask(ctx, requestTimeout, []string{cluster}, func(ctx context.Context, _ string) (*api.Event, error) {
		connection, err := e.Source.pool.Connect(ctx, cluster)
		if err != nil {
			return nil, err
		}
		event, err := connection.Core().Events(request.NamespaceValue(ctx)).Get(ctx, inMember, metav1.GetOptions{})
		if err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		if pod, ok := pods[cluster][event.InvolvedObject.UID]; ok {
			return eventView(*event, cluster, pod), nil
		}
		return nil, nil
	})
	if found[cluster] == nil {
		return nil, cmp.Or(failures.Err(), absent)
	}
	return found[cluster], nil
}

// eventView returns a member's Event as the fleet shows it.
func eventView(event corev1.Event, cluster string, pod subject) *api.Event {
	event.Name, event.InvolvedObject.Name, event.ManagedFields = podview.Name(event.Name, cluster), pod.name, nil
	event.Labels = labels.Merge(event.Labels, labels.Set{fleetv1alpha1.ClusterLabel: cluster})
	if pod.template != "" {
		event.InvolvedObject.UID, event.Message = pod.template, cluster+": "+event.Message
	}
	shown := &api.Event{}
	utilruntime.Must(corev1conversions.Convert_v1_Event_To_core_Event(&event, shown, nil)) // This conversion cannot fail.
	return shown
}
