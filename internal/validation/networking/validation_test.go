package networking

import (
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/apitest"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
)

func service(t *testing.T, name, spec string) *networkingv1alpha1.MultiClusterService {
	return apitest.Parse[networkingv1alpha1.MultiClusterService](t, "metadata: {name: "+name+"}, spec: {"+spec+"}")
}

func TestAnImpossibleExposureIsRefusedWithItsField(t *testing.T) {
	const cross = "types: [CrossCluster], "
	for spec, paths := range map[string][]string{
		cross + "providerClusters: [{name: a}], ports: [{name: http, port: 65535}]": nil,

		"":                                    {"spec.types"},
		"types: [Anycast]":                    {"spec.types[0]"},
		"types: [CrossCluster, CrossCluster]": {"spec.types[1]"},
		cross + "ports: [{port: 0}, {port: 65536}]": {"spec.ports[0].port", "spec.ports[1].port"},
		cross + "ports: [{name: HTTP, port: 80}]":   {"spec.ports[0].name"},
		cross + "consumerClusters: [{name: ''}]":    {"spec.consumerClusters[0].name"},
		cross + "serviceProvisionClusters: [A_B]":   {"spec.serviceProvisionClusters[0]"},
	} {
		apitest.WantErrors(t, ValidateService(service(t, "web", spec)), paths...)
	}
	apitest.WantErrors(t, ValidateService(service(t, "web.shop", cross)), "metadata.name")
}

func TestWhatIsOnlyStoredGetsAWarning(t *testing.T) {
	for spec, want := range map[string]string{
		"types: [CrossCluster]":                             "",
		"types: [CrossCluster], ports: [{port: 80}]":        "spec.ports",
		"types: [CrossCluster], range: {clusterNames: [a]}": "spec.range",
		"types: [LoadBalancer], ports: [{port: 80}]":        "spec.types",
	} {
		got := strings.Join(ServiceWarnings(service(t, "web", spec)), "\n")
		if !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want a warning about %q", spec, got, want)
		}
	}
}
