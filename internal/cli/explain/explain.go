// Package explain says why a template is where it is: who claims it, and what became of each cluster.
// The reasons are those of the controllers' own functions, run over a snapshot.
// It reads only through that snapshot, and shows nothing of a template's content.
package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/advice"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/rollout"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// ErrNotFound means that the fleet has no such template.
var ErrNotFound = errors.New("not found in the fleet")

// Explanation is what `skein explain` prints. Scripts read its JSON, so those names must not change.
type Explanation struct {
	Template policyv1alpha1.TemplateReference `json:"template"`
	OnHost   bool                             `json:"onHost,omitempty"`
	// Policy is the policy that claims the template. Why says why it won, or why no policy claims the template.
	Policy *policyv1alpha1.PolicyReference `json:"policy,omitempty"`
	Why    string                          `json:"why"`
	// Lost are the other policies that match.
	Lost    []Rival `json:"lost,omitempty"`
	Binding string  `json:"binding,omitempty"`
	// Notes are about the template as a whole.
	Notes    []string  `json:"notes,omitempty"`
	Clusters []Cluster `json:"clusters"`
	// Next is what a person can do about whatever keeps the template waiting.
	Next []advice.Action `json:"next,omitempty"`
	// Unread is what the user may not read.
	Unread []string `json:"unread,omitempty"`
}

// Rival is a policy that matches the template and does not own it.
type Rival struct {
	Policy policyv1alpha1.PolicyReference `json:"policy"`
	Why    string                         `json:"why"`
}

// subject is all that is known of the template.
type subject struct {
	fleet    *simulate.Snapshot
	key      template.Key
	template *template.Template
	// stored is the binding that the controller last wrote. It is empty if there is none.
	stored    workv1alpha2.Binding
	placement simulate.Placement
	works     []*workv1alpha1.Work
	dispatch  simulate.Dispatch
	// rollout is the rollout policy that the template follows, or nil. behind are the clusters that it keeps on an earlier version.
	rollout fleetv1alpha1.Rollout
	behind  []string
}

// Template explains one template.
func Template(ctx context.Context, fleet *simulate.Snapshot, key template.Key) (*Explanation, error) {
	t, err := find(ctx, fleet, key)
	if err != nil {
		return nil, err
	}
	s := subject{fleet: fleet, key: key, template: t, stored: fleet.Binding(key)}
	if s.stored == nil {
		s.stored = &workv1alpha2.ResourceBinding{}
	}
	if s.placement, err = fleet.Place(ctx, t); err != nil {
		return nil, err
	}
	works, err := fleet.Works(ctx, key)
	if err != nil {
		return nil, err
	}
	s.works, s.dispatch = works[key], fleet.Dispatch(ctx, t, s.placement.Binding, works[key])
	s.rollout, s.behind = fleet.Rollout(t), fleet.Behind(t, s.works)

	decision := s.placement.Claim
	e := &Explanation{
		Template: policyv1alpha1.TemplateReference{APIVersion: t.GetAPIVersion(), Kind: t.GetKind(), Namespace: t.GetNamespace(), Name: t.GetName()},
		OnHost:   t.OnHost, Why: decision.Why, Binding: s.stored.GetName(), Notes: s.notes(), Clusters: s.clusters(), Next: s.next(), Unread: fleet.Unread(),
	}
	for _, c := range e.Clusters {
		if c.MemberReplicas != nil {
			e.Notes = append(e.Notes, c.ownReplicas())
		}
	}
	if decision.Owner != nil {
		e.Policy = new(claim.Reference(decision.Owner))
	}
	for _, loss := range decision.Lost {
		e.Lost = append(e.Lost, Rival{Policy: claim.Reference(loss.Policy), Why: loss.Why})
	}
	return e, nil
}

func find(ctx context.Context, fleet *simulate.Snapshot, key template.Key) (*template.Template, error) {
	if template.IsOwnGroup(key.Group) {
		return nil, fmt.Errorf("a %s is not a template: name something that a policy can place, such as deployment/NAME", key.Kind)
	}
	if t, err := fleet.Template(ctx, key); t != nil || err != nil {
		return t, err
	}
	if b := fleet.Binding(key); b != nil && slices.ContainsFunc(b.GetStatus().AggregatedStatus, func(item workv1alpha2.AggregatedStatusItem) bool {
		return item.AppliedReason == workv1alpha2.AppliedReasonHeld
	}) {
		return nil, fmt.Errorf("%s is %w, and a rollout keeps its copies in the clusters that are not due: see `skein status`", key.Title(), ErrNotFound)
	}
	if obj, _ := fleet.HostObject(ctx, key); obj != nil { // Template has reported any error
		if off := fleet.CheckHostKind(ctx, key.GroupKind()); off != nil {
			return nil, fmt.Errorf("%s is %w: apply it to the fleet endpoint; the host's is a template only with the label %s=true, and %w",
				key.Title(), ErrNotFound, fleetv1alpha1.TemplateLabel, off)
		}
		return nil, fmt.Errorf("%s is %w, and the host's is not a template: apply it to the fleet endpoint, or label it %s=true",
			key.Title(), ErrNotFound, fleetv1alpha1.TemplateLabel)
	}
	return nil, fmt.Errorf("%s is %w", key.Title(), ErrNotFound)
}

func (s subject) notes() []string {
	var notes []string
	if s.fleet.OnHold() {
		notes = append(notes, "The fleet is on hold, as after a restore: no copy is deleted or rolled back until an operator releases it")
	}
	if finalizers := template.AwaitedFinalizers(s.template); len(finalizers) > 0 {
		why, _ := advice.ForFinalizers(s.key, finalizers)
		notes = append(notes, why)
	}
	if limit := s.fleet.Limit(tenancy.NamespaceOf(s.key)); len(limit.Tenants()) > 0 {
		notes = append(notes, "Its "+limit.Summary())
	}
	notes = append(notes, s.placement.Obstacles()...)
	targets := bindingmeta.Targets(s.placement.Binding)
	if slices.ContainsFunc(targets, func(t bindingmeta.Target) bool { return t.Frozen }) {
		notes = append(notes, "It is frozen: its copies keep running, and follow no edit until a policy claims it")
	}
	if s.rollout != nil {
		status := s.rollout.GetStatus()
		why, _ := rollout.Standing(s.rollout)
		notes = append(notes, fmt.Sprintf("Its changes follow %s, whose revision %d is %s: %s", rollout.Title(s.rollout), status.Revision, status.Phase, why))
	}
	if condition := s.dispatch.Condition(); len(s.dispatch.Awaited) > 0 {
		notes = append(notes, condition.Message)
	}
	for _, skipped := range s.dispatch.Skipped {
		notes = append(notes, skipped.Reason)
	}
	for _, policy := range s.dispatch.LeftOut {
		notes = append(notes, fmt.Sprintf("The override policy %s selects it, but where it applies depends on the Clusters", policy.GetName()))
	}
	// The controller may have met a failure that this user cannot reproduce.
	rendered := meta.FindStatusCondition(s.stored.GetStatus().Conditions, bindingmeta.ConditionRendered)
	if rendered != nil && rendered.Status == metav1.ConditionFalse && s.dispatch.Condition() == nil {
		notes = append(notes, "The controller reports: "+rendered.Message)
	}
	if stored := bindingmeta.Targets(s.stored); !slices.Equal(stored, targets) {
		notes = append(notes, "The controller has yet to act on this: the binding's clusters are still "+bindingmeta.Summarize(stored))
	} else if s.unobserved() {
		notes = append(notes, "The controller has yet to act on its latest edit")
	}
	return notes
}

func (s subject) next() (actions []advice.Action) {
	if finalizers := template.AwaitedFinalizers(s.template); len(finalizers) > 0 {
		_, actions = advice.ForFinalizers(s.key, finalizers)
	}
	if s.fleet.OnHold() {
		actions = append(actions, advice.ForHold()...)
	}
	if s.rollout != nil {
		_, ofRollout := rollout.Standing(s.rollout)
		actions = append(actions, ofRollout...)
	}
	actions = append(actions, tenancy.Advice(s.stored)...)
	b := s.placement.Binding
	targets := bindingmeta.Targets(b)
	switch frozen := slices.ContainsFunc(targets, func(t bindingmeta.Target) bool { return t.Frozen }); {
	case claim.NeedsConsent(s.template.Unstructured) && s.placement.Claim.Owner == nil && (frozen || len(targets) == 0):
		return append(actions, advice.ForHostObject()...)
	case frozen:
		return append(actions, advice.ForFrozen()...)
	case slices.ContainsFunc(targets, func(t bindingmeta.Target) bool { return bindingmeta.Suspended(b.GetSpec(), t.Cluster) }):
		return append(actions, advice.ForSuspension(bindingmeta.RecordOf(b).Policy)...)
	case len(targets) == 0 && s.placement.Claim.Owner == nil && len(s.fleet.Users(s.key)) == 0 && !s.template.OnHost && template.NeedsPolicy(s.key, s.template):
		return append(actions, advice.ForUnclaimed(s.key)...)
	}
	return actions
}
