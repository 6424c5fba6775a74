package placement

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
)

func TestABindingFollowsItsHistory(t *testing.T) {
	web, api := deployment("web", 2), deployment("api", 1)
	p := func(spec string) string { return policy("p", "web", spec) }
	q := func(spec string) string { return policy("q", "web", spec) }
	namespace := func(metadata string) string { return "{apiVersion: v1, kind: Namespace, metadata: {" + metadata + "}}" }
	jobs := func(spec string) string {
		return strings.Replace(policy("p", "once", spec), "apps/v1, kind: Deployment", "batch/v1, kind: Job", 1)
	}
	job := func(condition string) string {
		return "{apiVersion: batch/v1, kind: Job, metadata: {namespace: shop, name: once}, status: {conditions: [{status: 'True', type: '" + condition + "'}]}}"
	}
	tenant := func(clusters string) string {
		return "{apiVersion: fleet.skein.dev/v1alpha1, kind: Tenant, metadata: {name: team}, spec: {namespaces: [shop], clusters: {clusterNames: [" + clusters + "]}}}"
	}
	const together = "placement: {workloadAffinity: {affinity: {groupByLabelKey: app}}},"
	const nowhere = "placement: {clusterAffinity: {clusterNames: [c]}, replicaScheduling: {replicaSchedulingType: Divided}},"
	const typo = "placement: {clusterAffinity: {clusterNames: [c]}},"
	const apart = "placement: {spreadConstraints: [{maxGroups: 1}], workloadAffinity: {antiAffinity: {groupByLabelKey: app}}},"

	for name, tc := range map[string]struct {
		steps    []string
		of, want string
	}{
		"no policy, no binding":                  {[]string{web}, "web", "unbound"},
		"born scheduled":                         {[]string{web, p(evenly)}, "web", "p a=1,b=1"},
		"a claim stands against a better policy": {[]string{web, p(toA), q(toB + "priority: 9,")}, "web", "p a=2"},
		"preemption takes it":                    {[]string{web, p(toA), q(toB + "priority: 9, preemption: Always,")}, "web", "q b=2"},
		"a released template finds another":      {[]string{web, p(toA + withdraw), q(toB), "delete p"}, "web", "q b=2"},
		"with no other it freezes":               {[]string{web, p(toA), "delete p", deployment("web", 5)}, "web", "a=2 frozen"},
		"a frozen binding goes with its cluster": {[]string{web, p(toA), "delete p", "unjoin a"}, "web", "unbound"},
		"withdrawOnDeletion withdraws":           {[]string{web, p(toA + withdraw), "delete p"}, "web", "unbound"},
		"but not when the policy stops matching": {[]string{web, p(toA + withdraw), policy("p", "api", withdraw), "delete p"}, "web", "a=2 frozen"},

		"a Lazy policy newer than the template waits": {[]string{web, p(toA + lazily)}, "web", "p none WaitingForTemplateChange"},
		"one that is older does not":                  {[]string{p(toA + lazily), web}, "web", "p a=2"},
		"a Lazy edit waits":                           {[]string{p(toA), web, p(toB + lazily)}, "web", "p a=2"},
		"until the template changes":                  {[]string{p(toA), web, p(toB + lazily), deployment("web", 3)}, "web", "p b=3"},
		"withdrawOnDeletion does not wait":            {[]string{p(toA), web, p(toA + lazily + withdraw), "delete p"}, "web", "unbound"},

		"another scheduler is left to choose": {[]string{web, p("schedulerName: other,")}, "web", "p none"},
		"a missing PriorityClass is awaited":  {[]string{web, p(toA + urgently)}, "web", "p none SchedulerError"},
		"and then gives its value":            {[]string{web, p(toA + urgently), urgent}, "web", "p a=2 priority 7"},
		"anti-affinity sees other bindings":   {[]string{web, p(apart), api, policy("q", "api", apart)}, "api", "q b=1"},

		"a dependency is where any user is": {[]string{web, api, p(toA + withDeps), policy("q", "api", toB+withDeps), settings}, "settings", "a,b"},
		"it leaves with the last":           {[]string{web, settings, p(toA + withDeps), p(toA)}, "settings", "unbound"},
		"it stays with a frozen user":       {[]string{web, settings, p(toA + withDeps), "delete p"}, "settings", "a"},
		"it waits for dependent overrides":  {[]string{web, settings, p(toA + withDeps + "dependentOverrides: [tuning],")}, "settings", "unbound"},
		"and goes when they exist":          {[]string{web, settings, p(toA + withDeps + "dependentOverrides: [tuning],"), tuning}, "settings", "a"},

		"it stays with a user scaled to zero":        {[]string{web, settings, p(evenly + withDeps), deployment("web", 0)}, "settings", "a,b"},
		"but not in a cluster that leaves":           {[]string{web, settings, p(evenly + withDeps), deployment("web", 0), "unjoin a"}, "settings", "b"},
		"nor does it go if none is eligible":         {[]string{web, settings, p(evenly + withDeps), deployment("web", 0), p(nowhere + withDeps)}, "settings", "a,b"},
		"until the user has replicas and no cluster": {[]string{web, settings, p(evenly + withDeps), deployment("web", 0), p(nowhere + withDeps), web}, "settings", "unbound"},
		"it stays with a user that a typo keeps":     {[]string{web, settings, p(evenly + withDeps), p(nowhere + withDeps)}, "settings", "a,b"},

		"a typo keeps the shares":                {[]string{web, p(evenly), p(nowhere)}, "web", "p a=1,b=1 NoClusterFit"},
		"and whole copies, which follow a scale": {[]string{web, p(toA), p(typo), deployment("web", 5), settings}, "web", "p a=5 NoClusterFit"},
		"also when it comes with a new owner":    {[]string{web, p(toA), q(typo), "delete p"}, "web", "q a=2 NoClusterFit"},
		"mending it moves the template":          {[]string{web, p(toA), p(typo), p(toB)}, "web", "p b=2"},

		"a running Job moves":          {[]string{job(""), jobs(toA), jobs(toB)}, "once", "p b=1"},
		"a finished one does not":      {[]string{job(""), jobs(toA), job("Complete"), jobs(toB)}, "once", "p a=1"},
		"nor is it placed anew":        {[]string{job(""), jobs(toA + withdraw), job("Complete"), "delete p", jobs(toA)}, "once", "p none"},
		"even when its cluster leaves": {[]string{job(""), jobs(toA), job("Failed"), "unjoin a", jobs(toB)}, "once", "p none"},

		"a Tenant limits a placement":         {[]string{tenant("b"), web, p(evenly)}, "web", "p b=2"},
		"whatever that names":                 {[]string{tenant("b"), web, p(toA)}, "web", "p none NoClusterFit"},
		"narrowing it moves divided replicas": {[]string{web, p(evenly), tenant("b")}, "web", "p b=2"},
		"and their dependencies":              {[]string{web, settings, p(evenly + withDeps), tenant("b")}, "settings", "b"},
		"also under a Lazy policy":            {[]string{p(evenly + lazily), web, tenant("b")}, "web", "p b=2"},
		"and a whole affinity group":          {[]string{tenant("a"), web, api, p(together), policy("q", "api", together), tenant("b")}, "api", "q b=1"},
		"widening it adds whole copies":       {[]string{tenant("b"), web, p(""), tenant("a, b")}, "web", "p a=2,b=2"},
		"a typo in it keeps whole copies":     {[]string{web, p(""), tenant("c")}, "web", "p a=2,b=2 NoClusterFit"},
		"and shares":                          {[]string{web, p(evenly), tenant("c")}, "web", "p a=1,b=1 NoClusterFit"},
		"with what they need":                 {[]string{web, settings, p(toA + withDeps), tenant("b")}, "settings", "a"},
		"but nothing more follows them":       {[]string{web, p(toA + withDeps), tenant("b"), settings}, "settings", "unbound"},
		"its namespace keeps to it":           {[]string{namespace("name: shop"), tenant("b")}, "shop", "b"},
		"even if that leaves it nowhere":      {[]string{namespace("name: shop"), tenant("c")}, "shop", "none NoClusterFit"},
		"another namespace does not":          {[]string{tenant("b"), namespace("name: other")}, "other", "a,b"},

		"a namespace needs no policy": {[]string{namespace("name: shop")}, "shop", "a,b"},
		"unless it is labelled":       {[]string{namespace("name: shop, labels: {namespace.karmada.io/skip-auto-propagation: 'true'}")}, "shop", "unbound"},
		"Skein's own never travels":   {[]string{namespace("name: skein-system")}, "skein-system", "unbound"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			for _, step := range tc.steps {
				w.do(step)
				for _, key := range w.keys() {
					out, err := Plan(t.Context(), w.input(key))
					if err != nil {
						t.Fatal(err)
					}
					w.store(key, out.Binding)
				}
			}
			if got := w.describe(tc.of); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func anyStep(t *rapid.T) string {
	name := rapid.SampledFrom([]string{"web", "api"}).Draw(t, "deployment")
	owner := rapid.SampledFrom([]string{"p", "q"}).Draw(t, "policy")
	switch rapid.IntRange(0, 3).Draw(t, "step") {
	case 0:
		return deployment(name, rapid.IntRange(0, 5).Draw(t, "replicas"))
	case 1:
		return rapid.SampledFrom([]string{settings, urgent, tuning, "delete " + owner, "unjoin a"}).Draw(t, "event")
	default:
		options := rapid.SliceOfDistinct(rapid.SampledFrom([]string{
			lazily, withDeps, withdraw, urgently, "schedulerName: other,", "dependentOverrides: [tuning],",
			"priority: 5, preemption: Always,", "suspension: {dispatching: true},",
		}), rapid.ID).Draw(t, "settings")
		return policy(owner, name, rapid.SampledFrom([]string{"", toA, toB, evenly}).Draw(t, "placement")+strings.Join(options, ""))
	}
}

func TestPlanChangesNothingItIsGivenAndIsIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := func(values ...any) string {
			encoded, err := json.Marshal(values)
			if err != nil {
				t.Fatal(err)
			}
			return string(encoded)
		}
		w := newWorld()
		for _, step := range rapid.SliceOfN(rapid.Custom(anyStep), 4, 12).Draw(t, "history") {
			w.do(step)
			for _, key := range w.keys() {
				in := w.input(key)
				given := func() string {
					return text(in.Template, in.Current, w.clusters, w.policies.Matching(in.Template.Unstructured))
				}
				before := given()
				first, err := Plan(t.Context(), in)
				if err != nil || given() != before {
					t.Fatalf("%v, or the input changed from\n%s\nto\n%s", err, before, given())
				}
				w.store(key, first.Binding)
				later := w.input(key)
				later.Now = later.Now.Add(time.Hour)
				if second, err := Plan(t.Context(), later); err != nil || text(second.Binding) != text(first.Binding) {
					t.Fatalf("%v, or a second plan changed\n%s\nto\n%s", err, text(first.Binding), text(second.Binding))
				}
			}
		}
	})
}

func TestBindingNamesAreValidAndDistinct(t *testing.T) {
	taken := sets.New[string]()
	for _, key := range []template.Key{
		{Kind: "Widget", Group: "a.example", Name: "w"}, {Kind: "Widget", Group: "b.example", Name: "w"},
		{Kind: "ClusterRole", Name: "a:b"}, {Kind: "ClusterRole", Name: "a.b"}, {Kind: "ClusterRole", Name: "A.b"},
		{Kind: "ConfigMap", Name: strings.Repeat("x", 253)},
	} {
		name := bindingmeta.Name(key, taken.Has)
		if problems := validation.IsDNS1123Subdomain(name); taken.Has(name) || len(problems) > 0 {
			t.Errorf("%s gets %q, which is taken or %v", key, name, problems)
		}
		taken.Insert(name)
	}
	if !taken.Has("w-widget") {
		t.Errorf("the plain name is not used: %v", sets.List(taken))
	}
}
