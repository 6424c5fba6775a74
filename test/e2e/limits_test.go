package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestAConfigMapOfOneMebibyteOfXMLReachesEveryMemberAndCanBeEdited(t *testing.T) {
	e := parallel(t)
	e.propagate("v1", "ConfigMap", "placement: {}")
	for _, element := range []string{`<a b="&lt;"/>`, "<b>&amp;</b>\n"} {
		xml := strings.Repeat(element, (1<<20)/len(element))
		e.fleet.apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "xml"}, "data": {"x": %q}}`, xml), "--server-side")
		for _, member := range e.members() {
			configMaps := member.kubeClient().CoreV1().ConfigMaps(e.ns)
			expect.Eventually(t, patience, func() error {
				got, err := configMaps.Get(t.Context(), "xml", metav1.GetOptions{})
				if err == nil && got.Data["x"] != xml {
					err = fmt.Errorf("%s has %d other bytes", member.name, len(got.Data["x"]))
				}
				return err
			})
		}
		e.fleet.field("resourcebinding/xml-configmap", ".status.aggregatedStatus[*].applied").Becomes("true true true")
		e.fleet.condition("resourcebinding/xml-configmap", "FullyApplied").Becomes("True")
	}
	e.fleet.kubectl("delete", "configmap", "xml")
	e.holders("configmap/xml").Becomes("none")
}

func TestWhatIsPastALimitIsRefusedAndTheRefusalNamesIt(t *testing.T) {
	e := parallel(t)
	e.fleet.createGadgetCRD(e.ns + ".test")
	const (
		override    = `"apiVersion": "policy.karmada.io/v1alpha1", "kind": "OverridePolicy"`
		propagation = `"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy"`
	)
	times := func(n int, item string) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	deep := strings.Repeat("[", 500) + strings.Repeat("]", 500)
	for _, tc := range []struct{ kind, spec, refusal string }{
		{propagation, `{"resourceSelectors": ` + times(1001, `{"apiVersion": "v1", "kind": "Secret"}`) + `}`, "at most 1000"},
		{override, `{"overrideRules": ` + times(2001, `{"overriders": {}}`) + `}`, "at most 2000"},
		{override, `{"overriders": {"plaintext": [{"path": "/a", "operator": "add", "value": "` + strings.Repeat("a", 512<<10) + `"}]}}`, "at most 524288"},
		{override, `{"overriders": {"plaintext": [{"path": "/a", "operator": "add", "value": ` + deep + `}]}}`, "more than 200 levels"},
		{`"apiVersion": "$NS.test/v1", "kind": "Gadget"`, deep, "more than 200 levels"},
		{`"apiVersion": "$NS.test/v1", "kind": "Gadget"`, strings.Repeat("[", 9000) + strings.Repeat("]", 9000), "the request's body nests more than 200 levels"},
		{`"apiVersion": "$NS.test/v1", "kind": "Gadget"`, `"` + strings.Repeat("a", 3<<20) + `"`, "could not be delivered"},
		{
			`"apiVersion": "work.karmada.io/v1alpha1", "kind": "Work"`,
			`{"workload": {"manifests": [{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "spec": ` + deep + `}]}}`, "more than 400 levels",
		},
		{
			`"apiVersion": "config.karmada.io/v1alpha1", "kind": "ResourceInterpreterCustomization"`,
			`{"target": {"apiVersion": "$NS.test/v1", "kind": "Gadget"}, "customizations": {"healthInterpretation": {"luaScript": "` + strings.Repeat("-", 65<<10) + `"}}}`,
			"at most 65536",
		},
	} {
		e.fleet.withInput(`{`+tc.kind+`, "metadata": {"name": "$NS"}, "spec": `+tc.spec+`}`).try("kubectl", "create", "--validate=false", "-f", "-").Refused(tc.refusal)
	}
}

func TestAStoreStopsGrowingBeforeItsServerRunsOutOfMemory(t *testing.T) {
	const limitMiB = 512
	e := parallel(t)
	start := func(dataDir string) sideServer {
		return e.startSideServerWith([]string{fmt.Sprintf("GOMEMLIMIT=%dMiB", limitMiB), "GOGC="}, "--data-dir="+dataDir)
	}
	dataDir := t.TempDir()
	server := start(dataDir)
	// This text compresses well, so that it is far from etcd's quota.
	create := func(name string) error {
		_, err := server.fleet.kubeClient().CoreV1().ConfigMaps(e.ns).Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"a": strings.Repeat("a", 1<<20)},
		}, metav1.CreateOptions{})
		return err
	}
	requireWithinLimit := func(when string) {
		t.Helper()
		var peakKiB int
		_, peak, _ := strings.Cut(expect.ReadFile(t, fmt.Sprintf("/proc/%d/status", server.cmd.Process.Pid)), "VmHWM:")
		_, err := fmt.Sscan(peak, &peakKiB)
		expect.NoError(t, err)
		t.Logf("%s, the server has taken %d MiB", when, peakKiB>>10)
		// The program's own pages are resident too, but the kernel can drop them.
		if program, err := os.Stat(server.cmd.Path); err != nil || int64(peakKiB)<<10 > limitMiB<<20+program.Size() {
			t.Errorf("%s, the server has taken %d MiB, with a limit of %d (%v)", when, peakKiB>>10, limitMiB, err)
		}
	}
	stored := 0
	var err error
	for ; stored < limitMiB; stored++ {
		if err = create(fmt.Sprint("c", stored)); err != nil {
			break
		}
	}
	if err == nil || !strings.Contains(err.Error(), "apiserver.resources.limits.memory") || stored < limitMiB/8 {
		t.Fatalf("filling the store ended with %v, after %d MiB", err, stored)
	}
	requireWithinLimit(fmt.Sprintf("with %d MiB stored", stored))

	expect.NoError(t, server.end(syscall.SIGTERM))
	server = start(dataDir)
	server.fleet.kubectl("get", "configmap", fmt.Sprint("c", stored-1))
	requireWithinLimit("after a restart")

	for stored < limitMiB && create(fmt.Sprint("c", stored)) == nil { // A new process may have a little more room.
		stored++
	}
	configMaps := server.fleet.kubeClient().CoreV1().ConfigMaps(e.ns)
	for n := range stored / 2 {
		expect.NoError(t, configMaps.Delete(t.Context(), fmt.Sprint("c", n), metav1.DeleteOptions{}))
	}
	for n := range stored / 4 {
		expect.Eventually(t, patience, func() error { return create(fmt.Sprint("again", n)) })
	}
	requireWithinLimit("after deletions and new writes")
}

func TestAFullStoreAndABusyUserAreRefusedAndBothRecover(t *testing.T) {
	e := parallel(t)
	flags := []string{"--data-dir=" + t.TempDir(), "--storage-quota=16Mi", "--max-user-qps=1"}
	server := e.startSideServer(flags...)
	create := func(name string) error {
		noise := make([]byte, 1<<20)
		rand.Read(noise)
		_, err := server.fleet.kubeClient().CoreV1().ConfigMaps(e.ns).Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name}, BinaryData: map[string][]byte{"a": noise},
		}, metav1.CreateOptions{})
		return err
	}
	// The upkeep at a start may win some space back, which the next round fills.
	for n, metrics := 0, ""; !strings.Contains(metrics, "skein_store_full 1"); {
		var err error
		for ; err == nil && n < 40; n++ {
			err = create(fmt.Sprint("c", n))
		}
		if err == nil || !strings.Contains(err.Error(), "store is full: delete templates") {
			t.Fatalf("filling the store ended with %v", err)
		}
		expect.NoError(t, server.end(syscall.SIGTERM))
		server = e.startSideServer(flags...)
		metrics = server.fleet.try("kubectl", "get", "--raw", "/metrics").Says("skein_store_quota_bytes 1.6777216e+07").Stdout
	}
	server.fleet.skein("backup", expect.TempFile(e.t, "full.db", ""))
	server.fleet.kubectl("delete", "configmaps", "--all")
	expect.Eventually(t, patience, func() error { return create("again") })

	busy := server.fleet.as(e.userWith(true, "view")).kubeClient().CoreV1().RESTClient()
	var err error
	for i := 0; !apierrors.IsTooManyRequests(err) && i < 1000; i++ {
		err = busy.Get().Namespace(e.ns).Resource("serviceaccounts").MaxRetries(0).Do(t.Context()).Error()
	}
	if err == nil || !strings.Contains(err.Error(), "--max-user-qps") {
		t.Errorf("a busy user got %v", err)
	}
	expect.NoError(t, busy.Get().Namespace(e.ns).Resource("serviceaccounts").Do(t.Context()).Error())
}
