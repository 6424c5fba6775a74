// Package twin keeps each of the fleet's namespaces paired with the host's of the same name, and
// carries a deletion from either to the other. It writes only namespaces. The API server makes the
// pair; a twin that is merely absent is made again, and never read as a deletion.
package twin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/catalog"
	"github.com/skein-dev/skein/internal/controller/loop"
	"github.com/skein-dev/skein/internal/mirror"
	"github.com/skein-dev/skein/internal/state"
	"github.com/skein-dev/skein/internal/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Reconciler pairs namespaces, by name.
type Reconciler struct {
	*loop.Loop[string]
	hub          *state.Hub
	fleet, host  *kubernetes.Clientset
	hostMetadata metadata.Interface
}

// New subscribes a reconciler to the hub.
func New(h *state.Hub, config state.Config) (*Reconciler, error) {
	fleet, err1 := kubernetes.NewForConfig(config.Fleet)
	host, err2 := kubernetes.NewForConfig(config.Host)
	hostMetadata, err3 := metadata.NewForConfig(config.Host)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	r := &Reconciler{hub: h, fleet: fleet, host: host, hostMetadata: hostMetadata}
	r.Loop = loop.New("twin", 4, r.reconcile)
	changed := func(c mirror.Change[*corev1.Namespace]) { r.Add(c.Replay, c.Latest().Name) }
	h.Namespaces.Subscribe(changed)
	h.Twins.Subscribe(changed)
	return r, nil
}

func (r *Reconciler) reconcile(ctx context.Context, name string) error {
	namespace, twin := r.hub.Namespaces.Get("", name), r.hub.Twins.Get("", name)
	held := twin != nil && controllerutil.ContainsFinalizer(twin, fleetv1alpha1.TwinFinalizer)
	switch {
	case held && twin.DeletionTimestamp != nil:
		return r.followHost(ctx, twin)
	case namespace == nil:
		return nil
	case namespace.DeletionTimestamp != nil:
		return r.followFleet(ctx, namespace)
	case twin == nil:
		return r.remake(ctx, name)
	case !held && twin.DeletionTimestamp == nil:
		return r.editTwin(ctx, twin, func(t *corev1.Namespace) { controllerutil.AddFinalizer(t, fleetv1alpha1.TwinFinalizer) })
	}
	return nil
}

// followHost deletes the fleet's namespace after its twin, unless it must survive. Either way the
// host's deletion goes ahead.
func (r *Reconciler) followHost(ctx context.Context, twin *corev1.Namespace) error {
	namespace, err := r.fleet.CoreV1().Namespaces().Get(ctx, twin.Name, metav1.GetOptions{})
	_, execution := clusterv1alpha1.ClusterOfNamespace(twin.Name)
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case namespace.DeletionTimestamp != nil:
	case execution || namespace.Labels[workv1alpha2.DeletionProtectedLabel] == workv1alpha2.DeletionProtectedAlways:
		r.hub.Events.Event(namespace, corev1.EventTypeWarning, "TwinDeleted",
			"The host's namespace was deleted. The fleet's is protected and stays; its twin will be made again, without its RoleBindings")
	default:
		if err := r.hub.Namespaces.Delete(ctx, namespace); err != nil {
			return err
		}
	}
	return r.editTwin(ctx, twin, func(t *corev1.Namespace) { controllerutil.RemoveFinalizer(t, fleetv1alpha1.TwinFinalizer) })
}

// followFleet deletes or lets go of a terminating namespace's twin, and holds the namespace until
// that is over, so that the name is free on both sides at once.
func (r *Reconciler) followFleet(ctx context.Context, namespace *corev1.Namespace) error {
	if !slices.Contains(namespace.Spec.Finalizers, fleetv1alpha1.TwinFinalizer) {
		return nil
	}
	twin, err := r.host.CoreV1().Namespaces().Get(ctx, namespace.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case twin.DeletionTimestamp != nil:
		return nil
	case controllerutil.ContainsFinalizer(twin, fleetv1alpha1.TwinFinalizer):
		why, err := r.reasonToKeep(ctx, twin)
		if err != nil {
			return err
		}
		if why == "" {
			return r.hub.Twins.Delete(ctx, twin)
		}
		if err := r.editTwin(ctx, twin, letGo); err != nil {
			return err
		}
		r.hub.Events.Eventf(namespace, corev1.EventTypeNormal, "TwinKept", "The host keeps its namespace %s, because %s", twin.Name, why)
	}

	namespace = namespace.DeepCopy()
	namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(f corev1.FinalizerName) bool { return f == fleetv1alpha1.TwinFinalizer })
	_, err = r.fleet.CoreV1().Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
	return client.IgnoreNotFound(err)
}

// reasonToKeep returns why a twin is not Skein's to delete, or "" if it is.
func (r *Reconciler) reasonToKeep(ctx context.Context, twin *corev1.Namespace) (string, error) {
	if twin.Annotations[fleetv1alpha1.TwinMadeAnnotation] != string(r.hub.UID) {
		return "Skein did not make it", nil
	}
	apis, err := catalog.Discover(ctx, r.host.DiscoveryClient)
	if err != nil {
		return "", err
	}
	objects, err := tenancy.InNamespace(ctx, r.hostMetadata, apis, twin.Name)
	for _, obj := range objects {
		if obj.Kind.Group != rbacv1.GroupName { // holding rights is what a twin is for
			return fmt.Sprintf("%s is in it", obj), nil
		}
	}
	return "", err
}

// remake gives a namespace a twin again.
func (r *Reconciler) remake(ctx context.Context, name string) error {
	// The cache may not have heard yet that the twin went because the namespace did.
	namespace, err := r.fleet.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil || namespace.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	return r.hub.Twins.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:        name,
		Annotations: map[string]string{fleetv1alpha1.TwinMadeAnnotation: string(r.hub.UID)},
		Finalizers:  []string{fleetv1alpha1.TwinFinalizer},
	}})
}

func letGo(twin *corev1.Namespace) {
	controllerutil.RemoveFinalizer(twin, fleetv1alpha1.TwinFinalizer)
	delete(twin.Annotations, fleetv1alpha1.TwinMadeAnnotation)
}

func (r *Reconciler) editTwin(ctx context.Context, twin *corev1.Namespace, edit func(*corev1.Namespace)) error {
	edited := twin.DeepCopy()
	edit(edited)
	return client.IgnoreNotFound(r.hub.PatchTwin(ctx, twin, edited))
}
