// Package serviceimport keeps a derived Service in the fleet for each ServiceImport. It writes nothing else: the Service is a
// template, and is propagated as the import's dependency.
package serviceimport

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/services"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const fieldManager = "skein"

// Reconciler is the controller `serviceImport`.
type Reconciler struct {
	loop  *loop.Loop[types.NamespacedName]
	hub   *hubcache.Hub
	fleet corev1client.ServicesGetter
	// servicesListed spares a fleet that has no use for Services a watch of them.
	servicesListed atomic.Bool
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub, fleet corev1client.ServicesGetter) *Reconciler {
	r := &Reconciler{hub: h, fleet: fleet}
	r.loop = loop.New("serviceImport", 2, func(ctx context.Context, name types.NamespacedName) error {
		if err := r.reconcile(ctx, name); !errors.Is(err, templatecache.ErrUnknown) {
			return err
		}
		return nil // the kind's first list queues the import again
	})
	h.Templates.OnChange(func(c informer.Change[*unstructured.Unstructured]) {
		r.queue(template.KeyOf(c.Latest()), informer.NormalPriority)
	})
	h.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) {
		if key := bindingmeta.KeyOf(c.Latest()); key.GroupKind() == services.ImportKind {
			r.queue(key, c.Priority())
		}
	})
	h.Templates.OnKind(func(kind schema.GroupKind) {
		if kind != services.ImportKind && kind != services.ServiceKind {
			return
		}
		if kind == services.ServiceKind {
			r.servicesListed.Store(true)
		}
		r.queueKind(services.ImportKind)
		if r.servicesListed.Load() { // A derived Service may have outlived its import, and either kind may be listed first.
			r.queueKind(services.ServiceKind)
		}
	})
	return r
}

// Run works until ctx ends.
func (r *Reconciler) Run(ctx context.Context) error {
	r.queueKind(services.ImportKind)
	return r.loop.Run(ctx)
}

func (r *Reconciler) queueKind(kind schema.GroupKind) {
	for _, t := range r.hub.Templates.List(kind, metav1.NamespaceAll) {
		r.queue(t.Key(), informer.LowPriority)
	}
}

func (r *Reconciler) queue(key template.Key, priority informer.Priority) {
	if key.GroupKind() == services.ImportKind {
		r.loop.AddWithPriority(priority, services.Of(key))
	} else if imported, derived := services.ImportOf(key); derived {
		r.loop.AddWithPriority(priority, imported)
	}
}

func (r *Reconciler) reconcile(ctx context.Context, name types.NamespacedName) error {
	key := services.Key(services.ImportKind, name)
	imported, err1 := r.hub.Templates.Get(key, true)
	stored, err2 := r.hub.Templates.Get(services.DerivedKey(name), false)
	// Only a Service without an owner can have been derived from an import on the host.
	if _, off := errors.AsType[features.KindOffError](err1); off && (stored == nil || len(stored.GetOwnerReferences()) > 0) {
		err1 = nil
	}
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	current := &corev1.Service{}
	if stored != nil && !stored.OnHost {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, current); err != nil {
			return err
		}
	}
	derived := current.Labels[mcsv1beta1.LabelServiceName] == name.Name
	switch {
	case imported == nil && derived:
		if _, exists, err := r.hub.Templates.Fetch(ctx, key, false); exists || err != nil {
			return err
		}
		return r.delete(ctx, current)
	case imported == nil:
		return nil
	case claim.NeedsConsent(imported.Unstructured) && !r.claimed(key):
		return nil // Its author may have no fleet access, and any policy for Services would send what is derived from it.
	case stored != nil && !derived:
		r.warn(imported, "The fleet has a Service "+stored.GetName()+" of its own, which is used as it is: delete it to have one derived")
		return nil
	}
	return r.apply(ctx, imported, current)
}

func (r *Reconciler) claimed(key template.Key) bool {
	b := r.hub.Binding(key)
	return b != nil && bindingmeta.RecordOf(b).Claimed() && bindingmeta.RecordOf(b).OnHost
}

func (r *Reconciler) apply(ctx context.Context, imported *template.Template, current *corev1.Service) error {
	var typed mcsv1beta1.ServiceImport
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(imported.Object, &typed); err != nil {
		return err
	}
	wanted := services.Derive(&typed)
	if !imported.OnHost { // the fleet's garbage collector cannot see the host's objects
		wanted.OwnerReferences = []metav1.OwnerReference{{APIVersion: typed.APIVersion, Kind: typed.Kind, Name: typed.Name, UID: typed.UID}}
	}
	if current.UID != "" && needsNewIP(&current.Spec, &wanted.Spec) {
		return r.delete(ctx, current) // its deletion queues the import again
	}
	patch, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	_, err = r.fleet.Services(wanted.Namespace).Patch(ctx, wanted.Name, types.ApplyPatchType, patch, metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)})
	if apierrors.IsInvalid(err) {
		r.warn(imported, err.Error())
		return nil // only an edit can mend it
	}
	return err
}

// needsNewIP reports whether a change needs another cluster IP. That field is immutable, so the Service must be recreated.
func needsNewIP(current, wanted *corev1.ServiceSpec) bool {
	return (current.ClusterIP == corev1.ClusterIPNone) != (wanted.ClusterIP == corev1.ClusterIPNone) ||
		slices.Contains(current.IPFamilies, corev1.IPv6Protocol) != slices.Contains(wanted.IPFamilies, corev1.IPv6Protocol)
}

func (r *Reconciler) delete(ctx context.Context, service *corev1.Service) error {
	return client.IgnoreNotFound(r.fleet.Services(service.Namespace).Delete(ctx, service.Name, *metav1.NewPreconditionDeleteOptions(string(service.UID))))
}

func (r *Reconciler) warn(imported *template.Template, message string) {
	r.hub.Events.Event(imported.Unstructured, corev1.EventTypeWarning, "NotDerived", message)
}
