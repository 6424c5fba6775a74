package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

const undoTimeout = time.Minute

// A journal has the steps that take back what a join has done so far.
type journal []func(context.Context) error

func (j *journal) add(step func(context.Context) error) { *j = append(*j, step) }

// undo takes the steps, the last first, and returns cause with their outcome. It stops at one that fails, since a Cluster that
// stays needs its credential and its account.
func (j *journal) undo(ctx context.Context, name string, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	for _, step := range slices.Backward(*j) {
		if err := step(ctx); err != nil {
			return fmt.Errorf("%w; and the join could not be undone (%w): join again, or run `skein unjoin %s --cluster-kubeconfig FILE`", cause, err, name)
		}
	}
	return cause
}

// removeAccount is account.revoke as a step.
func removeAccount(a *account) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := a.revoke(ctx) // A namespace that stays has something of somebody else's, and so was there before.
		return err
	}
}

// putBack returns a Cluster to what it was before the join, in all that the join wrote.
func (f *Fleet) putBack(ctx context.Context, j joining, before *clusterv1alpha1.Cluster) error {
	_, err := f.writeCluster(ctx, j.name, func(cluster *clusterv1alpha1.Cluster) error {
		if cluster.UID != before.UID {
			return errors.New("the Cluster has been deleted")
		}
		j.revert(cluster, before)
		return nil
	}, nil)
	if err != nil || !j.replaces(before) {
		return err
	}
	// The ID could be put back only with an annotation of its own.
	_, err = f.writeCluster(ctx, j.name, func(cluster *clusterv1alpha1.Cluster) error {
		restore(cluster.Annotations, before.Annotations, clustermeta.ReplacesAnnotation, clustermeta.RebuiltAnnotation)
		return nil
	}, nil)
	return err
}

func (j joining) revert(cluster, before *clusterv1alpha1.Cluster) {
	if j.replaces(before) {
		clustermeta.SetID(cluster, before.Spec.ID)
	}
	restore(cluster.Labels, before.Labels, sets.KeySet(j.traits.Labels).UnsortedList()...)
	id, taints := cluster.Spec.ID, cluster.Spec.Taints
	for _, added := range j.traits.Taints {
		same := func(t corev1.Taint) bool { return t.MatchTaint(&added) }
		taints = slices.DeleteFunc(taints, same)
		if i := slices.IndexFunc(before.Spec.Taints, same); i >= 0 {
			taints = append(taints, before.Spec.Taints[i])
		}
	}
	cluster.Spec = *before.Spec.DeepCopy()
	cluster.Spec.ID, cluster.Spec.Taints = id, taints
}

// restore gives keys the values that they had before, or none.
func restore(now, before map[string]string, keys ...string) {
	for _, key := range keys {
		delete(now, key)
		if value, had := before[key]; had && now != nil {
			now[key] = value
		}
	}
}

// putBackSecret returns the step that gives one of the host's Secrets its former content, or deletes it if before is nil.
func (f *Fleet) putBackSecret(written, before *corev1.Secret) func(context.Context) error {
	return func(ctx context.Context) error {
		secrets := f.host.CoreV1().Secrets(written.Namespace)
		if before == nil {
			return secrets.Delete(ctx, written.Name, *metav1.NewPreconditionDeleteOptions(string(written.UID)))
		}
		written.Data = before.Data
		_, err := secrets.Update(ctx, written, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	}
}
