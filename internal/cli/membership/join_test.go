package membership

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func clusterOf(t *testing.T, text string) *clusterv1alpha1.Cluster {
	t.Helper()
	cluster := &clusterv1alpha1.Cluster{}
	if err := yaml.UnmarshalStrict([]byte(text), cluster); err != nil {
		t.Fatal(err)
	}
	return cluster
}

func TestTraitsChangeOnlyWhatTheyName(t *testing.T) {
	got := clusterOf(t, `
metadata: {labels: {env: test, team: a}}
spec: {provider: acme, region: west, zone: a, taints: [{key: k, value: old, effect: NoSchedule}, {key: k, effect: NoExecute}]}`)
	Traits{
		Labels: map[string]string{"env": "prod"},
		Taints: []corev1.Taint{{Key: "k", Value: "new", Effect: "NoSchedule"}, {Key: "more", Effect: "NoSchedule"}},
		Region: ptr.To(""),
		Zones:  []string{"b"},
	}.applyTo(got)
	want := clusterOf(t, `
metadata: {labels: {env: prod, team: a}}
spec: {provider: acme, zones: [b], taints: [{key: k, value: new, effect: NoSchedule}, {key: k, effect: NoExecute}, {key: more, effect: NoSchedule}]}`)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestOnlyTheSameClusterMayUpdateAName(t *testing.T) {
	j := joining{name: "paris", id: "one", route: route{endpoint: "https://paris.example"}}
	for existing, refusal := range map[string]string{
		"spec: {id: one, syncMode: Push, apiEndpoint: https://moved.example}":    "",
		"spec: {syncMode: Push, apiEndpoint: https://paris.example}":             "",
		"spec: {id: two, syncMode: Push, apiEndpoint: https://paris.example}":    "is taken",
		"spec: {syncMode: Push, apiEndpoint: https://rome.example}":              "is taken",
		"spec: {id: one, syncMode: Pull}":                                        "Pull mode",
		"{metadata: {deletionTimestamp: 2030-01-01T00:00:00Z}, spec: {id: one}}": "is being unjoined",
	} {
		err := j.mayUpdate(clusterOf(t, existing))
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", existing, err, refusal)
		}
	}
}

func TestARouteKeepsHowTheKubeconfigReachesTheMember(t *testing.T) {
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(caFile, []byte("authority"), 0o600); err != nil {
		t.Fatal(err)
	}
	const server = "https://paris.example:6443"
	proxy := http.ProxyURL(&url.URL{Scheme: "socks5", Host: "bastion.example:1080"})
	for name, c := range map[string]struct {
		config rest.Config
		want   route
	}{
		"an authority in a file": {rest.Config{Host: server, TLSClientConfig: rest.TLSClientConfig{CAFile: caFile}}, route{endpoint: server, caBundle: []byte("authority")}},
		"no verification":        {rest.Config{Host: "paris.example:6443", TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, route{endpoint: server, insecure: true}},
		"a proxy":                {rest.Config{Host: server, Proxy: proxy}, route{endpoint: server, proxyURL: "socks5://bastion.example:1080"}},
	} {
		if got, err := routeOf(&c.config); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v and %v", name, got, err)
		}
	}
	if _, err := routeOf(&rest.Config{Host: server, TLSClientConfig: rest.TLSClientConfig{ServerName: "other.example"}}); err == nil {
		t.Error("a tls-server-name that the Cluster cannot store is dropped silently")
	}
}

func TestARebuiltClusterTakesOnlyTheNameOfOneThatIsGone(t *testing.T) {
	for _, c := range []struct {
		former, ready string
		replace       bool
		refusal       string
	}{
		{"paris", "False", false, ""},
		{"paris", "True", true, "which is ready"},
		{"rome", "False", false, "add --replace"},
		{"rome", "False", true, ""},
		{"rome", "True", true, "which is ready"},
	} {
		j := joining{name: "paris", id: "new", route: route{endpoint: "https://paris.example"}, replace: c.replace}
		err := j.mayUpdate(clusterOf(t, "{spec: {id: old, syncMode: Push, apiEndpoint: https://"+c.former+".example}, status: {conditions: [{type: Ready, status: '"+c.ready+"'}]}}"))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAFailedJoinTakesBackOnlyWhatItWrote(t *testing.T) {
	const spec = "spec: {id: one, syncMode: Push, apiEndpoint: https://paris.example, region: west, taints: [{key: k, value: old, effect: NoSchedule}]}"
	before := clusterOf(t, "metadata: {labels: {env: test}}\n"+spec)
	j := joining{name: "paris", id: "one", route: route{endpoint: "https://127.0.0.1", insecure: true}, traits: Traits{
		Labels: map[string]string{"env": "prod", "team": "a"}, Region: ptr.To("east"),
		Taints: []corev1.Taint{{Key: "k", Value: "new", Effect: "NoSchedule"}, {Key: "more", Effect: "NoSchedule"}},
	}}
	got := before.DeepCopy()
	j.applyTo(got)
	got.Labels["meanwhile"] = "added"
	j.revert(got, before)
	if want := clusterOf(t, "metadata: {labels: {env: test, meanwhile: added}}\n"+spec); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestAnAccountNeverLivesInANamespaceWithAnotherUse(t *testing.T) {
	for name, allowed := range map[string]bool{
		"": true, "tools": true, "skein-member": true, "kube-system": true,
		"default": false, "skein-system": false, "kube-public": false, "karmada-es-paris": false, "Tools": false,
	} {
		if err := CheckNamespace(name); (err == nil) != allowed {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
