//go:build pods && linux

package pods

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/skein-dev/skein/internal/demo/process"
	"github.com/skein-dev/skein/internal/testing/expect"
)

const (
	// ownAddress is that of the tests and the registry, on the switch that joins the nodes. They reach no pod but by a node's port.
	ownAddress = "10.99.0.1"
	// registryAddress is where the nodes look for registry.example.
	registryAddress = ownAddress + ":5000"

	skeinImage   = "registry.example/skein:v1"
	busyboxImage = "registry.example/busybox:1"
	// Their archives, under bin/.
	skeinArchive   = "node/skein.tar"
	busyboxArchive = "node/busybox.tar"
)

var clusterNames = []string{"host", "paris", "lyon"}

// A node is a machine that runs a whole cluster.
type node struct {
	name, address string
	// pid is that of its first process, and ended is closed when that has ended.
	pid   int
	ended chan struct{}
}

// file is the path of one of the node's own files, which the node has under /run/node.
func (n *node) file(name string) string { return filepath.Join(scratch, n.name, name) }

// bootNodes starts the switch, the registry and the nodes, which run until the tests end. It returns when they can run pods.
func bootNodes(t *testing.T) map[string]*node {
	t.Helper()
	local := target{t: t, name: "the tests' machine"}
	local.try("ip", "link", "add", "switch", "up", "type", "bridge").OK()
	local.try("ip", "address", "add", ownAddress+"/24", "dev", "switch").OK()
	startRegistry(t)

	nodes := map[string]*node{}
	for i, name := range clusterNames {
		n := &node{name: name, address: fmt.Sprint("10.99.0.", 10*(i+1)), ended: make(chan struct{})}
		n.boot(t)
		local.try("ip", "link", "add", name, "up", "master", "switch", "type", "veth", "peer", "name", "eth0", "netns", strconv.Itoa(n.pid)).OK()
		nodes[name] = n
	}
	for _, name := range clusterNames {
		nodes[name].await(t, "kube-controller-manager.log")
	}
	host := clusterOn(t, nodes["host"], "default")
	for archive, image := range map[string]string{skeinArchive: skeinImage, busyboxArchive: busyboxImage} {
		host.onNode("ctr", "images", "import", "--no-unpack", "/run/skein/bin/"+archive).OK()
		host.publish(image, image)
	}
	for _, n := range nodes {
		c := clusterOn(t, n, "default")
		c.field("node/"+n.name, `.status.conditions[?(@.type=="Ready")].status`).Becomes("True")
		c.field("node/"+n.name, ".spec.taints").Becomes("")
	}
	return nodes
}

func startRegistry(t *testing.T) {
	t.Helper()
	config := filepath.Join(scratch, "registry.yaml")
	expect.NoError(t, os.WriteFile(config, []byte(`{version: 0.1, storage: {filesystem: {rootdirectory: /run/registry}}, http: {addr: "`+registryAddress+`"}}`), 0o600))
	expect.NoError(t, process.Process{Name: "registry", Dir: scratch, LockDir: scratch}.Start([]string{"docker-registry", "serve", config}))
}

func (n *node) boot(t *testing.T) {
	t.Helper()
	expect.NoError(t, os.Mkdir(n.file(""), 0o755))
	log, err := os.Create(n.file("boot.log"))
	expect.NoError(t, err)
	defer log.Close()
	groups, err := newCgroups(n.name)
	expect.NoError(t, err)
	cmd := isolated(context.Background(), groups, os.Environ(), filepath.Join(root, "test", "pods", "node", "boot.sh"), root, n.name, n.address)
	cmd.Dir, cmd.Stdout, cmd.Stderr = n.file(""), log, log
	expect.NoError(t, cmd.Start())
	n.pid = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // Its log says why.
		close(n.ended)
	}()
}

// await returns when the node has got so far as to write a file.
func (n *node) await(t *testing.T, file string) {
	t.Helper()
	expect.Eventually(t, patience, func() error {
		n.requireRunning(t)
		_, err := os.Stat(n.file(file))
		return err
	})
}

func (n *node) requireRunning(t *testing.T) {
	t.Helper()
	select {
	case <-n.ended:
		t.Fatalf("the node %s has stopped:\n%s", n.name, expect.ReadFile(t, n.file("boot.log")))
	default:
	}
}

// A cluster is one test's view of a node and of its Kubernetes API.
type cluster struct {
	target
	node *node
}

func clusterOn(t *testing.T, n *node, ns string) cluster {
	return cluster{target{t: t, name: n.name, kubeconfig: n.file("admin.conf"), ns: ns}, n}
}

// onNode runs a program on the node.
func (c cluster) onNode(program string, args ...string) expect.Result {
	enter := []string{"--target", strconv.Itoa(c.node.pid), "--mount", "--net", "--pid", "/run/skein/bin/node/bin/" + program}
	return c.try("nsenter", append(enter, args...)...)
}

// publish pushes skeinImage or busyboxImage to the registry, under a name in registry.example. Only the host has the two.
func (c cluster) publish(image, as string) {
	c.t.Helper()
	c.onNode("ctr", "images", "push", "--plain-http", registryAddress+strings.TrimPrefix(as, "registry.example"), image).OK()
}

// addVolume gives the cluster an empty volume that is like a new disk: it belongs to root, and has a lost+found.
func (c cluster) addVolume() {
	c.t.Helper()
	name := "disk-" + rand.String(5)
	expect.NoError(c.t, os.Mkdir(c.node.file("lib/"+name), 0o755))
	expect.NoError(c.t, os.Mkdir(c.node.file("lib/"+name+"/lost+found"), 0o700))
	c.apply(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: ` + name + `}
spec:
  storageClassName: local
  capacity: {storage: 20Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /var/lib/` + name + `}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}`)
}

// unplug takes the node off the switch, until plug is called or the test ends.
func (c cluster) unplug() {
	c.t.Helper()
	c.t.Cleanup(c.plug)
	c.try("ip", "link", "set", c.node.name, "nomaster").OK()
}

func (c cluster) plug() {
	c.t.Helper()
	c.try("ip", "link", "set", c.node.name, "master", "switch").OK()
}
