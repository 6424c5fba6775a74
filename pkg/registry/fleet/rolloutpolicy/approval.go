package rolloutpolicy

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"

	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

var approval = store.Action[policy]{Apply: approve, Validate: policyvalidation.ValidateApprovals, Restore: keepApprovals}

// approve adds the approvals that are new, and a request for an undo, in the caller's name. It changes and removes no approval.
func approve(ctx context.Context, p, old policy) {
	status := p.GetStatus()
	asked, undo := status.Approvals, status.Undo
	old.GetStatus().DeepCopyInto(status)
	caller, known := request.UserFrom(ctx)
	if !known {
		return
	}
	if undo != nil && (status.Undo == nil || undo.Revision != status.Undo.Revision) {
		status.Undo = &fleetv1alpha1.RolloutUndo{Revision: undo.Revision, User: caller.GetName()}
	}
	for _, a := range asked[:min(len(asked), policyvalidation.MaxStages+len(status.Approvals))] {
		if !slices.ContainsFunc(status.Approvals, func(given fleetv1alpha1.RolloutApproval) bool {
			return given.Revision == a.Revision && given.Stage == a.Stage
		}) {
			a.User, a.Time = caller.GetName(), metav1.Now()
			status.Approvals = append(status.Approvals, a)
		}
	}
}

// keepApprovals keeps a write of the status from forging or losing an approval. They lapse with their revision.
// Such a write may end a request for an undo, but not make one.
func keepApprovals(p, old policy) {
	status := p.GetStatus()
	if status.Undo != nil {
		status.Undo = old.GetStatus().Undo
	}
	status.Approvals = nil
	if status.Revision == old.GetStatus().Revision {
		status.Approvals = old.GetStatus().Approvals
	}
}
