package rollout

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// soaking is a policy whose clusters begin to soak now, for a minute. Its check asks the server of the policy's own name.
func soaking(namespace, name string, clusters int) *fleetv1alpha1.RolloutPolicy {
	policy := &fleetv1alpha1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, UID: types.UID(name)}}
	policy.Spec.Stages = []fleetv1alpha1.RolloutStage{{SoakSeconds: new(int32(60)), Checks: []fleetv1alpha1.RolloutCheck{{Server: name, Max: new(1.0)}}}}
	for i := range clusters {
		policy.Status.Clusters = append(policy.Status.Clusters,
			fleetv1alpha1.RolloutCluster{Name: fmt.Sprint(i), Phase: fleetv1alpha1.ClusterSoaking, HealthySince: new(metav1.Now())})
	}
	return policy
}

// bench is a meter on a bubble's clock. The server "hung" times out, and the others give a good value at once.
type bench struct {
	*meter
	start time.Time

	lock sync.Mutex
	// asks and verdicts have, by policy, the seconds at which they came.
	asks, verdicts map[string][]float64
}

func newBench(t *testing.T) *bench {
	b := &bench{start: time.Now(), asks: map[string][]float64{}, verdicts: map[string][]float64{}}
	b.meter = newMeter(func(ctx context.Context, _ string, probe rollout.Probe) rollout.Answer {
		b.note(b.asks, probe.Server)
		if probe.Server != "hung" {
			return rollout.Answer{}
		}
		b.sleep(ctx, time.Now().Add(10*time.Second))
		return rollout.Answer{Missing: "timeout", Transient: true}
	}, clock.RealClock{}, func(uids ...types.UID) { b.note(b.verdicts, string(uids[0])) })
	t.Cleanup(b.close)
	return b
}

func (b *bench) note(in map[string][]float64, policy string) {
	b.lock.Lock()
	defer b.lock.Unlock()
	in[policy] = append(in[policy], time.Since(b.start).Seconds())
}

func (b *bench) want(t *testing.T, in map[string][]float64, policy string, want ...float64) {
	t.Helper()
	b.lock.Lock()
	defer b.lock.Unlock()
	if !slices.Equal(in[policy], want) {
		t.Errorf("%s: got %v, want %v", policy, in[policy], want)
	}
}

func TestAHungServerFailsItsOwnPolicySoonAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.follow(soaking("shop", "hung", 1000))
		b.follow(soaking("shop", "quick", 1))
		time.Sleep(31 * time.Second)
		b.want(t, b.verdicts, "hung", 30, 30, 30, 30)
		b.forget("hung")
		time.Sleep(time.Hour)
		b.want(t, b.verdicts, "hung", 30, 30, 30, 30)
		b.want(t, b.asks, "quick", 0, 30, 60)
		b.want(t, b.verdicts, "quick", 60)
	})
}

func TestAVerdictIsKeptUntilTheStoredStatusMovesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, policy := newBench(t), soaking("shop", "hung", 1)
		probe := rollout.Probes(&policy.Spec, &policy.Status)[0]
		b.follow(policy)
		for range 2 {
			time.Sleep(time.Minute)
			if got := b.follow(policy); got[probe].Failure == "" {
				t.Errorf("got %v", got)
			}
		}
		b.want(t, b.asks, "hung", 0, 10, 20)
		policy.Status.Phase = fleetv1alpha1.RolloutHalted
		if got := b.follow(policy); len(got) > 0 {
			t.Errorf("got %v", got)
		}
	})
}

func TestANamespaceSharesOneRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.follow(soaking("shop", "one", 100))
		b.follow(soaking("shop", "two", 100))
		b.follow(soaking("bank", "other", 2))
		time.Sleep(time.Second + time.Millisecond)
		b.want(t, b.asks, "other", 0, 0)
		b.lock.Lock()
		defer b.lock.Unlock()
		if got := len(b.asks["one"]) + len(b.asks["two"]); got != 2*requestsPerSecond {
			t.Errorf("a burst and one second came to %d requests", got)
		}
	})
}
