package placement

import (
	"slices"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// maxHookOf is the most releases that a binding records for a hook. More than one is rare, unless someone writes records by hand.
const maxHookOf = 8

// recordHook records the Helm releases that a hook belongs to, which Helm itself forgets as it prunes its records.
func (p *planner) recordHook() {
	if releases := template.HookMark.Of(p.Template.Unstructured); len(releases) > 0 {
		p.record.HookOf = releases[:min(len(releases), maxHookOf)]
	}
}

// selectedByRelease reports whether the template's policy selects it as part of a Helm release.
func (p *planner) selectedByRelease() bool {
	return p.Claim.Owner != nil && slices.ContainsFunc(claim.SelectorsOf(p.Claim.Owner), func(s policyv1alpha1.ResourceSelector) bool {
		return s.HelmRelease != "" && claim.Match([]policyv1alpha1.ResourceSelector{s}, p.Template.Unstructured) != claim.NoMatch
	})
}

// sendsCRD reports whether the CRD of the template's kind goes wherever the template does.
func (p *planner) sendsCRD() bool { return p.spec.PropagateDeps || p.selectedByRelease() }

// releaseCRDs returns the CRDs in the crds/ of the Helm release by which the template is selected.
//
// They are dependencies, and are never claimed: a record that a tenant has forged can then add clusters to a CRD, as a custom
// resource of theirs could, but can neither take the CRD from its policy, adopt a member's own, nor withdraw it.
func (p *planner) releaseCRDs() (keys []template.Key) {
	if !p.selectedByRelease() {
		return nil
	}
	for _, name := range template.CRDsMark.Of(p.Template.Unstructured) {
		keys = append(keys, template.Key{Group: template.CRDKind.Group, Kind: template.CRDKind.Kind, Name: name})
	}
	if len(keys) > 0 || p.Current == nil {
		return keys
	}
	// The records may be pruned, or not listed yet. Helm never removes a CRD either.
	return slices.DeleteFunc(bindingmeta.RecordOf(p.Current).Dependencies, func(key template.Key) bool { return key.GroupKind() != template.CRDKind })
}
