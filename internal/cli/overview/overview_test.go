package overview

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/testing/overviewtest"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func table(t *testing.T, objects ...metav1.Object) string {
	t.Helper()
	var out strings.Builder
	if err := NewFleet(objects...).Overview(Source{}).WriteTable(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheTableHasTroublesFirst(t *testing.T) {
	const want = `4 clusters, 6 workloads: 7 troubles.

TROUBLE                         STATE         WHY
Cluster tokyo                   Not ready     Its agent has stopped reporting (workloads there: 1)
                                              To find the cause: skein doctor
Deployment billing/ledger       Failed        oregon: Deployment billing/ledger is not managed by this fleet
Job research/train              Unscheduled   No cluster has the label gpu
RolloutPolicy shop/storefront   Halted        paris was not healthy within 600 seconds
                                              To undo the edit: skein rollout undo storefront -n shop
                                              To try it again: skein rollout resume storefront -n shop
Cluster oregon                  Degraded      7 of 8 nodes are ready
Secret billing/keys             Drifted       oregon: Changed .data.password by kubectl-edit; paris: its status is withheld, as it may quote the Secret
Deployment shop/web             Unhealthy     paris: 0 of 2 replicas are ready

CLUSTER     STATE       MODE   VERSION   NODES   CPU   MEMORY   PODS   WORKLOADS
tokyo       Not ready   Pull   v1.36.4   -       -     -        -      1
oregon      Degraded    Push   v1.37.1   7/8     54%   37%      30%    4
frankfurt   Ready       Push   v1.37.1   12/12   92%   53%      45%    5
paris       Ready       Push   v1.37.2   3/3     25%   19%      21%    2

WORKLOAD                    STATE         POLICY       CLUSTERS
Deployment billing/ledger   Failed        billing      oregon=2 (Failed), frankfurt=2
Job research/train          Unscheduled   gpu          -
Secret billing/keys         Drifted       billing      oregon (Drifted), paris (Unhealthy), frankfurt
StatefulSet shop/search     Unreachable   search       tokyo=3 (Unreachable), frankfurt=3
Deployment shop/web         Unhealthy     storefront   paris=2 (Unhealthy), frankfurt=6, oregon=4
Deployment shop/cart        Healthy       storefront   frankfurt=3, oregon=3

ROLLOUT                         STATE         REVISION   STAGES
RolloutPolicy shop/storefront   Halted        7          canary 0/1, europe 0/1, (last) 0/1
ClusterRolloutPolicy platform   Progressing   3          canary 1/1, lab 0/0, production 1/3

DRIFT                  STATE      CLUSTER     WHAT
Secret billing/keys    Drifted    oregon      Changed .data.password by kubectl-edit
Deployment shop/cart   Repaired   frankfurt   Changed .spec.replicas by kubectl-scale
`
	if got := table(t, overviewtest.Sample(t)...); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAWorkloadIsAsWellAsItsWorstPart(t *testing.T) {
	const one, healthy = "spec: {clusters: [{name: a}]}\n", "{clusterName: a, applied: true, health: Healthy}"
	for binding, want := range map[string]string{
		`{}`: "Info Pending: It is not scheduled yet",
		`status: {conditions: [{type: Scheduled, status: "True"}]}`:                                                   "OK Idle: ",
		`status: {conditions: [{type: Scheduled, status: "False", reason: WaitingForTemplateChange, message: lazy}]}`: "Info Waiting: lazy",

		one: "Info Pending: a: The copy is not applied yet",
		one + "status: {aggregatedStatus: [" + healthy + "]}":                                                                                        "OK Healthy: ",
		one + "status: {aggregatedStatus: [{clusterName: a, applied: true, health: Unknown}]}":                                                       "Info Unknown: a: Its health is not known",
		one + "status: {aggregatedStatus: [" + healthy + `], conditions: [{type: Rendered, status: "False", message: bad}]}`:                         "Error Failed: bad",
		one + "status: {aggregatedStatus: [" + healthy + `], conditions: [{type: EvictionPaused, status: "True", message: wait}]}`:                   "Warning Held: wait",
		one + "status: {aggregatedStatus: [{clusterName: a, appliedMessage: gone, health: Unhealthy, healthMessage: gone, drift: {deleted: true}}]}": "Warning Drifted + Unhealthy: a: The copy was deleted; gone",
		one + "status: {aggregatedStatus: [{clusterName: a, appliedReason: Held, appliedMessage: old, health: Healthy}]}":                            "Info Behind: a: old",
		one + "status: {aggregatedStatus: [{clusterName: a, appliedReason: Pending, appliedMessage: sent}]}":                                         "Info Pending: a: sent",
		one + "status: {aggregatedStatus: [{clusterName: a, appliedReason: Blocked, appliedMessage: stuck}]}":                                        "Warning Waiting: a: stuck",
		one + "status: {aggregatedStatus: [{clusterName: a, appliedReason: Frozen, appliedMessage: cold}]}":                                          "Info Frozen: a: cold",
		one + "status: {aggregatedStatus: [{clusterName: a, applied: true, healthReason: DependencyNotApplied, healthMessage: no Secret}]}":          "Warning Waiting: a: no Secret",
		one + "metadata: {annotations: {propagationpolicy.karmada.io/name: ''}}\nstatus: {aggregatedStatus: [" + healthy + "]}":                      "Info Frozen: No policy claims it, so its copies follow no edit",

		"spec: {clusters: [{name: a}], suspension: {dispatching: true}}\nstatus: {aggregatedStatus: [{clusterName: a, appliedMessage: held}]}": "Info Suspended: a: held",
		"spec: {clusters: [{name: a}], suspension: {dispatching: true}}\nstatus: {aggregatedStatus: [" + healthy + "]}":                        "Info Suspended: a: Dispatching to it is suspended",
		"spec: {clusters: [{name: a}], gracefulEvictionTasks: [{fromCluster: b}]}\nstatus: {aggregatedStatus: [" + healthy + "]}":              "Info Leaving: b: It is being evicted",
		"spec: {clusters: [{name: a}, {name: b}, {name: c}, {name: d}, {name: e}]}":                                                            "Info Pending: a, b, c and 2 more: The copy is not applied yet",

		one + "status: {aggregatedStatus: [{clusterName: a, appliedReason: Suspended, appliedMessage: held, health: Unhealthy, healthMessage: ill}]}": "Warning Unhealthy + Suspended: a: ill; held",
		one + `status: {aggregatedStatus: [{clusterName: a, appliedReason: OverrideFailed, appliedMessage: bad}], ` +
			`conditions: [{type: Rendered, status: "False", message: "a: bad"}]}`: "Error Failed: a: bad",

		"spec: {clusters: [{name: a}, {name: b}]}\nstatus: {aggregatedStatus: [{clusterName: a, appliedMessage: The cluster is not ready}, " +
			"{clusterName: b, applied: true, health: Unhealthy}]}": "Warning Unhealthy: b: it is not healthy, and its cluster gives no reason; a: The cluster is not ready",
	} {
		b := overviewtest.Deployment("shop", "web")
		if err := yaml.UnmarshalStrict([]byte(binding), b); err != nil {
			t.Fatal(err)
		}
		if w := bindingOf(b).alone; fmt.Sprintf("%s %s: %s", w.Severity, w.states(), w.Message) != want {
			t.Errorf("%s:\ngot %v, want %s", binding, w.Status, want)
		}
	}
}

func TestAClustersStateNamesWhatMattersMost(t *testing.T) {
	const ready = `status: {conditions: [{type: Ready, status: "True"}]}` + "\n"
	for cluster, want := range map[string]string{
		"{}":  "Joining",
		ready: "Ready",
		ready + "spec: {taints: [{key: cluster.karmada.io/unschedulable}]}":                                      "Cordoned",
		ready + "spec: {taints: [{key: cluster.karmada.io/unschedulable}, {key: fleet.skein.dev/draining}]}":     "Draining",
		ready + `metadata: {deletionTimestamp: "2026-03-02T00:00:00Z"}`:                                          "Leaving",
		`status: {conditions: [{type: Ready, status: "True"}, {type: CompleteAPIEnablements, status: "False"}]}`: "Degraded",
	} {
		var c clusterv1alpha1.Cluster
		if err := yaml.UnmarshalStrict([]byte(cluster), &c); err != nil || clusterStatus(&c).State != want {
			t.Errorf("%s: got %v and %v, want %s", cluster, clusterStatus(&c), err, want)
		}
	}
}

func TestWithoutClustersAnOutageShowsInItsWorkloads(t *testing.T) {
	objects := slices.DeleteFunc(overviewtest.Sample(t), func(obj metav1.Object) bool { return obj.GetName() != "search-statefulset" })
	o := NewFleet(objects...).Overview(Source{})
	if len(o.Clusters) != 2 || o.Clusters[1].State != "Unknown" || len(o.Troubles) != 1 || o.Troubles[0].Message != "tokyo: The cluster is not ready" {
		t.Errorf("got\n%s", table(t, objects...))
	}
}

func TestNoValueOfASecretIsInAnOverview(t *testing.T) {
	text, err := json.Marshal(NewFleet(overviewtest.Sample(t)...).Overview(Source{}))
	if err != nil || !strings.Contains(string(text), ".data.password") || strings.Contains(string(text), overviewtest.SecretValue) {
		t.Errorf("got %v and %s", err, text)
	}
}

func TestAMessageCannotCommandTheTerminal(t *testing.T) {
	b := overviewtest.Deployment("shop", "web")
	report := overviewtest.Place(b, "paris", 1)
	report.Applied, report.AppliedMessage = false, "one\x1b[2J\r\ntwo\tthree\u009b\u202efour"
	if got := table(t, b); !strings.Contains(got, "paris: one [2J two three four\n") {
		t.Errorf("got %q", got)
	}
}

func TestAnEmptyFleetSaysWhatToDoNext(t *testing.T) {
	if got := table(t); !strings.Contains(got, "skein join") {
		t.Errorf("got %s", got)
	}
	if got := table(t, overviewtest.Sample(t)[0]); !strings.Contains(got, "PropagationPolicy") {
		t.Errorf("got %s", got)
	}
}

func patched[T entry](t *rapid.T, list []T, c Changes[T]) []T {
	for _, e := range c.Put {
		if slices.ContainsFunc(list, func(old T) bool { return reflect.DeepEqual(old, e) }) {
			t.Errorf("%s is sent, and has not changed", e.row().ID)
		}
		c.Drop = append(c.Drop, e.row().ID)
	}
	list = append(slices.DeleteFunc(append([]T{}, list...), func(e T) bool { return slices.Contains(c.Drop, e.row().ID) }), c.Put...)
	troublesFirst(list)
	return list
}

func TestPatchesLeadToTheOverviewOfWhatIsLeft(t *testing.T) {
	sample := append(slices.Concat(overviewtest.Sample(t), overviewtest.Waiting(t)), webTemplate(t, "{}"))
	rapid.Check(t, func(t *rapid.T) {
		board, seen := NewBoard(Source{}), &Overview{}
		var present []metav1.Object
		for _, i := range rapid.SliceOf(rapid.IntRange(0, len(sample)-1)).Draw(t, "toggled") {
			if at := slices.Index(present, sample[i]); at >= 0 {
				present = slices.Delete(present, at, at+1)
				board.Delete(sample[i])
			} else {
				present = append(present, sample[i])
				board.Put(sample[i])
			}
			latest, _ := board.Latest()
			p := Diff(seen, latest)
			seen = &Overview{
				Summary:  *cmp.Or(p.Summary, &seen.Summary),
				Troubles: patched(t, seen.Troubles, p.Troubles), Clusters: patched(t, seen.Clusters, p.Clusters), Workloads: patched(t, seen.Workloads, p.Workloads),
				Rollouts: patched(t, seen.Rollouts, p.Rollouts), Drift: patched(t, seen.Drift, p.Drift),
			}
			if want := NewFleet(present...).Overview(Source{}); !reflect.DeepEqual(seen, want) || !Diff(seen, want).Empty() {
				t.Fatalf("the patches miss %+v", Diff(seen, want))
			}
		}
	})
}

func TestOnlyAChangeOfOutageOutdatesTheOverview(t *testing.T) {
	board := NewBoard(Source{})
	before, _ := board.Latest()
	board.SetOutage("")
	if after, _ := board.Latest(); after != before {
		t.Error("the overview was made again for nothing")
	}
	board.SetOutage("the hub is away")
	if after, _ := board.Latest(); after.Source.Outage != "the hub is away" {
		t.Errorf("got the outage %q", after.Source.Outage)
	}
}

// BenchmarkOverview has 5,000 workloads on 100 clusters.
func BenchmarkOverview(b *testing.B) {
	for _, copies := range []int{5, 100} {
		objects := overviewtest.Large(copies)
		b.Run(fmt.Sprintf("copies=%d/first", copies), func(b *testing.B) {
			for b.Loop() {
				NewFleet(objects...).Overview(Source{})
			}
		})
		b.Run(fmt.Sprintf("copies=%d/change", copies), func(b *testing.B) {
			fleet := NewFleet(objects...)
			last := fleet.Overview(Source{})
			for b.Loop() {
				fleet.Put(objects[len(objects)-1])
				Diff(last, fleet.Overview(Source{}))
			}
		})
	}
}
