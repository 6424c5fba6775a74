package install

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// decode fills into with the object of that Name, and reports whether there is one.
func decode(t *testing.T, objects []*unstructured.Unstructured, name string, into runtime.Object) bool {
	t.Helper()
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return Name(o) == name })
	if i >= 0 {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(objects[i].Object, into); err != nil {
			t.Fatal(err)
		}
	}
	return i >= 0
}

// granted sums up the controller's optional rights, as "pull" and as GROUP/RESOURCE.
func granted(t *testing.T, objects []*unstructured.Unstructured) string {
	t.Helper()
	var rights []string
	var reader rbacv1.ClusterRole
	if decode(t, objects, "ClusterRoleBinding skein-controller-agents", &rbacv1.ClusterRoleBinding{}) {
		rights = append(rights, "pull")
	}
	decode(t, objects, "ClusterRole skein-controller-host-reader", &reader)
	for _, rule := range reader.Rules {
		rights = append(rights, rule.APIGroups[0]+"/"+rule.Resources[0])
	}
	return strings.Join(rights, " ")
}

func TestAnUpgradeKeepsTheFeaturesThatAreInUseAndNoOthers(t *testing.T) {
	bound := func(onHost bool, apiVersion, kind string) string {
		return fmt.Sprintf(`{metadata: {annotations: {fleet.skein.dev/on-host: "%t"}}, spec: {resource: {apiVersion: %s, kind: %s}}},`, onHost, apiVersion, kind)
	}
	const (
		unrecorded = "ConfigMap skein-install: {data: {}}\n"
		allOn      = "ConfigMap skein-features: {data: {pull: 'true', hostKinds: 'configmaps,secrets'}}\n"
		allOff     = "ConfigMap skein-features: {data: {pull: 'false', hostKinds: ''}}\n"
		answers    = "APIService v1alpha2.work.karmada.io: {status: {conditions: [{type: Available, status: 'True'}]}}\n"
		pushes     = "Cluster: {items: [{metadata: {name: paris}, spec: {syncMode: Push}}]}\n"
		pulls      = "Cluster: {items: [{metadata: {name: lyon}, spec: {syncMode: Pull}}]}\n"
	)
	binds := "ResourceBinding: {items: [" + bound(true, "v1", "Secret") + bound(true, "v1", "Secret") + bound(false, "v1", "ConfigMap") +
		bound(true, "v1", "Endpoints") + bound(true, "networking.k8s.io/v1", "NetworkPolicy") + bound(true, "farm.example/v1", "Goose") + "]}\n" +
		"ClusterResourceBinding: {items: [" + bound(true, "storage.k8s.io/v1", "StorageClass") + "]}\n" +
		"CustomResourceDefinition: {items: [{metadata: {name: geese.farm.example}, spec: {group: farm.example, names: {kind: Goose}}}]}\n"
	for name, c := range map[string]struct{ host, values, want, refusal string }{
		"a new installation":            {},
		"named in the values":           {values: "{pull: {enabled: true}, hostObjects: {kinds: [secrets, deployments.apps]}}", want: "pull apps/deployments /secrets"},
		"no record, and nothing in use": {host: unrecorded + answers + pushes},
		"no record, and all in use": {host: unrecorded + answers + pulls + binds,
			want: "pull /endpoints farm.example/geese networking.k8s.io/networkpolicies /secrets storage.k8s.io/storageclasses"},
		"no record, and Skein is down":     {host: unrecorded, refusal: "set both pull.enabled and hostObjects.kinds"},
		"the same, with the cure":          {host: unrecorded, values: "{pull: {enabled: false}, hostObjects: {kinds: []}}"},
		"on, and partly in use":            {host: allOn + answers + pushes + binds, want: "/secrets"},
		"on, and Skein is down":            {host: allOn, want: "pull /configmaps /secrets"},
		"off, whatever the fleet contains": {host: allOff + answers + pulls + binds},
		"kinds turned off":                 {host: allOn + answers + pulls + binds, values: "hostObjects: {kinds: []}", want: "pull"},
		"Pull turned off under a member":   {host: allOn + answers + pulls, values: "pull: {enabled: false}", refusal: "first unjoin lyon"},
		"a dedicated host":                 {host: unrecorded + answers, values: "controller: {args: [--dedicated-host]}", want: "*/* */*/status"},
		"a dedicated host with kinds":      {values: "{controller: {args: [--dedicated-host=true]}, hostObjects: {kinds: [services]}}", want: "/services /services/status"},
		"a host that is not dedicated":     {values: "controller: {args: [--dedicated-host=false]}"},
		"sections that Helm left out":      {host: unrecorded + answers + pulls, values: "{pull: null, hostObjects: null, networkPolicy: null}", want: "pull"},
	} {
		var host map[string]map[string]any
		if err := yaml.Unmarshal([]byte(c.host), &host); err != nil {
			t.Fatal(err)
		}
		objects, err := renderWith(Options{Image: "skein", Values: []byte(c.values)}, func(_, kind, _, name string) (map[string]any, error) {
			return host[strings.TrimSpace(kind+" "+name)], nil
		})
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		} else if got := granted(t, objects); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSetChangesOneValueAndKeepsTheOthers(t *testing.T) {
	options := Options{Image: "skein", Values: []byte(`{"hostObjects": {"kinds": ["secrets"]}}`), recorded: true, Set: []string{"pull.enabled=true"}}
	if objects, err := Render(options); err != nil || granted(t, objects) != "pull /secrets" {
		t.Errorf("got %q and %v", granted(t, objects), err)
	}
	for setting, want := range map[string]string{
		"pull.enabled":                   "--set takes PATH=YAML",
		"pull.enable=true":               "values.pull.enable",
		"hostObjects.kinds=[Deployment]": "values.hostObjects.kinds[0]",
		"controller.args=[--pull=true]":  "values.controller.args[0]",
		"controller.args=[--shard=1/2]":  "values.controller.args[0]",
		"controller.shards=-1":           "values.controller.shards",
	} {
		if _, err := Render(Options{Image: "skein", Set: []string{setting}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

func TestEachShardHasItsOwnDeploymentPolicyAndBudget(t *testing.T) {
	const external = "etcd: {servers: ['https://etcd.example:2379'], secret: etcd}\n"
	for values, want := range map[string][]string{
		external:                                nil,
		external + "controller: {shards: null}": nil,
		external + "controller: {shards: 2}":    {"--shard=1/2", "--shard=2/2"},
	} {
		objects := render(t, values)
		var got []string
		for _, name := range []string{Controller, shardPrefix + "1", shardPrefix + "2", shardPrefix + "3"} {
			var deployment appsv1.Deployment
			if !decode(t, objects, "Deployment skein-system/"+name, &deployment) {
				continue
			}
			args := deployment.Spec.Template.Spec.Containers[0].Args
			got = append(got, slices.DeleteFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "--shard") })...)
			var policy networkingv1.NetworkPolicy
			var budget policyv1.PodDisruptionBudget
			if !decode(t, objects, "NetworkPolicy skein-system/"+name, &policy) || !decode(t, objects, "PodDisruptionBudget skein-system/"+name, &budget) {
				t.Fatalf("%s lacks a NetworkPolicy or a budget", name)
			}
			for _, selector := range []*metav1.LabelSelector{deployment.Spec.Selector, &policy.Spec.PodSelector, budget.Spec.Selector} {
				if got := metav1.FormatLabelSelector(selector); got != "app.kubernetes.io/name="+name {
					t.Errorf("%s is selected by %s", name, got)
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", values, got, want)
		}
	}
}

func TestTheNetworkPoliciesCutOffOnlyWhatTheValuesSay(t *testing.T) {
	for values, want := range map[string]string{
		"":                                "8443 from 0 [Ingress] 8081 from 0 8080 from 0 [Ingress] ",
		"networkPolicy: null":             "8443 from 0 [Ingress] 8081 from 0 8080 from 0 [Ingress] ",
		"networkPolicy: {enabled: false}": "",
		"networkPolicy: {metricsFrom: [{namespaceSelector: {}}]}":                                                                "8443 from 0 [Ingress] 8081 from 0 8080 from 1 [Ingress] ",
		"networkPolicy: {apiserverFrom: [{ipBlock: {cidr: 10.0.0.0/28}}], metricsFrom: [{namespaceSelector: {}}], egress: [{}]}": "8443 from 3 [Ingress Egress] 8081 from 0 8080 from 1 [Ingress Egress] ",
	} {
		objects, got := render(t, values), ""
		for _, name := range []string{Server, Controller} {
			var policy networkingv1.NetworkPolicy
			if !decode(t, objects, "NetworkPolicy skein-system/"+name, &policy) {
				continue
			}
			for _, rule := range policy.Spec.Ingress {
				got += fmt.Sprintf("%s from %d ", rule.Ports[0].Port, len(rule.From))
			}
			got += fmt.Sprint(policy.Spec.PolicyTypes, " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", values, got, want)
		}
	}
}
