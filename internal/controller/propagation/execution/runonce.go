package execution

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/drift"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// reasonOutcomeUnknown is that of a copy which is not made again, because it may have run to its end.
const reasonOutcomeUnknown = "OutcomeUnknown"

// This file keeps a copy that runs to an end, such as a Job, from running twice.

// finalStates has the last state of each run-once copy whose deletion was seen in its member. A member may delete such a copy the
// moment that it finishes, before any pass has reported the result.
type finalStates struct{ byWork sync.Map }

func (f *finalStates) observe(cluster string, c informer.Change[*member.CachedCopy]) {
	if c.New != nil || !c.Watched() {
		return
	}
	if final := c.Old.Object(); interpreter.RunsOnce(final) {
		f.byWork.Store(types.NamespacedName{Namespace: cluster, Name: c.Old.Work.Name}, final)
	}
}

// of returns the last state of the copy with that UID, or nil if its deletion was not seen.
func (f *finalStates) of(cluster, work string, uid types.UID) *unstructured.Unstructured {
	stored, _ := f.byWork.Load(types.NamespacedName{Namespace: cluster, Name: work})
	if final, seen := stored.(*unstructured.Unstructured); seen && final.GetUID() == uid {
		return final
	}
	return nil
}

func (f *finalStates) forget(cluster, work string) {
	f.byWork.Delete(types.NamespacedName{Namespace: cluster, Name: work})
}

// alreadyRan reports whether a run-once copy has gone from the member and must not be created again, because it has finished or
// may have. If so, it records that in the status. A copy is created again only if it was seen being deleted unfinished.
func (p *pass) alreadyRan(ctx context.Context) (bool, error) {
	origin, _ := workmeta.OriginOf(p.work)
	kind := origin.Key.GroupKind()
	if !interpreter.MayRunOnce(kind) || len(p.status.ManifestStatuses) == 0 || p.status.ManifestStatuses[0].UID == "" {
		return false, nil
	}
	if manifests, _ := workmeta.Manifests(p.work); len(manifests) != 1 || !interpreter.RunsOnce(manifests[0]) {
		return false, nil
	}
	status := &p.status.ManifestStatuses[0]
	ref, live, err := p.find(ctx, *status)
	if live != nil || err != nil {
		p.updateOnly = true // The copy may yet be deleted during this pass.
		return false, err
	}

	final := p.finalStates.of(p.cluster.Name, p.work.Name, status.UID)
	ended := final != nil && interpreter.HasEnded(final)
	if ended {
		if err := p.reflectInto(ctx, status, p.interpreters.For(final.GroupVersionKind()), final); err != nil {
			return true, err
		}
	}
	switch {
	case interpreter.Ended(kind, status.Status) || ended:
		if err := p.judgeOutcome(ctx, ref.GroupVersionKind(), status); err != nil {
			return true, err
		}
		p.setCondition(workv1alpha1.ConditionApplied, metav1.ConditionTrue, "Finished", "The copy has finished, and the member has removed it")
	case final != nil || drift.Lasts(status.Drift) && status.Drift.Deleted:
		return false, nil
	default:
		status.Health, status.HealthReason, status.HealthMessage = workv1alpha2.ResourceUnknown, "", ""
		p.setCondition(workv1alpha1.ConditionApplied, metav1.ConditionFalse, reasonOutcomeUnknown, fmt.Sprintf(
			"%s went from %s while Skein was not watching, and may have finished: to run it again, delete the template and make it anew", ref, p.cluster.Name))
	}
	return true, nil
}
