// Package bindingmeta names and reads what is stored on a binding: its annotations, its conditions and the clusters that it
// targets. It makes no decision, and imports no client.
package bindingmeta

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// These are stored, so their names and forms must not change.
const (
	RevisionAnnotation     = fleetv1alpha1.GroupName + "/revision"
	OnHostAnnotation       = fleetv1alpha1.GroupName + "/on-host"
	dedicatedAnnotation    = fleetv1alpha1.GroupName + "/dedicated-host"
	barredAnnotation       = fleetv1alpha1.GroupName + "/barred"
	foldedAnnotation       = fleetv1alpha1.GroupName + "/required-by-folded"
	basisAnnotation        = fleetv1alpha1.GroupName + "/basis"
	withdrawnAnnotation    = fleetv1alpha1.GroupName + "/withdrawn-by"
	automaticAnnotation    = fleetv1alpha1.GroupName + "/automatic"
	dependenciesAnnotation = fleetv1alpha1.GroupName + "/dependencies"
	selectorsAnnotation    = fleetv1alpha1.GroupName + "/dependency-selectors"
	neededInAnnotation     = fleetv1alpha1.GroupName + "/dependency-clusters"
	scaledFromAnnotation   = fleetv1alpha1.GroupName + "/scaled-from"
	outdatedAnnotation     = fleetv1alpha1.GroupName + "/shares-outdated"
	recreatedAnnotation    = fleetv1alpha1.GroupName + "/remade"
	overridesAnnotation    = fleetv1alpha1.GroupName + "/dependent-overrides"
	departedAnnotation     = fleetv1alpha1.GroupName + "/departed-runs"
	hookOfAnnotation       = fleetv1alpha1.GroupName + "/hook-of"
)

// Awaited returns the names in DependentOverrides for which no override policy exists yet.
func (r Record) Awaited(namespace string, exists func(namespace, name string) bool) []string {
	return slices.DeleteFunc(slices.Clone(r.DependentOverrides), func(name string) bool { return exists(namespace, name) })
}

// Basis identifies what a binding was planned from. Template is a digest of the parts of the template that scheduling reads,
// and Policy is a digest of the policy that claims the template.
type Basis struct{ Template, Policy string }

// Record is the scheduler's state for one template. It is stored in the binding's annotations, and never on the user's template.
type Record struct {
	// Policy is the policy that claims the template. It is zero if none does.
	Policy policyv1alpha1.PolicyReference
	// WithdrawnBy is the PolicyKey of the template's last policy, if that was deleted with withdrawOnDeletion. It is cleared
	// when another policy claims the template.
	WithdrawnBy string
	// Automatic is true for a namespace that goes to every cluster without a policy.
	Automatic bool
	// OnHost is true if the template is a host object, as opposed to one stored in the fleet.
	OnHost bool
	// DedicatedHost is true if that host is dedicated to the fleet. Commands have no other way to know.
	DedicatedHost bool
	// Barred is true for a host object that was sent as a dependency, and may follow none of its users any more. Its copies are
	// frozen, and leave with those users.
	Barred bool
	// Folded is true if spec.requiredBy lists each cluster only under the first user that needs it, to keep it short.
	Folded bool
	// HookOf has the Helm releases that the template is a hook of, as NAMESPACE/NAME.
	HookOf []string
	// Basis is what the binding was last planned from. Works are rendered only from a template that still matches it.
	Basis Basis
	// Revision is a digest of the whole template. It is recorded instead of Basis if any edit at all may change the plan: under
	// a Lazy policy, or for a kind that scripts interpret.
	Revision string
	// Dependencies are the templates that are sent to the clusters that this template is placed in. A key without a name
	// stands for all the templates of that kind and namespace that its entry in Selectors matches.
	Dependencies []template.Key
	// Selectors has the label selectors of each dependency without a name. The map's keys are those of Key.String.
	Selectors map[string][]string
	// NeededIn has the clusters of each dependency that overrides keep from being needed in all. Its keys are those of Key.String.
	NeededIn map[string][]string
	// ScaledFrom has the clusters that a divided workload with dependencies was in when it was scaled to zero. Those stay there.
	ScaledFrom []string
	// DependentOverrides names the override policies that must exist before anything is sent.
	DependentOverrides []string
	// SharesOutdated is true if the placement, or the requirements of pods that are divided by capacity, have been edited and
	// scheduling has not succeeded since. The shares are then still those of before the edit.
	SharesOutdated bool
	// Recreated is true if the binding was created for a template that already had Works, because its earlier
	// binding was deleted. It is cleared once the template is scheduled. Until then, a lack of clusters does
	// not mean that the copies were moved away.
	Recreated bool
	// DepartedRuns are the copies of a Job or a Pod that had ended when their clusters left the fleet, while the template had not
	// finished. Their shares go to no other cluster, and their outcomes still count.
	DepartedRuns []DepartedRun
}

// A DepartedRun is stored as JSON, so its fields must not change.
type DepartedRun struct {
	Cluster  string               `json:"cluster"`
	Replicas int32                `json:"replicas"`
	Status   runtime.RawExtension `json:"status"`
}

// Share returns the share that the cluster had.
func (d DepartedRun) Share() workv1alpha2.TargetCluster {
	return workv1alpha2.TargetCluster{Name: d.Cluster, Replicas: d.Replicas}
}

// PolicyKey names the policy that placed the template's copies, also while they are being withdrawn. It is "" if there is none.
func (r Record) PolicyKey() string {
	if r.Policy.Name == "" {
		return r.WithdrawnBy
	}
	return r.Policy.Namespace + "/" + r.Policy.Name
}

// Claimed reports whether a policy claims the template, or it needs none. The copies of an unclaimed template are frozen: they
// stay where they are and receive no edits, except where another workload depends on them.
func (r Record) Claimed() bool { return r.Automatic || r.Policy.Name != "" }

// Selects reports whether t matches the label selector of one of the dependencies without a name.
func (r Record) Selects(t *template.Template) bool {
	if template.IsHelmRecord(t) { // It travels only by its name.
		return false
	}
	return slices.ContainsFunc(r.Selectors[KindAndNamespace(t.Key()).String()], func(text string) bool {
		selector, err := labels.Parse(text)
		return err == nil && selector.Matches(labels.Set(t.GetLabels()))
	})
}

// Needs reports whether the copy in a cluster needs a dependency, which is listed by its name or by a selector.
func (r Record) Needs(dependency template.Key, cluster string) bool {
	return slices.ContainsFunc([]template.Key{dependency, KindAndNamespace(dependency)}, func(key template.Key) bool {
		clusters, limited := r.NeededIn[key.String()]
		return slices.Contains(r.Dependencies, key) && (!limited || slices.Contains(clusters, cluster))
	})
}

// WriteTo stores the record in b's annotations, in place of any earlier record. Other annotations are left alone.
func (r Record) WriteTo(b workv1alpha2.Binding) {
	dependencies := make([]string, len(r.Dependencies))
	for i, key := range r.Dependencies {
		dependencies[i] = key.String()
	}
	selectors, _ := json.Marshal(r.Selectors) // strings always encode
	neededIn, _ := json.Marshal(r.NeededIn)
	departed, _ := json.Marshal(r.DepartedRuns)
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
		dedicatedAnnotation:    when(r.DedicatedHost, "true"),
		barredAnnotation:       when(r.Barred, "true"),
		foldedAnnotation:       when(r.Folded, "true"),
		outdatedAnnotation:     when(r.SharesOutdated, "true"),
		recreatedAnnotation:    when(r.Recreated, "true"),
		withdrawnAnnotation:    r.WithdrawnBy,
		basisAnnotation:        when(r.Basis != Basis{}, r.Basis.Template+"."+r.Basis.Policy),
		RevisionAnnotation:     r.Revision,
		dependenciesAnnotation: strings.Join(dependencies, " "),
		selectorsAnnotation:    when(len(r.Selectors) > 0, string(selectors)),
		neededInAnnotation:     when(len(r.NeededIn) > 0, string(neededIn)),
		scaledFromAnnotation:   strings.Join(r.ScaledFrom, " "),
		overridesAnnotation:    strings.Join(r.DependentOverrides, " "),
		departedAnnotation:     when(len(r.DepartedRuns) > 0, string(departed)),
		hookOfAnnotation:       strings.Join(r.HookOf, " "),
	} {
		if value == "" {
			delete(annotations, key)
		} else {
			annotations[key] = value
		}
	}
	b.SetAnnotations(annotations)
}

// RecordOf reads a binding's record.
func RecordOf(b workv1alpha2.Binding) Record {
	annotations := b.GetAnnotations()
	r := Record{
		WithdrawnBy:        annotations[withdrawnAnnotation],
		Automatic:          annotations[automaticAnnotation] == "true",
		OnHost:             annotations[OnHostAnnotation] == "true",
		DedicatedHost:      annotations[dedicatedAnnotation] == "true",
		Barred:             annotations[barredAnnotation] == "true",
		Folded:             annotations[foldedAnnotation] == "true",
		SharesOutdated:     annotations[outdatedAnnotation] == "true",
		Recreated:          annotations[recreatedAnnotation] == "true",
		Revision:           annotations[RevisionAnnotation],
		DependentOverrides: strings.Fields(annotations[overridesAnnotation]),
	}
	if text := annotations[hookOfAnnotation]; text != "" {
		r.HookOf = strings.Fields(text)
	}
	if text := annotations[scaledFromAnnotation]; text != "" {
		r.ScaledFrom = strings.Fields(text)
	}
	r.Basis.Template, r.Basis.Policy, _ = strings.Cut(annotations[basisAnnotation], ".")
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
		_ = json.Unmarshal([]byte(text), &r.Selectors) // selectors that cannot be parsed are ignored, like the keys above
	}
	if text := annotations[neededInAnnotation]; text != "" {
		_ = json.Unmarshal([]byte(text), &r.NeededIn)
	}
	if text := annotations[departedAnnotation]; text != "" {
		_ = json.Unmarshal([]byte(text), &r.DepartedRuns)
	}
	return r
}

// HookOf returns the Helm releases that b, which may be nil, records obj to be a hook of.
func HookOf(b workv1alpha2.Binding, obj metav1.Object) []string {
	if b == nil || b.GetSpec().Resource.UID != obj.GetUID() {
		return nil
	}
	return strings.Fields(b.GetAnnotations()[hookOfAnnotation])
}

// KindAndNamespace returns key without its name. Such a key stands for all the templates of that kind in that namespace.
func KindAndNamespace(key template.Key) template.Key {
	key.Name = ""
	return key
}

// KeyOf returns the key of a binding's template.
func KeyOf(b workv1alpha2.Binding) template.Key {
	resource := b.GetSpec().Resource
	return template.NewKey(resource.APIVersion, resource.Kind, resource.Namespace, resource.Name)
}

// Supersedes reports whether b was made for an earlier template of t's name, which has been deleted and created again. A fleet
// template that replaces a host object of the same name, or the reverse, does not count: it takes over the copies. Nor does one
// under a rollout, which takes over the binding.
func Supersedes(t *template.Template, b workv1alpha2.Binding) bool {
	return b.GetSpec().Resource.UID != t.GetUID() && RecordOf(b).OnHost == t.OnHost && !t.Staged
}
