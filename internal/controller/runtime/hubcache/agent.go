package hubcache

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/informer"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

// NewAgentView returns one Pull cluster and its Works, read through the host for as long as ctx lasts.
func NewAgentView(ctx context.Context, host *rest.Config, cluster string) (*View, error) {
	kube, err := kubernetes.NewForConfig(host)
	if err != nil {
		return nil, err
	}
	namespace := clusterv1alpha1.ExecutionNamespace(cluster)
	events := newBroadcaster(ctx)
	events.StartRecordingToSink(confinedSink{&corev1client.EventSinkImpl{Interface: kube.CoreV1().Events(namespace)}, namespace})
	return newMemberView(ctx, host, cluster, clusterv1alpha1.Pull, events.NewRecorder(skeinscheme.Scheme, corev1.EventSource{Component: "skein-agent"}))
}

func newMemberView(ctx context.Context, hub *rest.Config, cluster string, mode clusterv1alpha1.SyncMode, events record.EventRecorder) (*View, error) {
	skein, err1 := versioned.NewForConfig(hub)
	toHub, err2 := client.New(hub, client.Options{Scheme: skeinscheme.Scheme})
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	self, err := skein.FleetV1alpha1().Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the fleet: %w", err)
	}

	v := &View{UID: self.UID, mode: mode, Events: events}
	v.Clusters = collect[*clusterv1alpha1.Cluster](v, anyKind{toHub}, informer.From(skein.ClusterV1alpha1().Clusters(), &clusterv1alpha1.Cluster{}, informer.Named(cluster)))
	v.RestoreHold = newHold(v, skein.FleetV1alpha1().Fleets(), clock.RealClock{})
	return v, v.watchWorks(hub, clusterv1alpha1.ExecutionNamespace(cluster), nil)
}

// confinedSink moves Events to the one namespace of the host in which an agent may write them.
type confinedSink struct {
	sink      record.EventSink
	namespace string
}

func (s confinedSink) move(event *corev1.Event) *corev1.Event {
	event = event.DeepCopy()
	event.Namespace, event.InvolvedObject.Namespace = s.namespace, s.namespace // the host requires them to agree
	return event
}

func (s confinedSink) Create(e *corev1.Event) (*corev1.Event, error) { return s.sink.Create(s.move(e)) }
func (s confinedSink) Update(e *corev1.Event) (*corev1.Event, error) { return s.sink.Update(s.move(e)) }
func (s confinedSink) Patch(e *corev1.Event, patch []byte) (*corev1.Event, error) {
	return s.sink.Patch(s.move(e), patch)
}
