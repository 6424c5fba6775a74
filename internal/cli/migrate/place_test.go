package migrate

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestPlaceKeepsKarmadasPlacementAndSuspendsWhatWouldChange(t *testing.T) {
	const (
		oneAndThree = "replicas: 4, clusters: [{name: a, replicas: 1}, {name: b, replicas: 3}],"
		byRoom      = "placement: {replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {dynamicWeight: AvailableReplicas}}},"
		groups      = "placement: {clusterAffinities: [{affinityName: first, clusterNames: [a]}, {affinityName: second, clusterNames: [b]}]},"
		onB         = "replicas: 4, clusters: [{name: b, replicas: 4}],"
	)
	base := []string{cluster("a", pushed), cluster("b", pushed), credential, web(4, "app:1")}
	running := []string{webBinding(divided+oneAndThree, ""), work("a", "web", web(1, "app:1")), work("b", "web", web(3, "app:1"))}
	with := func(more ...string) []string { return slices.Concat(running, more) }
	override := object("policy.karmada.io/v1alpha1", "OverridePolicy", "namespace: shop, name: newer", `spec: {overrideRules: [
		{targetCluster: {clusterNames: [b]}, overriders: {imageOverrider: [{component: Tag, operator: replace, value: "2"}]}}]}`)

	for name, c := range map[string]struct {
		karmada, fleet []string
		want           []string
	}{
		"shares that Skein would divide otherwise": {karmada: with(policy("own", divided)), want: []string{"web: own a=1,b=3 until-ready"}},
		"shares in clusters that are now full":     {karmada: with(policy("own", byRoom)), want: []string{"web: own a=1,b=3 until-ready"}},
		"an owner that is not the best":            {karmada: with(policy("own", divided), policy("better", "priority: 9,")), want: []string{"web: own a=1,b=3 until-ready"}},
		"a lazy policy's edit that waits":          {karmada: with(policy("own", duplicated+"activationPreference: Lazy,")), want: []string{"web: own a=1,b=3 until-ready"}},
		"a rebalance that is long done": {
			karmada: with(policy("own", divided), webBinding(divided+oneAndThree+"rescheduleTriggeredAt: '2020-01-02T00:00:00Z',", "lastScheduledTime: '2020-01-01T00:00:00Z'")),
			want:    []string{"web: own a=1,b=3 until-ready"},
		},
		"the second affinity group": {
			karmada: []string{policy("own", groups), webBinding(groups+onB, "schedulerObservingAffinityName: second"), work("b", "web", web(4, "app:1"))},
			want:    []string{"web: own b=4 until-ready second"},
		},
		"an override that both apply": {
			karmada: with(policy("own", divided), override, work("b", "web", web(3, "app:2"))), want: []string{"web: own a=1,b=3 until-ready newer"},
		},
		"an override that only the fleet has": {
			karmada: with(policy("own", divided)), fleet: []string{override},
			want: []string{"web: own a=1,b=3 until-resumed", `b: spec.template.spec.containers[0].image: *** in Karmada, *** in Skein`},
		},
		"a copy that differs with no override": {
			karmada: with(policy("own", divided), work("b", "web", web(3, "app:0"))),
			want:    []string{"web: own a=1,b=3 until-resumed", `b: spec.template.spec.containers[0].image: "app:0" in Karmada, "app:1" in Skein`},
		},
		"an override that Karmada applies otherwise": {
			karmada: with(policy("own", divided), override, work("a", "web", web(1, "app:2")), work("b", "web", web(3, "app:2"))),
			want:    []string{"web: own a=1,b=3 until-resumed", "a: spec.template.spec.containers[0].image: *** in Karmada, *** in Skein"},
		},
		"a dependency": {
			karmada: with(policy("own", divided+"propagateDeps: true,"), secret("b2xk"), work("a", "key", secret("b2xk")), work("b", "key", secret("b2xk"))),
			want:    []string{"web: own a=1,b=3 until-ready", "key: a,b until-ready"},
		},
		"a Secret that differs": {
			karmada: with(policy("own", divided+"propagateDeps: true,"), secret("bmV3"), work("a", "key", secret("b2xk")), work("b", "key", secret("bmV3"))),
			want:    []string{"web: own a=1,b=3 until-ready", "key: a,b until-resumed", "a: data.password: *** in Karmada, *** in Skein"},
		},
		"a cluster that Skein would add": {
			karmada: []string{policy("own", duplicated), webBinding(duplicated+onB, ""), work("b", "web", web(4, "app:1"))},
			want:    []string{"web: own b=4 until-resumed", "a: Skein would add a copy"},
		},
		"a taint that Karmada has not acted on": {
			karmada: with(policy("own", divided), cluster("a", pushed+"taints: [{key: old, effect: NoExecute}]")),
			want: []string{
				"web: own a=1,b=3 until-resumed", "a: Skein would have no copy here, and leave Karmada's for you to delete", "b: spec.replicas: 3 in Karmada, 4 in Skein",
			},
		},
		"an owner that was not carried": {
			karmada: running,
			want:    []string{"web: own a=1,b=3 until-resumed", "PropagationPolicy own claims it in Karmada, and no policy would in Skein"},
		},
		"a Pull member": {
			karmada: with(policy("own", divided), cluster("b", "syncMode: Pull")), want: []string{"web: own a=1,b=3 until-ready waits until b is ready"},
		},
		"a template that no policy claims": {},
	} {
		t.Run(name, func(t *testing.T) {
			source, fleet := karmada(t, slices.Concat(base, c.karmada)...), inventory(t, c.fleet...)
			copyInto(t, source, fleet)
			first := describeAdoptions(t, source, fleet, true)
			if diff := cmp.Diff(c.want, first); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff(first, describeAdoptions(t, source, fleet, false)); diff != "" {
				t.Errorf("with its bindings stored: %s", diff)
			}
		})
	}
}

// copyInto stands in for a fleet that takes all that Select chooses.
func copyInto(t *testing.T, source *Source, fleet Inventory) {
	t.Helper()
	selection, err := Select(t.Context(), source, fleet)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range selection.Members {
		m.Cluster.Spec.SecretRef = &clusterv1alpha1.LocalSecretReference{}
		obj, err := encode(m.Cluster)
		if err != nil {
			t.Fatal(err)
		}
		selection.Objects = append(selection.Objects, obj)
	}
	for _, obj := range selection.Objects {
		fleet[template.KeyOf(obj)] = obj
	}
}

// describeAdoptions stores the bindings, and returns a line for each, followed by its differences.
func describeAdoptions(t *testing.T, source *Source, fleet Inventory, wantNew bool) (lines []string) {
	t.Helper()
	adoptions, err := Place(t.Context(), source, fleet, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range adoptions {
		b, record := a.Binding, bindingmeta.RecordOf(a.Binding)
		obj, err := encode(b)
		if err != nil || a.New != wantNew {
			t.Fatalf("%s: new is %t: %v", a.Key, a.New, err)
		}
		fleet[template.KeyOf(obj)] = obj
		words := []string{
			a.Key.Name + ":", record.Policy.Name, bindingmeta.Summarize(bindingmeta.Targets(b)), b.GetAnnotations()[bindingmeta.SuspendedAnnotation],
			b.GetStatus().SchedulerObservingAffinityName, strings.Join(record.DependentOverrides, " "),
		}
		if !a.Suspended() {
			words = append(words, a.Delay)
		}
		lines = append(append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " ")), a.Differences...)
	}
	return lines
}
