package execution

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/drift"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// derivedKinds are the kinds that Skein sends without a template, and derives from state that a restore does not roll back: the
// members' endpoints and the host's RBAC. They are overwritten even if the copy is newer than the hub. Otherwise traffic would go
// to dead pods, or a revoked right would remain.
var derivedKinds = []string{"EndpointSlice", "ClusterRole", "ClusterRoleBinding"}

// findNewer records in the status whether the member has a copy that is newer than the hub, because the hub was restored from a
// backup that predates the copy. If it returns an error the answer is unknown, and nothing may be written to the member.
func (p *pass) findNewer(ctx context.Context, manifests []*unstructured.Unstructured) error {
	if !p.duties.Write {
		return nil
	}
	era := p.hub.RestoreHold.Era()
	// A copy's stamp is compared with the Work's resourceVersion, and recording a finding raises that version. The comparison
	// therefore cannot be repeated, and an earlier finding is kept.
	found := hold.Newer(p.status)
	s := priorKnowledge{found: found != nil, restored: era.Covers(p.work) && !era.Compared(p.status)}
	_, templated := workmeta.OriginOf(p.work)
	var newer []string
	for i, manifest := range manifests {
		if !templated && slices.Contains(derivedKinds, manifest.GetKind()) {
			continue
		}
		live, err := p.newerCopy(ctx, i, manifest, s)
		if err != nil {
			return err
		}
		if live != nil {
			newer = append(newer, fmt.Sprintf("%s %s (stamp %s)", live.GetKind(), live.GetName(), hold.StampOf(live)))
		}
	}

	outcome := metav1.Condition{Status: metav1.ConditionFalse, Reason: "NotNewer", Message: "The member has nothing that is newer than the hub"}
	if len(newer) > 0 {
		outcome = metav1.Condition{Status: metav1.ConditionTrue, Reason: "Restored", LastTransitionTime: metav1.NewTime(era.Start), Message: fmt.Sprintf(
			"%.*s is newer than the hub's backup, and is left so: edit its template, or run `skein restore review`", maxMessage/2, strings.Join(newer, ", "))}
	}
	switch {
	case len(newer) == 0 && !s.restored && !s.found:
		return nil
	case len(newer) == 0:
	case hold.OverwriteAllowed(p.work, &outcome):
		outcome = metav1.Condition{Status: metav1.ConditionFalse, Reason: "Overwritten", Message: "The newer copy may be overwritten"}
		for i := range p.status.ManifestStatuses {
			p.status.ManifestStatuses[i].Digest = ""
		}
	case s.found && era.Compared(p.status):
		outcome.Reason = found.Reason
	case !s.restored && !era.Held:
		outcome.Reason = hold.ReasonHubIsOlder
	}
	era.Record(p.status, outcome)
	return nil
}

// priorKnowledge is what is known of a Work before its copies are checked for being newer.
type priorKnowledge struct {
	// restored is true if the Work may come from a backup, and has not been compared with its copies since. found is true if the
	// Work's status already reports a newer copy.
	restored, found bool
}

// newerCopy returns the member's copy of the Work's i-th manifest if it is newer than the hub, and otherwise nil.
func (p *pass) newerCopy(ctx context.Context, i int, manifest *unstructured.Unstructured, s priorKnowledge) (*unstructured.Unstructured, error) {
	ref, err := p.member.Locate(manifest.GroupVersionKind(), manifest.GetNamespace(), manifest.GetName())
	if errors.Is(err, member.ErrNotServed) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var status workv1alpha1.ManifestStatus
	if j := slices.IndexFunc(p.status.ManifestStatuses, func(m workv1alpha1.ManifestStatus) bool { return sameObject(m.Identifier, identify(i, manifest)) }); j >= 0 {
		status = p.status.ManifestStatuses[j]
	}
	live, err := p.member.Copy(ctx, ref)
	if live == nil && err == nil && (s.restored || s.found) {
		// The copy may have been released since the backup, and so be missing from the cache.
		live, err = p.member.Read(ctx, ref, status.UID)
	}
	if live == nil {
		return nil, err
	}
	stamp, applied := hold.StampOf(live), parseDigest(status.Digest)
	unknown := s.found || s.restored && (stamp.Manifest == "" || stamp.Manifest != applied.manifest) && sumLive(manifest, live) != applied.live
	if !unknown && !p.isAhead(live) {
		return nil, nil
	}

	a := p.applyOf(ctx, ref, manifest, p.work.Spec.Workload.Manifests[i].Raw, status.UID)
	switch {
	case stamp.Manifest == a.Version:
		return nil, nil
	case stamp.Manifest == "":
		return p.ifChangedBy(ctx, a, live)
	case !unknown:
		// Another process may just have handed the member over, after applying a later version of the Work than our cache has.
		if err := p.hub.RestoreHold.CheckCurrent(ctx, p.work.Namespace, p.work.Name, p.work); err != nil {
			return nil, err
		}
	}
	return live, nil
}

// isAhead reports whether live was written from a later version of this Work than the one in hand. Unless the cache is behind,
// the hub has lost that version.
func (p *pass) isAhead(live *unstructured.Unstructured) bool {
	annotations := live.GetAnnotations()
	return annotations[workv1alpha2.WorkNameAnnotation] == p.work.Name && annotations[workv1alpha2.WorkNamespaceAnnotation] == p.work.Namespace &&
		hold.StampOf(live).After(hold.NewStamp("", p.hub.RestoreHold.Era(), p.work))
}

// ifChangedBy returns live if applying a would change it, and otherwise nil. For a copy without a stamp, that is the only
// available sign that it is newer.
func (p *pass) ifChangedBy(ctx context.Context, a member.Apply, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	a.DryRun, a.Stamp = true, hold.Stamp{}
	wanted, err := p.member.ApplyOver(ctx, a, live)
	if err != nil {
		return nil, err
	}
	fields, err := drift.Compare(wanted, live, member.FieldManager)
	if len(fields) == 0 {
		return nil, err
	}
	return live, nil
}
