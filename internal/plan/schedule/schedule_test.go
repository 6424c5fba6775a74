package schedule

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	gold     = "metadata: {labels: {tier: gold}}"
	onlyGold = "clusterAffinity: {labelSelector: {matchLabels: {tier: gold}}}"
	leaving  = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}"
	cordoned = "spec: {taints: [{key: maintenance, effect: NoSchedule}]}"
	avoided  = "spec: {taints: [{key: costly, effect: PreferNoSchedule}]}"
)

var three = []string{"", "", ""}

func TestFiltersRefuseClustersAndSayWhy(t *testing.T) {
	const (
		complete = "conditions: [{type: CompleteAPIEnablements, status: 'True'}]"
		gadgets  = "apiEnablements: [{groupVersion: example.com/v1, resources: [{name: gadgets, kind: Gadget}]}]"
		pods     = "apiEnablements: [{groupVersion: v1, resources: [{name: pods, kind: Pod}]}]"
		outage   = "spec: {taints: [{key: outage, effect: NoExecute, timeAdded: '2026-01-01T00:00:00Z'}]}"
		aMinute  = "clusterTolerations: [{key: outage, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]"
	)
	apis := []string{"status: {" + complete + "," + gadgets + "}", "status: {" + complete + "," + pods + "}", "status: {" + gadgets + "}", "status: {}"}
	gadget := func(in *Input) {
		in.Spec.Resource.APIVersion, in.Spec.Resource.Kind, in.HasReplicas = "example.com/v1", "Gadget", false
	}
	second := func(s int) func(*Input) {
		return func(in *Input) { in.Now = time.Date(2026, 1, 1, 0, 0, s, 0, time.UTC) }
	}
	play(t, []scenario{
		{name: "no placement means every cluster", fleet: three, replicas: 2, edit: func(in *Input) { in.Spec.Placement = nil }, want: "a=2 b=2 c=2"},
		{name: "an empty fleet", replicas: 1, want: "NoClusterFit", says: "the fleet has no clusters"},
		{name: "affinity", fleet: []string{"", gold}, placement: onlyGold, replicas: 1, want: "b=1", says: "a: labelSelector wants tier=gold"},
		{name: "no eligible cluster empties the placement", fleet: make([]string, 7), placement: onlyGold, replicas: 1, previous: "a=1",
			want: "NoClusterFit", says: "e: labelSelector wants tier=gold, and it has no such label; and 2 more)"},
		{name: "a cluster being deleted", fleet: []string{leaving, ""}, replicas: 1, previous: "a=1 b=1", want: "b=1", says: "a: it is leaving"},
		{name: "a taint", fleet: []string{cordoned, ""}, replicas: 1, want: "b=1", says: "a: its taint maintenance:NoSchedule is not tolerated"},
		{name: "a cluster with a share is exempt from taints", fleet: []string{cordoned, outage}, replicas: 2, previous: "a=1 b=1", want: "a=2 b=2"},
		{name: "a bare Exists tolerates all", fleet: []string{cordoned, outage}, placement: "clusterTolerations: [{operator: Exists}]", replicas: 1, want: "a=1 b=1"},
		{name: "a toleration that lasts", fleet: []string{outage, ""}, placement: aMinute, replicas: 1, edit: second(59), want: "a=1 b=1"},
		{name: "a toleration that ran out", fleet: []string{outage, ""}, placement: aMinute, replicas: 1, edit: second(60), want: "b=1"},
		{name: "PreferNoSchedule refuses nothing", fleet: []string{avoided, ""}, replicas: 1, want: "a=1 b=1"},
		{name: "a custom kind goes where it is reported", fleet: apis, edit: gadget, want: "a=0 c=0", says: "b: it does not serve example.com/v1 Gadget"},
		{name: "a cluster with a share is exempt from the API check", fleet: apis, previous: "b=0 d=0", edit: gadget, want: "a=0 b=0 c=0 d=0"},
		{name: "a built-in kind goes where APIs are unknown", fleet: apis, replicas: 1, want: "c=1 d=1"},
		{name: "a pending eviction", fleet: three, placement: evenly, replicas: 6, previous: "a=2 b=2 c=2", want: "a=3 c=3", says: "b: the workload is being evicted",
			edit: func(in *Input) {
				in.Spec.GracefulEvictionTasks = []workv1alpha2.GracefulEvictionTask{{FromCluster: "b"}}
			}},
		{name: "workload affinity", fleet: three, replicas: 1, edit: func(in *Input) { in.AffinityPeers = sets.New("b") }, want: "b=1", says: "a: it runs no workload"},
		{name: "peers in a cluster that left", fleet: three, replicas: 1, edit: func(in *Input) { in.AffinityPeers = sets.New("z") }, want: "a=1 b=1 c=1"},
		{name: "workload anti-affinity", fleet: three, replicas: 1, edit: func(in *Input) { in.AntiAffinityPeers = sets.New("a", "c") }, want: "b=1", says: "a: it runs a workload"},
	})
}

func TestOnlyDividedSharesAreSticky(t *testing.T) {
	goldEvenly := onlyGold + "," + evenly
	play(t, []scenario{
		{name: "copies follow labels", fleet: []string{"", gold, gold}, placement: onlyGold, replicas: 2, previous: "a=2 b=2", want: "b=2 c=2"},
		{name: "kinds without replicas follow labels under Divided", fleet: []string{"", gold, gold}, placement: goldEvenly, previous: "a=0",
			edit: func(in *Input) { in.HasReplicas = false }, want: "b=0 c=0"},
		{name: "shares ignore labels", fleet: []string{"", gold}, placement: goldEvenly, replicas: 4, previous: "a=4", want: "a=4", says: "a: it keeps its share although"},
		{name: "shares ignore a new cluster", fleet: three, placement: evenly, replicas: 6, previous: "b=3 a=3", want: "a=3 b=3", says: "c: it is eligible, but"},
		{name: "a new placement moves them", fleet: three, placement: evenly, replicas: 6, previous: "a=6", edit: changed, want: "a=2 b=2 c=2"},
		{name: "scaling moves them", fleet: three, placement: evenly, replicas: 9, previous: "a=3 b=3", want: "a=3 b=3 c=3"},
		{name: "scaling up gives a new cluster its part, at the others' cost", fleet: three, placement: evenly, replicas: 9, previous: "a=4 b=4", want: "a=3 b=3 c=3"},
		{name: "settled shares still give their reasons", fleet: three, placement: weights(2, 1), replicas: 3, previous: "a=2 b=1", want: "a=2 b=1", says: "a: its weight is 2"},
		{name: "a rebalance moves them", fleet: []string{cpus(2), cpus(8)}, placement: dynamic, replicas: 6, previous: "a=6", edit: rebalanced, want: "a=3 b=3"},
		{name: "a cluster with a share that is gone", fleet: []string{"", ""}, placement: evenly, replicas: 6, previous: "a=2 b=2 z=2", want: "a=3 b=3"},
		{name: "a failure keeps only the clusters that stay", fleet: []string{cpus(0), leaving}, placement: dynamic, replicas: 4, previous: "a=2 b=2", want: "Unschedulable a=2"},
		{name: "zero duplicated replicas go everywhere", fleet: three, want: "a=0 b=0 c=0"},
		{name: "zero divided replicas go nowhere", fleet: three, placement: goldEvenly, previous: "a=1", want: "", says: "tier=gold"},
	})
}

func TestAffinityGroupsAreTriedFromTheOneInUse(t *testing.T) {
	const groups = `clusterAffinities: [{affinityName: first, labelSelector: {matchLabels: {tier: gold}}},
		{affinityName: second, clusterNames: [b]}, {affinityName: third, clusterNames: [c]}]`
	using := func(group string) func(*Input) { return func(in *Input) { in.Group = group } }
	play(t, []scenario{
		{name: "the first that fits", fleet: three, placement: groups, replicas: 1, want: "b=1 @second", says: "c: it is not in affinity group second"},
		{name: "nothing moves back", fleet: []string{gold, "", ""}, placement: groups, replicas: 1, previous: "b=1", edit: using("second"), want: "b=1 @second"},
		{name: "a rebalance starts over", fleet: []string{gold, "", ""}, placement: groups, replicas: 1, previous: "b=1",
			edit: func(in *Input) { in.Group, in.Rebalance = "second", true }, want: "a=1 @first"},
		{name: "a group that was renamed", fleet: []string{gold, "", ""}, placement: groups, replicas: 1, previous: "b=1", edit: using("old"), want: "a=1 @first"},
		{name: "an earlier group is better than none", fleet: []string{gold, ""}, placement: groups, replicas: 1, previous: "c=1", edit: using("third"), want: "a=1 @first"},
		{name: "a full group gives way to the next", fleet: []string{"", cpus(1), ""}, placement: groups + "," + packed, replicas: 5, want: "c=5 @third"},
		{name: "a full last group keeps what it has", fleet: []string{gold, "", cpus(1)}, placement: groups + "," + packed, replicas: 5, previous: "c=2",
			edit: using("third"), want: "Unschedulable c=2 @third", says: "affinity group third: 5 replicas wanted"},
		{name: "no group fits", fleet: []string{""}, placement: groups, replicas: 1, want: "NoClusterFit", says: "affinity group third: no cluster is eligible"},
	})
}

func TestReplicasAreDivided(t *testing.T) {
	const overflow = "clusterAffinities: [{affinityName: own, clusterNames: [b], overflowAffinities: [{affinityName: near, clusterNames: [c]}, {affinityName: far}]}],"
	play(t, []scenario{
		{name: "170:110:60 of 5", fleet: three, placement: weights(170, 110, 60), replicas: 5, want: "a=2 b=2 c=1"},
		{name: "170:110:60 of 6", fleet: three, placement: weights(170, 110, 60), replicas: 6, want: "a=3 b=2 c=1"},
		{name: "170:110:60 of 7", fleet: three, placement: weights(170, 110, 60), replicas: 7, want: "a=4 b=2 c=1"},
		{name: "a tie goes to whoever has fewer", fleet: three, placement: weights(3, 1), replicas: 2, want: "a=1 b=1"},
		{name: "the largest numbers", fleet: three, placement: weights(1<<63-1, 1<<62, 1), replicas: 1<<31 - 1, want: "a=1431655765 b=715827882"},
		{name: "the largest matching weight counts", fleet: []string{gold, gold, ""}, replicas: 6, want: "a=1 b=5", says: "c: it is not in staticWeightList",
			placement: `replicaScheduling: {weightPreference: {staticWeightList: [{targetCluster: {clusterNames: [b]}, weight: 5},
				{targetCluster: {labelSelector: {matchLabels: {tier: gold}}}, weight: 1}]}}`},
		{name: "no weight matches after an edit", fleet: three, placement: weights(0, 0, 0, 1), replicas: 2, previous: "a=1", edit: edited, want: "Unschedulable a=1", says: "no eligible cluster has a weight"},
		{name: "static weights ignore capacity", fleet: []string{cpus(0), ""}, placement: evenly, replicas: 2, want: "a=1 b=1"},

		{name: "dynamic weights follow capacity", fleet: []string{cpus(4, 4), cpus(16, 16), cpus(0)}, placement: dynamic, replicas: 10, want: "a=2 b=8", says: "c: it has no capacity"},
		{name: "only added replicas follow capacity", fleet: []string{cpus(10), cpus(30)}, placement: dynamic, replicas: 12, previous: "a=8", want: "a=9 b=3"},
		{name: "shrinking follows shares", fleet: []string{cpus(0), ""}, placement: dynamic, replicas: 3, previous: "a=8 b=4", want: "a=2 b=1"},
		{name: "too little capacity", fleet: []string{cpus(3), cpus(4)}, placement: dynamic, replicas: 10, previous: "a=2", want: "Unschedulable a=2", says: "10 replicas wanted, and the clusters that may be used have capacity for 9"},

		{name: "Aggregated takes the emptiest", fleet: []string{cpus(8), cpus(9), cpus(8)}, placement: packed, replicas: 5, want: "b=5", says: "a: it has capacity for 8, but"},
		{name: "Aggregated avoids PreferNoSchedule", fleet: []string{avoided, cpus(8)}, placement: packed, replicas: 5, want: "b=5"},
		{name: "Aggregated grows in place", fleet: []string{cpus(3), ""}, placement: packed, replicas: 5, previous: "a=2", want: "a=5"},
		{name: "Aggregated takes the fewest", fleet: []string{cpus(2), cpus(8), cpus(4)}, placement: packed, replicas: 9, want: "b=6 c=3"},
		{name: "Aggregated shrinks into the largest share", fleet: three, placement: packed, replicas: 4, previous: "a=3 b=5", want: "b=4"},
		{name: "a change to Aggregated packs", fleet: three, placement: packed, replicas: 7, previous: "a=2 b=3 c=2", edit: changed, want: "b=7"},

		{name: "overflow is unused while there is capacity", fleet: three, placement: overflow + dynamic, replicas: 5, want: "b=5 @own"},
		{name: "tiers fill in order", fleet: []string{"", cpus(4), cpus(3)}, placement: overflow + dynamic, replicas: 9, want: "a=2 b=4 c=3 @own", says: "overflow tier 2"},
		{name: "tiers empty in reverse", fleet: three, placement: overflow + packed, replicas: 5, previous: "a=2 b=4 c=3", want: "b=4 c=1 @own"},

		{name: "a maximum passes replicas on", fleet: three, placement: limited(weights(10, 1, 1), "{maxReplicas: 4}"), replicas: 8, want: "a=4 b=2 c=2", says: "a: its weight is 10, and it may have at most 4"},
		{name: "a minimum outweighs weights", fleet: three, placement: limited(weights(100, 1), "{minReplicas: 2}"), replicas: 9, want: "a=5 b=2 c=2"},
		{name: "the first limit that matches counts", fleet: three, replicas: 6, want: "a=1 b=4 c=1",
			placement: limited(packed, "{targetCluster: {clusterNames: [b]}, minReplicas: 3}, {minReplicas: 1, maxReplicas: 1}")},
		{name: "a new maximum moves placed replicas", fleet: []string{"", ""}, placement: limited(dynamic, "{maxReplicas: 4}"), replicas: 6, previous: "a=6", edit: changed, want: "a=4 b=2"},
		{name: "minimums too high", fleet: three, placement: limited(evenly, "{minReplicas: 2}"), replicas: 5, want: "Unschedulable", says: "add up to 6 replicas, and there are 5"},
		{name: "maximums too low", fleet: three, placement: limited(evenly, "{maxReplicas: 2}"), replicas: 7, want: "Unschedulable", says: "7 replicas wanted, and the maximums allow 6"},
		{name: "no capacity for a minimum", fleet: []string{cpus(1), ""}, placement: limited(dynamic, "{minReplicas: 2}"), replicas: 5, want: "Unschedulable", says: "a must have at least 2 replicas, and can take 1"},
	})
}

func TestATaintedClusterKeepsItsShareAndGainsNone(t *testing.T) {
	tainted := []string{cordoned, ""}
	play(t, []scenario{
		{name: "by weight", fleet: tainted, placement: evenly, replicas: 10, previous: "a=2 b=2", want: "a=2 b=8", says: "a: its weight is 1, but it gains none, because its taint maintenance:NoSchedule"},
		{name: "by capacity", fleet: tainted, placement: dynamic, replicas: 10, previous: "a=2 b=2", want: "a=2 b=8"},
		{name: "when packed", fleet: tainted, placement: packed, replicas: 10, previous: "a=4", want: "a=4 b=6"},
		{name: "in a rebalance", fleet: tainted, placement: evenly, replicas: 10, previous: "a=1 b=9", edit: rebalanced, want: "a=1 b=9"},
		{name: "despite a minimum", fleet: tainted, placement: limited(evenly, "{minReplicas: 3}"), replicas: 10, previous: "a=2 b=2", want: "a=2 b=8"},
		{name: "with nowhere else to go", fleet: tainted[:1], placement: evenly, replicas: 3, previous: "a=2", want: "Unschedulable a=2", says: "can take 2: a gains none, because its taint"},
		{name: "but scales down", fleet: tainted, placement: evenly, replicas: 2, previous: "a=2 b=2", want: "a=1 b=1"},
		{name: "unless the taint is tolerated", fleet: tainted, placement: evenly + ", clusterTolerations: [{operator: Exists}]", replicas: 10, previous: "a=2 b=2", want: "a=5 b=5"},
	})
}

func TestClustersWithoutWeightsShareEquallyIfThatTakesNothingAway(t *testing.T) {
	const backup = "clusterAffinities: [{affinityName: main, labelSelector: {matchLabels: {tier: gold}}}, {affinityName: backup, clusterNames: [b, c]}],"
	absent := weights(0, 0, 0, 1)
	evicted := func(in *Input) {
		in.Spec.GracefulEvictionTasks = []workv1alpha2.GracefulEvictionTask{{FromCluster: "a"}}
	}
	using := func(group string) func(*Input) { return func(in *Input) { in.Group = group } }
	play(t, []scenario{
		{name: "a new template", fleet: three, placement: absent, replicas: 6, want: "a=2 b=2 c=2"},
		{name: "which can then be scaled", fleet: three, placement: absent, replicas: 9, previous: "a=2 b=2 c=2", want: "a=3 b=3 c=3"},
		{name: "not shares that had weights", fleet: three, placement: absent, replicas: 9, previous: "a=5 b=1", want: "Unschedulable a=5 b=1"},
		{name: "not an eviction within a group", fleet: three, placement: weights(1), replicas: 4, edit: evicted, want: "Unschedulable"},
		{name: "an eviction to a later group", fleet: []string{gold, "", ""}, placement: backup + weights(1), replicas: 4, edit: evicted, want: "b=2 c=2 @backup"},
		{name: "a later group in use", fleet: three, placement: backup + weights(1), replicas: 6, previous: "b=4", edit: using("backup"), want: "b=3 c=3 @backup"},
		{name: "not a later group for a typo in the weights", fleet: []string{gold, "", ""}, placement: backup + absent, replicas: 4, previous: "a=4",
			edit: func(in *Input) { in.Group = "main"; edited(in) }, want: "Unschedulable a=4 @main"},
	})
}

func TestReplicasLeaveAClusterWhereAnEditLetsNoNodeRunThem(t *testing.T) {
	pool := func(fields string) string {
		return "status: {nodePools: [{" + fields + ", nodes: [{hostname: n1, free: {cpu: 0, pods: 9}}]}]}"
	}
	ssd := "status: {nodePools: [{labels: {disk: ssd}, nodes: [{hostname: n1, free: {cpu: 8, pods: 9}}]}]}"
	needsSSD := func(in *Input) {
		in.Spec.ReplicaRequirements.NodeClaim, in.PlacementEdited = &workv1alpha2.NodeClaim{NodeSelector: map[string]string{"disk": "ssd"}}, true
	}
	grown := func(in *Input) { in.PlacementEdited = true }
	play(t, []scenario{
		{name: "a node selector", fleet: []string{"", ssd}, placement: packed, replicas: 2, previous: "a=2", edit: needsSSD, want: "b=2", says: "a: it has no capacity for a replica: no node matches the nodeSelector disk=ssd"},
		{name: "requests", fleet: []string{pool("largest: {cpu: 500m, pods: 9}"), ""}, placement: dynamic, replicas: 2, previous: "a=2", edit: grown, want: "b=2"},
		{name: "not if a node is only full", fleet: []string{pool("largest: {cpu: 2, pods: 9}"), ""}, placement: dynamic, replicas: 2, previous: "a=2", edit: grown, want: "a=2"},
		{name: "not if the nodes' size is unknown", fleet: []string{pool("labels: {}"), ""}, placement: dynamic, replicas: 2, previous: "a=2", edit: grown, want: "a=2"},
		{name: "not if the cluster has no nodes for now", fleet: []string{"status: {nodePools: [{}]}", ssd}, placement: packed, replicas: 2, previous: "a=2", edit: needsSSD, want: "a=2"},
		{name: "not without an edit", fleet: []string{pool("largest: {cpu: 500m, pods: 9}"), ""}, placement: dynamic, replicas: 3, previous: "a=2", want: "a=2 b=1"},
		{name: "not if they could run nowhere", fleet: three, placement: packed, replicas: 2, previous: "a=2", edit: needsSSD, want: "Unschedulable a=2", says: "capacity for 0"},
	})
}

func TestSpreadConstraintsChooseClusters(t *testing.T) {
	by := func(constraints string) string { return "spreadConstraints: [" + constraints + "]," }
	const east, west = "spec: {region: east}", "spec: {region: west}"
	rack := func(name string) string { return "metadata: {labels: {rack: " + name + "}}" }
	play(t, []scenario{
		{name: "the emptiest", fleet: []string{cpus(1), cpus(3), cpus(2)}, placement: by("{maxGroups: 2}"), replicas: 1, want: "b=1 c=1", says: "a: spreadConstraints[0] allows at most 2 by cluster"},
		{name: "clusters with a share before the emptiest", fleet: []string{cpus(1), cpus(3), cpus(2)}, placement: by("{maxGroups: 2}"), replicas: 1, previous: "a=1", want: "a=1 b=1"},
		{name: "PreferNoSchedule last", fleet: []string{avoided, cpus(1)}, placement: by("{maxGroups: 1}"), replicas: 1, want: "b=1"},
		{name: "too few groups keep the placement", fleet: []string{east, west, west, ""}, placement: by("{spreadByField: region, minGroups: 3}"), replicas: 1, previous: "a=1",
			want: "Unschedulable a=1", says: "spec.placement.spreadConstraints[0].minGroups: 3 regions wanted, 2 match"},
		{name: "too few groups with capacity", fleet: []string{east, west + "," + cpus(0)}, placement: by("{spreadByField: region, minGroups: 2}") + dynamic, replicas: 2,
			want: "Unschedulable", says: "2 regions wanted, 1 can take a replica"},
		{name: "two regions in two clusters", fleet: []string{east, east, west, ""}, placement: by("{spreadByField: region, minGroups: 2}, {maxGroups: 2}"), replicas: 1,
			want: "a=1 c=1", says: "d: it has no region to spread by"},
		{name: "the one region with two clusters", fleet: []string{east, west, west}, placement: by("{spreadByField: region, maxGroups: 1}, {minGroups: 2}"), replicas: 1, want: "b=1 c=1"},
		{name: "regions and providers at once", replicas: 1, want: "b=1 c=1",
			fleet:     []string{"spec: {region: east, provider: p}", "spec: {region: east, provider: q}", "spec: {region: west, provider: p}"},
			placement: by("{spreadByField: region, minGroups: 2}, {spreadByField: provider, minGroups: 2}, {maxGroups: 2}")},
		{name: "constraints that exclude each other", fleet: []string{east, west}, placement: by("{spreadByField: region, maxGroups: 1}, {minGroups: 2}"), replicas: 1,
			want: "Unschedulable", says: "all of them at once"},
		{name: "a cluster counts in each of its zones", fleet: []string{"spec: {zone: z1}", "spec: {zones: [z1, z2]}", "spec: {zones: [z3]}"},
			placement: by("{spreadByField: zone, minGroups: 2, maxGroups: 2}"), replicas: 1, want: "a=1 b=1"},
		{name: "by label", fleet: []string{rack("r1"), rack("r2"), rack("r1")}, placement: by("{spreadByLabel: rack, maxGroups: 1}"), replicas: 1, want: "a=1 c=1"},
		{name: "the heaviest weights", fleet: three, placement: by("{maxGroups: 2}") + weights(1, 2, 4), replicas: 6, want: "b=2 c=4"},
		{name: "a light region still gets a replica", fleet: []string{east, east, west}, placement: by("{spreadByField: region, minGroups: 2}") + weights(100, 100, 1), replicas: 5, want: "a=2 b=2 c=1"},
		{name: "Aggregated reaches minGroups", fleet: []string{cpus(20), cpus(2), cpus(1)}, placement: by("{minGroups: 2}") + packed, replicas: 4, want: "a=3 b=1"},
		{name: "fewer replicas than groups", fleet: three, placement: by("{minGroups: 3}") + weights(100, 2, 1), replicas: 2, want: "a=1 b=1"},
		{name: "the reserved replicas follow the direction of ties", fleet: []string{west, east, east}, placement: by("{spreadByField: region, minGroups: 2}") + evenly, replicas: 2,
			edit: func(in *Input) { in.Spec.Resource.UID = "A" }, want: "a=1 c=1"},
		{name: "one replica goes where it alone spans two zones", fleet: []string{"spec: {zone: z1}", "spec: {zone: z2}", "spec: {zones: [z3, z4]}"},
			placement: by("{spreadByField: zone, minGroups: 2, maxGroups: 2}") + evenly, replicas: 1, want: "c=1"},
		{name: "a cluster with a share that is too small gives way", fleet: []string{cpus(1), cpus(9)}, placement: by("{maxGroups: 1}") + dynamic, replicas: 8, previous: "a=2", want: "b=8"},
		{name: "the region with enough capacity", fleet: []string{east + "," + cpus(6), west + "," + cpus(4), west + "," + cpus(4)},
			placement: by("{spreadByField: region, maxGroups: 1}") + dynamic, replicas: 8, want: "b=4 c=4"},
	})
}
