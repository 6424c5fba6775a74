// Package membership joins clusters to a fleet in Push mode, registers them in Pull mode, and unjoins them.
// On the hub it touches Clusters, credentials and cluster-info; in a member, a namespace, ServiceAccounts with their rights, and
// their tokens or the agent. What Skein placed in a member is the controller's to remove.
package membership

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
	clusterclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/cluster/v1alpha1"
	workclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/work/v1alpha1"
)

const (
	fieldManager = "skein-join"
	// credentialLabel is on the Secrets that Join stores, and its value is the Cluster's name. Unjoin deletes only Secrets that
	// have it.
	credentialLabel = fleetv1alpha1.GroupName + "/credential-for"
	pollInterval    = 200 * time.Millisecond
)

// A Fleet is a client that adds and removes a fleet's members.
type Fleet struct {
	uid      types.UID
	config   *rest.Config
	clusters clusterclient.ClusterInterface
	works    workclient.WorksGetter
	// host stores the members' credentials. The other two are clients of the fleet endpoint, which has the Events of Clusters.
	host       kubernetes.Interface
	events     coreclient.EventInterface
	namespaces coreclient.NamespaceInterface
}

// Open connects to the fleet that a hub runs.
func Open(ctx context.Context, h hubconfig.Hub) (*Fleet, error) {
	if err := h.Check(ctx); err != nil {
		return nil, err
	}
	skein, err := versioned.NewForConfig(h.Host)
	if err != nil {
		return nil, err
	}
	host, err := kubernetes.NewForConfig(h.Host)
	if err != nil {
		return nil, err
	}
	endpoint, err := kubernetes.NewForConfig(h.Fleet)
	if err != nil {
		return nil, err
	}
	fleet, err := skein.FleetV1alpha1().Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return &Fleet{
		uid:        fleet.UID,
		clusters:   skein.ClusterV1alpha1().Clusters(),
		works:      skein.WorkV1alpha1(),
		host:       host,
		config:     h.Host,
		events:     endpoint.CoreV1().Events(metav1.NamespaceDefault),
		namespaces: endpoint.CoreV1().Namespaces(),
	}, nil
}

// nameOf returns the name under which the cluster with that ID is joined, or "".
func (f *Fleet) nameOf(ctx context.Context, id string) (string, error) {
	clusters, err := f.clusters.List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", fmt.Errorf("listing the fleet's clusters: %w", err)
	}
	for _, cluster := range clusters.Items {
		if cluster.Spec.ID == id {
			return cluster.Name, nil
		}
	}
	return "", nil
}
