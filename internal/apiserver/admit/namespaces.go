package admit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/admission"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/kubernetes/pkg/apis/core"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	clusterclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/cluster/v1alpha1"
)

// namespaces admits new objects only to a fleet namespace that is not terminating, and gives each fleet namespace a host
// namespace. The fleet namespace gets a finalizer, so that the controller can delete the host namespace with it.
type namespaces struct {
	*admission.Handler
	cache       corev1listers.NamespaceLister
	fleet, host corev1client.NamespaceInterface
	clusters    clusterclient.ClusterInterface
	fleetUID    types.UID
	// mayCreate decides on a fleet namespace that a new object would bring about.
	mayCreate func(ctx context.Context, a admission.Attributes, name string, set labels.Set) error
}

func (namespaces) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if ns, ok := a.GetObject().(*core.Namespace); ok && !slices.Contains(ns.Spec.Finalizers, fleetv1alpha1.TwinFinalizer) {
		ns.Spec.Finalizers = append(ns.Spec.Finalizers, fleetv1alpha1.TwinFinalizer)
	}
	return nil
}

func (n namespaces) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if a.GetOperation() == admission.Delete {
		if ns, ok := a.GetOldObject().(*core.Namespace); ok {
			return n.mayDelete(ctx, a, ns)
		}
		return nil
	}
	if ns, ok := a.GetObject().(*core.Namespace); ok {
		return n.ensureHostNamespace(ctx, a, ns.Name)
	}
	if a.GetNamespace() == "" {
		return nil
	}
	return n.admitToNamespace(ctx, a)
}

// mayDelete protects default, and a joined cluster's execution namespace, whose Works would take their copies with them.
func (n namespaces) mayDelete(ctx context.Context, a admission.Attributes, ns *core.Namespace) error {
	if ns.Name == metav1.NamespaceDefault {
		return admission.NewForbidden(a, errors.New("this namespace may not be deleted"))
	}
	name, execution := clusterv1alpha1.ClusterOfNamespace(ns.Name)
	if !execution || ns.DeletionTimestamp != nil {
		return nil
	}
	cluster, err := n.clusters.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("cannot tell whether the cluster %s is joined: %w", name, err)
	case cluster.DeletionTimestamp == nil:
		return admission.NewForbidden(a, fmt.Errorf("it has the Works of the joined cluster %s: run `skein unjoin %s`, which deletes it", name, name))
	}
	return nil
}

// ensureHostNamespace creates or finds the host namespace for a fleet namespace that is being created.
func (n namespaces) ensureHostNamespace(ctx context.Context, a admission.Attributes, name string) error {
	// If the fleet namespace exists, this create is about to fail. It must not recreate a host namespace that the controller
	// has just released.
	if _, err := n.fleet.Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}

	hostNamespace, err := n.host.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if a.IsDryRun() {
			return nil
		}
		hostNamespace, err = n.host.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Annotations: map[string]string{fleetv1alpha1.TwinMadeAnnotation: string(n.fleetUID)},
		}}, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			hostNamespace, err = n.host.Get(ctx, name, metav1.GetOptions{})
		}
	}
	if err != nil {
		return fmt.Errorf("cannot create the host namespace: %w", err)
	}
	if hostNamespace.DeletionTimestamp != nil {
		return admission.NewForbidden(a, errors.New("the host's namespace of this name is being terminated: wait until it is gone"))
	}
	return nil
}

// admitToNamespace admits a new object to its namespace. If only the host has that namespace, it creates the fleet namespace.
func (n namespaces) admitToNamespace(ctx context.Context, a admission.Attributes) error {
	name := a.GetNamespace()
	// The cache may be stale, so trust it only to admit. Ask the server before refusing.
	if ns, err := n.cache.Get(name); err == nil && ns.DeletionTimestamp == nil {
		return nil
	}
	ns, err := n.fleet.Get(ctx, name, metav1.GetOptions{})
	hostOnly := apierrors.IsNotFound(err)
	if hostOnly {
		ns, err = n.host.Get(ctx, name, metav1.GetOptions{})
	}
	switch {
	case err != nil:
		return err
	case ns.DeletionTimestamp != nil:
		return terminating(a)
	case hostOnly:
		if err := n.mayCreate(ctx, a, name, nil); err != nil || a.IsDryRun() {
			return err
		}
		_, err := n.fleet.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

// terminating returns the error for a terminating namespace, with the cause that makes clients stop retrying.
func terminating(a admission.Attributes) error {
	cause := fmt.Sprintf("namespace %s is being terminated", a.GetNamespace())
	err := apierrors.NewForbidden(a.GetResource().GroupResource(), a.GetName(), errors.New(cause+", and takes no new objects"))
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause, Message: cause, Field: "metadata.namespace"}}
	return err
}
