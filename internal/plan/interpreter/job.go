package interpreter

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// jobLabels are put on a Job's pod template by the API server that stores it.
var jobLabels = []string{batchv1.ControllerUidLabel, "controller-uid", batchv1.JobNameLabel, "job-name"}

var errIndexedJob = errors.New("an Indexed Job cannot be divided, since every member would run the same indexes; " +
	"duplicate it, or place it on one cluster with a spread constraint of maxGroups: 1")

type job struct{ podBearing }

func (job) Replicas(_ context.Context, template *unstructured.Unstructured) (*Replicas, error) {
	spec, err := decode[batchv1.JobSpec](template, "spec")
	if err != nil {
		return nil, err
	}
	return replicasOf(template, jobReplicas(spec))
}

// jobReplicas is the most pods that a Job runs at once. Dividing more would give some cluster
// parallelism without completions.
func jobReplicas(spec *batchv1.JobSpec) int32 {
	parallelism := ptr.Deref(spec.Parallelism, 1)
	if completions := ptr.Deref(spec.Completions, 0); completions > 0 {
		return min(parallelism, completions)
	}
	return parallelism
}

func (job) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	// A member that removed a finished Job would be sent it again, and run it again.
	drop(obj, inSpec, "ttlSecondsAfterFinished")
	if !hasManualSelector(obj) {
		drop(obj, inSpec, "selector")
		drop(obj, []string{"spec", "template", "metadata", "labels"}, jobLabels...)
		drop(obj, inLabels, jobLabels...) // The API server copies the pods' labels to a Job that has none.
	}
	return nil
}

func hasManualSelector(obj *unstructured.Unstructured) bool {
	manual, _, _ := unstructured.NestedBool(obj.Object, "spec", "manualSelector")
	return manual
}

func isIndexed(obj *unstructured.Unstructured) bool {
	return textAt(obj.Object["spec"], "completionMode") == string(batchv1.IndexedCompletion)
}

func (job) SetReplicas(_ context.Context, obj *unstructured.Unstructured, cluster string, shares []workv1alpha2.TargetCluster) error {
	spec, err := decode[batchv1.JobSpec](obj, "spec")
	if err != nil {
		return err
	}
	share, ok := shareOf(cluster, shares)
	if !ok || share == jobReplicas(spec) { // The Job is duplicated, or this cluster has the only share.
		return nil
	}
	if isIndexed(obj) {
		return errIndexedJob
	}
	if spec.Completions != nil {
		if err := unstructured.SetNestedField(obj.Object, completionsOf(cluster, shares, *spec.Completions), "spec", "completions"); err != nil {
			return err
		}
	}
	return unstructured.SetNestedField(obj.Object, int64(share), "spec", "parallelism")
}

// completionsOf returns the cluster's part of a Job's completions, in proportion to its share. It orders the shares by cluster
// name and rounds their cumulative boundaries, so that the parts always add up to the total.
func completionsOf(cluster string, shares []workv1alpha2.TargetCluster, completions int32) int64 {
	var start, end, total int64
	for _, share := range shares {
		n := int64(share.Replicas)
		total += n
		if share.Name < cluster {
			start += n
		}
		if share.Name <= cluster {
			end += n
		}
	}
	if total == 0 {
		// A parallelism of zero pauses the Job. Keep its completions: zero would mean that it has nothing to do.
		return int64(completions)
	}
	return int64(completions)*end/total - int64(completions)*start/total
}

func (job) Retain(_ context.Context, desired, live *unstructured.Unstructured) error {
	var errs []error
	if !isIndexed(live) {
		errs = append(errs, keep(desired, live, "spec", "completions"))
	}
	if !hasManualSelector(desired) {
		errs = append(errs, keep(desired, live, "spec", "selector"))
		for _, label := range jobLabels {
			errs = append(errs, keep(desired, live, "spec", "template", "metadata", "labels", label))
		}
	}
	return errors.Join(errs...)
}

func (job) Reflect(_ context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	return toRaw(pickWithConditions(live, "active", "ready", "succeeded", "failed", "startTime", "completionTime"))
}

// Health is good for a Job that runs, waits or has completed. Failover leaves a failed Job where it is, since it would run again.
func (job) Health(_ context.Context, live *unstructured.Unstructured) (Verdict, error) {
	status, err := decode[outcome](live, "status")
	if err != nil {
		return Verdict{}, err
	}
	for _, kind := range []string{jobFailed, string(batchv1.JobFailureTarget)} {
		if c := status.Conditions.get(kind); c.Status == metav1.ConditionTrue {
			return Failed("it has failed: %s: %s", c.Reason, c.Message), nil
		}
	}
	return Healthy, nil
}

func (job) Started(_ context.Context, share int32, reflected *runtime.RawExtension) (int32, error) {
	status, err := fromRaw[struct {
		Active, Succeeded int32
		Conditions        conditions
	}](reflected)
	if cs := status.Conditions; cs.isTrue(jobComplete) || cs.isTrue(jobFailed) || cs.isTrue(jobSuspended) {
		return share, err
	}
	return min(share, status.Active+status.Succeeded), err
}
