// Package install puts Skein into a host cluster, upgrades it and takes it out, from the chart in artifacts.
// It writes only to the host's own API, and reads Skein's only while that is available, so it works while Skein is down.
package install

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistrationclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/podcheck"
	"github.com/skein-dev/skein/internal/model/helm"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Names that the chart gives.
const (
	// Server names the API server's Deployment and its ServiceAccount.
	Server = "skein-apiserver"
	// Controller names the controller's.
	Controller = "skein-controller"
	// shardPrefix and a number name the Deployment of one of the controller's shards.
	shardPrefix = "skein-shard-"
	// Selector matches every object of the chart, and the pods.
	Selector = installLabel + "=skein"

	installLabel          = fleetv1alpha1.GroupName + "/install"
	namespace             = fleetv1alpha1.SystemNamespace
	recordName, recordKey = "skein-install", "values.json"
)

// removable are the kinds that the chart has, in the order of their removal. The namespace, the volume and the records
// of the values and features are deleted only by a purge. RBAC bindings go before the Deployments, so that a process which is slow to end can do
// nothing more on the host.
var removable = []schema.GroupVersionKind{
	apiregistrationv1.SchemeGroupVersion.WithKind("APIService"),
	rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"),
	rbacv1.SchemeGroupVersion.WithKind("RoleBinding"),
	policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
	appsv1.SchemeGroupVersion.WithKind("Deployment"),
	schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"),
	corev1.SchemeGroupVersion.WithKind("Service"),
	corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
	rbacv1.SchemeGroupVersion.WithKind("ClusterRole"),
	rbacv1.SchemeGroupVersion.WithKind("Role"),
	networkingv1.SchemeGroupVersion.WithKind("NetworkPolicy"),
	admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding"),
	admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"),
}

// A Host is a cluster that Skein extends, or is to extend.
type Host struct {
	address  string
	client   kubernetes.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
	services apiregistrationclient.APIServiceInterface
}

// Connect sends no request yet.
func Connect(config *rest.Config) (*Host, error) {
	typed, err1 := kubernetes.NewForConfig(config)
	untyped, err2 := dynamic.NewForConfig(config)
	registry, err3 := apiregistrationclient.NewForConfig(config)
	partial, err4 := metadata.NewForConfig(config)
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return nil, fmt.Errorf("the kubeconfig for %s is not usable: %w", config.Host, err)
	}
	return &Host{address: config.Host, client: typed, dynamic: untyped, metadata: partial, services: registry.APIServices()}, nil
}

// resource guesses a kind's resource name, because discovery is incomplete while Skein is down. The guess is right for every kind
// in the chart.
func (h *Host) resource(kind schema.GroupVersionKind, namespace string) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return h.dynamic.Resource(plural).Namespace(namespace)
}

func (h *Host) pods() podcheck.Namespace {
	return podcheck.Namespace{Client: h.client, Name: namespace}
}

func (h *Host) secrets() corev1client.SecretInterface { return h.client.CoreV1().Secrets(namespace) }

// lookup lets the chart read the host.
func (h *Host) lookup(ctx context.Context) lookup {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		objects := h.resource(schema.FromAPIVersionAndKind(apiVersion, kind), namespace)
		var found runtime.Unstructured
		var err error
		if name == "" {
			found, err = objects.List(ctx, metav1.ListOptions{})
		} else {
			found, err = objects.Get(ctx, name, metav1.GetOptions{})
		}
		if err != nil {
			return map[string]any{}, client.IgnoreNotFound(err)
		}
		return found.UnstructuredContent(), nil
	}
}

// installed returns the removable objects that any version of the chart left in the host.
func (h *Host) installed(ctx context.Context) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, kind := range removable {
		list, err := h.resource(kind, metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: Selector})
		if err != nil {
			return nil, fmt.Errorf("looking for Skein's objects in the host at %s: %w", h.address, err)
		}
		for _, object := range list.Items {
			// Skip objects that only inherited the label, such as a Service's EndpointSlices. They are deleted with their owners.
			if len(object.GetOwnerReferences()) == 0 && slices.Contains([]string{"", namespace, metav1.NamespaceSystem}, object.GetNamespace()) {
				objects = append(objects, &object)
			}
		}
	}
	return objects, nil
}

func (h *Host) delete(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		err := h.resource(object.GroupVersionKind(), object.GetNamespace()).Delete(ctx, object.GetName(), metav1.DeleteOptions{})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", Name(object), err)
		}
	}
	return nil
}

// setManagedFields changes who owns an object's fields, and nothing else.
func (h *Host) setManagedFields(ctx context.Context, object *unstructured.Unstructured, owners []metav1.ManagedFieldsEntry) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ManagedFields: owners}})
	if err != nil {
		return err
	}
	_, err = h.resource(object.GroupVersionKind(), object.GetNamespace()).Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// Name returns an object's kind, namespace and name, which identify it in the host.
func Name(object *unstructured.Unstructured) string {
	if object.GetNamespace() == "" {
		return object.GetKind() + " " + object.GetName()
	}
	return object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
}

// helmRelease returns the Helm release that the objects belong to, as arguments for helm, or "".
func helmRelease(objects []*unstructured.Unstructured) string {
	for _, object := range objects {
		if release, owned := helm.Owner(object); owned {
			return release.Name + " -n " + release.Namespace
		}
	}
	return ""
}
