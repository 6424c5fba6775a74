package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/removal"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// reportLoss keeps the condition DataLost on a rebuilt cluster. Its new copies will look healthy, however empty they are. The
// condition is worked out once for each rebuild, so that it does not grow with what is placed later.
func (r *Reconciler) reportLoss(ctx context.Context, cluster *clusterv1alpha1.Cluster) error {
	former := cluster.Annotations[clustermeta.RebuiltAnnotation]
	reported := meta.FindStatusCondition(cluster.Status.Conditions, clustermeta.ConditionDataLost)
	if reported == nil && former == "" || reported != nil && former != "" && strings.Contains(reported.Message, former) {
		return nil
	}
	cluster = cluster.DeepCopy()
	if former == "" {
		meta.RemoveStatusCondition(&cluster.Status.Conditions, clustermeta.ConditionDataLost)
		return r.hub.Clusters.UpdateStatus(ctx, cluster)
	}

	condition := metav1.Condition{
		Type: clustermeta.ConditionDataLost, Status: metav1.ConditionFalse, Reason: "Rebuilt", LastTransitionTime: metav1.NewTime(r.clock.Now()),
		Message: fmt.Sprintf("It has replaced the cluster with the ID %s, in which Skein had placed no data", former),
	}
	kind := corev1.EventTypeNormal
	if data := dataIn(r.hub.Works.In(clusterv1alpha1.ExecutionNamespace(cluster.Name))); len(data) > 0 {
		klog.FromContext(ctx).Info("A rebuilt member has lost data", "objects", data)
		kind, condition.Status = corev1.EventTypeWarning, metav1.ConditionTrue
		condition.Message = fmt.Sprintf("It has replaced the cluster with the ID %s, and Skein cannot bring back the data of %s. "+
			"Restore that, and then run `kubectl annotate cluster %s %s-`", former, abridge(data), cluster.Name, clustermeta.RebuiltAnnotation)
	}
	meta.SetStatusCondition(&cluster.Status.Conditions, condition)
	if err := r.hub.Clusters.UpdateStatus(ctx, cluster); err != nil {
		return err
	}
	r.hub.Events.Event(cluster, kind, condition.Reason, condition.Message)
	return nil
}

// dataIn names the copies of works whose content cannot be made again from a manifest.
func dataIn(works []*workv1alpha1.Work) (names []string) {
	for _, work := range works {
		if workmeta.IsReport(work) || !workmeta.HasCopy(work) {
			continue
		}
		manifests, _ := workmeta.Manifests(work) // one that cannot be read was never applied
		for _, obj := range manifests {
			kind := obj.GroupVersionKind().GroupKind()
			claims, _, _ := unstructured.NestedSlice(obj.Object, "spec", "volumeClaimTemplates")
			if removal.IsData(kind, obj.GetLabels()) || kind == removal.StatefulSetKind && len(claims) > 0 {
				names = append(names, kind.Kind+" "+klog.KObj(obj).String())
			}
		}
	}
	slices.Sort(names)
	return names
}
