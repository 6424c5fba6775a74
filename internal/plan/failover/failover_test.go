package failover

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// A story alternates steps with the copies that there are once the binding has come to rest.
type story struct {
	placement, behavior string
	lines               []string
}

func runStories(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			w := newWorld(s.placement, s.behavior)
			w.settle(nil)
			for _, line := range s.lines {
				steps, want, _ := strings.Cut(line, ": ")
				w.do(steps)
				if !strings.HasPrefix(steps, "wait") {
					w.settle(nil)
				}
				if got := w.String(); got != want {
					t.Fatalf("after %s: got %s, want %s", steps, got, want)
				}
			}
		})
	}
}

func TestAMoveToASuspendedClusterWaitsUntilItCanBeSent(t *testing.T) {
	runStories(t, map[string]story{
		"duplicated":                     {onlyA, "", []string{"suspend, move b: b=4 (a=4)", "wait 24h: b=4 (a=4)", "resume: b=4"}},
		"divided":                        {halved, "", []string{"suspend, move b: b=4 (a=2)", "wait 24h: b=4 (a=2)", "resume: b=4"}},
		"unless another duplicate stays": {aAndB, "", []string{"suspend, move b c: b=4 c=4"}},
		"and scaling down is no move":    {halved, "", []string{"suspend, scale 2: a=1 b=1"}},
	})
}

func TestATaintEvicts(t *testing.T) {
	const directly = "cluster: {purgeMode: Directly}"
	runStories(t, map[string]story{
		"at once, and nothing moves back": {halved, "", []string{"taint a: b=4", "untaint a: b=4", "wait 1h: b=4"}},
		"when the toleration runs out":    {aAndB + tolerant, "", []string{"taint a: a=4 b=4", "wait 59s: a=4 b=4", "wait 1s: b=4", "untaint a: a=4 b=4"}},
		"never what tolerates it":         {halved + ", clusterTolerations: [{operator: Exists}]", "", []string{"taint a: a=2 b=2", "wait 24h: a=2 b=2"}},
		"never what has finished":         {halved, "", []string{"finish, taint a: a=2 b=2"}},
		"once the replacement is healthy": {aThenB, "", []string{"break b, taint a: b=4 (a=4)", "mend b: b=4"}},
		"or the grace period ends":        {halved, "", []string{"break b, taint a: b=4 (a=2)", "wait 599s: b=4 (a=2)", "wait 1s: b=4"}},
		"directly, if asked":              {aThenB, directly, []string{"break b, taint a: b=4"}},
		"in the older spelling too":       {aThenB, "cluster: {purgeMode: Immediately}", []string{"break b, taint a: b=4"}},
		"but not with nowhere to go":      {onlyA, directly, []string{"taint a: (a=4)", "wait 24h: (a=4)", "untaint a: a=4"}},
		"or with no capacity elsewhere":   {aAndB + ", " + byCapacity, "", []string{"fill a, fill b, taint a: b=2 (a=2)", "wait 24h: b=2 (a=2)", "untaint a: a=2 b=2"}},
		"or while nothing may be sent":    {aThenB, "", []string{"suspend, taint a: b=4 (a=4)", "wait 24h: b=4 (a=4)"}},
		"or while the only other cluster is down": {aAndB, directly, []string{
			"kill b, untaint b, taint a: b=4 (a=4)", "wait 24h: b=4 (a=4)", "revive b: b=4"}},
		"or any that has a part of it": {evenly, "", []string{
			"scale 6: a=2 b=2 c=2", "kill b, untaint b, taint a: b=3 c=3 (a=2)", "wait 24h: b=3 c=3 (a=2)", "revive b: b=3 c=3"}},
		"though one live duplicate is enough": {"", directly, []string{"kill b, untaint b, taint a: b=4 c=4"}},
		"with a whole grace period once there is somewhere to go": {onlyA, "", []string{
			"taint a: (a=4)", "wait 1h: (a=4)", "break b, move a b: b=4 (a=4)", "wait 599s: b=4 (a=4)", "wait 1s: b=4"}},
		"and takes back the old copy if the new cluster fails": {aThenB, "", []string{
			"break b, taint a: b=4 (a=4)", "untaint a: b=4 (a=4)", "taint b: a=4"}},
		"and keeps in place a duplicate that is wanted again": {aAndB, "", []string{"break b, taint a: b=4 (a=4)", "untaint a: a=4 b=4"}},
		"and forgets a cluster that leaves":                   {onlyA, "", []string{"taint a: (a=4)", "unjoin a: "}},
	})
}

func TestNothingIsEvictedOnTheStaleStatusOfAMemberThatNoControllerServes(t *testing.T) {
	runStories(t, map[string]story{
		"until it has been served for a while": {halved, "", []string{
			"neglect a, taint a: a=2 b=2", "wait 1h: a=2 b=2", "serve a: a=2 b=2", "wait 20s: b=4"}},
	})
}

func TestAnOutageEvictsOnlyWhileTheFleetIsMostlyUp(t *testing.T) {
	runStories(t, map[string]story{
		"one member": {halved, "", []string{"kill a: a=2 b=2", "wait 19s: a=2 b=2", "wait 1s: b=4"}},
		"all members, one by one": {halved, "", []string{
			"kill a: a=2 b=2", "wait 10s: a=2 b=2", "kill b, kill c: a=2 b=2 paused", "wait 1h: a=2 b=2 paused",
			"revive b, untaint b, revive c, untaint c: a=2 b=2 paused", "wait 10s: a=2 b=2 paused",
			"revive a: a=2 b=2 paused", "untaint a: a=2 b=2", "wait 1h: a=2 b=2"}},
		"one that stays down":        {halved, "", []string{"kill a, kill c: a=2 b=2 paused", "revive c: a=2 b=2 paused", "wait 20s: b=4"}},
		"no grace period ends in it": {aThenB, "", []string{"break b, taint a: b=4 (a=4)", "kill b, untaint b, kill c: b=4 (a=4)", "wait 1h: b=4 (a=4)"}},
	})
}

func TestAnUnhealthyCopyIsReplaced(t *testing.T) {
	const after = "application: {decisionConditions: {tolerationSeconds: 60}, "
	runStories(t, map[string]story{
		"if it is so without a break": {aThenB, after + "}", []string{
			"break a: a=4", "wait 59s: a=4", "mend a: a=4", "break a: a=4", "wait 59s: a=4", "wait 1s: b=4"}},
		"and kept until it is released": {aThenB, after + "purgeMode: Never}", []string{
			"break a: a=4", "wait 1h: b=4 (a=4)", "mend a: b=4 (a=4)", "release: b=4"}},
		"and does not swing if it is broken everywhere": {aThenB, after + "}", []string{
			"break a, break b: a=4", "wait 2m: (a=4) (b=4)", "wait 24h: (a=4) (b=4)", "mend b: b=4"}},
		"and a duplicate is tried again after the grace period": {aAndB, after + "gracePeriodSeconds: 100}", []string{
			"break a: a=4 b=4", "wait 60s: b=4", "wait 99s: b=4", "wait 1s: a=4 b=4"}},
	})
}

func TestAWorkloadFailsBack(t *testing.T) {
	const failback = "failback: {healthySeconds: 100}"
	runStories(t, map[string]story{
		"to its weights, making before it breaks": {halved, failback, []string{
			"taint a: b=4", "break a, untaint a: b=4", "wait 99s: b=4", "wait 1s: a=2 (b=4)", "mend a: a=2 b=2"}},
		"to its first group, after an unbroken recovery": {aThenB, failback, []string{
			"taint a: b=4", "untaint a: b=4", "wait 99s: b=4", "taint a: b=4", "untaint a: b=4", "wait 99s: b=4", "wait 1s: a=4"}},
		"to each cluster in its own time": {evenly, failback, []string{
			"scale 6: a=2 b=2 c=2", "taint a, taint b: c=6", "untaint a: c=6", "wait 50s: c=6", "untaint b: c=6", "wait 50s: a=3 c=3", "wait 50s: a=2 b=2 c=2"}},
		"not to a cluster without capacity": {aAndB + ", " + byCapacity, failback, []string{"taint a: b=4", "fill a, untaint a: b=4", "wait 1h: b=4"}},
	})
}

func TestEveryMoveCanBeMadeBeforeItIsBroken(t *testing.T) {
	const opted = "makeBeforeBreak: true"
	runStories(t, map[string]story{
		"only if asked":              {onlyA, "", []string{"break b, move b: b=4"}},
		"a whole move":               {onlyA, opted, []string{"break b, move b: b=4 (a=4)", "mend b: b=4"}},
		"a part":                     {onlyA + ", " + evenly, opted, []string{"break b, move a b: (a=4) b=2", "wait 10m: a=2 b=2"}},
		"one that is undone":         {onlyA, opted, []string{"break b, move b: b=4 (a=4)", "move a: a=4"}},
		"one to nowhere":             {onlyA, opted, []string{"move z: (a=4)", "wait 24h: (a=4)"}},
		"scaling down is not a move": {halved, opted, []string{"break a, break b, scale 2: a=1 b=1"}},
	})
}

func TestUnschedulableReplicasMove(t *testing.T) {
	const dynamic = aAndB + ", " + byCapacity
	runStories(t, map[string]story{
		"after the threshold":              {dynamic, "", []string{"starve a: a=2 b=2", "wait 299s: a=2 b=2", "wait 1s: b=4"}},
		"only when and as far as they fit": {dynamic, "", []string{"starve a, fill b: a=2 b=2", "wait 1h: a=2 b=2", "free b, wait 10s: a=1 b=3"}},
		"not between two full clusters":    {dynamic, "", []string{"starve a, starve b: a=2 b=2", "wait 1h: a=2 b=2"}},
		"not if they are only broken":      {dynamic, "", []string{"break a: a=2 b=2", "wait 1h: a=2 b=2"}},
		"not against static weights":       {halved, "", []string{"starve a: a=2 b=2", "wait 1h: a=2 b=2"}},
	})
}

func TestAControllerThatIsOffLeavesItsPartUndone(t *testing.T) {
	for want, settings := range map[string]Settings{"a=2 b=2": {IgnoreTaints: true}, "b=4 (a=2)": {KeepOldCopies: true}} {
		w := newWorld(halved, "")
		w.in.Settings = settings
		w.settle(nil)
		w.do("taint a")
		w.settle(nil)
		if w.String() != want {
			t.Errorf("with %+v: got %s, want %s", settings, w, want)
		}
	}
}

func TestTheOneReplacementInheritsTheStateThatCanBeRead(t *testing.T) {
	w := newWorld(aThenB, `cluster: {purgeMode: Directly, statePreservation: {rules: [
		{aliasLabelName: ready, jsonPath: "{.readyReplicas}"}, {aliasLabelName: absent, jsonPath: "{.x}"}, {aliasLabelName: invalid, jsonPath: "{.note}"}]}}`)
	w.settle(nil)
	w.do("break b, taint a")
	w.settle(nil)
	if got := PreservedLabels(w.in.Spec, "b"); !maps.Equal(got, map[string]string{"ready": "4"}) || PreservedLabels(w.in.Spec, "c") != nil {
		t.Errorf("b inherits %v, want ready=4 and nothing for c", got)
	}
	if message := w.last.Tasks[0].Message; !strings.HasSuffix(message, "absent, invalid") {
		t.Errorf("the task says %q, want the rules that gave nothing", message)
	}
}

func TestNoHistoryBreaksACopyBeforeItsReplacementIsMade(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(
			rapid.SampledFrom([]string{evenly, byCapacity, halved, aAndB, onlyA, aThenB, aThenB + ", " + evenly}).Draw(t, "placement"),
			rapid.SampledFrom([]string{"", "failback: {healthySeconds: 0}", "makeBeforeBreak: true", "application: {decisionConditions: {tolerationSeconds: 30}}"}).Draw(t, "failover"))
		w.settle(nil)
		for range 18 { // too short a time for a grace period to end
			w.act(rapid.SampledFrom([]string{"taint", "untaint", "kill", "revive", "break", "mend"}).Draw(t, "verb"),
				rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "cluster"))
			w.in.Now = w.in.Now.Add(30 * time.Second)
			w.settle(func(before *workv1alpha2.ResourceBindingSpec) {
				spec := w.in.Spec
				if total(bindingmeta.Footprint(spec)) < spec.Replicas {
					t.Fatalf("%s are too few", w)
				}
				if bindingmeta.Divides(spec.Placement) && w.last.Failure == nil && total(spec.Clusters) != spec.Replicas {
					t.Fatalf("the shares of %s do not add up", w)
				}
				for _, old := range before.GracefulEvictionTasks {
					if _, kept := shareOf(bindingmeta.Footprint(spec), old.FromCluster); bindingmeta.KeepsCopy(old) && !kept && !slices.ContainsFunc(spec.Clusters, w.serves) {
						t.Fatalf("the copy in %s went, though none of %s is healthy", old.FromCluster, w)
					}
				}
			})
		}
	})
}

func (w *world) serves(current share) bool {
	return (&step{Input: w.in}).report(current.Name).Health == workv1alpha2.ResourceHealthy
}

func total(shares []share) (replicas int32) {
	for _, s := range shares {
		replicas += s.Replicas
	}
	return replicas
}
