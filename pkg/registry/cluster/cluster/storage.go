// Package cluster stores Clusters.
// It reads no other object, and never calls a member.
package cluster

import (
	"cmp"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	clustervalidation "github.com/skein-dev/skein/internal/validation/cluster"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type cluster = *clusterv1alpha1.Cluster

var rules = store.Rules[cluster, clusterv1alpha1.ClusterSpec, clusterv1alpha1.ClusterStatus]{
	Spec:           func(c cluster) *clusterv1alpha1.ClusterSpec { return &c.Spec },
	Status:         func(c cluster) *clusterv1alpha1.ClusterStatus { return &c.Status },
	Complete:       dateTaints,
	Validate:       clustervalidation.ValidateCluster,
	ValidateChange: clustervalidation.ValidateClusterChange,
	ValidateStatus: clustervalidation.ValidateClusterStatus,
	Warnings:       clustervalidation.Warnings,
	Fields: map[string]func(cluster) string{
		"spec.id":       func(c cluster) string { return c.Spec.ID },
		"spec.provider": func(c cluster) string { return c.Spec.Provider },
		"spec.region":   func(c cluster) string { return c.Spec.Region },
		"spec.syncMode": syncMode,
	},
	Columns: []store.Column[cluster]{
		store.Text("Version", "The member's version of Kubernetes.",
			func(c cluster) string { return cmp.Or(c.Status.KubernetesVersion, store.Empty) }),
		store.Text("Mode", "Which side carries Works to the member.", syncMode),
		store.Text("Ready", "Whether the member answers and is healthy.",
			func(c cluster) string {
				return store.ConditionStatus(c.Status.Conditions, clusterv1alpha1.ConditionReady)
			}),
		store.Age[cluster](),
		store.Text("Zones", "The zones that the member spans.",
			func(c cluster) string { return cmp.Or(strings.Join(c.Spec.Zones, ","), c.Spec.Zone, store.Empty) }).Wide(),
		store.Text("Region", "The member's region.",
			func(c cluster) string { return cmp.Or(c.Spec.Region, store.Empty) }).Wide(),
		store.Text("Provider", "Who runs the member's machines.",
			func(c cluster) string { return cmp.Or(c.Spec.Provider, store.Empty) }).Wide(),
		store.Text("API-Endpoint", "The URL of the member's API server.",
			func(c cluster) string { return cmp.Or(c.Spec.APIEndpoint, store.Empty) }).Wide(),
		store.Text("Proxy-URL", "The proxy through which the member is reached, without its password.", proxy).Wide(),
	},
}

func syncMode(c cluster) string { return string(c.Spec.SyncMode) }

func proxy(c cluster) string {
	if u, err := url.Parse(c.Spec.ProxyURL); err == nil && u.Host != "" {
		return u.Redacted()
	}
	return store.Empty
}

// NewStorage returns the storage of Clusters, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	clusters, err := store.New(scheme, getter, &clusterv1alpha1.Cluster{}, &clusterv1alpha1.ClusterList{}, store.Names{
		Plural:   clusterv1alpha1.Resource("clusters"),
		Singular: "cluster",
	}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(clusters), nil
}
