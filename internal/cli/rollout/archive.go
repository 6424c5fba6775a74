package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// archive is a policy's rollout snapshots that the user may read, with the fleet's current state.
type archive struct {
	present *simulate.Snapshot
	// histories has one History for each template, sorted by the template's key.
	histories []rollout.History
	byName    map[string]fleetv1alpha1.Snapshot
}

// readArchive reads the policy's snapshots. It fails if any of the revisions is not in the policy's history.
func (r *Rollout) readArchive(ctx context.Context, revisions ...int64) (*archive, error) {
	status := r.Policy.GetStatus()
	var kept []string
	for _, revision := range status.History {
		kept = append(kept, strconv.FormatInt(revision.Revision, 10))
	}
	for _, revision := range revisions {
		if !slices.Contains(kept, strconv.FormatInt(revision, 10)) {
			return nil, fmt.Errorf("%s has no revision %d: those kept are [%s]", rollout.Title(r.Policy), revision, strings.Join(kept, ", "))
		}
	}
	snapshots, err := readable[fleetv1alpha1.Snapshot](ctx, r.fleet, r.Policy.GetNamespace(),
		&fleetv1alpha1.RolloutSnapshotList{}, &fleetv1alpha1.ClusterRolloutSnapshotList{},
		client.MatchingLabels{fleetv1alpha1.RolloutLabel: string(rollout.HistoryID(r.Policy))})
	if err != nil {
		return nil, err
	}
	a, bySource := &archive{byName: map[string]fleetv1alpha1.Snapshot{}}, map[template.Key][]fleetv1alpha1.Snapshot{}
	for _, s := range snapshots {
		a.byName[s.GetName()] = s
		bySource[rollout.SourceOf(s)] = append(bySource[rollout.SourceOf(s)], s)
	}
	for snapshots := range maps.Values(bySource) {
		if h := rollout.HistoryOf(status, snapshots); h.At(status.Revision, "") != nil {
			a.histories = append(a.histories, h)
		}
	}
	slices.SortFunc(a.histories, func(a, b rollout.History) int { return rollout.SourceOf(a[0]).Compare(rollout.SourceOf(b[0])) })
	a.present, err = simulate.Read(ctx, r.hub, []string{r.Policy.GetNamespace()}, time.Now())
	return a, err
}

// overrides returns the snapshots of a template's overrides by policy, and the names of those that may not be read.
func (a *archive) overrides(s fleetv1alpha1.Snapshot) (byPolicy map[template.Key]fleetv1alpha1.Snapshot, unread []string) {
	byPolicy = map[template.Key]fleetv1alpha1.Snapshot{}
	for _, name := range s.GetSpec().Template.Overrides {
		if found := a.byName[name]; found != nil {
			byPolicy[rollout.SourceOf(found)] = found
		} else {
			unread = append(unread, name)
		}
	}
	return byPolicy, unread
}

// onlyCopies reports whether the template itself was not recorded at a revision, and only the copies that its clusters ran were.
func onlyCopies(h rollout.History, revision int64) bool {
	return h.Has(revision) && h.At(revision, "").GetSpec().Template.Revision > revision &&
		slices.ContainsFunc(h, func(s fleetv1alpha1.Snapshot) bool {
			return s.GetSpec().Template.Cluster != "" && s.GetSpec().Template.Revision < h.At(revision, "").GetSpec().Template.Revision
		})
}

// goodBefore returns the last revision before another that passed every stage.
func (r *Rollout) goodBefore(revision int64, flag string) (int64, error) {
	for _, earlier := range slices.Backward(r.Policy.GetStatus().History) {
		if earlier.Revision < revision && earlier.Phase == fleetv1alpha1.RolloutComplete {
			return earlier.Revision, nil
		}
	}
	return 0, fmt.Errorf("no complete revision before %d is kept: choose one from `skein rollout history` with %s", revision, flag)
}
