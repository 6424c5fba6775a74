package render

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Applied records that a policy changed a copy. It contains none of the policy's values, which may be secret.
type Applied struct {
	// Namespace is empty for a ClusterOverridePolicy.
	Namespace string `json:"policyNamespace,omitempty"`
	Name      string `json:"policyName"`
	// Rules are indexes into spec.overrideRules. The top-level spec.overriders counts as rule 0.
	Rules []int `json:"rules"`
}

// WorkAnnotations returns the annotations that record the applied overrides on a Work, each a JSON
// list of Applied. A scope with none has no annotation.
func (o Output) WorkAnnotations() map[string]string {
	lists := map[string][]Applied{}
	for _, applied := range o.Applied {
		key := policyv1alpha1.AppliedOverridesAnnotation
		if applied.Namespace == "" {
			key = policyv1alpha1.AppliedClusterOverridesAnnotation
		}
		lists[key] = append(lists[key], applied)
	}
	annotations := make(map[string]string, len(lists))
	for key, list := range lists {
		text, _ := json.Marshal(list) // Strings and integers always encode.
		annotations[key] = string(text)
	}
	return annotations
}

// AppliedTo reads back what WorkAnnotations recorded, in the order it was applied.
func AppliedTo(annotations map[string]string) []Applied {
	var all []Applied
	for _, key := range []string{policyv1alpha1.AppliedClusterOverridesAnnotation, policyv1alpha1.AppliedOverridesAnnotation} {
		var list []Applied
		if json.Unmarshal([]byte(annotations[key]), &list) == nil {
			all = append(all, list...)
		}
	}
	return all
}

// ImageOverrides names those of a Work's applied policies whose rules set an image. The function find returns a policy, or nil.
func ImageOverrides(annotations map[string]string, find func(namespace, name string) policyv1alpha1.Overrider) (titles []string) {
	for _, applied := range AppliedTo(annotations) {
		policy := find(applied.Namespace, applied.Name)
		if policy == nil {
			continue
		}
		rules := rulesOf(policy.GetSpec())
		if slices.ContainsFunc(applied.Rules, func(i int) bool { return i >= 0 && i < len(rules) && setsImage(rules[i].Overriders) }) {
			titles = append(titles, describe(policy))
		}
	}
	return titles
}

func setsImage(o policyv1alpha1.Overriders) bool {
	return len(o.ImageOverrider) > 0 || slices.ContainsFunc(o.Plaintext, func(p policyv1alpha1.PlaintextOverrider) bool {
		return strings.HasSuffix(p.Path, "/image") || bytes.Contains(p.Value.Raw, []byte(`"image":`))
	})
}
