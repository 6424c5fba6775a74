package placement

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Version returns the API version in which a custom resource is sent to members. That is the version in the closest selector of
// the policy that claims it or, if that names none, the version in its current binding. The binding may be nil.
func Version(t *template.Template, current workv1alpha2.Binding, policies *claim.Index) string {
	apiVersion := t.GetAPIVersion()
	var previous policyv1alpha1.PolicyReference
	if current != nil {
		apiVersion, previous = current.GetSpec().Resource.APIVersion, bindingmeta.RecordOf(current).Policy
	}
	if owner := policies.Decide(t.Unstructured, previous, t.OnHost).Owner; owner != nil {
		selectors, best := claim.SelectorsOf(owner), claim.NoMatch
		for i, selector := range selectors {
			if closeness := claim.Match(selectors[i:i+1], t.Unstructured); closeness > best && claim.KindOf(&selector).Group != policyv1alpha1.Wildcard {
				apiVersion, best = selector.APIVersion, closeness
			}
		}
	}
	return schema.FromAPIVersionAndKind(apiVersion, t.GetKind()).Version
}
