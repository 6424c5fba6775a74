package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/controller/cluster/clusterstatus"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
	"github.com/skein-dev/skein/test/bench/standin"
)

const (
	namespace = "skein-bench"
	// clients is the number of concurrent requests to each API server.
	clients = 8
)

//go:embed testdata/deployment.yaml
var deploymentYAML []byte

// lab is a demo fleet whose members run no workload controllers.
type lab struct {
	options
	dir        string
	deployment appsv1.Deployment

	fleet, host   *server
	skeinAPI      versioned.Interface
	realMembers   []member
	standInServer *standin.Server // nil without -stand-ins
	// profileAddress is where the controller serves Go's profiles.
	profileAddress string
	// sites are where the copies go, one for each Cluster that the policy names.
	sites []site
	// idleCores is what the hub uses at rest.
	idleCores      float64
	shardProcesses sync.WaitGroup
}

// server is one API server, reached as kubectl reaches it: in JSON.
type server struct {
	kubernetes.Interface
	config *rest.Config
}

// site is a cluster to which the Deployments go.
type site interface {
	cluster() string
	hasNamespace(context.Context) bool
	// copyOf returns nil if there is no such Deployment.
	copyOf(name string) *observation
	setStatus(ctx context.Context, name string, status appsv1.DeploymentStatus) error
	// writes returns how often its Deployments have changed.
	writes() int
}

func (l *lab) demo(ctx context.Context, args ...string) error {
	output, err := exec.CommandContext(ctx, l.skein, append([]string{"demo", "--dir", l.dir}, args...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("skein demo %s: %w\n%s", args[0], err, output)
	}
	return nil
}

func (l *lab) connect(name string) (*server, error) {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(l.dir, name+".kubeconfig"))
	if err != nil {
		return nil, err
	}
	config.QPS, config.ContentType, config.DisableCompression = -1, runtime.ContentTypeJSON, true
	config.WarningHandlerWithContext = rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	return &server{Interface: client, config: config}, err
}

// start returns when the policy is stored and every site has its namespace.
func (l *lab) start(ctx context.Context) (err error) {
	flags, err := l.controllerFlags()
	if err != nil {
		return err
	}
	if err := errors.Join(yaml.UnmarshalStrict(deploymentYAML, &l.deployment),
		l.demo(ctx, "up", "--bare", "--members", strconv.Itoa(l.members), "--ha="+strconv.FormatBool(l.ha), "--controller-flags", flags)); err != nil {
		return err
	}
	if err := l.startShards(ctx); err != nil {
		return err
	}
	if l.fleet, err = l.connect("fleet"); err != nil {
		return err
	}
	if l.host, err = l.connect("host"); err != nil {
		return err
	}
	l.skeinAPI = versioned.NewForConfigOrDie(l.fleet.config)
	for i := range l.members {
		m := member{name: fmt.Sprintf("member%d", i+1)}
		if m.server, err = l.connect(m.name); err != nil {
			return err
		}
		m.deployments = follow(ctx, m.server)
		l.realMembers, l.sites = append(l.realMembers, m), append(l.sites, m)
	}
	if l.standIns > 0 {
		if err := l.useStandIns(ctx); err != nil {
			return err
		}
	}
	if _, err := l.fleet.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := l.writePolicy(ctx, "everywhere", "", nil); err != nil {
		return err
	}
	if err := awaitEach(ctx, len(l.sites), func(i int) bool { return l.sites[i].hasNamespace(ctx) }); err != nil {
		return err
	}
	return pause(ctx, l.restTime) // for each member's first search for strays
}

// controllerFlags gives back the probes that Skein ships with, since the demo's are quicker, and serves any profiles on a free port.
func (l *lab) controllerFlags() (string, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	l.profileAddress = free.Addr().String()
	shipped := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(clusterstatus.Probing).AddFlags(shipped)
	var flags string
	if l.profiles != "" {
		flags = "--pprof-bind-address=" + l.profileAddress
	}
	shipped.VisitAll(func(f *pflag.Flag) { flags += " --" + f.Name + "=" + f.DefValue })
	return flags, free.Close()
}

// writePolicy places the Deployment of that name, or every one, in all sites.
func (l *lab) writePolicy(ctx context.Context, name, deployment string, replicas *policyv1alpha1.ReplicaSchedulingStrategy) error {
	affinity := &policyv1alpha1.ClusterAffinity{}
	if l.standIns > 0 {
		affinity.LabelSelector = &metav1.LabelSelector{MatchLabels: standInLabels}
	}
	_, err := l.skeinAPI.PolicyV1alpha1().PropagationPolicies(namespace).Create(ctx, &policyv1alpha1.PropagationPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1alpha1.PropagationSpec{
			ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment}},
			Placement:         policyv1alpha1.Placement{ClusterAffinity: affinity, ReplicaScheduling: replicas},
		},
	}, metav1.CreateOptions{})
	return err
}

// revision returns how many writes Skein's store has ever taken.
func (l *lab) revision(ctx context.Context) (int, error) {
	list, err := l.fleet.CoreV1().ServiceAccounts(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(list.ResourceVersion)
}

func name(i int) string { return fmt.Sprintf("shop-%05d", i) }

// inParallel calls do for each number below n, width at a time.
func inParallel(ctx context.Context, n, width int, do func(i int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(width)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		calls.Go(func() error { return do(i) })
	}
	return calls.Wait()
}

// awaitEach returns once each of n conditions has been seen to be true.
func awaitEach(ctx context.Context, n int, condition func(i int) bool) error {
	next := 0
	err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		for next < n && condition(next) {
			next++
		}
		return next == n, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for number %d of %d: %w", next+1, n, err)
	}
	return nil
}
