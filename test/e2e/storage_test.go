package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"math/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/testing/expect"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const confidentialObjects = `
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {password: correct-horse}
---
apiVersion: work.karmada.io/v1alpha1
kind: Work
metadata: {name: w}
spec: {workload: {manifests: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: correct-horse}}]}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: o}
spec: {overrideRules: [{overriders: {plaintext: [{path: /stringData/password, operator: add, value: correct-horse}]}}]}
`

func TestKillNineLosesNoAcknowledgedWrite(t *testing.T) {
	e := parallel(t)
	dataDir := "--data-dir=" + t.TempDir()
	server := e.startSideServer(dataDir)
	uid := server.own.field("fleet/default", ".metadata.uid").Read()
	configMaps := server.fleet.kubeClient().CoreV1().ConfigMaps(e.ns)

	// The server dies in the middle of a stream of writes.
	killed := make(chan error)
	acknowledged := 0
	for ; acknowledged < 5000; acknowledged++ {
		if acknowledged == 50 {
			go func() { killed <- server.end(syscall.SIGKILL) }()
		}
		if _, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", acknowledged)}}, metav1.CreateOptions{}); err != nil {
			if acknowledged < 50 {
				t.Fatal(err)
			}
			break
		}
	}
	<-killed

	server = e.startSideServer(dataDir)
	server.own.field("fleet/default", ".metadata.uid").Is(uid)
	stored := server.fleet.kubectl("get", "configmaps", "-o", "name") + "\n"
	for i := range acknowledged {
		if !strings.Contains(stored, fmt.Sprintf("/c%d\n", i)) {
			t.Errorf("write %d of %d was lost", i, acknowledged)
		}
	}

	// An open watch does not delay an orderly end.
	watch, err := server.fleet.kubeClient().CoreV1().ConfigMaps(e.ns).Watch(t.Context(), metav1.ListOptions{})
	expect.NoError(t, err)
	defer watch.Stop()
	expect.NoError(t, server.end(syscall.SIGTERM))
}

func TestTheDataDirectoryHoldsNeitherSecretsNorTheKey(t *testing.T) {
	e := parallel(t)
	dir := t.TempDir()
	server := e.startSideServer("--data-dir=" + dir)
	server.fleet.apply(confidentialObjects)
	server.fleet.kubectl("create", "configmap", "c", "--from-literal", "text=in-plain-sight")
	encodedKey := e.host.in("skein-system").field("secret/skein-encryption-key", ".data.key").Read()
	key, err := base64.StdEncoding.DecodeString(encodedKey)
	expect.NoError(t, err)

	found := map[string]bool{}
	expect.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		for _, text := range []string{"in-plain-sight", "correct-horse", string(key), encodedKey} {
			found[text] = found[text] || bytes.Contains(content, []byte(text))
		}
		return err
	}))
	if !found["in-plain-sight"] || found["correct-horse"] || found[string(key)] || found[encodedKey] {
		t.Errorf("found the ConfigMap: %t, the password: %t, the key: %t", found["in-plain-sight"], found["correct-horse"], found[string(key)] || found[encodedKey])
	}
}

func TestReplicasShareAnExternalEtcdInTheSettledFormat(t *testing.T) {
	e := parallel(t)
	address := "127.0.0.1:" + freePort(t)
	files := transport.TLSInfo{CertFile: e.hubFile("etcd.crt"), KeyFile: e.hubFile("etcd.key"), TrustedCAFile: e.hubFile("etcd-ca.crt")}
	e.startDaemon("demo", "etcd", "--data-dir="+t.TempDir(), "--address="+address, "--health-address=127.0.0.1:"+freePort(t),
		"--cert-file="+files.CertFile, "--key-file="+files.KeyFile, "--trusted-ca-file="+files.TrustedCAFile)
	flags := []string{"--etcd-servers=https://" + address, "--etcd-certfile=" + files.CertFile, "--etcd-keyfile=" + files.KeyFile, "--etcd-cafile=" + files.TrustedCAFile}
	first, second := e.startSideServer(flags...), e.startSideServer(flags...)

	first.fleet.apply(confidentialObjects + "---" + idlePolicy + "---" + gadgetCRD)
	first.fleet.kubectl("create", "deployment", "web", "--image", "registry.example/web:1")
	first.fleet.kubectl("autoscale", "deployment", "web", "--max", "3")
	first.fleet.kubectl("create", "configmap", "large", "--from-file", expect.TempFile(e.t, "text", strings.Repeat("a", 100<<10)))
	second.fleet.prints("get", "gadgets", "-o", "name").Becomes("")
	second.fleet.apply(gadget)
	second.fleet.field("secret/s", ".data.password").Is(base64.StdEncoding.EncodeToString([]byte("correct-horse")))

	tlsConfig, err := files.ClientConfig()
	expect.NoError(t, err)
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{"https://" + address}, TLS: tlsConfig})
	expect.NoError(t, err)
	defer func() { expect.NoError(t, etcd.Close()) }()
	const encrypted = "k8s:enc:secretbox:v1:skein:"
	for key, start := range map[string]string{
		"core/namespaces/$NS":                                             "k8s\x00\n\x0f\n\x02v1\x12\tNamespace",
		"apps/deployments/$NS/web":                                        "k8s\x00\n\x15\n\aapps/v1",
		"autoscaling/horizontalpodautoscalers/$NS/web":                    "k8s\x00\n)\n\x0eautoscaling/v2",
		"apiextensions.k8s.io/customresourcedefinitions/gadgets.$NS.test": "k8s\x00\n3\n\x17apiextensions.k8s.io/v1",
		"$NS.test/gadgets/$NS/g":                                          `{"apiVersion":"$NS.test/v1"`,
		"policy.karmada.io/propagationpolicies/$NS/idle":                  `{"kind":"PropagationPolicy","apiVersion":"policy.karmada.io/v1alpha1"`,
		"fleet.skein.dev/fleets/default":                                  `{"kind":"Fleet"`,
		"core/configmaps/$NS/large":                                       "skein:gzip:v1:",
		"core/secrets/$NS/s":                                              encrypted,
		"work.karmada.io/works/$NS/w":                                     encrypted,
		"policy.karmada.io/overridepolicies/$NS/o":                        encrypted,
	} {
		key, start := "/skein/"+strings.ReplaceAll(key, "$NS", e.ns), strings.ReplaceAll(start, "$NS", e.ns)
		got, err := etcd.Get(t.Context(), key)
		expect.NoError(t, err)
		if len(got.Kvs) == 0 {
			t.Errorf("nothing is stored at %s", key)
		} else if !bytes.HasPrefix(got.Kvs[0].Value, []byte(start)) {
			t.Errorf("%s starts with %.80q, want %q", key, got.Kvs[0].Value, start)
		}
	}
}

func TestTheWorkOfAnAcceptedTemplateFits(t *testing.T) {
	e := parallel(t)
	noise := make([]byte, 1<<20)
	_, _ = rand.New(rand.NewSource(1)).Read(noise)
	configMaps := e.fleet.kubeClient().CoreV1().ConfigMaps(e.ns)
	create := func(ctx context.Context, name string, data map[string]string, binary map[string][]byte) (*corev1.ConfigMap, error) {
		return configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data, BinaryData: binary}, metav1.CreateOptions{})
	}

	markup, err := create(t.Context(), "markup", map[string]string{"a": strings.Repeat("<", 1<<20)}, nil)
	expect.NoError(t, err)
	random, err := create(t.Context(), "random", nil, map[string][]byte{"a": noise})
	expect.NoError(t, err)
	for _, template := range []*corev1.ConfigMap{markup, random} {
		template.APIVersion, template.Kind = "v1", "ConfigMap"
		work := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Name: template.Name}}
		work.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Object: template}}}
		_, err := e.fleet.skeinClient().WorkV1alpha1().Works(e.ns).Create(t.Context(), work, metav1.CreateOptions{})
		expect.NoError(t, err)
	}

	_, err = create(t.Context(), "control", map[string]string{"a": strings.Repeat("\x01", 1<<20)}, nil)
	if err == nil || !strings.Contains(err.Error(), "could not be delivered") {
		t.Errorf("a template that no member could take gave %v", err)
	}
}

func TestAServerThatCannotStartSaysWhyInOneSentence(t *testing.T) {
	e := parallel(t)
	fails := func(why string, flags ...string) {
		t.Helper()
		r := e.host.try("skein", e.serverArgs(freePort(t), append([]string{"--data-dir=" + t.TempDir()}, flags...)...)...).Refused(why)
		if strings.Contains(r.Output(), "\n") {
			t.Errorf("%s says more than one line:\n%s", r.Command, r.Output())
		}
	}
	fails("--kubeconfig must name the host's kubeconfig", "--kubeconfig="+filepath.Join(t.TempDir(), "absent"))
	fails("--kubeconfig must name the host's kubeconfig", "--kubeconfig="+expect.TempFile(e.t, "notes", "not a kubeconfig"))
	fails("cannot use the host at https://127.0.0.1:", "--kubeconfig="+e.at(freePort(t), "").kubeconfig)
	fails("is locked by another Skein API server", "--data-dir="+e.hubFile("skein"))
	fails("check --secure-port and the --tls flags", "--tls-cert-file="+expect.TempFile(e.t, "empty", ""), "--tls-private-key-file="+expect.TempFile(e.t, "empty", ""))

	dataDir := "--data-dir=" + t.TempDir()
	config := expect.TempFile(e.t, "encryption.yaml", `
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets, works.work.karmada.io, rolloutsnapshots.fleet.skein.dev, clusterrolloutsnapshots.fleet.skein.dev]
  providers: [{secretbox: {keys: [{name: mine, secret: `+base64.StdEncoding.EncodeToString(make([]byte, 32))+`}]}}]`)
	expect.NoError(t, e.startSideServer(dataDir, "--encryption-provider-config="+config).end(syscall.SIGTERM))
	fails("skein-encryption-key on the host does not contain the key", dataDir)
}

func TestTheKeyAndTheStoreAreNotLostUnnoticed(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--bare", "--members=1").OK()
	system := e.host.in("skein-system")
	const secret = "secret/skein-encryption-key"
	keys, uid := system.field(secret, ".data"), e.host.field("fleet/default", ".metadata.uid")
	right, fleet, backup := keys.Read(), uid.Read(), filepath.Join(t.TempDir(), "fleet.db")

	t.Log("A wrong key is found, and a deleted one comes back")
	system.kubectl("patch", secret, "-p", `{"data": {"key": "`+base64.StdEncoding.EncodeToString(make([]byte, 32))+`"}}`)
	e.host.try("skein", "doctor").Refused("trouble  encryption key", "cure: do not restart the API server")
	e.host.try("skein", "backup", backup).Refused("does not contain the keys that the store needs")
	system.kubectl("delete", secret, "--wait=false")
	expect.Eventually(t, patience, func() error {
		if keys.Read() != right {
			return errors.New("the key has not been written back")
		}
		return nil
	})
	e.host.try("skein", "doctor").Says("ok       encryption key: reads the store")
	e.host.skein("backup", backup)

	t.Log("A lost volume stops the server until it is restored")
	e.demo("stop", "hub-apiserver").OK()
	expect.NoError(t, os.RemoveAll(e.hubFile("skein")))
	dataDir := "--data-dir=" + e.hubFile("skein")
	e.host.try("skein", "apiserver", "--bind-address=127.0.0.1", "--secure-port="+freePort(t), "--kubeconfig="+e.hubFile("skein-apiserver.kubeconfig"), dataDir).
		Refused("the store is empty", "skein restore")
	e.host.skein("restore", backup, dataDir)
	e.start("hub-apiserver")
	uid.Becomes(fleet)

	t.Log("The manual's command gives the fleet up")
	e.demo("stop", "hub-apiserver").OK()
	expect.NoError(t, os.RemoveAll(e.hubFile("skein")))
	blocks := codeBlocks(t, "docs/storage.md", "sh")
	giveUp := blocks[slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, "annotate") })]
	shell(t, t.TempDir(), fmt.Sprintf("export KUBECONFIG=%q; %s", e.host.kubeconfig, giveUp))
	e.start("hub-apiserver")
	e.host.prints("get", "clusters", "-o", "name").Becomes("")
}
