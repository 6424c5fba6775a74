package rollout

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/helm"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// This file has the changes of status that do not come from a rollout's own progress, and need no knowledge of its clusters.

func interrupt(p fleetv1alpha1.Rollout, now time.Time) *step {
	in := Input{Policy: types.NamespacedName{Namespace: p.GetNamespace(), Name: p.GetName()}, Generation: p.GetGeneration(), Now: now}
	in.Releases = releasesIn(p.GetStatus().Message)
	for _, s := range p.GetSpec().ResourceSelectors {
		in.Releases = append(in.Releases, helm.Release{Namespace: cmp.Or(p.GetNamespace(), s.Namespace), Name: s.HelmRelease})
	}
	return &step{Input: in, status: Unblock(p.GetStatus())}
}

// Undo returns the status in which every cluster is at the revision that status.undo names. The newest revision counts as rolled back.
func Undo(p fleetv1alpha1.Rollout, now time.Time) *fleetv1alpha1.RolloutStatus {
	s := interrupt(p, now)
	status, undo := s.status, s.status.Undo
	status.Undo = nil
	if !completed(status, undo.Revision) { // It has left the history since the request was checked.
		return status
	}
	status.Phase, status.GoodRevision, status.Stage, status.StoppedAt, status.RevertsTo = fleetv1alpha1.RolloutRolledBack, undo.Revision, "", nil, 0
	status.History[len(status.History)-1].Phase, status.ObservedInputs = status.Phase, ""
	for i := range status.Clusters {
		reset(&status.Clusters[i], undo.Revision, fleetv1alpha1.ClusterWaiting)
	}
	s.say(fmt.Sprintf("Revision %d was undone by %s, and every cluster returned to revision %d", status.Revision, undo.User, undo.Revision))
	s.condition(fleetv1alpha1.RolloutConditionReady, false, string(status.Phase), status.Message)
	return status
}

func completed(status *fleetv1alpha1.RolloutStatus, revision int64) bool {
	for _, r := range status.History {
		if r.Revision == revision {
			return r.Phase == fleetv1alpha1.RolloutComplete
		}
	}
	return false
}

// Block returns the status of a policy whose revision cannot be worked out. Every cluster stays where it is, and no deadline runs.
func Block(p fleetv1alpha1.Rollout, why string, now time.Time) *fleetv1alpha1.RolloutStatus {
	s := interrupt(p, now)
	status := s.status
	if Failed(status.Phase) {
		return p.GetStatus() // The failure is the graver news, and already says that nothing moves.
	}
	status.ObservedGeneration, status.ObservedInputs = p.GetGeneration(), ""
	s.stop(fleetv1alpha1.RolloutBlocked, "No change is rolled out until this is mended: "+why)
	s.condition(fleetv1alpha1.RolloutConditionReady, false, string(status.Phase), status.Message)
	s.warn(fleetv1alpha1.RolloutConditionStalled, true, string(status.Phase), status.Message)
	return status
}

// Unblock returns a copy of a status, in the phase that it had before any Block.
func Unblock(status *fleetv1alpha1.RolloutStatus) *fleetv1alpha1.RolloutStatus {
	status = status.DeepCopy()
	if n := len(status.History); status.Phase == fleetv1alpha1.RolloutBlocked && n > 0 {
		status.Phase = status.History[n-1].Phase
	}
	return status
}

// Unsettle marks a status as not about the templates as they are, since an edit of them has yet to become a revision. Neither a
// success nor a failure is then news of that edit.
func Unsettle(status *fleetv1alpha1.RolloutStatus, generation int64, now time.Time) {
	status.ObservedInputs = ""
	meta.RemoveStatusCondition(&status.Conditions, fleetv1alpha1.RolloutConditionStalled)
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: fleetv1alpha1.RolloutConditionReady, Status: metav1.ConditionFalse, Reason: "Recording", Message: "A change is about to become a revision",
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now).Rfc3339Copy(),
	})
}

// Failure returns why a policy's newest revision has failed, or "" if it has not, or an edit or a retry has come since.
func Failure(p fleetv1alpha1.Rollout) string {
	stalled := meta.FindStatusCondition(p.GetStatus().Conditions, fleetv1alpha1.RolloutConditionStalled)
	if stalled == nil || stalled.ObservedGeneration != p.GetGeneration() || !Failed(p.GetStatus().Phase) {
		return ""
	}
	return Title(p) + ": " + stalled.Message
}
