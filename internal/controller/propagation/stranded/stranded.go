// Package stranded records an Event on each template that nothing will move until a person acts: one that no policy claims, and one
// whose deletion waits for a finalizer. It writes nothing else.
package stranded

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// grace is how long a policy may come after its templates, and a finalizer may take, before that is worth an Event.
const grace = 10 * time.Second

// Reconciler is told of every template in the fleet, whatever its kind.
type Reconciler struct {
	*loop.Loop[template.Key]
	hub *hubcache.Hub

	mu        sync.Mutex
	templates map[template.Key]*entry
}

type entry struct {
	kind schema.GroupVersionKind
	metav1.Object
	// reported is the last Event's message, for as long as that holds.
	reported string
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub) *Reconciler {
	r := &Reconciler{hub: h, templates: map[template.Key]*entry{}}
	r.Loop = loop.New("stranded", 1, r.reconcile)
	h.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) {
		if c.SpecChanged() || bindingmeta.RecordOf(c.Old).Claimed() != bindingmeta.RecordOf(c.New).Claimed() {
			r.AddAfter(grace, bindingmeta.KeyOf(c.Latest()))
		}
	})
	return r
}

// Observe takes the metadata of a template that has come, changed or gone.
func (r *Reconciler) Observe(kind schema.GroupVersionKind, obj metav1.Object, gone bool) {
	key := template.Key{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e := r.templates[key]; {
	case gone:
		delete(r.templates, key)
		return
	case e != nil && e.GetUID() == obj.GetUID():
		e.Object = obj
	default:
		r.templates[key] = &entry{kind: kind, Object: obj}
	}
	if obj.GetDeletionTimestamp() != nil || r.hub.Binding(key) == nil {
		r.AddAfter(grace, key)
	}
}

func (r *Reconciler) reconcile(_ context.Context, key template.Key) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.templates[key]
	if e == nil {
		return nil
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(e.kind)
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	obj.SetUID(e.GetUID())
	obj.SetLabels(e.GetLabels())
	obj.SetAnnotations(e.GetAnnotations())

	var reason, message string
	b := r.hub.Binding(key)
	switch finalizers := slices.DeleteFunc(slices.Clone(template.AwaitedFinalizers(e)), endsByItself); {
	case len(finalizers) > 0:
		reason = "AwaitsFinalizer"
		message = fmt.Sprintf("Its deletion waits for the finalizers %s, and its copies stay meanwhile. Members' controllers do not see the template: "+
			"if no controller of the fleet owns them, remove them from metadata.finalizers", strings.Join(finalizers, ", "))
	case !template.NeedsPolicy(key, e), b != nil && (bindingmeta.RecordOf(b).Claimed() || len(b.GetSpec().RequiredBy) > 0):
	case len(r.hub.Claims.Matching(r.hub.Templates.Marked(obj))) > 0: // The scheduler is about to claim it.
	case len(bindingmeta.Targets(b)) > 0:
		reason, message = "Unclaimed", "No policy claims it any more, so its copies follow no edit: select it in a propagation policy"
	default:
		reason = "Unclaimed"
		message = fmt.Sprintf("No policy claims it, so it is in no cluster: select it in a propagation policy, or annotate it %s=true", fleetv1alpha1.UnplacedAnnotation)
	}
	if message != "" && message != e.reported {
		r.hub.Events.Event(obj, corev1.EventTypeWarning, reason, message)
	}
	e.reported = message
	return nil
}

// endsByItself reports whether Skein or the fleet's own controllers remove a finalizer.
func endsByItself(finalizer string) bool {
	return strings.HasPrefix(finalizer, fleetv1alpha1.GroupName+"/") ||
		slices.Contains([]string{metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents, apiextensionsv1.CustomResourceCleanupFinalizer}, finalizer)
}
