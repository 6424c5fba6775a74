package install

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/skein-dev/skein/internal/kube/version"
)

const external = `etcd: {servers: ["https://a:2379", "https://b:2379"], secret: etcd}`

func render(t *testing.T, values string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := Render(Options{Image: "skein", Values: []byte(values)})
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestEveryObjectIsEitherFoundAgainForRemovalOrKeptOnPurpose(t *testing.T) {
	selector, _ := labels.Parse(Selector)
	for _, object := range append(render(t, ""), render(t, "{"+external+", pull: {enabled: true}, hostObjects: {kinds: [secrets]}}")...) {
		kept := object.GetAnnotations()["helm.sh/resource-policy"] == "keep"
		if !selector.Matches(labels.Set(object.GetLabels())) || kept == slices.Contains(removable, object.GroupVersionKind()) {
			t.Errorf("%s needs the label %s, and either a removable kind or Helm's policy keep", Name(object), Selector)
		}
	}
}

func TestTheServerMayPatchItsOwnAPIServicesAndNoOthers(t *testing.T) {
	objects := render(t, "")
	var role rbacv1.ClusterRole
	found := objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return Name(o) == "ClusterRole "+Server })]
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &role); err != nil {
		t.Fatal(err)
	}
	rule := role.Rules[slices.IndexFunc(role.Rules, func(r rbacv1.PolicyRule) bool {
		return slices.Contains(r.Resources, "apiservices") && slices.Contains(r.Verbs, "patch")
	})]
	if want := apiServiceNames(objects); !slices.Equal(rule.ResourceNames, want) {
		t.Errorf("got %q, want %q", rule.ResourceNames, want)
	}
}

func TestValuesReadTheSameHoweverTheyWereSaved(t *testing.T) {
	for clean, variants := range map[string][]string{
		"":                       {"---\n", "# nothing\n", "{}"},
		"volume:\n  size: 1Gi\n": {"\ufeff# mine\r\n---\r\nvolume:\r\n  size: 1Gi\r\n", `{"volume": {"size": "1Gi"}}`},
	} {
		for _, variant := range variants {
			if !reflect.DeepEqual(render(t, variant), render(t, clean)) {
				t.Errorf("%q does not read like %q", variant, clean)
			}
		}
	}
}

func TestAnUpgradeDoesNotBringBackALimitThatWasRemoved(t *testing.T) {
	installed, err := Options{Image: "skein", Values: []byte("apiserver: {resources: {limits: null}}")}.merge()
	if err != nil {
		t.Fatal(err)
	}
	earlier := maps.Clone(installed)
	delete(earlier, "controller") // as if the earlier chart had no such section
	record, err := json.Marshal(earlier)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := (Options{Values: record, recorded: true}).merge(); err != nil || !reflect.DeepEqual(got, installed) {
		t.Errorf("got %v and %v, want %v", got, err, installed)
	}
}

func TestAReleaseInstallsItsOwnImageUnlessAnotherWasChosen(t *testing.T) {
	const own, earlier = "registry.example/skein:v1.1.0", "registry.example/skein:v1.0.0"
	version.Image = own
	t.Cleanup(func() { version.Image = "" })
	for name, c := range map[string]struct {
		options Options
		want    string
	}{
		"a new installation":      {Options{recorded: true}, own},
		"the chart's values.yaml": {Options{Values: []byte(`image: ""`)}, own},
		"an upgrade":              {Options{Values: []byte("image: " + earlier), recorded: true}, own},
		"an installed mirror":     {Options{Values: []byte("image: mirror/skein:v1.1.0"), recorded: true}, "mirror/skein:v1.1.0"},
		"a digest":                {Options{Values: []byte("image: " + own + "@sha256:0a1"), recorded: true}, own + "@sha256:0a1"},
		"--values":                {Options{Values: []byte("image: " + earlier)}, earlier},
		"--image":                 {Options{Image: earlier, recorded: true}, earlier},
		"--set":                   {Options{Set: []string{"image=" + earlier}, recorded: true}, earlier},
	} {
		if got, err := c.options.merge(); err != nil || got["image"] != c.want {
			t.Errorf("%s: got %v and %v, want %s", name, got["image"], err, c.want)
		}
	}
	for _, other := range []string{"mirror/skein:v1.0.0", "registry.example/skein:v1.2.0", "registry.example/skein@sha256:0a1"} {
		if _, err := (Options{Values: []byte("image: " + other), recorded: true}).merge(); err == nil || !strings.Contains(err.Error(), "--image") {
			t.Errorf("over %s: got %v, want a refusal that names --image", other, err)
		}
	}
}

func TestOnlyADedicatedEtcdIsSkeinsToMaintain(t *testing.T) {
	for dedicated, want := range map[string]bool{"": false, ", dedicated: false": false, ", dedicated: true": true} {
		text, err := json.Marshal(render(t, "etcd: {servers: [https://a], secret: s"+dedicated+"}"))
		if err != nil || strings.Contains(string(text), `"--etcd-dedicated"`) != want {
			t.Errorf("with %q, want the flag: %t (%v)", dedicated, want, err)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		"":                               "image: none is published",
		"image: two words":               "values.image",
		"{image: a, imgae: b}":           "values.imgae",
		"{image: a, image: b}":           `"image" already set`,
		"[image]":                        "must be a YAML map",
		"{image: a, volume: {size: 20}}": "values.volume.size",
		"{image: a, etcd: null}":         "values.etcd",
		"{image: a, etcd: {servers: [https://a]}}":           "etcd.secret: name a Secret",
		"{image: a, etcd: {servers: [a], secret: s}}":        "values.etcd.servers[0]",
		"{image: a, apiserver: {args: [--data-dir=/other]}}": "values.apiserver.args[0]",
	} {
		if _, err := Render(Options{Values: []byte(values)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}

func TestAHostIsRefusedForWhatIsInTheWay(t *testing.T) {
	service := func(name string, to *apiregistrationv1.ServiceReference) []apiregistrationv1.APIService {
		return []apiregistrationv1.APIService{{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: apiregistrationv1.APIServiceSpec{Group: groupIn(name), Service: to}}}
	}
	karmada, ours := &apiregistrationv1.ServiceReference{Namespace: "karmada-system", Name: "api"}, &apiregistrationv1.ServiceReference{Namespace: namespace, Name: Server}
	released := &unstructured.Unstructured{}
	released.SetAnnotations(map[string]string{"meta.helm.sh/release-name": "fleet", "meta.helm.sh/release-namespace": "ops"})
	for name, c := range map[string]struct {
		change       func(*hostState)
		values, want string
	}{
		"a vendor's oldest version":     {change: func(s *hostState) { s.version = "v1.30.0-eks-1" }},
		"an old version":                {change: func(s *hostState) { s.version = "v1.29.9" }, want: "1.30 or later"},
		"no aggregation":                {change: func(s *hostState) { s.aggregates = false }, want: "no aggregation layer"},
		"Karmada's CRD":                 {change: func(s *hostState) { s.crds = []string{"works.work.karmada.io"} }, want: "CRD works.work.karmada.io"},
		"the CRD of Karmada's operator": {change: func(s *hostState) { s.crds = []string{"karmadas.operator.karmada.io"} }},
		"Karmada's APIService":          {change: func(s *hostState) { s.services = service("v1alpha1.cluster.karmada.io", karmada) }, want: "APIService v1alpha1.cluster"},
		"Skein's APIService":            {change: func(s *hostState) { s.services = service("v1alpha1.cluster.karmada.io", ours) }},
		"Helm's release":                {change: func(s *hostState) { s.installed = append(s.installed, released) }, want: "helm upgrade fleet -n ops"},
		"from the volume to etcd":       {change: func(s *hostState) { s.record = "{}" }, values: external, want: "is in the embedded store"},
		"from etcd to a volume":         {change: func(s *hostState) { s.record = `{"etcd":{"servers":["https://a:2379"]}}` }, want: "on the embedded store"},
		"to another etcd":               {change: func(s *hostState) { s.record = `{"etcd":{"servers":["https://z:2379"]}}` }, values: external, want: "https://z:2379"},
		"another member of that etcd":   {change: func(s *hostState) { s.record = `{"etcd":{"servers":["https://z:2379","https://b:2379"]}}` }, values: external},
	} {
		s := hostState{version: "v1.34.3", aggregates: true}
		c.change(&s)
		if err := s.check(render(t, c.values)); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
