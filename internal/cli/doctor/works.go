package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/pager"

	"github.com/skein-dev/skein/internal/cli/install"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/work/v1alpha1"
)

const worksPollInterval = time.Second

// A backlog is the Works that one ready cluster had not answered at first sight. A Work does not record when its spec was
// written, so the only way to learn that it waits for long is to look again.
type backlog struct {
	// first counts them, and left has those that still wait.
	first int
	left  map[types.UID]waitingWork
}

type waitingWork struct {
	// title names the template, or else the Work.
	title      string
	generation int64
}

// backlogs are by cluster.
type backlogs map[string]*backlog

// findBacklogs lists the Works that ready clusters have yet to answer.
func findBacklogs(ctx context.Context, works workclient.WorksGetter, clusters []clusterv1alpha1.Cluster) (backlogs, error) {
	found := backlogs{}
	for i := range clusters {
		if ready := clustermeta.Readiness(&clusters[i]); ready != nil && ready.Status == metav1.ConditionTrue && clusters[i].DeletionTimestamp == nil {
			found[clusters[i].Name] = &backlog{left: map[types.UID]waitingWork{}}
		}
	}
	err := eachWork(ctx, works.Works(metav1.NamespaceAll), func(work *workv1alpha1.Work) {
		b := found[workmeta.ClusterOf(work)]
		if b == nil || !awaitsAnswer(work, work.Generation) {
			return
		}
		title := "Work " + work.Name
		if origin, ok := workmeta.OriginOf(work); ok {
			title = origin.Key.Title()
		}
		b.first, b.left[work.UID] = b.first+1, waitingWork{title, work.Generation}
	})
	found.dropAnswered()
	return found, err
}

// await looks again until every Work has been answered, or the deadline has passed. It leaves the backlogs that remain.
func (all backlogs) await(ctx context.Context, works workclient.WorksGetter, deadline time.Time) error {
	return wait.PollUntilContextCancel(ctx, worksPollInterval, true, func(ctx context.Context) (bool, error) {
		last := !time.Now().Before(deadline)
		for cluster, b := range all {
			left := map[types.UID]waitingWork{}
			err := eachWork(ctx, works.Works(clusterv1alpha1.ExecutionNamespace(cluster)), func(work *workv1alpha1.Work) {
				if waiting, ok := b.left[work.UID]; ok && awaitsAnswer(work, waiting.generation) {
					left[work.UID] = waiting
				}
			})
			if err != nil {
				return false, err
			}
			b.left = left
		}
		all.dropAnswered()
		return last || len(all) == 0, nil
	})
}

func (all backlogs) dropAnswered() {
	maps.DeleteFunc(all, func(_ string, b *backlog) bool { return len(b.left) == 0 })
}

func eachWork(ctx context.Context, works workclient.WorkInterface, visit func(*workv1alpha1.Work)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return works.List(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(work runtime.Object) error {
		visit(work.(*workv1alpha1.Work))
		return nil
	})
}

// awaitsAnswer reports whether a Work should be applied, and its member has said nothing of that generation or a later one.
// A refusal is an answer.
func awaitsAnswer(work *workv1alpha1.Work, generation int64) bool {
	return workmeta.Active(work) && !workmeta.IsReport(work) && !work.Spec.SuspendDispatching &&
		!slices.ContainsFunc(work.Status.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration >= generation })
}

// deliveries has a finding for each ready cluster that leaves Works unanswered, or one that says that none does.
func (o observations) deliveries() (findings []Finding) {
	switch {
	case o.clusters.err != nil:
		return nil
	case o.backlogs.err != nil:
		return []Finding{{Warning, "Works", "not checked: " + o.backlogs.err.Error(), "use an administrator's kubeconfig, or try again"}}
	case len(o.backlogs.value) == 0:
		return []Finding{{OK, "Works", "every ready member answers its own", ""}}
	}
	for i := range o.clusters.value.Items {
		if cluster := &o.clusters.value.Items[i]; o.backlogs.value[cluster.Name] != nil {
			findings = append(findings, o.backlogs.value[cluster.Name].finding(cluster))
		}
	}
	return findings
}

func (b *backlog) finding(cluster *clusterv1alpha1.Cluster) Finding {
	var titles []string
	for _, work := range b.left {
		titles = append(titles, work.title)
	}
	f := Finding{Verdict: Trouble, Part: "Works of " + cluster.Name}
	f.Detail = fmt.Sprintf("it is ready, but has left %d unanswered for over %s, such as %s", len(b.left), patience, slices.Min(titles))
	switch {
	case cluster.Spec.SyncMode == clusterv1alpha1.Pull:
		f.Cure = "in the member, see " + agentLogs + ", and check that the agent's controller `execution` is on"
	case clustermeta.Unserved(cluster):
		f.Cure = "no controller selects it: mend its labels, or a --cluster-selector"
	default:
		f.Cure = "see " + logsOf(install.Controller) + " or its shard's, and check that the controller `execution` is on"
	}
	if answered := b.first - len(b.left); answered > 0 { // It may only be busy.
		f.Verdict, f.Detail, f.Cure = Warning, fmt.Sprintf("%s; it has answered %d meanwhile", f.Detail, answered), "if they still wait in a minute: "+f.Cure
	}
	return f
}
