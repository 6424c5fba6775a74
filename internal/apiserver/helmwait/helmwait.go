// Package helmwait makes Helm's --wait cover the delivery of a release's objects.
//
// Helm 4 lists and watches the release's kinds, and asks kstatus about each object. A ConfigMap has no status, so it would be Current
// before any member had it. This package answers those lists and watches itself, and adds the condition Reconciling to an object
// until its binding shows it applied. The condition is never stored, and no other client sees it.
//
// Helm 3 and --wait=legacy poll a few kinds, and ask nothing about the others. Of those few, three have no observedGeneration that
// Helm reads, so this package answers the polls for them too. It only reads the fleet.
package helmwait

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/util/flowcontrol"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/apiserver/authz"
	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// recheckInterval is how often a watch looks at the bindings of the objects that it has shown as undelivered.
const recheckInterval = 200 * time.Millisecond

// Server answers Helm's waits.
type Server struct {
	objects dynamic.Interface
	// withViews are the resources of which objects lists only a part. Those that Helm installs have a status of their own.
	withViews  sets.Set[schema.GroupResource]
	deliveries *view.Shared[string, *deliveries]
}

// New takes privileged clients of the fleet endpoint. The server watches nothing until Helm does, and nothing after ctx has ended.
func New(ctx context.Context, objects dynamic.Interface, skein versioned.Interface, withViews sets.Set[schema.GroupResource]) *Server {
	return &Server{objects, withViews, view.NewShared(ctx, clock.RealClock{}, view.Linger, func(ctx context.Context, namespace string) *deliveries {
		return watchDeliveries(ctx, objects, skein, namespace)
	})}
}

// Route passes all other requests to next. It must run after authorization.
func (s *Server) Route(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch info, ok := request.RequestInfoFrom(r.Context()); {
		case ok && s.isWait(r, info):
			err = s.serve(w, r, info)
		case ok && isPoll(r, info):
			err = s.servePoll(w, r, info, next)
		default:
			next.ServeHTTP(w, r)
		}
		if err != nil {
			status := responsewriters.ErrorToAPIStatus(err)
			responsewriters.WriteRawJSON(int(status.Code), status, w)
		}
	})
}

// isWait recognizes the informers of Helm's wait. They have no selector, and ask for plain JSON, as only a dynamic client does.
func (s *Server) isWait(r *http.Request, info *request.RequestInfo) bool {
	return strings.HasPrefix(r.UserAgent(), "Helm/") && !strings.HasPrefix(r.UserAgent(), "Helm/3.") && r.Header.Get("Accept") == runtime.ContentTypeJSON &&
		info.IsResourceRequest && (info.Verb == "list" || info.Verb == "watch") && info.Name == "" && info.Subresource == "" &&
		r.URL.Query().Get("labelSelector") == "" && r.URL.Query().Get("fieldSelector") == "" &&
		authz.IsTemplate(info.APIGroup) && !s.withViews.Has(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource})
}

// serve returns an error only if it has written nothing.
func (s *Server) serve(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) error {
	var options metav1.ListOptions
	if err := metav1.Convert_url_Values_To_v1_ListOptions(new(r.URL.Query()), &options, nil); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	c := call{Server: s, resource: resource, client: s.objects.Resource(resource).Namespace(info.Namespace), held: map[string]*deliveries{}}
	if info.Verb == "watch" {
		return c.watch(r.Context(), w, options)
	}
	list, err := c.client.List(r.Context(), options)
	if err != nil {
		return err
	}
	for i := range list.Items {
		list.Items[i] = *shown(&list.Items[i], c.whyUndelivered(r.Context(), &list.Items[i]))
	}
	responsewriters.WriteRawJSON(http.StatusOK, list, w)
	return nil
}

// A call is one list or watch.
type call struct {
	*Server
	resource schema.GroupVersionResource
	client   dynamic.ResourceInterface
	// held is by namespace.
	held map[string]*deliveries
}

// whyUndelivered returns "" for an object that is of no release, or that Helm need not wait for.
func (c call) whyUndelivered(ctx context.Context, obj *unstructured.Unstructured) string {
	if _, owned := helm.Owner(obj); !owned {
		return ""
	}
	namespace := obj.GetNamespace()
	if c.held[namespace] == nil {
		c.held[namespace] = c.deliveries.Hold(ctx, namespace)
	}
	why, err := c.held[namespace].whyNot(ctx, bindingmeta.WhyNotApplied, c.resource, obj)
	if err != nil {
		return "its delivery cannot be read: " + err.Error()
	}
	return why
}

// watch passes on the store's events, and adds one whenever the reason for an object's condition changes or ends.
func (c call) watch(ctx context.Context, w http.ResponseWriter, options metav1.ListOptions) error {
	listed, err := c.listedBefore(ctx, options)
	if err != nil {
		return err
	}
	events, err := c.client.Watch(ctx, options)
	if err != nil {
		return err
	}
	defer events.Stop()
	flowcontrol.WatchInitialized(ctx)
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)

	type awaited struct {
		obj *unstructured.Unstructured
		why string
	}
	encoder, undelivered := json.NewEncoder(w), map[types.UID]awaited{}
	write := func(kind watch.EventType, obj runtime.Object) {
		_ = encoder.Encode(metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Object: obj}}) // If the client has gone, ctx ends.
	}
	send := func(kind watch.EventType, obj *unstructured.Unstructured, why string) {
		if undelivered[obj.GetUID()] = (awaited{obj, why}); why == "" {
			delete(undelivered, obj.GetUID())
		}
		write(kind, shown(obj, why))
	}
	for _, obj := range listed {
		send(watch.Modified, obj, c.whyUndelivered(ctx, obj))
	}
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()
	for http.NewResponseController(w).Flush() == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-recheck.C:
			for _, a := range undelivered {
				if why := c.whyUndelivered(ctx, a.obj); why != a.why {
					send(watch.Modified, a.obj, why)
				}
			}
		case event, open := <-events.ResultChan():
			obj, _ := event.Object.(*unstructured.Unstructured)
			switch {
			case !open:
				return nil
			case event.Type == watch.Added || event.Type == watch.Modified:
				send(event.Type, obj, c.whyUndelivered(ctx, obj))
			case event.Type == watch.Deleted:
				send(event.Type, obj, "")
			case event.Type == watch.Error:
				write(event.Type, responsewriters.ErrorToAPIStatus(apierrors.FromObject(event.Object)))
			default:
				write(event.Type, event.Object)
			}
		}
	}
	return nil
}

// listedBefore returns the releases' objects that a watch which resumes will not be sent. The client may have any of them with the condition.
func (c call) listedBefore(ctx context.Context, options metav1.ListOptions) (owned []*unstructured.Unstructured, _ error) {
	if options.ResourceVersion == "" || options.ResourceVersion == "0" || ptr.Deref(options.SendInitialEvents, false) {
		return nil, nil
	}
	list, err := c.client.List(ctx, metav1.ListOptions{ResourceVersion: options.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if _, ok := helm.Owner(&list.Items[i]); ok {
			owned = append(owned, &list.Items[i])
		}
	}
	return owned, nil
}

// shown returns obj as Helm is to see it. The condition comes last, so that kstatus still finds an object Failed that has stalled.
func shown(obj *unstructured.Unstructured, whyUndelivered string) *unstructured.Unstructured {
	if whyUndelivered == "" {
		return obj
	}
	obj = obj.DeepCopy()
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	conditions = append(conditions, map[string]any{"type": "Reconciling", "status": "True", "reason": "NotDelivered", "message": whyUndelivered})
	if unstructured.SetNestedSlice(obj.Object, conditions, "status", "conditions") != nil { // Its status is no object.
		obj.Object["status"] = map[string]any{"conditions": conditions}
	}
	return obj
}
