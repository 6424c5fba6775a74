// Package apicatalog knows which kinds an API server serves, and notices within seconds when a CRD
// comes or goes. It distinguishes a kind that is not served from one whose discovery failed. It only reads.
package apicatalog

import (
	"context"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/kube/informer"
)

const (
	// restInterval is the normal polling interval. Polling finds the changes that no CRD event announces: aggregated APIs and
	// upgrades.
	restInterval = 30 * time.Second
	// soonInterval is the wait before polling again after a failure, or after a CRD event, since discovery lags behind such
	// events.
	soonInterval = time.Second
	timeout      = 10 * time.Second
	// untaggedEvery is how often a poll reads discovery whatever its tags say. The tags are read apart from the documents, so they
	// may be those of another replica of the server.
	untaggedEvery = 20
)

// CRDs is the resource of CustomResourceDefinitions.
var CRDs = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// Catalog keeps the discovery information of one API server up to date.
type Catalog struct {
	discovery discovery.DiscoveryInterfaceWithContext
	crds      *informer.Informer[*metav1.PartialObjectMetadata]
	stale     chan struct{}
	apis      atomic.Pointer[APIs]
}

// New returns a catalog that knows nothing until Run is called.
func New(discoverer discovery.DiscoveryInterfaceWithContext, client metadata.Interface) *Catalog {
	c := &Catalog{
		discovery: discoverer,
		crds:      informer.New[*metav1.PartialObjectMetadata](informer.From(client.Resource(CRDs), &metav1.PartialObjectMetadata{}, metav1.ListOptions{})),
		stale:     make(chan struct{}, 1),
	}
	c.crds.Subscribe(func(change informer.Change[*metav1.PartialObjectMetadata]) {
		if change.Replay {
			return
		}
		select {
		case c.stale <- struct{}{}:
		default:
		}
	})
	return c
}

// APIs returns the latest answer, or nil if there has been none.
func (c *Catalog) APIs() *APIs { return c.apis.Load() }

// Run keeps the catalog current until ctx ends, and calls changed after each new answer.
func (c *Catalog) Run(ctx context.Context, changed func()) {
	go c.crds.Run(ctx)
	var tags entityTags
	for again, failed, polls := true, false, 0; ; polls++ {
		due := again || !c.APIs().Complete() // The tags are then not worth a request.
		if due || failed || polls%untaggedEvery == 0 {
			tags = entityTags{}
		}
		if due || !tags.unchanged(ctx, c.discovery.RESTClient()) {
			failed = c.discover(ctx, changed) != nil
		}
		pause := restInterval
		if again || failed {
			pause = soonInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-c.stale:
			again = true
		case <-time.After(pause):
			again = false
		}
	}
}

func (c *Catalog) discover(ctx context.Context, changed func()) error {
	apis, err := Discover(ctx, c.discovery)
	if err != nil {
		klog.FromContext(ctx).V(2).Info("Discovery failed", "err", err)
	} else if !reflect.DeepEqual(apis, c.apis.Load()) {
		c.apis.Store(apis)
		changed()
	}
	return err
}

// Discover asks a server once.
func Discover(ctx context.Context, client discovery.DiscoveryInterfaceWithContext) (*APIs, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// A server that is starting answers discovery without its custom resources.
	if err := client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return nil, fmt.Errorf("the server is not ready: %w", err)
	}
	groups, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, client)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, err
	}
	return NewAPIs(groups, lists, failed), nil
}
