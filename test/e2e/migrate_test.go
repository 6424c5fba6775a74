package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestMigrateMovesInFromKarmadaWithoutRestartingAPodOrMovingAReplica(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--members", "2").OK()
	e.host.skein("unjoin", "member1")
	e.host.skein("unjoin", "member2")
	k := e.startKarmada()
	k.runShop()
	fleet, member1, member2 := e.fleet.in("shop"), e.member1.in("shop"), e.member2.in("shop")
	manual := e.migrationManual(k)
	migrate := func(args ...string) expect.Result {
		return e.host.try("skein", append([]string{"migrate", "--from-kubeconfig"}, args...)...)
	}
	inMembers := func(kinds, fields string) expect.Probe {
		return newProbe(t, kinds+" in the members", func() string {
			query := []string{"get", kinds, "-o", "jsonpath={range .items[*]}" + fields + " {end}"}
			return member1.kubectl(query...) + " | " + member2.kubectl(query...)
		})

	}
	const versions = "jsonpath={range .items[*]}{.metadata.name}@{.metadata.resourceVersion} {end}"
	const carried = "namespaces,crds,clusters,propagationpolicies,overridepolicies,resourcebindings,works,deployments,configmaps,secrets"
	shares, pods := inMembers("deployments", "{.metadata.name}={.spec.replicas}"), inMembers("pods", "{.metadata.uid}")
	inMembers("pods", "{.metadata.labels.app}.").Becomes("big. web. | big. legacy. . web. web. web. web.")
	podsBefore, source := pods.Read(), k.prints("get", carried, "-A", "-o", versions)
	untouched := func() {
		t.Helper()
		shares.Is("big=1 web=1 | big=1 legacy=1 web=4")
		pods.Is(podsBefore)
	}

	t.Log("A source that is not Karmada is refused, and so is a Karmada that still runs")
	migrate(e.member1.kubeconfig).Refused("it is not Karmada")
	migrate(e.fleet.kubeconfig).Refused("it is Skein")
	k.in("karmada-system").apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: karmada-controller-manager},
		spec: {leaseDurationSeconds: 3600, renewTime: "` + time.Now().UTC().Format("2006-01-02T15:04:05.000000Z") + `"}}`)
	migrate(k.kubeconfig).Refused("karmada-controller-manager is running")

	t.Log("A dry run tells all, and writes nothing")
	stored := e.fleet.prints("get", "crds,clusters,configmaps,propagationpolicies", "-A", "-o", versions)
	before := stored.Read()
	verdicts := []string{
		`member2: spec.template.spec.containers[0].image: "registry.example/app:0" in Karmada, "registry.example/app:1" in Skein`,
		"member1: data.password: *** in Karmada, *** in Skein", "kubectl annotate resourcebinding legacy-deployment -n shop fleet.skein.dev/suspended-",
		"spec.backendStore.openSearch", `unknown field "spec.teleport"`, "waits until edge is ready", "2 suspended",
	}
	plan := manual("--dry-run").Says(verdicts...).Says("member1=1,member2=4", "Gadget shop/first", "skein token create edge", "3 not carried")
	if leak := regexp.MustCompile(`hunter2|aHVudGVy|karmada-system|karmada-es|kube-|system:|ConfigMap default`).FindString(plan.Stdout); leak != "" {
		t.Errorf("the plan shows %q:\n%s", leak, plan.Stdout)
	}
	stored.Is(before)
	e.host.field("namespace/shop", ".kind").Is("-")
	e.host.in("skein-system").prints("get", "secrets", "-l", "fleet.skein.dev/credential-for", "-o", "name").Is("")

	t.Log("A run that is killed among the bindings leaves the controller nothing to act on")
	manual("--replicas=0")
	k.in("karmada-system").kubectl("delete", "lease", "karmada-controller-manager")
	sourceBefore := source.Read()
	e.migrateUntilKilled(k)
	e.host.kubectl("wait", "--for=condition=Ready", "cluster/member1", "cluster/member2", "--timeout=90s")
	fleet.try("skein", "explain", "-n", "shop", "deployment/web").OK().Says("has not finished")
	member2.field("deployment/web", `.metadata.labels.fleet\.skein\.dev/fleet`).Is("")
	untouched()

	t.Log("The next run finishes, and adopts in place")
	manual("karmada.kubeconfig\n").Says(verdicts...).Says("They are adopted")
	fleet.field("rb/web-deployment", ".status.aggregatedStatus[*].applied").Becomes("true true")
	fleet.field("deployment/web", ".status.readyReplicas").Becomes("5")
	fleet.field("rb/web-deployment", ".status.aggregatedStatus[0].healthMessage").ComesToContain("Secret shop/key is not applied there") // It is suspended.
	untouched()
	fleet.field("rb/web-deployment", `.metadata.annotations.propagationpolicy\.karmada\.io/name`).Is("evenly")
	fleet.field("rb/web-service", ".status.schedulerObservingAffinityName").Is("second")
	fleet.field("pp/evenly", ".spec.conflictResolution").Is("Abort")
	fleet.field("deployment/web", ".metadata['labels','annotations']").Is("")
	fleet.field("rb/remote-configmap", ".spec.clusters[*].name").Is("edge")
	member2.field("deployment/web", `.metadata.labels.work\.karmada\.io/permanent-id`).Is("")
	for _, object := range []string{"namespace/shop", "resourcequota/team"} {
		member1.field(object, `.metadata.annotations.fleet\.skein\.dev/adopted`).Becomes("true")
	}
	member2.field("gadget/first", `.metadata.annotations.fleet\.skein\.dev/adopted`).Is("true")

	t.Log("Edits arrive, also one that removes a field, from the tool that applied it in Karmada")
	fleet.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: new}}", "--server-side")
	member2.field("configmap/settings", ".data").Becomes(`{"mode":"new"}`)
	fleet.kubectl("delete", "configmap/unplaced")

	t.Log("Another run changes nothing, and brings back nothing")
	stored = e.fleet.prints("get", "crds,configmaps,secrets,overridepolicies", "-A", "-o", versions)
	before = stored.Read()
	migrate(k.kubeconfig).OK().Says(verdicts...).Says("0 copied")
	stored.Is(before)
	untouched()

	t.Log("A suspended workload follows Skein once it is resumed")
	member2.field("deployment/legacy", ".spec.template.spec.containers[0].image").Is("registry.example/app:0")
	fleet.try("skein", "explain", "-n", "shop", "deployment/legacy").OK().Says("suspended")
	manual("legacy-deployment")
	member2.field("deployment/legacy", ".spec.template.spec.containers[0].image").Becomes("registry.example/app:1")
	member1.field("secret/key", ".data.password").Is("b2xk")
	source.Is(sourceBefore)

	t.Log("Skein gets its own credentials, and the way back leaves all running")
	manual("skein join")
	fleet.kubectl("rollout", "status", "deployment/legacy", "--timeout=90s")
	inMembers("pods", "{.metadata.labels.app}.").Becomes("big. web. | big. legacy. . web. web. web. web.")
	podsBefore = pods.Read()
	manual("--keep-workloads")
	untouched()
	member2.field("deployment/web", `.metadata.labels.fleet\.skein\.dev/fleet`).Is("")
}

// runShop fills Karmada and the members as if the namespace shop had long run there.
func (k *karmada) runShop() {
	k.in("").kubectl("apply", "--server-side", "-f", "test/e2e/testdata/karmada/users.yaml")
	k.kubectl("wait", "--for=condition=Established", "crd/gadgets.shop.example")
	k.apply("{apiVersion: shop.example/v1, kind: Gadget, metadata: {name: first}, spec: {size: 1}}")
	k.in("karmada-system").createDeployment("karmada-controller-manager", 1)
	k.in("karmada-system").createDeployment("karmada-scheduler", 1)
	k.join(k.e.member1)
	k.join(k.e.member2)
	k.put(k.name, "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: edge}, spec: {syncMode: Pull}}")

	type shares = map[string]int64
	type edits = map[string][2]string
	both, second := shares{"member1": 0, "member2": 0}, shares{"member2": 0}
	k.place(decision{object: "namespace/shop", shares: both})
	k.place(decision{object: "crd/gadgets.shop.example", policy: "definitions", shares: second})
	k.commit()
	k.e.member2.kubectl("wait", "--for=condition=Established", "crd/gadgets.shop.example")
	for _, p := range []decision{
		{object: "configmap/settings", shares: both},
		{object: "secret/key", shares: both, edits: edits{"member1": {"aHVudGVyMg==", "b2xk"}}},
		{object: "configmap/remote", policy: "remote", shares: shares{"edge": 0}},
		{object: "deployment/web", policy: "evenly", shares: shares{"member1": 1, "member2": 4}, edits: edits{"member2": {"registry.example", "mirror.example"}}},
		{object: "deployment/big", policy: "by-capacity", shares: shares{"member1": 1, "member2": 1}},
		{object: "deployment/legacy", policy: "groups", group: "second", shares: shares{"member2": 1}, edits: edits{"member2": {"app:1", "app:0"}}},
		{object: "job/report", policy: "groups", group: "second", shares: shares{"member2": 1}},
		{object: "service/web", policy: "groups", group: "second", shares: second},
		{object: "gadget/first", policy: "groups", group: "second", shares: second},
	} {
		k.place(p)
	}
	quota := &unstructured.Unstructured{}
	expect.NoError(k.t, quota.UnmarshalJSON(k.json([]byte("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: team}, spec: {hard: {pods: '50'}}}"))))
	k.send("member1", "team-quota", quota, 0, [2]string{})
	k.commit()
}

// migrateUntilKilled runs the command through a proxy, which kills it when it comes to its third binding.
func (e *env) migrateUntilKilled(k *karmada) {
	t := e.t
	host, err := url.Parse(e.host.config().Host)
	expect.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(host)
	proxy.Transport, err = rest.TransportFor(e.host.config())
	expect.NoError(t, err)
	var bindings atomic.Int32
	reached := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "resourcebindings") {
			if n := bindings.Add(1); n >= 3 {
				if n == 3 {
					close(reached)
				}
				<-t.Context().Done()
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	expect.NoError(t, err)
	run := e.startDaemon("migrate", "--from-kubeconfig", k.kubeconfig, "--kubeconfig", e.host.via("the proxy", address).kubeconfig)
	select {
	case <-reached:
		_ = run.end(os.Kill)
	case <-time.After(patience):
		t.Fatalf("it never came to the bindings:\n%s", expect.ReadFile(t, run.log))
	}
}

// migrationManual returns a function that runs the first of the manual's blocks of commands to hold a text.
// Each block must have been run by the end of the test.
func (e *env) migrationManual(k *karmada) func(text string) expect.Result {
	t, dir := e.t, e.t.TempDir()
	for name, server := range map[string]target{"karmada": k.target, "karmada-host": k.target, "member1": e.member1} {
		expect.NoError(t, os.Symlink(server.kubeconfig, filepath.Join(dir, name+".kubeconfig")))
	}
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(expect.ReadFile(t, filepath.Join(root, "docs", "migration.md")), -1)
	t.Cleanup(func() {
		if !t.Failed() && len(blocks) > 0 {
			t.Errorf("these commands of the manual were not run:\n%s", blocks[0][1])
		}
	})
	return func(text string) expect.Result {
		t.Helper()
		i := slices.IndexFunc(blocks, func(block []string) bool { return strings.Contains(block[1], text) })
		if i < 0 {
			t.Fatalf("the manual has no command with %q", text)
		}
		cmd := exec.CommandContext(t.Context(), "bash", "-e", "-c", blocks[i][1])
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "KUBECONFIG="+e.fleet.kubeconfig, "PATH="+filepath.Join(root, "bin")+":"+os.Getenv("PATH"))
		r := expect.Run(t, blocks[i][1], cmd)
		blocks = slices.Delete(blocks, i, i+1)
		return r.OK()
	}
}
