package bindingstatus

import (
	"context"
	"fmt"
	"slices"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// subscribeRollouts queues a rollout's templates when it fails, and when that is over.
func (r *Reconciler) subscribeRollouts() {
	r.hub.Rollouts.Subscribe(func(c informer.Change[fleetv1alpha1.Rollout]) {
		if c.Old == nil || c.New != nil && rollout.Failure(c.Old) == rollout.Failure(c.New) {
			return
		}
		for _, s := range r.hub.SnapshotsOf(rollout.HistoryID(c.Old)) {
			if s.GetSpec().Template != nil {
				r.Add(rollout.SourceOf(s))
			}
		}
	})
}

// rolloutFailure returns why the rollout of the template as it is now has failed. It returns "" if none has, or if the template
// is up to date and healthy everywhere all the same.
func (r *Reconciler) rolloutFailure(ctx context.Context, t *template.Template, kind interpreter.Kind, reports []interpreter.Report) string {
	if !slices.ContainsFunc(reports, func(r interpreter.Report) bool { return !r.Current || r.Health != workv1alpha2.ResourceHealthy }) {
		return ""
	}
	policy := r.hub.Following(t)
	if policy == nil || rollout.Failure(policy) == "" {
		return ""
	}
	track := r.hub.Track(policy, t, kind)
	if current, _ := track.Matches(ctx, policy.GetStatus().Revision, ""); !current { // An edit has come since, and has yet to be tried.
		return ""
	}
	return fmt.Sprintf("%.1000s", rollout.Failure(policy))
}
