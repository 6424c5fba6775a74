package loop

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/skein-dev/skein/internal/kube/informer"
)

// passes is a PerMember whose passes last until the test ends them. It runs in a bubble, where time moves only if the test sleeps.
type passes struct {
	*PerMember[string]
	t *testing.T

	mu      sync.Mutex
	running map[memberKey[string]]runningPass
}

type runningPass struct {
	ctx context.Context
	end chan struct{}
}

func inBubble(t *testing.T, limits Limits, test func(*passes)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &passes{t: t, running: map[memberKey[string]]runningPass{}}
		p.PerMember = NewPerMember(t.Name(), limits, func(ctx context.Context, cluster, key string) error {
			k, pass := memberKey[string]{cluster, key}, runningPass{ctx, make(chan struct{})}
			p.mu.Lock()
			p.running[k] = pass
			p.mu.Unlock()
			select {
			case <-pass.end:
			case <-ctx.Done():
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.running, k)
			return nil
		})
		go func() { _ = p.Run(t.Context()) }()
		t.Cleanup(func() { time.Sleep(time.Minute) }) // One of the library's goroutines notices the end only at its next tick.
		test(p)
	})
}

func (p *passes) get(cluster, key string) (pass runningPass, running bool) {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	pass, running = p.running[memberKey[string]{cluster, key}]
	return pass, running
}

func (p *passes) want(cluster, key string) runningPass {
	p.t.Helper()
	pass, running := p.get(cluster, key)
	if !running {
		p.t.Fatalf("%s in %s has not begun", key, cluster)
	}
	return pass
}

func (p *passes) wantCount(want int) {
	p.t.Helper()
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.running) != want {
		p.t.Fatalf("%d passes are under way, want %d", len(p.running), want)
	}
}

func TestHungMembersDelayAnotherOnlyUntilTheyLoseTheirTurns(t *testing.T) {
	const hung = 160
	inBubble(t, Limits{Member: 1, Fleet: hung / 2}, func(p *passes) {
		for i := range hung {
			p.For(fmt.Sprint("hung-", i)).Add("first")
			p.For(fmt.Sprint("hung-", i)).Add("second")
		}
		p.For("well").Add("first")
		p.wantCount(hung / 2)
		time.Sleep(2 * patience)
		p.want("well", "first")
		p.wantCount(hung + 1)
	})
}

func TestAFreshKeyOvertakesTheReplayOfEveryMember(t *testing.T) {
	inBubble(t, Limits{Member: 1, Fleet: 1}, func(p *passes) {
		p.For("east").AddLowPriority("replayed")
		first := p.want("east", "replayed")
		p.For("west").AddLowPriority("replayed")
		p.For("north").Add("edited")
		close(first.end)
		close(p.want("north", "edited").end)
		p.want("west", "replayed")
	})
}

func TestKeysThatWaitForTheirMemberKeepTheirPriorityAndCountInTheDepth(t *testing.T) {
	inBubble(t, Limits{Member: 1, Fleet: 4}, func(p *passes) {
		p.For("east").Add("first")
		first := p.want("east", "first")
		for _, key := range []string{"replayed", "raised", "replayed"} {
			p.For("east").AddLowPriority(key)
			synctest.Wait()
		}
		low := depthOf(t.Name()).WithLabelValues(fmt.Sprint(informer.LowPriority))
		if got := testutil.ToFloat64(low); got != 2 {
			t.Errorf("the depth is %v, want 2", got)
		}
		p.For("east").Add("raised")
		p.wantCount(1)
		close(first.end)
		close(p.want("east", "raised").end)
		close(p.want("east", "replayed").end)
		p.wantCount(0)
		if got := testutil.ToFloat64(low); got != 0 {
			t.Errorf("the depth is %v, want 0", got)
		}
	})
}

func TestNoPassBeginsWhileTheOthersWaitForTheHub(t *testing.T) {
	inBubble(t, Limits{Member: 1, Fleet: 1}, func(p *passes) {
		p.For("slow").Add("work")
		p.For("quick").Add("work")
		p.For("last").Add("work")
		slow := p.want("slow", "work")
		time.Sleep(patience)
		quick := p.want("quick", "work")
		end := KeepTurn(slow.ctx)
		KeepTurn(quick.ctx)
		time.Sleep(10 * patience)
		close(quick.end)
		p.wantCount(1)
		end()
		time.Sleep(patience)
		p.want("last", "work")
	})
}

func TestBusyMembersDoNotStarveAnothersReplay(t *testing.T) {
	inBubble(t, Limits{Member: 1, Fleet: 1}, func(p *passes) {
		p.For("busy").Add("0")
		p.want("busy", "0")
		p.For("returned").AddLowPriority("replayed")
		for i := range overtakeLimit + 1 {
			last := p.want("busy", fmt.Sprint(i))
			p.For("busy").Add(fmt.Sprint(i + 1))
			close(last.end)
		}
		p.want("returned", "replayed")
	})
}

func TestStopCancelsOnlyThatMembersPasses(t *testing.T) {
	inBubble(t, Limits{Member: 1, Fleet: 2}, func(p *passes) {
		p.For("east").Add("work")
		p.For("west").Add("work")
		p.wantCount(2)
		p.Stop("east")
		p.wantCount(1)
		p.want("west", "work")
		p.For("east").Add("work")
		p.wantCount(2)
	})
}

func TestEveryKeyGetsAPassAfterItsLastAddAndNoMemberExceedsItsLimit(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random, limits := rand.New(rand.NewPCG(seed, 0)), Limits{Member: 3, Fleet: 5}
			var mu sync.Mutex
			due, busy := map[memberKey[int]]bool{}, map[string]int{}
			p := NewPerMember(t.Name(), limits, func(ctx context.Context, cluster string, key int) error {
				mu.Lock()
				delete(due, memberKey[int]{cluster, key})
				if busy[cluster]++; busy[cluster] > limits.Member {
					t.Errorf("seed %d: %s has %d passes", seed, cluster, busy[cluster])
				}
				mu.Unlock()
				time.Sleep(time.Duration(key%4) * patience / 2)
				if key%3 == 0 {
					KeepTurn(ctx)()
				}
				mu.Lock()
				defer mu.Unlock()
				busy[cluster]--
				return nil
			})
			go func() { _ = p.Run(t.Context()) }()
			t.Cleanup(func() { time.Sleep(time.Minute) })
			for range 300 {
				k := memberKey[int]{fmt.Sprint("member-", random.IntN(4)), random.IntN(20)}
				mu.Lock()
				due[k] = true
				mu.Unlock()
				p.For(k.cluster).AddWithPriority(informer.Priority(random.IntN(3)-1)*informer.HighPriority, k.key)
				time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
			}
			time.Sleep(time.Hour)
			mu.Lock()
			defer mu.Unlock()
			p.gate.mu.Lock()
			defer p.gate.mu.Unlock()
			if len(due) > 0 || len(p.gate.lanes) > 0 {
				t.Errorf("seed %d: %v had no pass, and %d lanes are left", seed, due, len(p.gate.lanes))
			}
		})
	}
}
