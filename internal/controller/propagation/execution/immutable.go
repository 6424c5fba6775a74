package execution

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/render"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

var errImmutable = errors.New("cannot take the edit, because a field is immutable")

// handleImmutable deletes a copy that the member will not update, if its Work allows that. A later pass creates the copy again.
// The error says what has been done, or what a user can do.
func (p *pass) handleImmutable(ctx context.Context, a member.Apply, refusal error) error {
	// The cure comes first, since the member's message may be long enough to be cut.
	report := func(cure string) error { return fmt.Errorf("%s %w; %s: %w", a.Ref, errImmutable, cure, refusal) }
	live, err := p.member.Read(ctx, a.Ref, a.Placed)
	if err != nil {
		return errors.Join(refusal, err)
	}
	if live == nil {
		return report("it is not Skein's, so make the template like it, or delete it in the member")
	}
	if why := removal.WhyNotRecreate(a.Ref.GroupVersionKind().GroupKind(), live.GetLabels(), interpreter.RunsOnce(live)); why != "" {
		return report(why + ", so Skein never recreates it: undo the edit, or give the template another name")
	}
	if p.work.Spec.OnImmutableChange != policyv1alpha1.ImmutableChangeRecreate {
		return report("undo the edit, or set the policy's onImmutableChange to Recreate")
	}
	if live.GetDeletionTimestamp() == nil {
		if held, err := p.deletionHeld(ctx, a.Ref); held || err != nil {
			return errors.Join(report("it is not recreated while the fleet is on hold"), err)
		}
		if err := p.member.Delete(ctx, a.Ref, live); err != nil {
			return fmt.Errorf("deleting %s, to recreate it: %w", a.Ref, err)
		}
		p.hub.Events.Eventf(p.cluster, corev1.EventTypeNormal, "CopyRecreated", "%s is deleted and created again in %s, because an immutable field has changed", a.Ref, p.cluster.Name)
	}
	return report("it is being deleted, to be created again")
}

// A Pod's copy is applied with its live spec, which the member has filled in. So the member never sees an edit of that spec, and
// Skein must notice one itself.
var errPodSpec = apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "", field.ErrorList{
	field.Forbidden(field.NewPath("spec"), "an edit may not change more than images, tolerations, scheduling gates and the deadline"),
})

// changesPodSpec reports whether a manifest differs in a Pod's immutable fields from the one that was last applied to live.
func (p *pass) changesPodSpec(a member.Apply, live *unstructured.Unstructured, status *workv1alpha1.ManifestStatus) bool {
	before := parseDigest(status.Digest).fixed
	return before != "" && live.GetUID() == status.UID && before != p.sumFixed(a, live)
}

// sumFixed hashes the immutable fields of a Pod's manifest, without any that has its default value. It returns "" for other kinds.
func (p *pass) sumFixed(a member.Apply, live *unstructured.Unstructured) string {
	pod := interpreter.FixedPart(a.Desired)
	if pod == nil {
		return ""
	}
	render.LeaveToMember(pod, interpreter.FixedPart(live), p.work.Spec.CreateOnlyFields)
	spec, _ := json.Marshal(authored.Essence(pod.Object, a.WithDefaults)["spec"]) // What was decoded from JSON always encodes.
	return sumManifest(spec, "")
}
