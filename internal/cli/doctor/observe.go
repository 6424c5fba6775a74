// Package doctor finds what is wrong with an installation, and names the cure. It reads the host, which shows much even while
// Skein is down, and then Skein's API. All that it writes is a probe in the Fleet's status, which does not stay.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/skein-dev/skein/internal/cli/install"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/kube/servingcert"
	"github.com/skein-dev/skein/internal/kube/version"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

const (
	namespace      = fleetv1alpha1.SystemNamespace
	requestTimeout = 10 * time.Second
	// patience is how long the controller may take to answer a probe, and a ready member to answer a Work.
	patience = 15 * time.Second
	// crashMemory is how long a crash is reported although the pod is ready again.
	crashMemory = time.Hour
)

// A reading is a value, or the error from reading it.
type reading[T any] struct {
	value T
	err   error
}

func read[T any](value T, err error) reading[T] { return reading[T]{value, err} }

// observations are all that a diagnosis rests on.
type observations struct {
	now           time.Time
	clientVersion string

	services    []apiregistrationv1.APIService
	certificate reading[*corev1.Secret]
	// serverPods and controllerPods say why a Deployment is not as it should be.
	serverPods, controllerPods error
	leases                     reading[*coordinationv1.LeaseList]
	// ownKeys is true if the server is given an EncryptionConfiguration. keySecret says why the generated key cannot be read.
	ownKeys   bool
	keySecret error

	// The rest is read only if serverVersion could be.
	serverVersion reading[string]
	clusters      reading[*clusterv1alpha1.ClusterList]
	fleet         reading[*fleetv1alpha1.Fleet]
	features      reading[features.Features]
	hostKinds     reading[hostKinds]
	usage         reading[storeUsage]
	// keyCheck is the server's answer to whether the key on the host reads the store.
	keyCheck error
	// probe is how long the leading controller took to answer.
	probe    reading[time.Duration]
	backlogs reading[backlogs]
}

// Examine returns a finding for each part. It fails only if there is no installation to look at, or if ctx ends.
func Examine(ctx context.Context, h hubconfig.Hub) ([]Finding, error) {
	h.Host = rest.CopyConfig(h.Host)
	h.Host.Timeout = cmp.Or(h.Host.Timeout, requestTimeout)
	h = hubconfig.New(h.Host)
	host, err1 := install.Connect(h.Host)
	kube, err2 := kubernetes.NewForConfig(h.Host)
	skein, err3 := versioned.NewForConfig(h.Host)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return nil, err
	}
	services, err := host.APIServices(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot read the APIServices of the host at %s, check the kubeconfig, which must be an administrator's: %w", h.Host.Host, hubconfig.Cause(err))
	} else if len(services) == 0 {
		return nil, fmt.Errorf("%w in the cluster at %s: run `skein init`, or choose the host's kubeconfig", hubconfig.ErrNotInstalled, h.Host.Host)
	}
	recently := time.Now().Add(-crashMemory)
	o := observations{
		clientVersion:  version.String(),
		services:       services,
		certificate:    read(kube.CoreV1().Secrets(namespace).Get(ctx, servingcert.SecretName, metav1.GetOptions{})),
		serverPods:     host.CheckPods(ctx, install.Server, recently),
		controllerPods: host.CheckControllers(ctx, recently),
		leases:         read(kube.CoordinationV1().Leases(namespace).List(ctx, metav1.ListOptions{})),
		now:            time.Now(),
		serverVersion:  read(h.Version(ctx)),
	}
	o.ownKeys, o.keySecret = findKey(ctx, kube)
	if o.serverVersion.err == nil {
		o.keyCheck = checkKey(ctx, h.Fleet)
		o.clusters = read(skein.ClusterV1alpha1().Clusters().List(ctx, metav1.ListOptions{}))
		o.fleet = read(skein.FleetV1alpha1().Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{}))
		o.features = read(features.Read(ctx, kube.CoreV1()))
		o.hostKinds = read(compareHostKinds(ctx, kube.DiscoveryClient, skein, o.features.value.HostKinds))
		o.usage = read(measureStore(ctx, h.Fleet))
		o.observeFlow(ctx, skein, patience)
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("the checks were interrupted: %w", ctx.Err())
	}
	return o.diagnose(), nil
}

// observeFlow sends the probe between two looks at the Works, so that both waits pass together.
func (o *observations) observeFlow(ctx context.Context, skein versioned.Interface, patience time.Duration) {
	if o.clusters.err == nil {
		o.backlogs = read(findBacklogs(ctx, skein.WorkV1alpha1(), o.clusters.value.Items))
	}
	deadline := time.Now().Add(patience)
	o.probe = read(probeFlow(ctx, skein.FleetV1alpha1().Fleets(), patience))
	if o.backlogs.err == nil {
		o.backlogs.err = o.backlogs.value.await(ctx, skein.WorkV1alpha1(), deadline)
	}
}
