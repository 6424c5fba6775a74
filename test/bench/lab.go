package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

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

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

const (
	// namespace has a name that occurs nowhere else, so that a shim can replace it as text.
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

	fleet *server
	// sites are where the copies go, one for each Cluster that the policy names.
	sites []site
	// idleCores is what the hub uses at rest.
	idleCores float64
}

// server is one API server, reached as kubectl reaches it: in JSON.
type server struct {
	kubernetes.Interface
	config *rest.Config
	// deployments is nil until follow is called.
	deployments *observations
}

// site is one Cluster's namespace in a member.
type site struct {
	*server
	cluster, namespace string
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
	if err := errors.Join(yaml.UnmarshalStrict(deploymentYAML, &l.deployment), l.demo(ctx, "up", "--bare", "--members", strconv.Itoa(l.members))); err != nil {
		return err
	}
	if l.fleet, err = l.connect("fleet"); err != nil {
		return err
	}
	for i := range l.members {
		name := fmt.Sprintf("member%d", i+1)
		member, err := l.connect(name)
		if err != nil {
			return err
		}
		member.deployments = follow(ctx, member)
		l.sites = append(l.sites, site{member, name, namespace})
	}
	if l.shims > 0 {
		if l.sites, err = l.joinShims(ctx, l.sites[0].server); err != nil {
			return err
		}
	}
	if err := l.writePolicy(ctx); err != nil {
		return err
	}
	return awaitEach(ctx, len(l.sites), func(i int) bool {
		_, err := l.sites[i].CoreV1().Namespaces().Get(ctx, l.sites[i].namespace, metav1.GetOptions{})
		return err == nil
	})
}

func (l *lab) writePolicy(ctx context.Context) error {
	if _, err := l.fleet.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	affinity := &policyv1alpha1.ClusterAffinity{}
	if l.shims > 0 {
		affinity.LabelSelector = &metav1.LabelSelector{MatchLabels: shimLabels}
	}
	_, err := versioned.NewForConfigOrDie(l.fleet.config).PolicyV1alpha1().PropagationPolicies(namespace).Create(ctx, &policyv1alpha1.PropagationPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "everywhere"},
		Spec: policyv1alpha1.PropagationSpec{
			ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment"}},
			Placement:         policyv1alpha1.Placement{ClusterAffinity: affinity},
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
