package robustness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein-dev/skein/internal/cli/membership"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

const pullMember = "member3"

var (
	pushMembers = []string{"member1", "member2"}
	members     = []string{"member1", "member2", pullMember}
	tiers       = []string{"gold", "silver"}
)

// These flags fit an outage, an election and an eviction into a history of a few seconds.
var (
	quickFlags = []string{"--cluster-status-update-frequency=1s", "--cluster-failure-threshold=1s", "--cluster-success-threshold=1s",
		"--leader-elect-lease-duration=3s"}
	quickHubFlags = []string{"--cluster-monitor-grace-period=3s", "--eviction-settle-time=1s", "--eviction-rate=10"}
)

// A fleet is a demo whose processes the test can kill, and whose links go through toxiproxy.
type fleet struct {
	dir string
	ha  bool
	// skein is the program that an operator would run.
	skein string
	// onHold is true from a restore of the hub until the release.
	onHold bool

	hub         client.Client
	host        kubernetes.Interface
	hostAddress string
	membership  *membership.Fleet
	members     map[string]member

	programs []*program
	// killed and links are by the target of a fault.
	killed map[string][]*program
	links  map[string]*toxiproxy.Proxy
}

type member struct {
	client client.WithWatch
	// linked is the administrator's way in through the link, which is what a join records.
	linked *rest.Config
}

func startFleet(t *testing.T, ha bool) *fleet {
	t.Helper()
	log.SetLogger(klog.Background())
	shape := []string{"--members=3", "--pull=1"}
	if ha {
		shape = append(shape, "--ha")
	}
	dir := startDemo(t, shape...)
	f := &fleet{
		dir: dir, ha: ha, skein: filepath.Join(root(t), "bin", "skein"), programs: findPrograms(t, dir),
		members: map[string]member{}, killed: map[string][]*program{}, links: map[string]*toxiproxy.Proxy{},
	}
	t.Cleanup(func() {
		for _, link := range f.links {
			link.Stop()
		}
	})
	configs := hubconfig.New(loadKubeconfig(t, dir, "host"))
	f.hub, f.host = connect(t, configs.Fleet), kubernetes.NewForConfigOrDie(configs.Host)
	f.hostAddress = strings.TrimPrefix(configs.Host.Host, "https://")
	var err error
	f.membership, err = membership.Open(t.Context(), configs)
	must(t, err)
	for _, name := range members {
		config := loadKubeconfig(t, dir, name)
		f.members[name] = member{connect(t, config), rest.CopyConfig(config)}
	}
	for _, name := range pushMembers {
		linked := f.members[name].linked
		linked.Host, err = f.link(name, linked.Host)
		must(t, err)
		must(t, f.membership.Join(t.Context(), name, linked, membership.JoinOptions{}))
	}
	f.linkControllers(t)
	return f
}

// linkControllers restarts the controllers and the agent, with their links in place and with quick flags.
func (f *fleet) linkControllers(t *testing.T) {
	t.Helper()
	must(t, f.restart(t.Context(), "controller", func(p *program) {
		// Reviewing the token of a request for metrics would count among the writes that are read from them.
		p.command = append(p.command, "--metrics-secure=false")
		if p.command = append(p.command, quickFlags...); p.Name == agent {
			f.linkAgent(t, p)
			return
		}
		if f.links[controllers] == nil {
			_, err := f.link(controllers, p.flag("--server"))
			must(t, err)
		}
		p.command = append(append(p.command, quickHubFlags...), "--server=https://"+f.links[controllers].Listen)
	}))
}

func (f *fleet) linkAgent(t *testing.T, p *program) {
	t.Helper()
	url, err := f.link(agent, f.hostAddress)
	must(t, err)
	name, err := cache.ParseObjectName(p.flag("--hub-secret"))
	must(t, err)
	patch, err := json.Marshal(corev1.Secret{StringData: map[string]string{"server": url}})
	must(t, err)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
	must(t, f.members[pullMember].client.Patch(t.Context(), secret, client.RawPatch(types.MergePatchType, patch)))
}

func loadKubeconfig(t *testing.T, dir, name string) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, name+".kubeconfig"))
	must(t, err)
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	return config
}

// connect returns a client that needs no discovery, and so notices a fault only in the request that meets it.
func connect(t *testing.T, config *rest.Config) client.WithWatch {
	t.Helper()
	mapper := meta.NewDefaultRESTMapper(nil)
	for kind, version := range kinds {
		scope := meta.RESTScopeNamespace
		if kind == "Cluster" || kind == "Namespace" || kind == "Node" || kind == "PersistentVolume" {
			scope = meta.RESTScopeRoot
		}
		mapper.Add(version.WithKind(kind), scope)
	}
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper})
	must(t, err)
	return c
}

// freshCluster is a member as every history finds it.
func freshCluster(name string) *clusterv1alpha1.Cluster {
	return &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{tierLabel: "gold"}}}
}

// reset undoes what the last history did to the Clusters, and fails until all are ready.
func (f *fleet) reset(ctx context.Context) error {
	var errs []error
	if f.onHold { // the last history failed before its release
		errs = append(errs, f.abandonHold(ctx))
	}
	for _, name := range members {
		errs = append(errs, f.resetCluster(ctx, name))
	}
	return errors.Join(errs...)
}

func (f *fleet) resetCluster(ctx context.Context, name string) error {
	obj, err := get(ctx, f.hub, ref{"Cluster", name})
	if err != nil {
		return err
	}
	if content(obj) == absent {
		return errors.Join(fmt.Errorf("%s had left", name), f.rejoin(ctx, name, nil))
	}
	cluster, fresh := obj.(*clusterv1alpha1.Cluster), freshCluster(name)
	if content(cluster) != content(fresh) {
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, tierLabel, fresh.Labels[tierLabel])
		setTaint(cluster, "")
		if err := f.hub.Update(ctx, cluster); err != nil {
			return err
		}
	}
	return checkReady(cluster)
}

func (f *fleet) rejoin(ctx context.Context, name string, waiting func(why string)) error {
	linked := f.members[name].linked
	if _, err := f.membership.Unjoin(ctx, name, membership.UnjoinOptions{Member: linked, Waiting: waiting}); err != nil {
		return err
	}
	return f.membership.Join(ctx, name, linked, membership.JoinOptions{Traits: membership.Traits{Labels: freshCluster(name).Labels}})
}
