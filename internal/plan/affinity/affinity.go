// Package affinity says whether a ClusterAffinity matches a Cluster, and if not, why.
// It is pure: it changes neither, and imports no client.
// Its only state is a bounded cache of compiled expressions.
package affinity

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Check says whether the affinity matches the cluster, and if not, why. A nil affinity matches.
func Check(a *policyv1alpha1.ClusterAffinity, c *clusterv1alpha1.Cluster) (reason string, ok bool) {
	return New(a).Check(c)
}

// Distinguishes reports whether an affinity, which may be nil, matches just one of two versions of a cluster.
func Distinguishes(a *policyv1alpha1.ClusterAffinity, before, after *clusterv1alpha1.Cluster) bool {
	s := New(a)
	return s.Matches(before) != s.Matches(after)
}

// Selector is a ClusterAffinity compiled for use on many clusters. A cluster matches if it passes every test.
type Selector []test

// test is one requirement of an affinity. The reason for a failure has its own function, because it costs more and is seldom read.
type test struct {
	passes func(*clusterv1alpha1.Cluster) bool
	whyNot func(*clusterv1alpha1.Cluster) string
}

// New prepares an affinity. One that is invalid matches no cluster, and says so.
func New(a *policyv1alpha1.ClusterAffinity) Selector {
	if a == nil {
		return nil
	}
	var s Selector
	if len(a.Exclude) > 0 {
		s = append(s, nameTest(a.Exclude, false, "it is in exclude"))
	}
	if len(a.ClusterNames) > 0 {
		s = append(s, nameTest(a.ClusterNames, true, "it is not in clusterNames"))
	}
	if a.LabelSelector != nil {
		s = append(s, labelTests(a.LabelSelector)...)
	}
	if a.FieldSelector != nil {
		for _, r := range a.FieldSelector.MatchExpressions {
			s = append(s, fieldTest(r))
		}
	}
	if a.Expression != "" {
		s = append(s, expressionTest(a.Expression))
	}
	return s
}

// Matches says whether the cluster matches.
func (s Selector) Matches(c *clusterv1alpha1.Cluster) bool { return s.firstFailed(c) < 0 }

// Check says whether the cluster matches, and if not, why.
func (s Selector) Check(c *clusterv1alpha1.Cluster) (reason string, ok bool) {
	if i := s.firstFailed(c); i >= 0 {
		return s[i].whyNot(c), false
	}
	return "", true
}

func (s Selector) firstFailed(c *clusterv1alpha1.Cluster) int {
	return slices.IndexFunc(s, func(t test) bool { return !t.passes(c) })
}

// Zones returns a cluster's zones: spec.zones, and the older spec.zone. The result must not be changed.
func Zones(c *clusterv1alpha1.Cluster) []string {
	if c.Spec.Zone == "" || slices.Contains(c.Spec.Zones, c.Spec.Zone) {
		return c.Spec.Zones
	}
	return append(slices.Clip(c.Spec.Zones), c.Spec.Zone)
}

func nameTest(names []string, wanted bool, reason string) test {
	set := sets.New(names...)
	return test{
		passes: func(c *clusterv1alpha1.Cluster) bool { return set.Has(c.Name) == wanted },
		whyNot: func(*clusterv1alpha1.Cluster) string { return reason },
	}
}

func labelTests(ls *metav1.LabelSelector) []test {
	selector, err := metav1.LabelSelectorAsSelector(ls)
	if err != nil {
		return []test{invalid("labelSelector", err)}
	}
	requirements, _ := selector.Requirements()
	tests := make([]test, len(requirements))
	for i := range requirements {
		r := &requirements[i]
		tests[i] = test{
			passes: func(c *clusterv1alpha1.Cluster) bool { return r.Matches(labels.Set(c.Labels)) },
			whyNot: func(c *clusterv1alpha1.Cluster) string {
				if value, ok := c.Labels[r.Key()]; ok {
					return fmt.Sprintf("labelSelector wants %s, and it has %s=%s", r, r.Key(), value)
				}
				return fmt.Sprintf("labelSelector wants %s, and it has no such label", r)
			},
		}
	}
	return tests
}

func fieldTest(r corev1.NodeSelectorRequirement) test {
	var valuesOf func(*clusterv1alpha1.Cluster) []string
	switch r.Key {
	case policyv1alpha1.FieldProvider:
		valuesOf = func(c *clusterv1alpha1.Cluster) []string { return []string{c.Spec.Provider} }
	case policyv1alpha1.FieldRegion:
		valuesOf = func(c *clusterv1alpha1.Cluster) []string { return []string{c.Spec.Region} }
	case policyv1alpha1.FieldZone:
		valuesOf = Zones
	default:
		return invalid("fieldSelector", fmt.Errorf("key %q is not provider, region or zone", r.Key))
	}
	wanted := r.Operator == corev1.NodeSelectorOpIn
	if !wanted && r.Operator != corev1.NodeSelectorOpNotIn {
		return invalid("fieldSelector", fmt.Errorf("operator %q is not In or NotIn", r.Operator))
	}
	listed := sets.New(r.Values...)
	return test{
		passes: func(c *clusterv1alpha1.Cluster) bool { return listed.HasAny(valuesOf(c)...) == wanted },
		whyNot: func(c *clusterv1alpha1.Cluster) string {
			has := strings.Join(valuesOf(c), ",")
			if has == "" {
				has = "none"
			}
			return fmt.Sprintf("fieldSelector wants %s %s (%s), and it has %s",
				r.Key, strings.ToLower(string(r.Operator)), strings.Join(r.Values, ","), has)
		},
	}
}

func invalid(field string, err error) test {
	return test{
		passes: func(*clusterv1alpha1.Cluster) bool { return false },
		whyNot: func(*clusterv1alpha1.Cluster) string { return fmt.Sprintf("%s is invalid: %v", field, err) },
	}
}
