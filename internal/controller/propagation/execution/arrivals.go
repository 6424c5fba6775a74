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

// checkUnawaited returns member.ErrInUse if a workload that Skein keeps in the member, or is trying to apply there, names the object
// at ref. An applied one counts too, since its copy may be missing and about to be made again.
func (p *pass) checkUnawaited(ref member.Ref) error {
	var users []string
	name := []byte(strconv.Quote(ref.Name))
	// The cache is read first: a pass that read an earlier version from it has that in hand by then.
	for _, work := range append(p.hub.Works.In(p.work.Namespace), p.inHand.in(p.work.Namespace)...) {
		if !mayBeApplied(work) {
			continue
		}
		state := workmeta.DeliveryOf(work).State
		switch user := p.userIn(work, ref, name, state == workmeta.Pending); {
		case user == "":
		case state == workmeta.Pending:
			users = append(users, user+", which is being sent there")
		case state == workmeta.Failed, state == workmeta.Conflict:
			users = append(users, user+", which cannot be applied there yet")
		default:
			users = append(users, user)
		}
	}
	if len(users) > 0 {
		return fmt.Errorf("it %w by %s", member.ErrInUse, slices.Min(users))
	}
	return nil
}

// mayBeApplied reports whether execution would send a Work's objects to a member that lacks them.
func mayBeApplied(work *workv1alpha1.Work) bool {
	if !workmeta.Active(work) || workmeta.IsReport(work) || work.Spec.SuspendDispatching {
		return false
	}
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.ConditionApplied)
	return applied == nil || applied.Reason != reasonOutcomeUnknown
}

// userIn returns "KIND NAME" of a Work's object whose pods would use the object at ref, or "". No script is run, since an agent may
// not reach it, and one that fails must not hold up others. If guess is set, an object of a kind that has scripts counts when it
// contains the quoted name.
func (p *pass) userIn(work *workv1alpha1.Work, ref member.Ref, name []byte, guess bool) string {
	stored := work.Spec.Workload.Manifests
	mentions := func(m workv1alpha1.Manifest) bool { return bytes.Contains(m.Raw, name) }
	if !slices.ContainsFunc(stored, mentions) {
		return ""
	}
	manifests, _ := workmeta.Manifests(work) // A manifest that cannot be decoded is never applied.
	for i, manifest := range manifests {
		kind := manifest.GroupVersionKind()
		ended := slices.ContainsFunc(work.Status.ManifestStatuses, func(s workv1alpha1.ManifestStatus) bool {
			return sameObject(s.Identifier, identify(i, manifest)) && interpreter.Ended(kind.GroupKind(), s.Status)
		})
		if ended || manifest.GetNamespace() != ref.Namespace {
			continue
		}
		if slices.ContainsFunc(interpreter.NeededByPods(manifest), func(d interpreter.Dependency) bool { return d.Kind == ref.Kind && d.Name == ref.Name }) ||
			guess && p.interpreters.For(kind).Scripted() && mentions(stored[i]) {
			return manifest.GetKind() + " " + manifest.GetName()
		}
	}
	return ""
}
