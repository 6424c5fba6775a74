package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// The steps are those of docs/restore.md, through the libraries that etcdctl and etcdutl are made of.
func TestAnExternalEtcdThatIsRestoredPutsTheFleetOnHold(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--ha", "--bare", "--members=2").OK()
	copies := e.member1.prints("get", "configmaps", "--selector=karmada.io/managed", "-o", "jsonpath={.items[*].metadata.name}")
	e.propagate("v1", "ConfigMap", "placement: {}")
	e.fleet.kubectl("create", "configmap", "earlier")
	copies.Becomes("earlier")

	stores := map[string]map[string]string{}
	for _, name := range []string{"hub-store1", "hub-store2", "hub-store3"} {
		stores[name] = e.flagsOf(name)
	}
	first := stores["hub-store1"]
	trust, err := transport.TLSInfo{TrustedCAFile: first["trusted-ca-file"], CertFile: first["cert-file"], KeyFile: first["key-file"]}.ClientConfig()
	expect.NoError(t, err)
	access := clientv3.Config{Endpoints: []string{"https://" + first["address"]}, TLS: trust, Logger: zap.NewNop()}
	snapshots, backup := snapshot.NewV3(zap.NewNop()), filepath.Join(t.TempDir(), "etcd.db")
	_, err = snapshots.Save(t.Context(), access, backup)
	expect.NoError(t, err)

	e.fleet.kubectl("create", "configmap", "later")
	copies.Becomes("earlier later")
	e.member2.field("configmap/later", ".metadata.name").Becomes("later")

	e.demo("stop", "hub-apiserver").OK()
	e.demo("stop", "hub-apiserver2").OK()
	for name, flags := range stores {
		e.demo("stop", name).OK()
		expect.NoError(t, os.RemoveAll(flags["data-dir"]))
		expect.NoError(t, snapshots.Restore(snapshot.RestoreConfig{
			SnapshotPath: backup, OutputDataDir: flags["data-dir"], RevisionBump: 1_000_000_000, MarkCompacted: true,
			Name: flags["name"], PeerURLs: []string{"https://" + flags["peer-address"]}, InitialCluster: flags["initial-cluster"],
		}))
	}
	for name := range stores {
		e.start(name)
	}
	etcd, err := clientv3.New(access)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, etcd.Close()) })
	_, err = etcd.Put(t.Context(), "/skein/restored", "true")
	expect.NoError(t, err)
	e.start("hub-apiserver")
	e.start("hub-apiserver2")

	e.host.condition("fleet/default", "DeletionsHeld").Becomes("True")
	code := e.awaitReview("ConfigMap default later")
	copies.Is("earlier later")
	e.host.skein("restore", "release", code)
	copies.Becomes("earlier")
}

// flagsOf returns the --name=value flags that one of the demo's processes runs with.
func (e *env) flagsOf(name string) map[string]string {
	e.t.Helper()
	line, err := exec.CommandContext(e.t.Context(), "ps", "-ww", "-o", "args=", "-p", strconv.Itoa(e.pid(name))).Output()
	expect.NoError(e.t, err)
	flags := map[string]string{}
	for word := range strings.SplitSeq(strings.TrimSpace(string(line)), " --") {
		flag, value, _ := strings.Cut(word, "=")
		flags[flag] = value
	}
	return flags
}
