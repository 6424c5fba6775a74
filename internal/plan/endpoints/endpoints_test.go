package endpoints

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/services"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

var web = types.NamespacedName{Namespace: "shop", Name: "web"}

const original = `
metadata: {namespace: shop, name: web-x, ownerReferences: [{kind: Service, name: web}]}
addressType: IPv6
ports: [{name: http, port: 8080, appProtocol: h2c}]
endpoints:
- addresses: ["fd00::1"]
  conditions: {ready: false, serving: true, terminating: true}
  hostname: web-0
  zone: east
  nodeName: node-0
  targetRef: {kind: Pod, name: web-0}
  hints: {forZones: [{name: east}]}`

func slice(t *testing.T, text string) *discoveryv1.EndpointSlice {
	t.Helper()
	var s discoveryv1.EndpointSlice
	if err := yaml.UnmarshalStrict([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return &s
}

// route goes from the cluster a to a and b, of which b has a headless Service.
func route(kind schema.GroupKind) Route {
	consumer := func(cluster, ip string) *workv1alpha1.Work {
		return workmeta.AddManifest(workmeta.NewOwned(template.Key{}, cluster, ""), &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: ip}})
	}
	return Route{Owner: services.Key(kind, web), Providers: []string{"a"}, Consumers: []*workv1alpha1.Work{consumer("a", ""), consumer("b", "None")}}
}

func report(cluster string, s *discoveryv1.EndpointSlice) []*workv1alpha1.Work {
	return Reports(cluster, web, []*discoveryv1.EndpointSlice{s})
}

func TestSlicesGoFromProvidersToConsumers(t *testing.T) {
	reports := append(report("a", slice(t, original)), report("stranger", slice(t, original))...)
	for kind, want := range map[schema.GroupKind][]string{
		services.MultiClusterKind: {"b: a-web-x for web, headless true"},
		services.ImportKind:       {"a: imported-a-web-x for derived-web, headless false", "b: imported-a-web-x for derived-web, headless true"},
	} {
		var got []string
		for _, sent := range route(kind).Works(reports) {
			s := workmeta.OnlyObject[discoveryv1.EndpointSlice](sent)
			_, headless := s.Labels[corev1.IsHeadlessService]
			got = append(got, fmt.Sprintf("%s: %s for %s, headless %t", workmeta.ClusterOf(sent), s.Name, s.Labels[discoveryv1.LabelServiceName], headless))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", kind, got, want)
		}
	}
}

func TestOnlyWhatIsValidInAnyClusterCarriesOver(t *testing.T) {
	got := workmeta.OnlyObject[discoveryv1.EndpointSlice](route(services.MultiClusterKind).Works(report("a", slice(t, original)))[0])
	portable, _, _ := strings.Cut(original, "  nodeName")
	want := slice(t, portable)
	if got.AddressType != want.AddressType || got.OwnerReferences != nil ||
		!equality.Semantic.DeepEqual(got.Ports, want.Ports) || !equality.Semantic.DeepEqual(got.Endpoints, want.Endpoints) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnImportedSliceIsNeverExportedAgain(t *testing.T) {
	for _, kind := range []schema.GroupKind{services.MultiClusterKind, services.ImportKind} {
		sent := route(kind).Works(report("a", slice(t, original)))[0]
		if again := report("b", workmeta.OnlyObject[discoveryv1.EndpointSlice](sent)); again != nil {
			t.Errorf("%s: reported as %s", kind, again[0].Name)
		}
	}
}

func TestAReportCanSpeakOnlyForItsService(t *testing.T) {
	reports := report("a", slice(t, original))
	if service, ok := Reported(reports[0]); !ok || service != web {
		t.Fatalf("%s is taken for a report of %v", reports[0].Name, service)
	}
	manifest := &reports[0].Spec.Workload.Manifests[0]
	manifest.Raw = []byte(`{"kind": "Secret", "metadata": {"namespace": "kube-system", "name": "` + strings.Repeat("X", 300) + `"}}`)
	got := workmeta.OnlyObject[discoveryv1.EndpointSlice](route(services.MultiClusterKind).Works(reports)[0])
	if got.Kind != "EndpointSlice" || got.Namespace != web.Namespace || validation.IsDNS1123Subdomain(got.Name) != nil {
		t.Errorf("got %s %s/%s", got.Kind, got.Namespace, got.Name)
	}
	manifest.Raw = []byte(`{"endpoints": 7}`)
	if works := route(services.MultiClusterKind).Works(reports); works != nil {
		t.Errorf("a report that cannot be read made %d Works", len(works))
	}
}
