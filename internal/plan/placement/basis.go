package placement

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/render"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// A binding records its basis: digests of the policy, and of the parts of the template that it was planned from. Most edits of
// a template, such as a new image, do not change the basis. They are rendered into Works at once, and the binding is not
// written. An edit that changes the basis is rendered only after the scheduler has updated the binding.

// IsCurrent reports whether a binding is up to date with its template:
// nothing that scheduling reads has changed since it was planned.
func IsCurrent(ctx context.Context, b workv1alpha2.Binding, t *template.Template, kind interpreter.Kind) bool {
	record := bindingmeta.RecordOf(b)
	if record.Revision != "" {
		return record.Revision == render.Revision(t.Unstructured)
	}
	return record.Basis.Template != "" && record.Basis.Template == templateDigest(ctx, t, kind)
}

// MayRender reports whether a template's Works may be rendered with the binding as it is stored.
func MayRender(ctx context.Context, b workv1alpha2.Binding, t *template.Template, kind interpreter.Kind, policies *claim.Index, works []*workv1alpha1.Work) bool {
	record := bindingmeta.RecordOf(b)
	switch {
	case !IsCurrent(ctx, b, t, kind):
		return false
	case record.Revision != "":
		return true // The scheduler has seen this very revision.
	}
	// An edit that the scheduler has not seen must not overtake an earlier edit of the policy. Otherwise a user who suspends
	// dispatching and then edits the template could see the edit arrive. Nor may it pass a suspended binding.
	followsPolicy := record.Basis.Policy == policyDigest(policies.Decide(t.Unstructured, record.Policy, t.OnHost).Owner)
	suspended := b.GetAnnotations()[bindingmeta.SuspendedAnnotation] != "" || bindingmeta.Migrating(t.Unstructured)
	if followsPolicy && !suspended {
		return true
	}
	// If a Work has this revision already, there is no edit to wait with. Overrides and removals still go ahead.
	return workmeta.AnyRenderedFrom(works, render.Revision(t.Unstructured))
}

// FollowsPolicy returns a function that reports whether a binding has been planned from a policy as that is now.
func FollowsPolicy(policy policyv1alpha1.Propagator) func(workv1alpha2.Binding) bool {
	spec, present, placement := policy.GetSpec(), policyDigest(policy), policy.GetSpec().Placement.DeepCopy()
	placement.SetDefaults()
	return func(b workv1alpha2.Binding) bool {
		if planned := bindingmeta.RecordOf(b).Basis.Policy; planned != "" {
			return planned == present
		}
		return spec.ActivationPreference == policyv1alpha1.LazyActivation || b.GetSpec().Placement == nil ||
			equality.Semantic.DeepEqual(b.GetSpec().Placement, placement)
	}
}

// recordBasis records what the plan was made from. In three cases it records the template's whole revision instead of the basis:
//   - The kind has scripts, which may read any field.
//   - The policy is Lazy, and any edit activates it.
//   - No Work follows the template. Then nothing else would show an edit to a policy that becomes Lazy.
func (p *planner) recordBasis(ctx context.Context) {
	owner := p.Claim.Owner
	basis := bindingmeta.Basis{Template: templateDigest(ctx, p.Template, p.uncapped()), Policy: policyDigest(owner)}
	lazy := owner != nil && owner.GetSpec().ActivationPreference == policyv1alpha1.LazyActivation
	followed := p.record.Claimed() && len(p.spec.Clusters) > 0 || len(p.spec.RequiredBy) > 0
	if basis.Template == "" || lazy || !followed {
		p.record.Basis, p.record.Revision = bindingmeta.Basis{}, render.Revision(p.Template.Unstructured)
		return
	}
	p.record.Basis, p.record.Revision = basis, ""
}

// templateDigest returns a digest of all that Plan reads from a template's spec and metadata. It returns "" if the kind has
// scripts, or if the template cannot be interpreted.
func templateDigest(ctx context.Context, t *template.Template, kind interpreter.Kind) string {
	if kind.Scripted() {
		return ""
	}
	replicas, err1 := kind.Replicas(ctx, t.Unstructured)
	dependencies, err2 := kind.Dependencies(ctx, t.Unstructured)
	if err1 != nil || err2 != nil {
		return ""
	}
	return digest(struct {
		UID          types.UID
		Labels       map[string]string `json:",omitempty"`
		Replicas     *interpreter.Replicas
		Dependencies []interpreter.Dependency `json:",omitempty"`
	}{t.GetUID(), t.GetLabels(), replicas, dependencies})
}

// policyDigest returns a digest of a policy's spec, or "" for a nil policy. It leaves out the resource selectors, so that
// adding a selector rewrites no binding.
func policyDigest(policy policyv1alpha1.Propagator) string {
	if policy == nil {
		return ""
	}
	spec := *policy.GetSpec()
	spec.ResourceSelectors = nil
	return digest(&spec)
}

func digest[T any](value T) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // API types always encode.
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
