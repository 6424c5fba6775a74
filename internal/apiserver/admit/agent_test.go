package admit

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/yaml"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

func TestAnAgentOnlyReportsOnItsOwnCluster(t *testing.T) {
	const (
		paris  = "metadata: {name: paris}"
		work   = "metadata: {namespace: karmada-es-paris, name: web"
		report = "metadata: {namespace: karmada-es-paris, name: web.report"
		secret = "\nspec: {workload: {manifests: [{kind: Secret}]}}"
	)
	for name, c := range map[string]struct{ resource, old, updated, refusal string }{
		"status":              {"clusters", paris, paris + "\nstatus: {kubernetesVersion: v1.34.0}", ""},
		"a fact":              {"clusters", paris, "metadata: {name: paris, labels: {facts.fleet.skein.dev/arch-arm64: 'true'}}", ""},
		"a label":             {"clusters", paris, "metadata: {name: paris, labels: {env: prod}}", "only the labels under"},
		"a lookalike":         {"clusters", paris, "metadata: {name: paris, labels: {facts.fleet.skein.dev.example/a: b}}", "only the labels under"},
		"a label taken off":   {"clusters", "metadata: {name: paris, labels: {trust: low}}", paris, "only the labels under"},
		"another agent":       {"clusters", paris, "metadata: {name: paris, annotations: {fleet.skein.dev/agent: x}}", "only the labels under"},
		"a finalizer":         {"clusters", paris, "metadata: {name: paris, finalizers: [a.example/b]}", "only the labels under"},
		"a region":            {"clusters", paris, paris + "\nspec: {region: eu}", "spec"},
		"a taint taken off":   {"clusters", paris + "\nspec: {taints: [{key: a, effect: NoSchedule}]}", paris, "spec"},
		"a remedy":            {"clusters", paris, paris + "\nstatus: {remedyActions: [TrafficControl]}", "remedyActions"},
		"another cluster":     {"clusters", "metadata: {name: lyon}", "metadata: {name: lyon}", "only to the Cluster paris"},
		"a new cluster":       {"clusters", "", paris, "only to the Cluster paris"},
		"leaving":             {"clusters", paris, "", "only to the Cluster paris"},
		"another kind":        {"resourcebindings", "", report + "}", "only to the Cluster paris"},
		"a Work's status":     {"works", work + "}", work + "}\nstatus: {conditions: [{type: Applied}]}", ""},
		"its own finalizer":   {"works", work + ", finalizers: [fleet.skein.dev/copy]}", work + "}", ""},
		"another's finalizer": {"works", work + ", finalizers: [a.example/b]}", work + "}", "only the status"},
		"a Work's spec":       {"works", work + "}", work + "}" + secret, "only the status"},
		"a Work's origin":     {"works", work + "}", work + ", annotations: {fleet.skein.dev/template-key: x}}", "only the status"},
		"a new Work":          {"works", "", work + "}", "only reports"},
		"a deleted Work":      {"works", work + "}", "", "only reports"},
		"a new report":        {"works", "", report + ", labels: {facts.fleet.skein.dev/service: web}}", ""},
		"an edited report":    {"works", report + "}", report + "}" + secret, ""},
		"a deleted report":    {"works", report + "}", "", ""},
		"a report's origin":   {"works", "", report + ", annotations: {fleet.skein.dev/template-key: x}}", "a report has"},
		"a report that stays": {"works", report + "}", report + ", finalizers: [a.example/b]}", "a report has"},
		"a report elsewhere":  {"works", "", "metadata: {namespace: karmada-es-lyon, name: web.report}", "only to the Cluster paris"},
	} {
		var identity metav1.Object
		resource := workv1alpha1.SchemeGroupVersion.WithResource(c.resource)
		decode := func(text string) (object runtime.Object) {
			if text == "" {
				return nil
			}
			object = new(workv1alpha1.Work)
			if c.resource == "clusters" {
				object, resource.Group = new(clusterv1alpha1.Cluster), clusterv1alpha1.GroupName
			}
			if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
				t.Fatal(err)
			}
			identity = object.(metav1.Object)
			return object
		}
		old, updated, operation := decode(c.old), decode(c.updated), admission.Update
		if old == nil {
			operation = admission.Create
		} else if updated == nil {
			operation = admission.Delete
		}
		as := func(who string) error {
			return confineAgents{}.Validate(t.Context(), admission.NewAttributesRecord(updated, old, schema.GroupVersionKind{},
				identity.GetNamespace(), identity.GetName(), resource, "", operation, nil, false, &user.DefaultInfo{Name: who}), nil)
		}
		for _, agent := range []string{"skein:agent:paris:abc", "system:serviceaccount:skein-system:agent.paris.abc"} {
			if err := as(agent); (err == nil) != (c.refusal == "") || err != nil && (!apierrors.IsForbidden(err) || !strings.Contains(err.Error(), c.refusal)) {
				t.Errorf("%s, by %s: got %v, want a refusal with %q", name, agent, err, c.refusal)
			}
		}
		if err := as("system:serviceaccount:skein-system:skein-controller"); err != nil {
			t.Errorf("%s is refused to one who is no agent: %v", name, err)
		}
	}
}
