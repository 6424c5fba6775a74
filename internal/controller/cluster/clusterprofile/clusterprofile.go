// Package clusterprofile publishes each member as a ClusterProfile of SIG Multicluster's inventory API, if the host serves that
// kind. It reads Clusters and the host's discovery, and writes only the profiles in skein-system that name Skein as their manager.
package clusterprofile

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// DiscoveryInterval is how often the controller asks whether the host serves ClusterProfiles. It has no right to watch CRDs.
const DiscoveryInterval = 10 * time.Second

type cache = informer.Informer[*unstructured.Unstructured]

// Reconciler is the controller `clusterProfile`.
type Reconciler struct {
	loop      *loop.Loop[string]
	hub       *hubcache.Hub
	discovery *discovery.DiscoveryClient
	client    dynamic.ResourceInterface
	interval  time.Duration
	// profiles is nil unless the host serves the kind, and has listed it.
	profiles atomic.Pointer[cache]
	// warned has, by cluster name, the UID of another manager's profile of which an Event has told.
	warned sync.Map
}

// New subscribes a reconciler to the hub. It looks for the kind on the host at each interval.
func New(h *hubcache.Hub, host *rest.Config, interval time.Duration) (*Reconciler, error) {
	discoverer, err1 := discovery.NewDiscoveryClientForConfig(host)
	objects, err2 := dynamic.NewForConfig(host)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	r := &Reconciler{hub: h, discovery: discoverer, client: objects.Resource(resource).Namespace(fleetv1alpha1.SystemNamespace), interval: interval}
	r.loop = loop.New("clusterProfile", 2, r.reconcile)
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if r.profiles.Load() != nil {
			r.loop.AddWithPriority(c.Priority(), c.Latest().Name)
		}
	})
	return r, nil
}

// Run works until ctx ends.
func (r *Reconciler) Run(ctx context.Context) error {
	go func() {
		for r.awaitServed(ctx, true) == nil {
			session, end := context.WithCancel(ctx)
			go func() {
				defer end()
				_ = r.awaitServed(session, false) // The session ends either way.
			}()
			r.watch(session)
		}
	}()
	return r.loop.Run(ctx)
}

// awaitServed returns when the host says that it serves the kind, or that it does not, as wanted. A failed request says neither.
func (r *Reconciler) awaitServed(ctx context.Context, wanted bool) error {
	return wait.PollUntilContextCancel(ctx, r.interval, wanted, func(ctx context.Context) (bool, error) {
		list, err := r.discovery.ServerResourcesForGroupVersionWithContext(ctx, resource.GroupVersion().String())
		if err != nil {
			return apierrors.IsNotFound(err) && !wanted, nil
		}
		return wanted == slices.ContainsFunc(list.APIResources, func(served metav1.APIResource) bool { return served.Name == resource.Resource }), nil
	})
}

// watch keeps the cache of profiles until ctx ends.
func (r *Reconciler) watch(ctx context.Context) {
	profiles := informer.New[*unstructured.Unstructured](informer.From(r.client, &unstructured.Unstructured{}, metav1.ListOptions{}))
	go profiles.Run(ctx)
	if profiles.AwaitSync(ctx) != nil {
		return
	}
	r.profiles.Store(profiles)
	defer r.profiles.Store(nil)
	profiles.Subscribe(func(c informer.Change[*unstructured.Unstructured]) {
		r.loop.AddWithPriority(c.Priority(), c.Latest().GetName())
	})
	for _, cluster := range r.hub.Clusters.All() {
		r.loop.AddLowPriority(cluster.Name)
	}
	<-ctx.Done()
}

func (r *Reconciler) reconcile(ctx context.Context, name string) error {
	profiles := r.profiles.Load()
	if profiles == nil {
		return nil
	}
	cluster, stored := r.hub.Cluster(name), profiles.Get(fleetv1alpha1.SystemNamespace, name)
	if stored == nil {
		if cluster == nil {
			return nil
		}
		return r.create(ctx, profiles, blank(name).labelled(cluster)) // Its arrival in the cache queues the pass that writes its status.
	}
	var current profile
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &current); err != nil {
		return err
	}
	switch {
	case current.Spec.ClusterManager.Name != managerName:
		if cluster != nil {
			r.warnOfTakenName(cluster, current)
		}
		return nil
	case current.DeletionTimestamp != nil:
		return nil
	case cluster == nil:
		return client.IgnoreNotFound(r.client.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(current.UID))))
	}
	if changed, err := r.patch(ctx, profiles, current, current.labelled(cluster)); changed || err != nil {
		return err
	}
	_, err := r.patch(ctx, profiles, current, current.described(cluster), "status")
	return err
}

func (r *Reconciler) create(ctx context.Context, profiles *cache, wanted profile) error {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&wanted)
	if err != nil {
		return err
	}
	created, err := r.client.Create(ctx, &unstructured.Unstructured{Object: object}, metav1.CreateOptions{})
	if err == nil {
		profiles.Await(ctx, created)
	}
	return err
}

// patch writes the difference, if there is any. It conflicts unless the host still has current.
func (r *Reconciler) patch(ctx context.Context, profiles *cache, current, wanted profile, subresources ...string) (changed bool, err error) {
	before, err1 := json.Marshal(current)
	after, err2 := json.Marshal(wanted)
	if err := errors.Join(err1, err2); err != nil || slices.Equal(before, after) {
		return false, err
	}
	current.ResourceVersion = "" // This puts the version into the patch.
	if before, err = json.Marshal(current); err != nil {
		return false, err
	}
	difference, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return false, err
	}
	patched, err := r.client.Patch(ctx, current.Name, types.MergePatchType, difference, metav1.PatchOptions{}, subresources...)
	if err == nil {
		profiles.Await(ctx, patched)
	}
	return true, client.IgnoreNotFound(err)
}

// warnOfTakenName says why a cluster has no profile.
func (r *Reconciler) warnOfTakenName(cluster *clusterv1alpha1.Cluster, other profile) {
	if warned, _ := r.warned.Swap(cluster.Name, other.UID); warned != other.UID {
		r.hub.Events.Eventf(cluster, corev1.EventTypeWarning, "ProfileTaken", "The ClusterProfile %s/%s is that of the manager %q, so Skein publishes none: delete it, or move it",
			other.Namespace, other.Name, other.Spec.ClusterManager.Name)
	}
}
