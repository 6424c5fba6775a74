// Package conversion has a member convert a custom resource, since its CRD's webhook runs there and not in the fleet.
//
// It sends the member nothing. It looks for a copy that has exactly the template's content, and reads that in the other version. So
// the answer shows nothing of the member's that the template does not have.
package conversion

import (
	"context"
	"maps"
	"reflect"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// timeout bounds the wait for all members together.
const timeout = 5 * time.Second

// Members reaches the Push members.
type Members struct {
	// Fleet is a privileged client, and Credentials reads the host's Secrets.
	Fleet       versioned.Interface
	Credentials corev1client.SecretsGetter
}

// Convert returns a template's content in the version of resource, with the annotations that the conversion added. It has no status
// and no other metadata. The result is nil if no member can convert the template.
func (m Members) Convert(ctx context.Context, written *unstructured.Unstructured, resource schema.GroupVersionResource) *unstructured.Unstructured {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	log := klog.FromContext(ctx).V(2).WithValues("template", template.KeyOf(written))
	works, err := m.Fleet.WorkV1alpha1().Works(metav1.NamespaceAll).List(ctx, informer.Named(workmeta.WorkName(template.KeyOf(written))))
	if err != nil {
		log.Info("Cannot find the members that have a template", "err", err)
		return nil
	}
	for i := range works.Items {
		if work := &works.Items[i]; workmeta.DeliveryOf(work).Applied() && ctx.Err() == nil {
			converted, err := m.convertIn(ctx, workmeta.ClusterOf(work), written, resource)
			if converted != nil {
				return converted
			}
			log.Info("A member cannot convert a template", "cluster", workmeta.ClusterOf(work), "err", err)
		}
	}
	return nil
}

func (m Members) convertIn(ctx context.Context, name string, written *unstructured.Unstructured, resource schema.GroupVersionResource) (*unstructured.Unstructured, error) {
	cluster, err := m.Fleet.ClusterV1alpha1().Clusters().Get(ctx, name, metav1.GetOptions{})
	if err != nil || cluster.Spec.SyncMode != clusterv1alpha1.Push || cluster.Spec.SecretRef == nil || clustermeta.Down(cluster) {
		return nil, err
	}
	credential, err := m.Credentials.Secrets(cluster.Spec.SecretRef.Namespace).Get(ctx, cluster.Spec.SecretRef.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	address, err := memberconfig.AddressOf(cluster, credential)
	if err != nil {
		return nil, err
	}
	config, err := address.Config()
	if err != nil {
		return nil, err
	}
	defer utilnet.CloseIdleConnectionsFor(config.Transport)
	member, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}

	// A member's CRD without a webhook would only rename the version, and drop the fields that the other does not have.
	crd, err := member.Resource(apicatalog.CRDs).Get(ctx, resource.GroupResource().String(), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if strategy, _, _ := unstructured.NestedString(crd.Object, "spec", "conversion", "strategy"); strategy != string(apiextensionsv1.WebhookConverter) {
		return nil, nil
	}
	read := func(version string) (*unstructured.Unstructured, error) {
		return member.Resource(resource.GroupResource().WithVersion(version)).Namespace(written.GetNamespace()).Get(ctx, written.GetName(), metav1.GetOptions{})
	}
	same, err := read(written.GroupVersionKind().Version)
	if err != nil || !reflect.DeepEqual(content(same), content(written)) {
		return nil, err
	}
	other, err := read(resource.Version)
	if err != nil || other.GetUID() != same.GetUID() || other.GetGeneration() != same.GetGeneration() {
		return nil, err
	}
	// A webhook may keep in an annotation what the other version has no field for.
	converted, before, added := &unstructured.Unstructured{Object: content(other)}, same.GetAnnotations(), other.GetAnnotations()
	maps.DeleteFunc(added, func(key, value string) bool { return before[key] == value })
	converted.SetAnnotations(added)
	return converted, nil
}

func content(obj *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(obj.Object)
	delete(fields, "metadata")
	delete(fields, "status")
	return fields
}
