package state

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/mirror"
	"github.com/skein-dev/skein/internal/wire"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
	workclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/work/v1alpha1"
)

// watchWorks gives the view the Works of a namespace, or of all.
func (v *View) watchWorks(hub *rest.Config, namespace string) error {
	works, err := wire.Group(hub, skeinscheme.Scheme, workv1alpha1.SchemeGroupVersion)
	if err != nil {
		return err
	}
	v.Works = collect[*workv1alpha1.Work](v, receipts{works}, mirror.From(workclient.New(works).Works(namespace), &workv1alpha1.Work{}, metav1.ListOptions{}))
	return nil
}

// Withdraw takes a copy out of a cluster that has lost its place. preserveResourcesOnDeletion is
// about the template's deletion: a move must not leave a second copy running.
func (h *Hub) Withdraw(ctx context.Context, work *workv1alpha1.Work) error {
	if work.Spec.PreserveResourcesOnDeletion && work.DeletionTimestamp == nil {
		work = work.DeepCopy()
		work.Spec.PreserveResourcesOnDeletion = false
		if err := h.Works.Update(ctx, work); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return h.Works.Delete(ctx, work)
}
