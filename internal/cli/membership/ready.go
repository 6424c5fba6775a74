package membership

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// Losses says what a member has lost by being rebuilt, until that is acknowledged. It returns "" for any other member.
func (f *Fleet) Losses(ctx context.Context, name string) string {
	cluster, err := f.clusters.Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil || cluster.Annotations[clustermeta.RebuiltAnnotation] == "":
		return ""
	case meta.FindStatusCondition(cluster.Status.Conditions, clustermeta.ConditionDataLost) == nil:
		return fmt.Sprintf("It has replaced another cluster, whose data Skein cannot bring back: see its condition %s", clustermeta.ConditionDataLost)
	}
	return clustermeta.LostData(cluster)
}

// AwaitReady returns when the controller has found the cluster ready, or says why it has not when ctx ends.
func (f *Fleet) AwaitReady(ctx context.Context, name string) error {
	why := "nothing has reported on it; is Skein's controller running?"
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		cluster, err := f.clusters.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			if ctx.Err() == nil {
				why = err.Error()
			}
			return false, nil
		}
		ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ConditionReady)
		if ready == nil {
			return false, nil
		}
		why = ready.Message
		return ready.Status == metav1.ConditionTrue, nil
	})
	if err != nil {
		return fmt.Errorf("cluster %q is joined but not ready: %s", name, why)
	}
	return nil
}
