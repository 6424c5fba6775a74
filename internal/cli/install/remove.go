package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/deployer"
	"github.com/skein-dev/skein/internal/cli/membership"
	"github.com/skein-dev/skein/internal/cli/podcheck"
	"github.com/skein-dev/skein/internal/kube/servingcert"
	"github.com/skein-dev/skein/internal/model/agent"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// A Removal is the outcome of Remove.
type Removal struct {
	// Kept is true if Skein's namespace still has the state from which a later installation can continue.
	Kept bool
	// HelmRelease is the release that the objects belonged to, as arguments for helm, if any.
	HelmRelease string
}

// Remove takes Skein out of the host, or finishes doing so. It deletes nothing through Skein's API, so neither the
// controller nor an agent ever sees a reason to touch a member. Only a purge deletes Skein's namespace, and with it the data.
func (h *Host) Remove(ctx context.Context, purge bool, waiting func(obstacle string)) (Removal, error) {
	objects, err := h.installed(ctx)
	if err != nil {
		return Removal{}, err
	}
	if err := errors.Join(h.delete(ctx, objects), h.deleteTrial(ctx)); err != nil {
		return Removal{}, err
	}
	if err := podcheck.Await(ctx, nil, waiting, h.checkStopped); err != nil {
		return Removal{}, err
	}
	if err := errors.Join(h.deleteTraces(ctx), h.disown(ctx)); err != nil {
		return Removal{}, err
	}
	// Until a purge, tools' accounts wait for the roles to come back.
	if purge {
		if err := deployer.RevokeAll(ctx, h.client); err != nil {
			return Removal{}, err
		}
	}
	if err := podcheck.Await(ctx, nil, waiting, func(ctx context.Context) error { return h.releaseNamespaces(ctx, purge) }); err != nil {
		return Removal{}, err
	}
	_, err = h.client.CoreV1().ConfigMaps(namespace).Get(ctx, recordName, metav1.GetOptions{})
	return Removal{Kept: err == nil, HelmRelease: helmRelease(objects)}, client.IgnoreNotFound(err)
}

// checkStopped ignores terminating pods: their node may be the reason that Skein is down.
func (h *Host) checkStopped(ctx context.Context) error {
	pods, err := h.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: Selector})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil }) {
		return errors.New("the host has not yet ended Skein's pods")
	}
	return nil
}

// deleteTraces deletes what Skein made in the host while it ran, and would make again.
func (h *Host) deleteTraces(ctx context.Context) error {
	core, rbac, leases := h.client.CoreV1(), h.client.RbacV1(), h.client.CoordinationV1().Leases(namespace)
	roles, err1 := rbac.ClusterRoles().List(ctx, metav1.ListOptions{})
	leaseList, err2 := leases.List(ctx, metav1.ListOptions{})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	var plainly metav1.DeleteOptions
	errs := []error{
		core.Secrets(namespace).Delete(ctx, servingcert.SecretName, plainly),
		core.Secrets(metav1.NamespaceSystem).DeleteCollection(ctx, plainly, metav1.ListOptions{LabelSelector: agent.TokenLabel}),
		rbac.RoleBindings(metav1.NamespacePublic).Delete(ctx, membership.ClusterInfoRole, plainly),
		rbac.Roles(metav1.NamespacePublic).Delete(ctx, membership.ClusterInfoRole, plainly),
	}
	for _, lease := range leaseList.Items {
		if strings.HasPrefix(lease.Name, "skein-") {
			errs = append(errs, leases.Delete(ctx, lease.Name, plainly))
		}
	}
	for _, role := range roles.Items {
		if !strings.HasPrefix(role.Name, agent.RolePrefix) {
			continue
		}
		// Delete the role after its binding, because a later run finds the binding by the role's name.
		if err := rbac.ClusterRoleBindings().Delete(ctx, role.Name, plainly); client.IgnoreNotFound(err) != nil {
			return err
		}
		errs = append(errs, rbac.ClusterRoles().Delete(ctx, role.Name, plainly))
	}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return client.IgnoreNotFound(err) == nil })...)
}

// disown gives up the fields of the objects that are kept, so that another installer can apply them without a conflict. It keeps
// one label, on which all installers agree: the host would give an object that has no owner at all to "before-first-apply".
func (h *Host) disown(ctx context.Context) error {
	for kind, in := range map[string]string{"Namespace": "", "ConfigMap": namespace, "PersistentVolumeClaim": namespace} {
		kept, err := h.resource(schema.FromAPIVersionAndKind("v1", kind), in).List(ctx, metav1.ListOptions{LabelSelector: Selector})
		if err != nil {
			return err
		}
		for _, object := range kept.Items {
			owners := object.GetManagedFields()
			i := slices.IndexFunc(owners, func(owner metav1.ManagedFieldsEntry) bool { return owner.Manager == fieldManager })
			if i < 0 {
				continue
			}
			owners[i].FieldsV1 = metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:` + installLabel + `":{}}}}`)
			if err := h.setManagedFields(ctx, &object, owners); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("giving up %s: %w", Name(&object), err)
			}
		}
	}
	return nil
}

// releaseNamespaces removes an earlier release's finalizer from every host namespace, and returns nil once the namespaces that only
// Skein used are gone. Other host namespaces stay, since they contain users' RoleBindings.
func (h *Host) releaseNamespaces(ctx context.Context, purge bool) error {
	namespaces := h.client.CoreV1().Namespaces()
	all, err := namespaces.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var leaving []string
	for _, ns := range all.Items {
		_, made := ns.Annotations[fleetv1alpha1.TwinMadeAnnotation]
		_, execution := clusterv1alpha1.ClusterOfNamespace(ns.Name)
		doomed := made && execution || purge && ns.Name == namespace
		var changes []string
		if slices.Contains(ns.Finalizers, fleetv1alpha1.TwinFinalizer) {
			changes = append(changes, fmt.Sprintf(`"$deleteFromPrimitiveList/finalizers":[%q]`, fleetv1alpha1.TwinFinalizer))
		}
		if made && purge && !doomed {
			changes = append(changes, fmt.Sprintf(`"annotations":{%q:null}`, fleetv1alpha1.TwinMadeAnnotation))
		}
		if len(changes) > 0 {
			patch := `{"metadata":{` + strings.Join(changes, ",") + `}}`
			_, err = namespaces.Patch(ctx, ns.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
		}
		if doomed {
			leaving = append(leaving, ns.Name)
			if err == nil && ns.DeletionTimestamp == nil {
				err = namespaces.Delete(ctx, ns.Name, metav1.DeleteOptions{})
			}
		}
		if err = client.IgnoreNotFound(err); err != nil {
			return fmt.Errorf("releasing the namespace %s: %w", ns.Name, err)
		}
	}
	if len(leaving) > 0 {
		return fmt.Errorf("the host is still deleting the namespace %s", leaving[0])
	}
	return nil
}
