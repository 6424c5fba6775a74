package member

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/plan/interpreter"
)

// CheckUnused returns an error that wraps ErrInUse if a pod in the member names the object at ref, or if a
// controller there may still start one that does. It asks the member itself.
func (m *Member) CheckUnused(ctx context.Context, ref Ref) error {
	names := func(spec *corev1.PodSpec) bool {
		return slices.ContainsFunc(interpreter.PodDependencies(spec, ref.Namespace), func(d interpreter.Dependency) bool { return d.Kind == ref.Kind && d.Name == ref.Name })
	}
	// Owners are checked before what they make, which may not be there yet. Their names also change less often, which keeps the
	// message stable.
	for _, user := range []func(context.Context, string, func(*corev1.PodSpec) bool) (string, error){
		m.deploymentUsing, m.replicaSetUsing, m.statefulSetUsing, m.daemonSetUsing, m.cronJobUsing, m.jobUsing, m.podUsing,
	} {
		name, err := user(ctx, ref.Namespace, names)
		if err != nil {
			return fmt.Errorf("finding out what uses %s: %w", ref, err)
		}
		if name != "" {
			return fmt.Errorf("it %w by %s", ErrInUse, name)
		}
	}
	return nil
}

func (m *Member) podUsing(ctx context.Context, namespace string, names func(*corev1.PodSpec) bool) (string, error) {
	return firstOf(ctx, "Pod", m.typed.CoreV1().Pods(namespace).List, func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed && names(&pod.Spec)
	})
}

func (m *Member) deploymentUsing(ctx context.Context, namespace string, names func(*corev1.PodSpec) bool) (string, error) {
	return firstOf(ctx, "Deployment", m.typed.AppsV1().Deployments(namespace).List, func(d *appsv1.Deployment) bool {
		return d.DeletionTimestamp == nil && ptr.Deref(d.Spec.Replicas, 1) > 0 && names(&d.Spec.Template.Spec)
	})
}

func (m *Member) daemonSetUsing(ctx context.Context, namespace string, names func(*corev1.PodSpec) bool) (string, error) {
	return firstOf(ctx, "DaemonSet", m.typed.AppsV1().DaemonSets(namespace).List, func(set *appsv1.DaemonSet) bool {
		return set.DeletionTimestamp == nil && names(&set.Spec.Template.Spec)
	})
}

func (m *Member) cronJobUsing(ctx context.Context, namespace string, names func(*corev1.PodSpec) bool) (string, error) {
	return firstOf(ctx, "CronJob", m.typed.BatchV1().CronJobs(namespace).List, func(job *batchv1.CronJob) bool {
		return job.DeletionTimestamp == nil && !ptr.Deref(job.Spec.Suspend, false) && names(&job.Spec.JobTemplate.Spec.Template.Spec)
	})
}

func (m *Member) replicaSetUsing(ctx context.Context, namespace string, names func(*corev1.PodSpec) bool) (string, error) {
	return firstOf(ctx, "ReplicaSet", m.typed.AppsV1().ReplicaSets(namespace).List, func(set *appsv1.ReplicaSet) bool {
		return set.DeletionTimestamp == nil && ptr.Deref(set.Spec.Replicas, 1) > 0 && names(&set.Spec.Template.Spec)
	})
}

func (m *Member) jobUsing(ctx context.Context, namespace string, names func(*corev1.PodSpec) bool) (string, error) {
	return firstOf(ctx, "Job", m.typed.BatchV1().Jobs(namespace).List, func(job *batchv1.Job) bool {
		finished := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
		})
		return job.DeletionTimestamp == nil && !finished && names(&job.Spec.Template.Spec)
	})
}

// statefulSetUsing also checks the revision that a StatefulSet is updating from, because a pod that the update has not reached is
// recreated from that revision.
func (m *Member) statefulSetUsing(ctx context.Context, namespace string, names func(*corev1.PodSpec) bool) (string, error) {
	var errs []error
	name, err := firstOf(ctx, "StatefulSet", m.typed.AppsV1().StatefulSets(namespace).List, func(set *appsv1.StatefulSet) bool {
		if set.DeletionTimestamp != nil || ptr.Deref(set.Spec.Replicas, 1) == 0 {
			return false
		}
		if names(&set.Spec.Template.Spec) {
			return true
		}
		if set.Status.CurrentRevision == set.Status.UpdateRevision || set.Status.UpdatedReplicas >= ptr.Deref(set.Spec.Replicas, 1) {
			return false
		}
		revision, err := m.typed.AppsV1().ControllerRevisions(namespace).Get(ctx, set.Status.CurrentRevision, metav1.GetOptions{})
		errs = append(errs, client.IgnoreNotFound(err))
		var earlier appsv1.StatefulSet
		return err == nil && json.Unmarshal(revision.Data.Raw, &earlier) == nil && names(&earlier.Spec.Template.Spec)
	})
	return name, errors.Join(append(errs, err)...)
}

// firstOf lists a kind by pages, and returns "KIND NAME" of the first object that passes a test, or "".
func firstOf[T metav1.Object, List runtime.Object](
	ctx context.Context, kind string, list func(context.Context, metav1.ListOptions) (List, error), test func(T) bool,
) (found string, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = podsPerPage, 1
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		if found == "" && test(obj.(T)) {
			found = kind + " " + obj.(T).GetName()
		}
		return nil
	})
	return found, err
}
