package services

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein-dev/skein/internal/model/template"
)

const derivedPrefix = "derived-"

// DerivedKey returns the key of the Service that is derived from a ServiceImport.
func DerivedKey(imported types.NamespacedName) template.Key {
	imported.Name = derivedPrefix + imported.Name
	return Key(ServiceKind, imported)
}

// ImportOf is the inverse of DerivedKey. It reports false for a key that is not that of a derived Service.
func ImportOf(key template.Key) (types.NamespacedName, bool) {
	name, derived := strings.CutPrefix(key.Name, derivedPrefix)
	return types.NamespacedName{Namespace: key.Namespace, Name: name}, derived && key.GroupKind() == ServiceKind
}

// Derive returns the Service for a ServiceImport. The Service has no selector, because its endpoints come from
// the exporting clusters.
func Derive(imported *mcsv1beta1.ServiceImport) *corev1.Service {
	from := &imported.Spec
	service := &corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: ServiceKind.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: imported.Namespace, Name: derivedPrefix + imported.Name, Labels: map[string]string{mcsv1beta1.LabelServiceName: imported.Name},
		},
		Spec: corev1.ServiceSpec{SessionAffinity: from.SessionAffinity, SessionAffinityConfig: from.SessionAffinityConfig},
	}
	if from.Type == mcsv1beta1.Headless {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	if len(from.IPFamilies) > 1 { // a single-stack member would refuse a Service that names both families
		service.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
	} else {
		service.Spec.IPFamilies = from.IPFamilies
	}
	for _, port := range from.Ports {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: port.Name, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP), AppProtocol: port.AppProtocol,
			Port: port.Port, TargetPort: intstr.FromInt32(port.Port),
		})
	}
	return service
}
