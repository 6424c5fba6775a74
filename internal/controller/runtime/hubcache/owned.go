package hubcache

import (
	"context"
	"reflect"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/endpoints"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const (
	byOwner    = "owner"
	byReported = "reported"
	// parallelWrites is how many Works Converge writes at once.
	parallelWrites = 8
)

func owners(work *workv1alpha1.Work) []string {
	if owner, ok := workmeta.OwnerOf(work); ok {
		return []string{owner.String()}
	}
	return nil
}

func reported(work *workv1alpha1.Work) []string {
	if service, ok := endpoints.Reported(work); ok {
		return []string{service.String()}
	}
	return nil
}

// Reports returns the Works in which members report a Service's slices.
func (h *Hub) Reports(service types.NamespacedName) []*workv1alpha1.Work {
	return h.Works.ByIndex(byReported, service.String())
}

// OwnedWorks returns the Works that a controller has made for an object that is not a template, in every execution namespace.
func (h *Hub) OwnedWorks(owner template.Key) []*workv1alpha1.Work {
	return h.Works.ByIndex(byOwner, owner.String())
}

// Open reports whether a cluster takes Works: it has joined, and is not leaving.
func (v *View) Open(name string) bool {
	cluster := v.Cluster(name)
	return cluster != nil && cluster.DeletionTimestamp == nil
}

// Converge creates, updates and deletes Works to turn current into wanted. A Work that is being deleted cannot be replaced until
// it is gone, so call Converge again then.
func (v *View) Converge(ctx context.Context, current, wanted []*workv1alpha1.Work) error {
	missing := map[client.ObjectKey]*workv1alpha1.Work{}
	for _, work := range wanted {
		missing[client.ObjectKeyFromObject(work)] = work
	}
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, work := range current {
		key := client.ObjectKeyFromObject(work)
		switch want := missing[key]; {
		case want == nil:
			writes.Go(func() error { return v.Works.Delete(ctx, work) })
		case work.DeletionTimestamp == nil && !reflect.DeepEqual(work.Spec.Workload, want.Spec.Workload):
			updated := work.DeepCopy()
			updated.Spec.Workload = want.Spec.Workload
			writes.Go(func() error { return v.Works.Update(ctx, updated) })
		}
		delete(missing, key)
	}
	for _, work := range missing {
		writes.Go(func() error { return v.Works.Create(ctx, work) })
	}
	return writes.Wait()
}
