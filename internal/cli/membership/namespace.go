package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// This file keeps the member's namespace in which an account lives. Several fleets may share it.

// madeLabel is "true" on a namespace that join or register made. No other is ever deleted.
const madeLabel = fleetv1alpha1.GroupName + "/made-for-accounts"

const chooseAnother = "name a new one with --cluster-namespace"

// CheckNamespace refuses a name that cannot be that of an account's namespace.
func CheckNamespace(name string) error {
	_, execution := clusterv1alpha1.ClusterOfNamespace(name)
	switch {
	case name == "" || name == metav1.NamespaceSystem:
		return nil
	case len(validation.IsDNS1123Label(name)) > 0:
		return fmt.Errorf("--cluster-namespace: %q cannot name a namespace: use lower-case letters, digits and inner hyphens", name)
	case execution || name == fleetv1alpha1.SystemNamespace || name == metav1.NamespaceDefault || strings.HasPrefix(name, "kube-"):
		return fmt.Errorf("--cluster-namespace: %s has another use, and its users could take the account's token: name a new namespace", name)
	}
	return nil
}

// home returns the namespace that the account's binding names, or "" if the member has no such account.
func (a *account) home(ctx context.Context) (string, error) {
	binding, err := a.client.RbacV1().ClusterRoleBindings().Get(ctx, a.name, metav1.GetOptions{})
	if err != nil || binding.DeletionTimestamp != nil || len(binding.Subjects) == 0 {
		return "", client.IgnoreNotFound(err)
	}
	return binding.Subjects[0].Namespace, nil
}

// checkPrivate refuses a namespace in which somebody else works, and so could take the account's token.
func (a *account) checkPrivate(ctx context.Context, name string) error {
	namespace, err := a.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil || name == metav1.NamespaceSystem || namespace.Labels[madeLabel] == "true" || namespace.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	pods, err1 := a.client.CoreV1().Pods(name).List(ctx, metav1.ListOptions{LabelSelector: nameLabel + "!=" + agentLabelValue})
	bindings, err2 := a.client.RbacV1().RoleBindings(name).List(ctx, metav1.ListOptions{})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	var why string
	for _, binding := range bindings.Items {
		if !strings.HasPrefix(binding.Name, "system:") { // OpenShift puts those in every namespace.
			why = "has RoleBinding " + binding.Name
		}
	}
	if len(pods.Items) > 0 {
		why = "runs pod " + pods.Items[0].Name
	}
	if namespace.Labels[fleetv1alpha1.FleetLabel] != "" {
		why = "is a copy of a fleet's"
	}
	if why != "" {
		return fmt.Errorf("namespace %s of the member at %s %s, and whoever runs pods there could take the account's token: %s", name, a.server, why, chooseAnother)
	}
	return nil
}

// checkUnused refuses a namespace that the fleet has too, since nothing could be placed in it in this member.
func (f *Fleet) checkUnused(ctx context.Context, name string) error {
	if name == "" || name == metav1.NamespaceSystem || name == clustermeta.AccountNamespace {
		return nil
	}
	_, err := f.namespaces.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		return fmt.Errorf("namespace %s is one of the fleet's, and whoever runs pods there could take the account's token: %s", name, chooseAnother)
	}
	if apierrors.IsForbidden(err) { // The controller places nothing there in any case.
		return nil
	}
	return client.IgnoreNotFound(err)
}

// makeNamespace returns the account's namespace, and makes it if the member has none. It waits for one that an unjoin has deleted.
func (a *account) makeNamespace(ctx context.Context) (namespace *corev1.Namespace, err error) {
	namespaces := a.client.CoreV1().Namespaces()
	err = wait.PollUntilContextTimeout(ctx, pollInterval, tokenTimeout, true, func(context.Context) (done bool, err error) {
		namespace, err = namespaces.Get(ctx, a.namespace, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			wanted := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.namespace, Labels: map[string]string{madeLabel: "true"}}}
			namespace, err = namespaces.Create(ctx, wanted, metav1.CreateOptions{FieldManager: fieldManager})
		}
		return err == nil && namespace.DeletionTimestamp == nil, client.IgnoreAlreadyExists(err)
	})
	if wait.Interrupted(err) && namespace != nil && namespace.DeletionTimestamp != nil {
		return nil, fmt.Errorf("namespace %s of the member at %s is still being deleted: try again, or %s", a.namespace, a.server, chooseAnother)
	} else if err != nil {
		return nil, fmt.Errorf("making namespace %s in the member at %s: %w", a.namespace, a.server, err)
	}
	return namespace, nil
}

// dropNamespace deletes the account's namespace, if Skein made it and nothing else is in it. If Skein made it and it stays, the
// sentence says why.
func (a *account) dropNamespace(ctx context.Context) (stayed string) {
	name := cmp.Or(a.namespace, clustermeta.AccountNamespace)
	namespace, err := a.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && (namespace.Labels[madeLabel] != "true" || namespace.DeletionTimestamp != nil) {
		return ""
	}
	if err == nil {
		err = a.checkEmpty(ctx, name)
	}
	if err == nil {
		err = a.client.CoreV1().Namespaces().Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(namespace.UID)))
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Sprintf("namespace %s stays in the member: %v", name, err)
	}
	return ""
}

// checkEmpty returns an error unless it is sure that a namespace has nothing but the account, and what every namespace has.
func (a *account) checkEmpty(ctx context.Context, namespace string) error {
	apis, err := apicatalog.Discover(ctx, a.client.DiscoveryClient)
	if err != nil {
		return err
	}
	if !apis.Complete() {
		return errors.New("some APIs do not answer, so what is in it is unknown")
	}
	for _, resource := range apis.Preferred() {
		kind := resource.GroupVersionKind().GroupKind()
		if !resource.Namespaced || !resource.Stored || template.IsRecord(kind) {
			continue
		}
		list, err := a.metadata.Resource(resource.GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("listing its %s: %w", resource.GroupResource(), err)
		}
		for _, obj := range list.Items {
			if !a.accountsFor(kind, obj.ObjectMeta) {
				return fmt.Errorf("it has %s %s", kind.Kind, obj.Name)
			}
		}
	}
	return nil
}

// accountsFor reports whether an object in the account's namespace may go with the account.
func (a *account) accountsFor(kind schema.GroupKind, obj metav1.ObjectMeta) bool {
	switch {
	case kind == schema.GroupKind{Kind: "ServiceAccount"} && obj.Name == "default",
		kind == schema.GroupKind{Kind: "ConfigMap"} && obj.Name == "kube-root-ca.crt",
		obj.Labels[instanceLabel] == a.name+agentSuffix:
		return true
	}
	return slices.ContainsFunc(obj.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == bindingKind && owner.Name == a.name })
}
