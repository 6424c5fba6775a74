package membership

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/kubernetes/pkg/util/taints"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

var (
	cordon   = corev1.Taint{Key: clusterv1alpha1.TaintUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	draining = corev1.Taint{Key: clusterv1alpha1.TaintDraining, Effect: corev1.TaintEffectNoExecute}
)

// A TaintEdit changes a copy of a cluster's taints, and returns it.
type TaintEdit func([]corev1.Taint) ([]corev1.Taint, error)

// Cordon keeps new workloads away.
func Cordon(list []corev1.Taint) ([]corev1.Taint, error) { return with(list, cordon), nil }

// Drain cordons, and evicts what is there.
func Drain(list []corev1.Taint) ([]corev1.Taint, error) {
	return with(with(list, cordon), draining), nil
}

// Uncordon undoes Cordon and Drain.
func Uncordon(list []corev1.Taint) ([]corev1.Taint, error) {
	return slices.DeleteFunc(list, func(t corev1.Taint) bool { return t.MatchTaint(&cordon) || t.MatchTaint(&draining) }), nil
}

// ParseTaintEdit reads the arguments of `kubectl taint`. Only with overwrite may a taint get another value.
func ParseTaintEdit(words []string, overwrite bool) (TaintEdit, error) {
	added, removed, err := taints.ParseTaints(words)
	if err != nil {
		return nil, fmt.Errorf("a taint is KEY[=VALUE]:EFFECT to add it, or KEY[:EFFECT]- to remove it: %w", err)
	}
	return func(list []corev1.Taint) ([]corev1.Taint, error) {
		for _, taint := range removed {
			before := len(list)
			list = slices.DeleteFunc(list, func(t corev1.Taint) bool {
				return t.Key == taint.Key && (taint.Effect == "" || t.Effect == taint.Effect)
			})
			if len(list) == before {
				return nil, fmt.Errorf("there is no taint %s to remove", taint.ToString())
			}
		}
		for _, taint := range added {
			if i := indexOf(list, taint); i >= 0 && list[i].Value != taint.Value && !overwrite {
				return nil, fmt.Errorf("the taint %s is there already: pass --overwrite to change its value", list[i].ToString())
			}
			list = with(list, taint)
		}
		return list, nil
	}, nil
}

func indexOf(list []corev1.Taint, taint corev1.Taint) int {
	return slices.IndexFunc(list, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// with adds a taint or, if it is there, sets its value and keeps its time.
func with(list []corev1.Taint, taint corev1.Taint) []corev1.Taint {
	i := indexOf(list, taint)
	if i < 0 {
		return append(list, taint)
	}
	list[i].Value = taint.Value
	return list
}

// EditTaints stores an edit, and reports whether it changed anything. After a conflict it applies the edit again to the latest
// Cluster.
func (f *Fleet) EditTaints(ctx context.Context, name string, edit TaintEdit) (changed bool, err error) {
	backoff := wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Factor: 1.2, Jitter: 1}
	err = retry.RetryOnConflict(backoff, func() error {
		cluster, err := f.clusters.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edited, err := edit(slices.Clone(cluster.Spec.Taints))
		changed = !equality.Semantic.DeepEqual(edited, cluster.Spec.Taints)
		if err != nil || !changed {
			return err
		}
		cluster.Spec.Taints = edited
		_, err = f.clusters.Update(ctx, cluster, metav1.UpdateOptions{FieldManager: "skein-taint"})
		return err
	})
	return changed, err
}
