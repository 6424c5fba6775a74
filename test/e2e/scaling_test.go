package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestAFleetPastOneMachineLosesNoWriteAndNeverHasTwoWriters(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--ha", "--bare", "--members=2").OK()
	e.fleet.kubectl("create", "configmap", "journal")
	e.propagate("v1", "ConfigMap", to("member1", "member2"))
	edits := keepEditing(e)
	edits.reach(e.member1, e.member2)

	for _, name := range []string{"hub-apiserver", "hub-apiserver2", "hub-store1", "hub-controller"} {
		expect.NoError(t, syscall.Kill(e.pid(name), syscall.SIGKILL))
		edits.reach(e.fleet, e.member1, e.member2)
		if name == "hub-apiserver" {
			e.start(name)
		}
	}

	writers := watchWriters(e, e.member1)
	e.fleet.kubectl("label", "cluster/member1", "side=east")
	e.fleet.kubectl("label", "cluster/member2", "side=west")
	east, west := e.runController("--cluster-selector=side=east"), e.runController("--cluster-selector=side=west", "--leader-elect-lease-duration=8s")
	heldBy := func(member string, by controllerProcess) {
		t.Helper()
		e.host.in("skein-system").field("lease/skein-member-"+member, ".spec.holderIdentity").ComesToContain(by.probes)
		edits.reach(e.member1, e.member2)
	}
	heldBy("member1", east)
	heldBy("member2", west)
	if metrics := e.metrics(east.metrics).Read(); !strings.Contains(metrics, `controller="execution"`) || strings.Contains(metrics, `controller="placement"`) {
		t.Errorf("a split should run the members' controllers and no others:\n%s", metrics)
	}

	e.fleet.kubectl("label", "--overwrite", "cluster/member1", "side=west")
	heldBy("member1", west)

	// A frozen owner cannot let go, and wakes with a backlog of edits that are out of date. It is frozen between two writes,
	// since one that has passed the Lease's check may arrive late, as the manual says.
	t.Cleanup(func() { _ = west.process.Signal(syscall.SIGCONT) })
	edits.betweenEdits(e.member1, func() { expect.NoError(t, west.process.Signal(syscall.SIGSTOP)) })
	e.fleet.kubectl("label", "--overwrite", "cluster/member1", "side=east")
	edits.reach(e.member1)
	expect.NoError(t, west.process.Signal(syscall.SIGCONT))
	heldBy("member1", east)
	if turns := writers.turns(); len(turns) != 4 || len(slices.Compact(slices.Sorted(slices.Values(turns)))) != 4 {
		t.Errorf("member1 should have had one writer after another (the leader, east, west, east), but had %v", turns)
	}

	e.demo("stop", "hub-controller2").OK()
	e.runController("--controllers=-clusterStatus,-execution,-workStatus,-serviceExport,-endpointsliceCollect,*")
	e.fleet.kubectl("label", "cluster/member2", "side-")
	e.fleet.condition("cluster/member2", "Served").Becomes("False")
	e.fleet.condition("cluster/member2", "Ready").Is("True")
	e.fleet.kubectl("label", "cluster/member2", "side=east")
	e.fleet.condition("cluster/member2", "Served").Becomes("True")
	heldBy("member2", east)

	// By their names, the members fall into these two of three shards.
	first, second := e.runController("--shard=1/3"), e.runController("--shard=2/3")
	e.fleet.kubectl("label", "clusters", "--all", "side-")
	heldBy("member1", second)
	heldBy("member2", first)
}

func TestAClusterSelectorThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	host := newEnv(t, sharedDir, "default").host
	host.try("skein", "controller", "--cluster-selector=side in east").Refused("--cluster-selector must be a label selector")
	host.try("skein", "controller", "--cluster-selector=side=east", "--leader-elect=false").Refused("needs --leader-elect")
	host.try("skein", "controller", "--cluster-selector=side=east", "--controllers=binding").Refused("nothing to run", "execution")
	host.try("skein", "controller", "--shard=0/2").Refused("--shard", "counted from 1")
	host.try("skein", "controller", "--shard=1/2", "--leader-elect=false").Refused("--shard needs --leader-elect")
}

// A journal is a ConfigMap that gains a key with each edit.
type journal struct {
	// editing is locked during each edit.
	editing sync.Mutex

	mu           sync.Mutex
	acknowledged []string
}

// keepEditing edits the ConfigMap "journal" through the host, until the test ends.
func keepEditing(e *env) *journal {
	j, next := &journal{}, 0
	configMaps := e.fleet.kubeClient().CoreV1().ConfigMaps(e.ns)
	go wait.UntilWithContext(e.t.Context(), func(ctx context.Context) {
		j.editing.Lock()
		defer j.editing.Unlock()
		next++
		patch := fmt.Appendf(nil, `{"data": {"%d": ""}}`, next)
		if _, err := configMaps.Patch(ctx, "journal", types.MergePatchType, patch, metav1.PatchOptions{}); err == nil {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.acknowledged = append(j.acknowledged, strconv.Itoa(next))
		}
	}, 200*time.Millisecond)
	return j
}

func (j *journal) keys() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.acknowledged)
}

// reach requires that new edits are acknowledged, and that those and all before them come to be in each place.
func (j *journal) reach(places ...target) {
	t, before := places[0].t, len(j.keys())
	t.Helper()
	newProbe(t, "whether edits are acknowledged", func() string { return strconv.FormatBool(len(j.keys()) > before+1) }).Becomes("true")
	j.await(places...)
}

// betweenEdits calls do once a place has every edit, and before the next is made.
func (j *journal) betweenEdits(place target, do func()) {
	j.editing.Lock()
	defer j.editing.Unlock()
	j.await(place)
	do()
}

// await waits until each place has the edits that have been acknowledged.
func (j *journal) await(places ...target) {
	t, keys := places[0].t, j.keys()
	t.Helper()
	for _, place := range places {
		configMaps := place.kubeClient().CoreV1().ConfigMaps(place.ns)
		expect.Eventually(t, patience, func() error {
			stored, err := configMaps.Get(t.Context(), "journal", metav1.GetOptions{})
			if err != nil {
				return err
			}
			for _, key := range keys {
				if _, found := stored.Data[key]; !found {
					return fmt.Errorf("%s lacks edit %s, which was acknowledged", place.name, key)
				}
			}
			return nil
		})
	}
}

// A writerLog is a proxy that stands before a member's API server. A controller has one connection for as long as it holds a member.
type writerLog struct {
	mu sync.Mutex
	// writers has the connection of each write, once as it arrives and once as it is answered.
	writers []string
}

// watchWriters sends the hub through a writerLog, and returns once it writes that way.
func watchWriters(e *env, member target) *writerLog {
	config := rest.AnonymousClientConfig(member.config())
	address, err := url.Parse(config.Host)
	expect.NoError(e.t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = rest.TransportFor(config)
	expect.NoError(e.t, err)

	d := &writerLog{}
	note := func(r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.writers = append(d.writers, r.RemoteAddr)
	}
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.Method != http.MethodGet {
			note(response.Request)
		}
		return nil
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			note(r)
		}
		proxy.ServeHTTP(w, r)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	e.t.Cleanup(func() { _ = server.Config.Close() }) // the server's own Close would wait for the watches
	e.fleet.kubectl("patch", "cluster", member.name, "--type=merge", "-p", fmt.Sprintf(`{"spec": {"apiEndpoint": %q, "insecureSkipTLSVerification": true}}`, server.URL))
	newProbe(e.t, "the writers at the proxy", func() string { return strconv.Itoa(len(d.turns())) }).Becomes("1")
	return d
}

// turns returns who has written, with an entry for each change of writer.
func (d *writerLog) turns() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Compact(slices.Clone(d.writers))
}
