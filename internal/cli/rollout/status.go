package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// pollInterval is how often Follow looks. Polling outlasts a restart of either server.
const pollInterval = 500 * time.Millisecond

// ErrUnfinished means that a rollout had neither completed nor failed.
var ErrUnfinished = errors.New("the rollout has not finished")

// Follow prints the status, and with watch again whenever it changes, until the rollout or ctx ends.
// It returns nil only if the rollout is complete.
func (r *Rollout) Follow(ctx context.Context, watch bool, out io.Writer) error {
	shown := ""
	for {
		text, ended, err := r.look(ctx)
		switch {
		case ctx.Err() != nil:
			return ErrUnfinished
		case err != nil && (!watch || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)):
			return err
		case err != nil:
			text = fmt.Sprintf("Trying again: %v\n", err)
		}
		if text != shown {
			if shown != "" {
				fmt.Fprintln(out)
			}
			shown = text
			if err := printers.WriteEscaped(out, text); err != nil {
				return ErrUnfinished
			}
		}
		switch status := r.Policy.GetStatus(); {
		case ended && rollout.Failed(status.Phase):
			why, _ := rollout.Standing(r.Policy)
			return errors.New(printers.EscapeTerminal(why))
		case ended:
			return nil
		case !watch:
			return ErrUnfinished
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

// look reads the status. The rollout counts as ended only if the controller has observed the current policy and templates.
func (r *Rollout) look(ctx context.Context) (text string, ended bool, err error) {
	if err := r.fleet.Get(ctx, client.ObjectKeyFromObject(r.Policy), r.Policy); err != nil {
		return "", false, err
	}
	status := r.Policy.GetStatus()
	observed := status.ObservedGeneration == r.Policy.GetGeneration() && status.Undo == nil &&
		(status.ObservedInputs != "" || status.Phase == fleetv1alpha1.RolloutBlocked)
	ended = rollout.Ended(status.Phase)
	if observed && ended {
		inputs, err := r.inputs(ctx)
		if err != nil && !apierrors.IsForbidden(err) {
			return "", false, err
		}
		observed = err != nil || inputs == status.ObservedInputs // A user who may not read the inputs trusts the status.
	}
	if !observed {
		return "Waiting for the controller to see the latest change\n", false, nil
	}
	return describe(r.Policy), ended, nil
}

func (r *Rollout) inputs(ctx context.Context) (string, error) {
	templates, err := r.hub.Matching(ctx, r.Policy)
	if err != nil {
		return "", err
	}
	overrides, err := readable[policyv1alpha1.Overrider](ctx, r.fleet, r.Policy.GetNamespace(), &policyv1alpha1.OverridePolicyList{}, &policyv1alpha1.ClusterOverridePolicyList{})
	return rollout.Inputs(r.Policy, templates, overrides), err
}

func describe(policy fleetv1alpha1.Rollout) string {
	spec, status := policy.GetSpec(), policy.GetStatus()
	var text strings.Builder
	why, next := rollout.Standing(policy)
	fmt.Fprintf(&text, "%s, revision %d: %s\n%s\n", rollout.Title(policy), status.Revision, status.Phase, why)
	for _, action := range next {
		fmt.Fprintln(&text, action)
	}
	for _, c := range status.Conditions {
		if c.Type != fleetv1alpha1.RolloutConditionReady && c.Type != fleetv1alpha1.RolloutConditionStalled {
			fmt.Fprintln(&text, "Warning:", c.Message)
		}
	}
	rows := [][]string{{"STAGE", "APPROVAL", "CLUSTER", "REVISION", "PHASE", "MESSAGE"}}
	for _, stage := range append(slices.Clone(spec.Stages), fleetv1alpha1.RolloutStage{Name: fleetv1alpha1.LastStage}) {
		before, approval := len(rows), approvalOf(stage, status)
		for _, c := range status.Clusters {
			if c.Stage != stage.Name {
				continue
			}
			if c.Phase == fleetv1alpha1.ClusterSoaking && c.HealthySince != nil {
				c.Message = "until " + c.HealthySince.Add(time.Duration(ptr.Deref(stage.SoakSeconds, 0))*time.Second).Format(time.TimeOnly)
			}
			rows = append(rows, []string{stage.Name, approval, c.Name, strconv.FormatInt(c.Revision, 10), cmp.Or(string(c.Result), string(c.Phase)), c.Message})
		}
		if len(rows) == before && stage.Name != fleetv1alpha1.LastStage {
			rows = append(rows, []string{stage.Name, approval, "", "", "", ""})
		}
	}
	return text.String() + table(rows)
}

func approvalOf(stage fleetv1alpha1.RolloutStage, status *fleetv1alpha1.RolloutStatus) string {
	for _, a := range status.Approvals {
		if a.Stage == stage.Name {
			return "by " + a.User
		}
	}
	if ptr.Deref(stage.RequireApproval, false) && status.Phase != fleetv1alpha1.RolloutComplete {
		return "required"
	}
	return ""
}

// WriteHistory prints the revisions that are kept.
func (r *Rollout) WriteHistory(out io.Writer, now time.Time) error {
	rows := [][]string{{"REVISION", "AGE", "PHASE", "APPROVALS", "CHANGES"}}
	for _, revision := range r.Policy.GetStatus().History {
		var approvals []string
		for _, a := range revision.Approvals {
			approvals = append(approvals, a.Stage+" by "+a.User)
		}
		rows = append(rows, []string{
			strconv.FormatInt(revision.Revision, 10), duration.HumanDuration(now.Sub(revision.Time.Time)),
			string(revision.Phase), strings.Join(approvals, ", "), revision.Changes,
		})
	}
	return printers.WriteEscaped(out, table(rows))
}

func table(rows [][]string) string {
	var text strings.Builder
	w := printers.GetNewTabWriter(&text)
	for _, cells := range rows {
		for i, cell := range cells { // Members wrote some of this text.
			cells[i] = cmp.Or(strings.Join(strings.Fields(cell), " "), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush() // A Builder takes every write.
	return text.String()
}
