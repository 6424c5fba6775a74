package federatedhpa

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/kube/metricsapi"
	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

// answers are a member's, by request. Its custom metrics of objects are served only in the older version.
var answers = map[string]string{
	"/api/v1/namespaces/shop/pods?labelSelector=app=web&resourceVersion=0": `{"apiVersion": "v1", "kind": "PodList", "items": [{}, {}]}`,
	"/apis/example.com/v1/namespaces/shop/gadgets/web/scale?":              `{"status": {"selector": "app=web"}}`,
	"/apis/metrics.k8s.io/v1beta1/namespaces/shop/pods?labelSelector=app=web": `{"items": [
		{"metadata": {"name": "a"}, "containers": [{"name": "app", "usage": {"cpu": "30m"}}, {"name": "proxy", "usage": {"cpu": "5000000n"}}]},
		{"metadata": {"name": "b"}, "containers": [{"name": "app", "usage": {"cpu": "10m"}}, {"name": "proxy"}]}]}`,
	"/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/pods/*/hits?labelSelector=app=web&metricLabelSelector=verb=GET": `{"items": [{"describedObject": {"name": "a"}, "value": "2"}]}`,
	"/apis/custom.metrics.k8s.io/v1beta1/namespaces/shop/gadgets.example.com/door/hits?":                                 `{"items": [{"metricName": "hits", "value": "3"}]}`,
	"/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/queue?labelSelector=topic=mail":                               `{"items": [{"value": "4"}, {"value": "500m"}]}`,
	"/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/empty?":                                                       `{"items": []}`,
}

func TestEveryTypeOfMetricIsReadFromAMembersAPIs(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, _ := url.QueryUnescape(r.URL.RawQuery)
		if answer, ok := answers[r.URL.Path+"?"+query]; ok {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, answer)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	client, err := metricsapi.NewClient(&rest.Config{Host: server.URL, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	cluster := parse[clusterv1alpha1.Cluster](t, "status: {apiEnablements: [{groupVersion: example.com/v1, resources: [{kind: Gadget, name: gadgets}]}]}")

	for _, selector := range []string{"{matchLabels: {app: web}}", "{app: web}", "{}"} {
		target := &template.Template{Unstructured: parse[unstructured.Unstructured](t,
			"{apiVersion: example.com/v1, kind: Gadget, metadata: {namespace: shop, name: web}, spec: {selector: "+selector+"}}")}
		for spec, want := range map[string]string{
			"type: Resource, resource: {name: cpu}":                                                                                 "map[a:35] 0 <nil>",
			"type: ContainerResource, containerResource: {name: cpu, container: app}":                                               "map[a:30 b:10] 0 <nil>",
			"type: Pods, pods: {metric: {name: hits, selector: {matchLabels: {verb: GET}}}}":                                        "map[a:2000] 0 <nil>",
			"type: External, external: {metric: {name: queue, selector: {matchLabels: {topic: mail}}}}":                             "map[] 4500 <nil>",
			"type: External, external: {metric: {name: empty}}":                                                                     "empty has no value",
			"type: Pods, pods: {metric: {name: heat}}":                                                                              "needs an adapter that has heat",
			"type: Object, object: {metric: {name: hits}, describedObject: {apiVersion: example.com/v1, kind: Gadget, name: door}}": "map[] 3000 <nil>",
			"type: Object, object: {metric: {name: hits}, describedObject: {kind: Gizmo, name: door}}":                              "does not serve v1 Gizmo",
		} {
			pods, readings, err := read(t.Context(), client, cluster, target, *parse[[]autoscalingv2.MetricSpec](t, "[{"+spec+"}]"))
			if err != nil || len(pods) != 2 {
				t.Fatalf("selector %s: %d pods, %v", selector, len(pods), err)
			}
			values := map[string]float64{}
			for name, sample := range readings[0].Samples {
				values[name] = sample.Value
			}
			if got := fmt.Sprintln(values, readings[0].Value, readings[0].Err); !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s", spec, got, want)
			}
		}
	}
}
