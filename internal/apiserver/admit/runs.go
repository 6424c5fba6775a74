package admit

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/removal"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	clusterclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/cluster/v1alpha1"
)

// runRecords refuses to let the Work of a Job, or of a Pod that does not restart, be deleted by hand. The Work is the only record that
// the copy was made, and the next one would run it again. Its status cannot excuse it, since the copy may have finished unreported.
//
// It does not matter who asks, or how. The controller first stores in spec.removal that the copy is to go: see dispatch.Retire.
type runRecords struct {
	*admission.Handler
	clusters clusterclient.ClusterInterface
}

func (r runRecords) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	work, isWork := a.GetOldObject().(*workv1alpha1.Work)
	if !isWork || !workmeta.Active(work) || !removal.RecordsRun(work) {
		return nil
	}
	name := workmeta.ClusterOf(work)
	cluster, err := r.clusters.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("cannot tell whether the cluster %s is joined: %w", name, err)
	case cluster.DeletionTimestamp != nil: // It gets no new Work.
		return nil
	}
	origin, _ := workmeta.OriginOf(work)
	return apierrors.NewForbidden(a.GetResource().GroupResource(), work.Name, fmt.Errorf(
		"it records that %s was sent to %s, where it would run a second time: delete the template instead, and make that anew to run it again", origin.Key.Title(), name))
}
