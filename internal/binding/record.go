package binding

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein-dev/skein/internal/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// These are stored, so their names and forms must not change. Works carry the first two as well.
const (
	RevisionAnnotation = fleetv1alpha1.GroupName + "/revision"
	OnHostAnnotation   = fleetv1alpha1.GroupName + "/on-host"

	automaticAnnotation    = fleetv1alpha1.GroupName + "/automatic"
	dependenciesAnnotation = fleetv1alpha1.GroupName + "/dependencies"
	selectorsAnnotation    = fleetv1alpha1.GroupName + "/dependency-selectors"
	overridesAnnotation    = fleetv1alpha1.GroupName + "/dependent-overrides"
)

// Record is what a binding's annotations say. It is kept there, and never on the user's template.
type Record struct {
	// Policy holds the claim. It is zero if none does.
	Policy policyv1alpha1.PolicyReference
	// Automatic marks a namespace, which goes everywhere without a policy.
	Automatic bool
	// OnHost marks the binding of a host object.
	OnHost bool
	// Revision is the template's content when the binding was last computed. No other may be rendered.
	Revision string
	// Dependencies travel wherever this template does. One without a name stands for what its Selectors match.
	Dependencies []template.Key
	// Selectors holds the label selectors of each dependency without a name, by its key as a string.
	Selectors map[string][]string
	// DependentOverrides must exist before anything is sent.
	DependentOverrides []string
}

// Claimed reports whether the template's own copies follow it. Otherwise they are frozen.
func (r Record) Claimed() bool { return r.Automatic || r.Policy.Name != "" }

// RecordOf reads a binding's record.
func RecordOf(b workv1alpha2.Binding) Record {
	annotations := b.GetAnnotations()
	r := Record{
		Automatic:          annotations[automaticAnnotation] == "true",
		OnHost:             annotations[OnHostAnnotation] == "true",
		Revision:           annotations[RevisionAnnotation],
		DependentOverrides: strings.Fields(annotations[overridesAnnotation]),
	}
	if name := annotations[policyv1alpha1.PropagationPolicyNameAnnotation]; name != "" {
		r.Policy = policyv1alpha1.PolicyReference{Kind: "PropagationPolicy", Namespace: b.GetNamespace(), Name: name}
	} else if name := annotations[policyv1alpha1.ClusterPropagationPolicyNameAnnotation]; name != "" {
		r.Policy = policyv1alpha1.PolicyReference{Kind: "ClusterPropagationPolicy", Name: name}
	}
	for text := range strings.FieldsSeq(annotations[dependenciesAnnotation]) {
		if key, ok := template.ParseKey(text); ok {
			r.Dependencies = append(r.Dependencies, key)
		}
	}
	if text := annotations[selectorsAnnotation]; text != "" {
		_ = json.Unmarshal([]byte(text), &r.Selectors) // like a key, what cannot be read selects nothing
	}
	return r
}

// Selects reports whether one of the dependencies without a name stands for t.
func (r Record) Selects(t *template.Template) bool {
	return slices.ContainsFunc(r.Selectors[shelf(t.Key()).String()], func(text string) bool {
		selector, err := labels.Parse(text)
		return err == nil && selector.Matches(labels.Set(t.GetLabels()))
	})
}

// shelf names all the templates of key's kind and namespace.
func shelf(key template.Key) template.Key {
	key.Name = ""
	return key
}

// writeTo replaces b's record, and leaves its other annotations.
func (r Record) writeTo(b workv1alpha2.Binding) {
	dependencies := make([]string, len(r.Dependencies))
	for i, key := range r.Dependencies {
		dependencies[i] = key.String()
	}
	selectors, _ := json.Marshal(r.Selectors) // strings always encode
	when := func(condition bool, value string) string {
		if condition {
			return value
		}
		return ""
	}
	annotations := map[string]string{}
	maps.Copy(annotations, b.GetAnnotations())
	for key, value := range map[string]string{
		policyv1alpha1.PropagationPolicyNamespaceAnnotation:   r.Policy.Namespace,
		policyv1alpha1.PropagationPolicyNameAnnotation:        when(r.Policy.Namespace != "", r.Policy.Name),
		policyv1alpha1.ClusterPropagationPolicyNameAnnotation: when(r.Policy.Namespace == "", r.Policy.Name),

		automaticAnnotation:    when(r.Automatic, "true"),
		OnHostAnnotation:       when(r.OnHost, "true"),
		RevisionAnnotation:     r.Revision,
		dependenciesAnnotation: strings.Join(dependencies, " "),
		selectorsAnnotation:    when(len(r.Selectors) > 0, string(selectors)),
		overridesAnnotation:    strings.Join(r.DependentOverrides, " "),
	} {
		if annotations[key] = value; value == "" {
			delete(annotations, key)
		}
	}
	b.SetAnnotations(annotations)
}

// KeyOf returns the key of a binding's template.
func KeyOf(b workv1alpha2.Binding) template.Key {
	resource := b.GetSpec().Resource
	return template.NewKey(resource.APIVersion, resource.Kind, resource.Namespace, resource.Name)
}

// Supersedes reports whether t is a new object under the name of the one that b was made for. A fleet
// template and a host object of one name stand in for each other, and keep the copies.
func Supersedes(t *template.Template, b workv1alpha2.Binding) bool {
	return b.GetSpec().Resource.UID != t.GetUID() && RecordOf(b).OnHost == t.OnHost
}
