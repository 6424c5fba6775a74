package fleetendpoint

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	api "k8s.io/kubernetes/pkg/apis/core"
)

// podTable is Kubernetes' table of pods, which counts the ready containers by their statuses. A Pod template has none, so its
// containers count as ready when it is, which is when every copy is.
type podTable struct{ rest.TableConvertor }

func (t podTable) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	table, err := t.TableConvertor.ConvertToTable(ctx, obj, options)
	if err != nil {
		return nil, err
	}
	ready := func(c api.PodCondition) bool { return c.Type == api.PodReady && c.Status == api.ConditionTrue }
	for _, row := range table.Rows {
		if pod, ok := row.Object.Object.(*api.Pod); ok && len(pod.Status.ContainerStatuses) == 0 && slices.ContainsFunc(pod.Status.Conditions, ready) {
			_, all, _ := strings.Cut(row.Cells[1].(string), "/")
			row.Cells[1] = all + "/" + all
		}
	}
	return table, nil
}
