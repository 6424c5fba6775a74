package placement

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestAnImportedBindingIsLeftAloneUntilAllItNamesIsThereAndThenKeepsItsShares(t *testing.T) {
	web, own := deployment("web", 4), policy("own", "web", evenly)
	migrating := strings.Replace(web, "labels:", `annotations: {fleet.skein.dev/migrating: "true"}, labels:`, 1)
	for name, c := range map[string]struct {
		steps      []string
		suspension string
		unready    bool
		// why is in the reason, or is empty if the controller takes the binding over.
		why string
	}{
		"all is there":                    {steps: []string{web, own, tuning}, suspension: bindingmeta.UntilReady},
		"a better policy is there too":    {steps: []string{web, own, tuning, policy("better", "web", toA+"priority: 9,")}, suspension: bindingmeta.UntilReady},
		"its lazy policy says otherwise":  {steps: []string{web, policy("own", "web", toA+lazily), tuning}, suspension: bindingmeta.UntilReady},
		"a person has resumed it":         {steps: []string{web, own}, unready: true},
		"the migration has not finished":  {steps: []string{migrating, own, tuning}, suspension: bindingmeta.UntilReady, why: "skein migrate"},
		"only a worse policy is seen yet": {steps: []string{web, policy("worse", "web", toA), tuning}, suspension: bindingmeta.UntilReady, why: "PropagationPolicy own"},
		"an override is not seen yet":     {steps: []string{web, own}, suspension: bindingmeta.UntilReady, why: "override policy tuning"},
		"a cluster is not seen yet":       {steps: []string{web, own, tuning, "unjoin b"}, suspension: bindingmeta.UntilReady, why: "cluster b"},
		"the clusters are not ready":      {steps: []string{web, own, tuning}, suspension: bindingmeta.UntilReady, unready: true, why: "cluster a, cluster b"},
		"it waits for a person":           {steps: []string{web, own, tuning}, suspension: bindingmeta.UntilResumed, why: bindingmeta.SuspendedAnnotation},
	} {
		t.Run(name, func(t *testing.T) {
			w, key := newWorld(), template.Key{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
			for _, cluster := range w.clusters {
				if !c.unready {
					cluster.Status.Conditions = []metav1.Condition{{Type: clusterv1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
				}
			}
			for _, step := range c.steps {
				w.do(step)
			}
			b := fixture.Parse[workv1alpha2.ResourceBinding](`{metadata: {namespace: shop, name: web-deployment},
				spec: {resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}, schedulerName: default-scheduler, ` + evenly + `
					clusters: [{name: a, replicas: 1}, {name: b, replicas: 3}]},
				status: {conditions: [{type: Scheduled, status: "True"}]}}`)
			b.Spec.Placement.SetDefaults() // as the server does
			bindingmeta.MarkImported(b, bindingmeta.Record{Policy: policyv1alpha1.PolicyReference{Kind: "PropagationPolicy", Namespace: "shop", Name: "own"}, DependentOverrides: []string{"tuning"}})
			b.Annotations[bindingmeta.SuspendedAnnotation] = c.suspension
			w.store(key, b)

			out, err := Plan(t.Context(), w.input(key))
			if err != nil {
				t.Fatal(err)
			}
			w.store(key, out.Binding)
			if w.describe("web") != "own a=1,b=3" {
				t.Errorf("it became %s", w.describe("web"))
			}
			record := bindingmeta.RecordOf(out.Binding)
			if suspended := record.Revision == bindingmeta.ImportedRevision; suspended != (c.why != "") || !strings.Contains(out.Claim.Why, c.why) {
				t.Errorf("suspended: %t, because %s", suspended, out.Claim.Why)
			}
			if c.why == "" && (out.Binding.GetAnnotations()[bindingmeta.SuspendedAnnotation] != "" || len(record.DependentOverrides) > 0) {
				t.Errorf("it still waits: %v", out.Binding.GetAnnotations())
			}
		})
	}
}
