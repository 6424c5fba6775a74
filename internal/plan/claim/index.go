package claim

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/model/template"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Index finds the policies that match a template without looking at the others.
// It is safe for concurrent use. It keeps the policies it is given, which must not change afterwards.
type Index struct {
	mu       sync.RWMutex
	policies map[policyv1alpha1.PolicyReference]*entry
	buckets  map[bucket][]rule
	// wildcards is false until a rule has been added under anyKind.
	wildcards bool
}

// entry is a policy, and the buckets that contain its rules.
type entry struct {
	policy  policyv1alpha1.Propagator
	buckets []bucket
}

// rule is one resource selector of a policy, without the parts that its bucket implies.
type rule struct {
	Candidate
	labels labels.Selector // nil unless it selects by labels
	// whole is set if the bucket and the labels are not all that the selector asks for.
	whole []policyv1alpha1.ResourceSelector
	// anyNamespace is true if neither the policy nor the selector has a namespace.
	hostObjects, anyNamespace bool
}

// bucket is a key of the index: something that a template must have, such as a name or a label, for the rules under that key to
// match it. An empty namespace stands for every namespace.
type bucket struct {
	kind       schema.GroupKind
	namespace  string
	trait      trait
	key, value string
}

// anyKind is the kind of the buckets of wildcards.
var anyKind = schema.GroupKind{Group: policyv1alpha1.Wildcard, Kind: policyv1alpha1.Wildcard}

type trait int

const (
	anything trait = iota
	hasName
	hasLabelKey
	hasLabel
	inHelmRelease
)

// Candidate is a policy that matches a template.
type Candidate struct {
	Policy    policyv1alpha1.Propagator
	Closeness Closeness
	// refusal, if set, says why it may not claim the template all the same.
	refusal string
}

// Reference names a policy. Objects from an informer have no kind set, so the kind is inferred from the namespace.
func Reference(p policyv1alpha1.Propagator) policyv1alpha1.PolicyReference {
	kind := "PropagationPolicy"
	if !namespaced(p) {
		kind = "ClusterPropagationPolicy"
	}
	return policyv1alpha1.PolicyReference{Kind: kind, Namespace: p.GetNamespace(), Name: p.GetName()}
}

// NewIndex returns an Index of the given policies. If two have the same Reference, the later one wins.
func NewIndex(policies ...policyv1alpha1.Propagator) *Index {
	x := &Index{
		policies: make(map[policyv1alpha1.PolicyReference]*entry, len(policies)),
		buckets:  make(map[bucket][]rule, len(policies)),
	}
	for _, p := range policies {
		x.Set(p)
	}
	return x
}

// Set adds or replaces a policy. One that is being deleted matches nothing, but Get still returns it.
func (x *Index) Set(p policyv1alpha1.Propagator) {
	x.mu.Lock()
	defer x.mu.Unlock()
	ref, e := Reference(p), &entry{policy: p}
	x.remove(ref)
	x.policies[ref] = e
	if p.GetDeletionTimestamp() != nil {
		return
	}
	selectors := SelectorsOf(p)
	for i := range selectors {
		x.addRule(e, &selectors[i])
	}
}

// Delete forgets a policy.
func (x *Index) Delete(ref policyv1alpha1.PolicyReference) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(ref)
}

// Get returns a policy as it was last Set.
func (x *Index) Get(ref policyv1alpha1.PolicyReference) (policyv1alpha1.Propagator, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	e, ok := x.policies[ref]
	if !ok {
		return nil, false
	}
	return e.policy, true
}

// Matching returns the policies that match a template and may claim it, best first.
func (x *Index) Matching(obj *unstructured.Unstructured) []Candidate {
	allowed, _ := x.sift(obj, template.IsFromHost(obj))
	return allowed
}

func (x *Index) remove(ref policyv1alpha1.PolicyReference) {
	e, ok := x.policies[ref]
	if !ok {
		return
	}
	delete(x.policies, ref)
	for _, s := range e.buckets {
		x.buckets[s] = slices.DeleteFunc(x.buckets[s], func(r rule) bool { return r.Policy == e.policy })
		if len(x.buckets[s]) == 0 {
			delete(x.buckets, s)
		}
	}
}

func (x *Index) addRule(e *entry, s *policyv1alpha1.ResourceSelector) {
	base := bucket{kind: KindOf(s), namespace: cmp.Or(e.policy.GetNamespace(), s.Namespace)}
	if s.Namespace != "" && s.Namespace != base.namespace {
		return // a namespaced policy never reaches into another namespace
	}
	r := rule{Candidate: Candidate{Policy: e.policy, Closeness: closenessOf(s)}, hostObjects: s.HostObjects, anyNamespace: base.namespace == ""}
	if IsWildcard(s) {
		base.kind, x.wildcards = anyKind, true
	}
	if IsWildcard(s) || s.HelmRelease != "" || len(s.Exclude) > 0 {
		r.whole = []policyv1alpha1.ResourceSelector{*s}
	}
	buckets := []bucket{base}
	switch {
	case s.HelmRelease != "":
		buckets[0] = base.with(inHelmRelease, "", s.HelmRelease)
		if !namespaced(e.policy) && base.namespace != "" { // The release's cluster-scoped objects belong to it too.
			buckets = append(buckets, bucket{kind: base.kind}.with(inHelmRelease, "", s.HelmRelease))
		}
	case s.Name != "":
		buckets[0] = base.with(hasName, "", s.Name)
	case s.LabelSelector != nil:
		r.labels = compile(s.LabelSelector)
		buckets = x.smallestBuckets(base, r.labels)
	}
	for _, at := range buckets {
		x.buckets[at] = append(x.buckets[at], r)
	}
	e.buckets = append(e.buckets, buckets...)
}

// smallestBuckets returns the buckets for a label selector: those of the requirement that has the fewest rules so far. A label
// that all policies ask for, such as env=prod, then does not put them all in one bucket.
func (x *Index) smallestBuckets(base bucket, selector labels.Selector) []bucket {
	var best []bucket
	var least int
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		var buckets []bucket
		switch r.Operator() {
		case selection.Equals, selection.In:
			for _, value := range r.ValuesUnsorted() {
				buckets = append(buckets, base.with(hasLabel, r.Key(), value))
			}
		case selection.Exists:
			buckets = []bucket{base.with(hasLabelKey, r.Key(), "")}
		default:
			continue // a template can meet this requirement without having any label
		}
		crowd := 0
		for _, s := range buckets {
			crowd += len(x.buckets[s])
		}
		if best == nil || crowd < least {
			best, least = buckets, crowd
		}
	}
	if best == nil {
		return []bucket{base}
	}
	return best
}

func (s bucket) with(t trait, key, value string) bucket {
	s.trait, s.key, s.value = t, key, value
	return s
}

// lookUp returns the rules that match.
func (x *Index) lookUp(obj *unstructured.Unstructured) []rule {
	kind, name := obj.GroupVersionKind().GroupKind(), obj.GetName()
	set := labels.Set(obj.GetLabels())
	releases := helm.HookOf(obj)
	if owner, owned := helm.Owner(obj); owned {
		releases = append(releases, owner)
	}
	in := func(namespace string) (found []rule) {
		visit := func(s bucket) {
			for _, r := range x.buckets[s] {
				if (r.labels == nil || r.labels.Matches(set)) && (r.whole == nil || Match(r.whole, obj) != NoMatch) {
					found = append(found, r)
				}
			}
		}
		visitKind := func(kind schema.GroupKind) {
			base := bucket{kind: kind, namespace: namespace}
			visit(base)
			visit(base.with(hasName, "", name))
			for key, value := range set {
				visit(base.with(hasLabelKey, key, ""))
				visit(base.with(hasLabel, key, value))
			}
			for _, release := range releases {
				visit(base.with(inHelmRelease, "", release.Name))
			}
		}
		visitKind(kind)
		if x.wildcards {
			visitKind(anyKind)
		}
		return found
	}

	x.mu.RLock()
	defer x.mu.RUnlock()
	if namespace := obj.GetNamespace(); namespace != "" {
		return append(in(namespace), in("")...)
	}
	return in("")
}
