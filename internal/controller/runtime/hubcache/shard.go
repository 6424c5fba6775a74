package hubcache

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/skein-dev/skein/internal/kube/informer"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

// Shard has the caches of a shard's process: the Clusters that its label selector matches, which are read-only here, and their
// credentials. Works are cached in a separate View for each member that the process owns.
type Shard struct {
	Clusters     *Collection[*clusterv1alpha1.Cluster]
	Interpreters *Interpreters

	config      Config
	shared      View
	credentials *Collection[*corev1.Secret]
}

// NewShard connects to the hub for as long as ctx lasts.
func NewShard(ctx context.Context, config Config, selector labels.Selector) (*Shard, error) {
	s := &Shard{config: config}
	c, err := connect(config)
	if err != nil {
		return nil, err
	}
	interpreters, err := s.shared.WatchInterpreters(config.Fleet, config.Fleet, config.Host)
	if err != nil {
		return nil, err
	}
	events := newBroadcaster(ctx)
	events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: c.fleet.CoreV1().Events(metav1.NamespaceAll)})
	s.Interpreters, s.shared.Events = interpreters, events.NewRecorder(skeinscheme.Scheme, corev1.EventSource{Component: "skein"})
	s.Clusters = collect[*clusterv1alpha1.Cluster](&s.shared, nil,
		informer.From(c.skein.ClusterV1alpha1().Clusters(), &clusterv1alpha1.Cluster{}, metav1.ListOptions{LabelSelector: selector.String()}))
	s.credentials = collect[*corev1.Secret](&s.shared, nil,
		informer.From(c.host.CoreV1().Secrets(fleetv1alpha1.SystemNamespace), &corev1.Secret{}, metav1.ListOptions{}))
	return s, nil
}

// Start fills the caches, and returns when they and their subscribers have seen everything once.
func (s *Shard) Start(ctx context.Context) error { return s.shared.Start(ctx) }

// Member returns one Push cluster and its Works.
func (s *Shard) Member(ctx context.Context, cluster string) (*View, error) {
	return newMemberView(ctx, s.config.Fleet, cluster, clusterv1alpha1.Push, s.shared.Events)
}

// Credential returns the Secret that a cluster names, or nil.
func (s *Shard) Credential(cluster *clusterv1alpha1.Cluster) *corev1.Secret {
	return credential(s.credentials, cluster)
}
