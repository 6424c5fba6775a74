package execution

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// inHand has the version of each Work that a pass is acting on. It may be older than the cache's, and may still reach the member.
type inHand struct {
	mu    sync.Mutex
	works map[inCluster]*workv1alpha1.Work
}

// take returns the result of read, and keeps it until drop is called.
func (h *inHand) take(key inCluster, read func() *workv1alpha1.Work) *workv1alpha1.Work {
	h.mu.Lock()
	defer h.mu.Unlock()
	work := read()
	if h.works == nil {
		h.works = map[inCluster]*workv1alpha1.Work{}
	}
	h.works[key] = work
	return work
}

func (h *inHand) drop(key inCluster) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.works, key)
}

func (h *inHand) in(namespace string) (works []*workv1alpha1.Work) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, work := range h.works {
		if work != nil && work.Namespace == namespace {
			works = append(works, work)
		}
	}
	return works
}

// checkUnawaited returns member.ErrInUse if a workload that may yet arrive in the member names the object at ref.
func (p *pass) checkUnawaited(ref member.Ref) error {
	var users []string
	// The cache is read first: a pass that read an earlier version from it has that in hand by then.
	for _, work := range append(p.hub.Works.In(p.work.Namespace), p.inHand.in(p.work.Namespace)...) {
		if state, may := mayArrive(work); may {
			if user := p.userIn(work, ref, state == workmeta.Pending); user != "" && state == workmeta.Pending {
				users = append(users, user+", which is being sent there")
			} else if user != "" {
				users = append(users, user+", which cannot be applied there yet")
			}
		}
	}
	if len(users) > 0 {
		return fmt.Errorf("it %w by %s", member.ErrInUse, slices.Min(users))
	}
	return nil
}

// mayArrive reports whether a Work's present spec is not in the member, and execution is trying to apply it.
func mayArrive(work *workv1alpha1.Work) (workmeta.State, bool) {
	state := workmeta.DeliveryOf(work).State
	if !workmeta.Active(work) || workmeta.IsReport(work) || work.Spec.SuspendDispatching {
		return state, false
	}
	return state, state == workmeta.Pending ||
		state == workmeta.Failed && meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.ConditionApplied).Reason != reasonOutcomeUnknown
}

// userIn returns "KIND NAME" of a Work's object whose pods would use the object at ref, or "". No script is run, since an agent may
// not reach it, and one that fails must not hold up others. If guess is set, an object of a kind that has scripts counts when it
// contains the name.
func (p *pass) userIn(work *workv1alpha1.Work, ref member.Ref, guess bool) string {
	manifests, _ := workmeta.Manifests(work) // A manifest that cannot be decoded is never applied.
	for i, manifest := range manifests {
		if manifest.GetNamespace() != ref.Namespace {
			continue
		}
		if slices.ContainsFunc(interpreter.NeededByPods(manifest), func(d interpreter.Dependency) bool { return d.Kind == ref.Kind && d.Name == ref.Name }) ||
			guess && p.interpreters.For(manifest.GroupVersionKind()).Scripted() && bytes.Contains(work.Spec.Workload.Manifests[i].Raw, []byte(strconv.Quote(ref.Name))) {
			return manifest.GetKind() + " " + manifest.GetName()
		}
	}
	return ""
}
