// Package hostnamespace gives each of the fleet's namespaces a namespace of the same name on the host, for its RoleBindings. It
// writes only namespaces, and a quota that counts what is in one. Deleting the fleet's namespace deletes the host namespace, if
// Skein made that. Deleting the host namespace deletes nothing in the fleet, and the host namespace is made again.
package hostnamespace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/controller/runtime/contents"
	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/informer"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	// patience is for how long the deletion of a fleet namespace waits for the host to count what Skein may not list.
	patience        = time.Minute
	recountInterval = 3 * time.Second
)

// Reconciler pairs namespaces, by name.
type Reconciler struct {
	*loop.Loop[string]
	hub          *hubcache.Hub
	fleet, host  *kubernetes.Clientset
	hostMetadata metadata.Interface
	hostKinds    features.HostKinds
	clock        clock.PassiveClock
}

// New subscribes a reconciler to the hub.
func New(h *hubcache.Hub, config hubcache.Config, clock clock.PassiveClock) (*Reconciler, error) {
	fleet, err1 := kubernetes.NewForConfig(config.Fleet)
	host, err2 := kubernetes.NewForConfig(config.Host)
	hostMetadata, err3 := metadata.NewForConfig(config.Host)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	r := &Reconciler{hub: h, fleet: fleet, host: host, hostMetadata: hostMetadata, hostKinds: config.HostKinds, clock: clock}
	r.Loop = loop.New("hostNamespace", 4, r.reconcile)
	changed := func(c informer.Change[*corev1.Namespace]) { r.AddWithPriority(c.Priority(), c.Latest().Name) }
	h.Namespaces.Subscribe(changed)
	h.HostNamespaces.Subscribe(changed)
	return r, nil
}

func (r *Reconciler) reconcile(ctx context.Context, name string) error {
	namespace, hostNamespace := r.hub.Namespaces.Get("", name), r.hub.HostNamespaces.Get("", name)
	switch {
	case hostNamespace != nil && controllerutil.ContainsFinalizer(hostNamespace, fleetv1alpha1.TwinFinalizer):
		// An earlier release added this finalizer. It would block the namespace's deletion once Skein is uninstalled.
		return r.editHostNamespace(ctx, hostNamespace, func(t *corev1.Namespace) { controllerutil.RemoveFinalizer(t, fleetv1alpha1.TwinFinalizer) })
	case namespace == nil:
		return nil
	case namespace.DeletionTimestamp != nil:
		return r.finalize(ctx, name)
	case hostNamespace == nil:
		return r.remake(ctx, name)
	}
	return nil
}

// finalize deletes or releases the host namespace of a terminating fleet namespace. The fleet namespace keeps its finalizer until
// that is done, so that the name becomes free on both sides at once.
func (r *Reconciler) finalize(ctx context.Context, name string) error {
	// The cache may still show a namespace that has been released, and whose name is in use again.
	namespace, err := r.fleet.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil || namespace.DeletionTimestamp == nil || !slices.Contains(namespace.Spec.Finalizers, fleetv1alpha1.TwinFinalizer) {
		return client.IgnoreNotFound(err)
	}
	hostNamespace, err := r.host.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return r.release(ctx, namespace)
	case err != nil:
		return err
	case hostNamespace.DeletionTimestamp != nil:
		return nil
	}
	why, err := r.reasonToKeep(ctx, hostNamespace)
	switch {
	case errors.Is(err, errUncounted) && r.clock.Since(namespace.DeletionTimestamp.Time) < patience:
		r.AddAfter(recountInterval, name)
		return nil
	case errors.Is(err, errUncounted):
		why = err.Error()
	case err != nil:
		return err
	}
	if why == "" {
		return r.hub.HostNamespaces.Delete(ctx, hostNamespace)
	}
	if metav1.HasAnnotation(hostNamespace.ObjectMeta, fleetv1alpha1.TwinMadeAnnotation) {
		if err := r.editHostNamespace(ctx, hostNamespace, func(t *corev1.Namespace) { delete(t.Annotations, fleetv1alpha1.TwinMadeAnnotation) }); err != nil {
			return err
		}
	}
	r.hub.Events.Eventf(namespace, corev1.EventTypeNormal, "TwinKept", "The host keeps its namespace %s, because %s", name, why)
	return r.release(ctx, namespace)
}

// release takes the finalizer off the fleet's namespace, which the namespace controller is updating at the same time.
func (r *Reconciler) release(ctx context.Context, namespace *corev1.Namespace) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := r.fleet.CoreV1().Namespaces().Get(ctx, namespace.Name, metav1.GetOptions{})
		if err != nil || live.UID != namespace.UID {
			return err
		}
		live.Spec.Finalizers = slices.DeleteFunc(live.Spec.Finalizers, func(f corev1.FinalizerName) bool { return f == fleetv1alpha1.TwinFinalizer })
		_, err = r.fleet.CoreV1().Namespaces().Finalize(ctx, live, metav1.UpdateOptions{})
		return err
	}))
}

// reasonToKeep returns why Skein must not delete a host namespace, or "" if it may.
func (r *Reconciler) reasonToKeep(ctx context.Context, hostNamespace *corev1.Namespace) (string, error) {
	if hostNamespace.Annotations[fleetv1alpha1.TwinMadeAnnotation] != string(r.hub.UID) {
		return "Skein did not make it", nil
	}
	apis, err := apicatalog.Discover(ctx, r.host.DiscoveryClient)
	if err != nil {
		return "", err
	}
	objects, hidden, err := contents.Visible(ctx, r.hostMetadata, apis, hostNamespace.Name, r.hostKinds.Has)
	for _, obj := range objects {
		if obj.Kind.Group != rbacv1.GroupName { // RBAC objects are what a host namespace is for.
			return fmt.Sprintf("%s is in it", obj), nil
		}
	}
	hidden = slices.DeleteFunc(hidden, func(kind schema.GroupResource) bool { return kind.Group == rbacv1.GroupName })
	if len(hidden) == 0 {
		return "", err
	}
	return r.reasonAmong(ctx, hostNamespace.Name, hidden)
}

// remake creates the missing host namespace of a fleet namespace.
func (r *Reconciler) remake(ctx context.Context, name string) error {
	// The host namespace may be gone because the fleet namespace was deleted, which the cache may not show yet.
	namespace, err := r.fleet.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil || namespace.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	err = r.hub.HostNamespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:        name,
		Annotations: map[string]string{fleetv1alpha1.TwinMadeAnnotation: string(r.hub.UID)},
	}})
	if err == nil {
		r.hub.Events.Event(namespace, corev1.EventTypeWarning, "TwinDeleted",
			"The host's namespace was gone, and has been made again without its RoleBindings. To delete the templates, delete the namespace on the fleet endpoint")
	}
	return err
}

func (r *Reconciler) editHostNamespace(ctx context.Context, hostNamespace *corev1.Namespace, edit func(*corev1.Namespace)) error {
	edited := hostNamespace.DeepCopy()
	edit(edited)
	return client.IgnoreNotFound(r.hub.PatchHostNamespace(ctx, hostNamespace, edited))
}
