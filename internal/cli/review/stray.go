package review

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// DeleteStray asks for exactly that object to be deleted, even if it is data or the fleet is on hold. It returns
// once the request is stored. The cluster's controller or agent carries it out, unless a Work names the object by then.
func DeleteStray(ctx context.Context, hub versioned.Interface, cluster string, c strayreport.Copy) error {
	fleet, err := hub.FleetV1alpha1().Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil {
		return err
	}
	works := hub.WorkV1alpha1().Works(clusterv1alpha1.ExecutionNamespace(cluster))
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		report, err := works.Get(ctx, strayreport.ReportName, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) || err == nil && !slices.ContainsFunc(strayreport.Copies(report), func(listed strayreport.Copy) bool { return listed.UID == c.UID }):
			return fmt.Errorf("%s does not report %s as a stray: list the strays again", cluster, c)
		case err != nil:
			return err
		case hold.Since(fleet) != "" && !strayreport.ReportedDuring(report, hold.Since(fleet)):
			return fmt.Errorf("%s has not reported since the hold began: try again when `skein restore review` shows it", cluster)
		}
		strayreport.RequestDeletion(report, c)
		_, err = works.Update(ctx, report, metav1.UpdateOptions{})
		return err
	})
}
