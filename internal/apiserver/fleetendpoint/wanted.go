package fleetendpoint

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/apis/apps"
	"k8s.io/kubernetes/pkg/apis/batch"
	api "k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// setWanted corrects the cell of a workload's row that says how much is wanted. Kubernetes prints the spec, which is what one
// copy should have, beside a status that counts all the copies. The positions are those of Kubernetes' columns.
func setWanted(cells []any, workload runtime.Object, b workv1alpha2.Binding) {
	switch w := workload.(type) {
	case *apps.Deployment:
		cells[1] = fmt.Sprintf("%d/%d", w.Status.ReadyReplicas, wantedReplicas(b, w, w.Spec.Replicas, w.Status.ObservedGeneration))
	case *apps.StatefulSet:
		cells[1] = fmt.Sprintf("%d/%d", w.Status.ReadyReplicas, wantedReplicas(b, w, w.Spec.Replicas, ptr.Deref(w.Status.ObservedGeneration, 0)))
	case *apps.ReplicaSet:
		cells[1] = wantedReplicas(b, w, w.Spec.Replicas, w.Status.ObservedGeneration)
	case *batch.Job:
		cells[2] = completions(b, w)
	}
}

// wantedReplicas returns the replicas that are wanted of the copies which a template's status counts.
func wantedReplicas(b workv1alpha2.Binding, template metav1.Object, replicas int32, observedGeneration int64) int64 {
	mode := interpreter.ModeOf(b.GetSpec(), template)
	if mode == interpreter.WeakestMember { // The counts are scaled to the template's replicas.
		return int64(replicas)
	}
	var placed, leaving int64
	copies := countedCopies(b)
	for _, c := range copies {
		wanted := c.Replicas // Divided counts are scaled to the shares, whatever the copies' own replicas are.
		if mode == interpreter.Summed {
			wanted = c.wanted(replicas, observedGeneration >= template.GetGeneration())
		}
		if c.Leaving {
			leaving += int64(wanted)
		} else {
			placed += int64(wanted)
		}
	}
	if mode == interpreter.Divided || !slices.ContainsFunc(copies, func(c countedCopy) bool { return !c.Leaving }) {
		placed = max(placed, int64(replicas)) // Replicas that have no cluster yet are wanted too.
	}
	return placed + leaving
}

// completions writes a Job's cell in Kubernetes' forms.
func completions(b workv1alpha2.Binding, job *batch.Job) string {
	// The status counts so many copies, which together run the whole Job so many times.
	copies, wholes := int64(max(1, len(countedCopies(b)))), int64(1)
	switch interpreter.ModeOf(b.GetSpec(), job) {
	case interpreter.Summed:
		wholes = copies
	case interpreter.WeakestMember:
		copies = 1
		// It counts one member's part of a divided Job. How large that part was is known once all are done.
		if bindingmeta.Divided(b.GetSpec()) && job.Spec.Completions != nil && slices.ContainsFunc(job.Status.Conditions, isComplete) {
			return fmt.Sprintf("%d/%[1]d", job.Status.Succeeded)
		}
	}
	if job.Spec.Completions != nil {
		return fmt.Sprintf("%d/%d", job.Status.Succeeded, wholes*int64(*job.Spec.Completions))
	}
	// Without completions, each copy needs one of its pods to succeed.
	if pods := wholes * int64(ptr.Deref(job.Spec.Parallelism, 0)); pods > copies {
		return fmt.Sprintf("%d/%d of %d", job.Status.Succeeded, copies, pods)
	}
	return fmt.Sprintf("%d/%d", job.Status.Succeeded, copies)
}

func isComplete(c batch.JobCondition) bool {
	return c.Type == batch.JobComplete && c.Status == api.ConditionTrue
}

// A countedCopy is a copy that a template's status counts, or would count if it ran.
type countedCopy struct {
	bindingmeta.Target
	// status is what the copy reports, or nil.
	status *runtime.RawExtension
}

// countedCopies returns every placed copy. One that is being evicted counts while it reports, unless its deletion is suppressed.
func countedCopies(b workv1alpha2.Binding) []countedCopy {
	reported := make(map[string]*runtime.RawExtension, len(b.GetStatus().AggregatedStatus))
	for _, item := range b.GetStatus().AggregatedStatus {
		reported[item.ClusterName] = item.Status
	}
	var copies []countedCopy
	for _, target := range bindingmeta.Targets(b) {
		suppressed := func(t workv1alpha2.GracefulEvictionTask) bool {
			return t.FromCluster == target.Cluster && bindingmeta.Suppressed(t)
		}
		if status := reported[target.Cluster]; !target.Leaving || status != nil && !slices.ContainsFunc(b.GetSpec().GracefulEvictionTasks, suppressed) {
			copies = append(copies, countedCopy{target, status})
		}
	}
	return copies
}

// wanted returns the replicas of a whole copy. They are the copy's own, which an override or a member's autoscaler may have set.
// Until every member has observed the template, a copy that has fewer than the template may only be behind.
func (c countedCopy) wanted(replicas int32, observed bool) int32 {
	own, known := specReplicas(c.status)
	switch {
	case !known:
		return replicas
	case observed:
		return own
	}
	return max(replicas, own)
}

// specReplicas reads the replicas in a copy's spec from its report, which may be nil. It searches for the key, since decoding
// every report would be most of the cost of a table. Quotes are escaped inside a string, so no message can match.
func specReplicas(report *runtime.RawExtension) (replicas int32, known bool) {
	if report == nil {
		return 0, false
	}
	_, rest, _ := bytes.Cut(report.Raw, []byte(`"specReplicas":`))
	n, err := strconv.ParseInt(string(bytes.TrimSpace(rest[:max(0, bytes.IndexAny(rest, ",}"))])), 10, 32)
	return int32(n), err == nil
}
