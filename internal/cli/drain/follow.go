package drain

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubernetes/pkg/util/taints"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const pollInterval = time.Second

// Follow prints a forecast and then each change to it, until all that can leave the cluster has left.
func Follow(ctx context.Context, hub *simulate.Hub, f Forecast, timeout time.Duration, progress io.Writer) error {
	fmt.Fprint(progress, f)
	left := 0
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(context.Context) (bool, error) {
		// Use the outer context, so that the poll's timeout is not reported as a failed request.
		next, err := f.update(ctx, hub)
		if err != nil {
			return false, err
		}
		for _, e := range next.entries {
			if !slices.Contains(f.entries, e) {
				fmt.Fprintln(progress, e)
			}
		}
		gone := next.lacks(f.with(moves))
		total := left + len(gone) + len(next.with(moves))
		for _, e := range gone {
			left++
			fmt.Fprintf(progress, "%s has left (%d of %d)\n", e.key.Title(), left, total)
		}
		f = next
		return len(f.with(moves)) == 0, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("cluster %q goes on draining, but these have not left it yet: %s; see `skein explain`, or stop with `skein uncordon %[1]s`",
			f.cluster, titles(f.with(moves)))
	}
	return cmp.Or(err, f.Blocked())
}

// update makes a new forecast. A workload has not left until its Work is gone, unless the cluster is down and cannot confirm the
// removal.
func (f Forecast) update(ctx context.Context, hub *simulate.Hub) (Forecast, error) {
	next, fleet, err := survey(ctx, hub, f.cluster)
	if err != nil {
		return f, err
	}
	cluster := find(fleet, f.cluster)
	if !taints.TaintKeyExists(cluster.Spec.Taints, clusterv1alpha1.TaintDraining) {
		return f, fmt.Errorf("cluster %q has been uncordoned, which ends the drain", f.cluster)
	}
	released := next.lacks(f.with(moves))
	var keys []template.Key
	for _, e := range released {
		keys = append(keys, e.key)
	}
	works, err := fleet.Works(ctx, keys...)
	for _, e := range released {
		// A template that still targets the cluster is another workload's dependency, and leaves with that workload.
		needed := targets(fleet.Binding(e.key), f.cluster)
		lingers := slices.ContainsFunc(works[e.key], func(w *workv1alpha1.Work) bool {
			inUse := workmeta.Retained(w) != "" && w.Spec.Removal.Mode == workv1alpha1.RemovalWhenUnused // perhaps by pods that are not Skein's
			return workmeta.ClusterOf(w) == f.cluster && !inUse
		})
		if lingers && !needed && !clustermeta.Down(cluster) {
			next.entries = append(next.entries, e)
		}
	}
	return next, err
}

// lacks returns those of the entries whose workloads the forecast does not mention.
func (f Forecast) lacks(entries []entry) []entry {
	mentioned := sets.New[template.Key]()
	for _, e := range f.entries {
		mentioned.Insert(e.key)
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return mentioned.Has(e.key) })
}
