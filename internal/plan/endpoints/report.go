// Package endpoints builds the Works that take EndpointSlices from one cluster to another. A provider cluster sends its slices
// to the hub as reports, and the hub sends them on to each consumer cluster as owned Works. The package is pure, imports no
// client, and trusts nothing that a report says.
package endpoints

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/services"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Reports returns a report for each of a Service's slices that has endpoints, and was not imported from another cluster.
func Reports(cluster string, service types.NamespacedName, slices []*discoveryv1.EndpointSlice) (reports []*workv1alpha1.Work) {
	for _, slice := range slices {
		if _, imported := slice.Labels[mcsv1beta1.LabelSourceCluster]; imported || len(slice.Endpoints) == 0 {
			continue
		}
		name := service.Namespace + "." + service.Name + "." + bindingmeta.HashedName("", template.Key{Name: slice.Name}) + workmeta.ReportSuffix
		report := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Namespace: clusterv1alpha1.ExecutionNamespace(cluster), Name: name}}
		reports = append(reports, workmeta.AddManifest(report, portable(slice, service.Namespace)))
	}
	return reports
}

// Reported returns the Service whose slice a Work reports, and false for any other Work.
func Reported(work *workv1alpha1.Work) (types.NamespacedName, bool) {
	if !workmeta.IsReport(work) {
		return types.NamespacedName{}, false
	}
	parts := strings.Split(work.Name, ".")
	return types.NamespacedName{Namespace: parts[0], Name: parts[1]}, len(parts) == 4
}

// portable returns the parts of a slice that are valid in any cluster. It drops node and pod names, which a consumer would
// mistake for its own, and hints, which are about the provider's own traffic.
func portable(slice *discoveryv1.EndpointSlice, namespace string) *discoveryv1.EndpointSlice {
	out := &discoveryv1.EndpointSlice{
		TypeMeta:    metav1.TypeMeta{APIVersion: discoveryv1.SchemeGroupVersion.String(), Kind: "EndpointSlice"},
		ObjectMeta:  metav1.ObjectMeta{Namespace: namespace, Name: slice.Name},
		AddressType: slice.AddressType,
		Ports:       slice.Ports,
	}
	for _, e := range slice.Endpoints {
		out.Endpoints = append(out.Endpoints, discoveryv1.Endpoint{Addresses: e.Addresses, Conditions: e.Conditions, Hostname: e.Hostname, Zone: e.Zone})
	}
	return out
}

// Request returns the Work that asks a provider of a MultiClusterService to report its slices. The Work has no manifest. It
// exists because an agent can read only its Works, and cannot see the MultiClusterService.
func Request(cluster string, service types.NamespacedName) *workv1alpha1.Work {
	return workmeta.NewOwned(services.Key(services.MultiClusterKind, service), cluster, "request")
}

// Asks reports whether a Work asks its cluster to report a Service's slices, and returns the ServiceExport or
// MultiClusterService that needs them.
func Asks(work *workv1alpha1.Work) (template.Key, bool) {
	if origin, ok := workmeta.OriginOf(work); ok {
		return origin.Key, origin.Key.GroupKind() == services.ExportKind && workmeta.HasActiveCopy(work)
	}
	owner, _ := workmeta.OwnerOf(work)
	return owner, owner.GroupKind() == services.MultiClusterKind && work.DeletionTimestamp == nil && len(work.Spec.Workload.Manifests) == 0
}

// Concerns returns the Service whose endpoints a Work may affect.
func Concerns(work *workv1alpha1.Work) (types.NamespacedName, bool) {
	if service, ok := Reported(work); ok {
		return service, true
	}
	key, sent := workmeta.OwnerOf(work)
	if !sent {
		origin, _ := workmeta.OriginOf(work)
		key = origin.Key
	}
	switch key.GroupKind() {
	case services.ServiceKind, services.ExportKind, services.ImportKind, services.MultiClusterKind:
		return services.Of(key), true
	}
	return types.NamespacedName{}, false
}

func headless(serviceWork *workv1alpha1.Work) bool {
	service := workmeta.OnlyObject[corev1.Service](serviceWork)
	return service != nil && service.Spec.ClusterIP == corev1.ClusterIPNone
}
