package schedule

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func anyFleet(t *rapid.T) []*clusterv1alpha1.Cluster {
	clusters := make([]string, rapid.IntRange(1, 6).Draw(t, "clusters"))
	for i := range clusters {
		n := func(what string, most int) int { return rapid.IntRange(0, most).Draw(t, what) }
		clusters[i] = fmt.Sprintf("metadata: {labels: {tier: %s}}, spec: {region: r%d, provider: p%d, zones: [z%d, z%d], taints: [%s]}, %s",
			[]string{"gold", "gold", "lead"}[n("tier", 2)], n("region", 2), n("provider", 1), n("zone", 3), n("zone", 3),
			[]string{"", "", "", "{key: k, effect: PreferNoSchedule}", "{key: k, effect: NoSchedule}"}[n("taint", 4)], cpus(20-n("busy", 20), n("cpus", 20)))
	}
	return fleet(clusters...)
}

func anySpread(t *rapid.T) string {
	text := "spreadConstraints: ["
	for _, field := range []string{"cluster", "region", "zone", "provider"} {
		if rapid.IntRange(0, 2).Draw(t, field) == 2 {
			least := rapid.IntRange(1, 2).Draw(t, "minGroups")
			most := rapid.SampledFrom([]int{0, least, least + 1}).Draw(t, "maxGroups")
			text += fmt.Sprintf("{spreadByField: %s, minGroups: %d, maxGroups: %d},", field, least, most)
		}
	}
	return text + "],"
}

func anyAffinity(t *rapid.T) string {
	return rapid.SampledFrom([]string{"", onlyGold + ",",
		"clusterAffinities: [{affinityName: one, clusterNames: [a, b]}, {affinityName: two, exclude: [a]}],",
	}).Draw(t, "affinity")
}

func anyDivision(t *rapid.T) string {
	static := weights(rapid.SliceOfN(rapid.Int64Range(0, 200), 6, 6).Draw(t, "weights")...)
	return limited(
		rapid.SampledFrom([]string{evenly, static, dynamic, packed}).Draw(t, "strategy"),
		rapid.SampledFrom([]string{"", "", "{maxReplicas: 9}", "{targetCluster: {clusterNames: [a, c]}, minReplicas: 2, maxReplicas: 6}"}).Draw(t, "limits"))
}

func anyDeployment(t *rapid.T, placement string) Input {
	in := deployment(rapid.Int32Range(0, 30).Draw(t, "replicas"), placement, anyFleet(t))
	in.Spec.Resource.UID = types.UID(rapid.StringN(1, 4, 16).Draw(t, "uid"))
	return in
}

// history plays a few random events, and shows check each call of Schedule.
func history(t *rapid.T, placement func(*rapid.T) string, check func(Input, Result)) {
	in := anyDeployment(t, placement(t))
	for range 6 {
		r := Schedule(in)
		check(in, r)
		in = after(in, r)
		switch rapid.SampledFrom([]string{"scale", "edit", "fleet", "rebalance"}).Draw(t, "event") {
		case "scale":
			in.Spec.Replicas = rapid.Int32Range(0, 30).Draw(t, "replicas")
		case "edit":
			in.Spec.Placement, in.PlacementChanged = fixture.Fields[policyv1alpha1.Placement](placement(t)), true
		case "fleet":
			in.Clusters = anyFleet(t)
		case "rebalance":
			in.Rebalance = true
		}
	}
}

func anyDivided(t *rapid.T) string { return anyAffinity(t) + anySpread(t) + anyDivision(t) }

func anyPlacement(t *rapid.T) string {
	if rapid.Bool().Draw(t, "divided") {
		return anyDivided(t)
	}
	return anyAffinity(t) + anySpread(t)
}

func byCluster(r Result) map[string]int32 {
	m := map[string]int32{}
	for _, s := range r.Shares {
		m[s.Name] = s.Replicas
	}
	return m
}

func TestDividedSharesSumToTheReplicas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history(t, anyDivided, func(in Input, r Result) {
			var total int32
			for _, s := range r.Shares {
				total += s.Replicas
				if s.Replicas < 1 {
					t.Fatalf("an empty share in %s", outcome(r))
				}
			}
			if r.Failure == nil && total != in.Spec.Replicas {
				t.Fatalf("%d replicas became %s", in.Spec.Replicas, outcome(r))
			}
		})
	})
}

func TestSchedulingAgainMovesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history(t, anyPlacement, func(in Input, r Result) {
			if again := Schedule(after(in, r)); outcome(again) != outcome(r) {
				t.Fatalf("%q became %q", outcome(r), outcome(again))
			}
		})
	})
}

func TestEveryClusterGetsAVerdictThatAgreesWithTheShares(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history(t, anyPlacement, func(in Input, r Result) {
			chosen := map[string]int32{}
			for i, v := range r.Verdicts() {
				if v.Cluster != in.Clusters[i].Name || v.Reason == "" {
					t.Fatalf("verdict %d is %+v", i, v)
				}
				if v.Chosen {
					chosen[v.Cluster] = v.Replicas
				}
			}
			if !maps.Equal(chosen, byCluster(r)) {
				t.Fatalf("verdicts say %v, shares %s", chosen, outcome(r))
			}
		})
	})
}

func TestInputIsNeverChanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyDeployment(t, anyPlacement(t))
		in.Spec.Clusters = shares("c=2 z=1 a=3")
		before := in
		before.Spec, before.Clusters = in.Spec.DeepCopy(), nil
		for _, c := range in.Clusters {
			before.Clusters = append(before.Clusters, c.DeepCopy())
		}
		Schedule(in).Verdicts()
		if !reflect.DeepEqual(in, before) {
			t.Fatal("the input changed")
		}
	})
}

func TestScalingUpLowersNoShareAndDownRaisesNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spread := rapid.SampledFrom([]string{"", "spreadConstraints: [{spreadByField: region, minGroups: 2}],", "spreadConstraints: [{minGroups: 3}],"})
		in := anyDeployment(t, spread.Draw(t, "spread")+anyDivision(t))
		was := Schedule(in)
		next := after(in, was)
		next.Spec.Replicas = rapid.Int32Range(0, 30).Draw(t, "scaled")
		now := Schedule(next)
		if was.Failure != nil || now.Failure != nil {
			return
		}
		small, large := byCluster(was), byCluster(now)
		if next.Spec.Replicas < in.Spec.Replicas {
			small, large = large, small
		}
		for name := range small {
			if small[name] > large[name] {
				t.Fatalf("%s became %s", outcome(was), outcome(now))
			}
		}
	})
}

func TestApportionEqualsGivingOneSeatAtATime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		weight := rapid.OneOf(rapid.Int64Range(1, 9), rapid.Int64Range(1, math.MaxInt64), rapid.Int64Range(math.MaxInt64-3, math.MaxInt64))
		parties := make([]party, rapid.IntRange(1, 6).Draw(t, "parties"))
		var least, most int64
		for i := range parties {
			seats := rapid.Int64Range(0, 3).Draw(t, "min")
			parties[i] = party{weight: weight.Draw(t, "weight"), seats: seats, max: 100 - rapid.Int64Range(0, 100-seats).Draw(t, "max"), order: i}
			least, most = least+seats, most+parties[i].max
		}
		total := rapid.Int64Range(least, most).Draw(t, "total")

		want := slices.Clone(parties)
		quotient := func(p *party) *big.Rat { return big.NewRat(p.weight, 2*p.seats+1) }
		for range total - least {
			var best *party
			for i := range want {
				switch p := &want[i]; {
				case p.seats == p.max:
				case best == nil, quotient(p).Cmp(quotient(best)) > 0, quotient(p).Cmp(quotient(best)) == 0 && p.seats < best.seats:
					best = p
				}
			}
			best.seats++
		}
		apportion(parties, total)
		if !slices.Equal(parties, want) {
			t.Fatalf("got %v, want %v", parties, want)
		}
	})
}

func TestSpareReplicasGoEvenlyToEqualClusters(t *testing.T) {
	in, first := deployment(3, evenly, fleet("", "")), 0
	for i := range 1000 {
		in.Spec.Resource.UID = types.UID(fmt.Sprintf("6f1c2a34-0000-4000-8000-%012x", i))
		if byCluster(Schedule(in))["a"] == 2 {
			first++
		}
	}
	if first < 450 || first > 550 {
		t.Errorf("one cluster got %d of 1000 spares", first)
	}
}

func TestCapacityIsNotSpentTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		clusters, reserved, placed := anyFleet(t), map[string][]Demand{}, map[string]int64{}
		for range 10 {
			in := deployment(rapid.Int32Range(1, 30).Draw(t, "replicas"), anySpread(t)+rapid.SampledFrom([]string{dynamic, packed}).Draw(t, "strategy"), clusters)
			in.Reserved = reserved
			for _, s := range Schedule(in).Shares {
				reserved[s.Name] = append(reserved[s.Name], Demand{Requirements: in.Spec.ReplicaRequirements, Replicas: s.Replicas})
				placed[s.Name] += int64(s.Replicas)
			}
		}
		for _, c := range clusters {
			nodes := c.Status.NodePools[0].Nodes
			if free := nodes[0].Free.Cpu().Value() + nodes[1].Free.Cpu().Value(); placed[c.Name] > free {
				t.Fatalf("%s got %d replicas for %d CPUs", c.Name, placed[c.Name], free)
			}
		}
	})
}

func TestTenLargeWorkloadsTakeTenClusters(t *testing.T) {
	for _, placement := range []string{packed, "spreadConstraints: [{maxGroups: 1}]"} {
		in := deployment(20, placement, fleet(make([]string, 10)...))
		in.Reserved = map[string][]Demand{}
		for range 10 {
			for _, s := range Schedule(in).Shares {
				in.Reserved[s.Name] = append(in.Reserved[s.Name], Demand{Requirements: in.Spec.ReplicaRequirements, Replicas: s.Replicas})
			}
		}
		if len(in.Reserved) != 10 {
			t.Errorf("%s: they were placed in %d clusters", placement, len(in.Reserved))
		}
	}
}

func TestCopiesEndAsIfTheFleetHadAlwaysBeenSo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		placement := func(t *rapid.T) string {
			return "clusterTolerations: [{operator: Exists}]," + rapid.SampledFrom([]string{"", onlyGold, "clusterAffinity: {exclude: [b]}"}).Draw(t, "affinity")
		}
		history(t, placement, func(in Input, r Result) {
			if fresh := Schedule(after(in, Result{})); outcome(fresh) != outcome(r) {
				t.Fatalf("got %q, but a new template would get %q", outcome(r), outcome(fresh))
			}
		})
	})
}

// meets says whether the clusters keep within every spread constraint.
func meets(p *policyv1alpha1.Placement, clusters []*clusterv1alpha1.Cluster) bool {
	return !slices.ContainsFunc(p.SpreadConstraints, func(k policyv1alpha1.SpreadConstraint) bool {
		groups := sets.New[string]()
		for _, c := range clusters {
			groups.Insert(groupsOf(c, k, nil)...)
		}
		return len(groups) < int(ptr.Deref(k.MinGroups, 1)) || ptr.Deref(k.MaxGroups, 0) > 0 && len(groups) > int(*k.MaxGroups)
	})
}

func TestSpreadIsMetWheneverSomeClustersCouldMeetIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scheduling := rapid.SampledFrom([]string{"", evenly, weights(1000, 100, 10, 1, 1, 1)}).Draw(t, "strategy")
		in := anyDeployment(t, "clusterTolerations: [{operator: Exists}],"+anySpread(t)+scheduling)
		in.Spec.Replicas++
		r := Schedule(in)

		fewest := math.MaxInt // clusters that meet it, by brute force
		for mask := 1; mask < 1<<len(in.Clusters); mask++ {
			subset := slices.DeleteFunc(slices.Clone(in.Clusters), func(c *clusterv1alpha1.Cluster) bool { return mask>>(c.Name[0]-'a')&1 == 0 })
			if meets(in.Spec.Placement, subset) {
				fewest = min(fewest, len(subset))
			}
		}
		if (r.Failure == nil) != (fewest < math.MaxInt) {
			t.Fatalf("got %q, though the fewest clusters that meet it are %d", outcome(r), fewest)
		}
		chosen := slices.DeleteFunc(slices.Clone(in.Clusters), func(c *clusterv1alpha1.Cluster) bool { return byCluster(r)[c.Name] == 0 })
		if r.Failure == nil && int(in.Spec.Replicas) >= fewest && !meets(in.Spec.Placement, chosen) {
			t.Fatalf("%q misses a constraint that %d clusters can meet", outcome(r), fewest)
		}
	})
}
