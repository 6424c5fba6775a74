// Package variable expands ${cluster.name} and its like in the values of overrides.
// It is a separate package, so that admission checks exactly the syntax that rendering expands.
// Its errors never quote the text around a variable, which may be secret.
package variable

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

const labelPrefix = "cluster.labels."

var (
	errUnclosed = errors.New("a variable has no closing }; write $${ for a literal ${")
	errUnknown  = errors.New("unknown variable; use ${cluster.name}, ${cluster.region}, ${cluster.zone}, " +
		"${cluster.provider} or ${cluster.labels.KEY}, or write $${ for a literal ${")
)

var fields = map[string]func(*clusterv1alpha1.Cluster) string{
	"cluster.name":     func(c *clusterv1alpha1.Cluster) string { return c.Name },
	"cluster.region":   func(c *clusterv1alpha1.Cluster) string { return c.Spec.Region },
	"cluster.provider": func(c *clusterv1alpha1.Cluster) string { return c.Spec.Provider },
	"cluster.zone": func(c *clusterv1alpha1.Cluster) string {
		if len(c.Spec.Zones) == 1 {
			return c.Spec.Zones[0]
		}
		return c.Spec.Zone
	},
}

// Check returns an error if text has a variable that is malformed or unknown.
func Check(text string) error {
	_, err := substitute(text, func(string) (string, error) { return "", nil })
	return err
}

// Expand replaces the variables in text with the cluster's values, which are not expanded in turn.
// It is an error if the cluster lacks one.
func Expand(text string, cluster *clusterv1alpha1.Cluster) (string, error) {
	return substitute(text, func(name string) (string, error) {
		if key, isLabel := strings.CutPrefix(name, labelPrefix); isLabel {
			if value, ok := cluster.Labels[key]; ok {
				return value, nil
			}
		} else if value := fields[name](cluster); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("cluster %s has no value for ${%s}; give it one, or leave it out of targetCluster", cluster.Name, name)
	})
}

// Differ reports whether some variable has different values for two clusters.
func Differ(a, b *clusterv1alpha1.Cluster) bool {
	for _, valueOf := range fields {
		if valueOf(a) != valueOf(b) {
			return true
		}
	}
	return !maps.Equal(a.Labels, b.Labels)
}

func substitute(text string, lookUp func(name string) (string, error)) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		if strings.HasSuffix(before, "$") {
			out.WriteByte('{')
			text = after
			continue
		}
		name, rest, closed := strings.Cut(after, "}")
		if !closed {
			return "", errUnclosed
		}
		if !known(name) {
			return "", errUnknown
		}
		value, err := lookUp(name)
		if err != nil {
			return "", err
		}
		out.WriteString(value)
		text = rest
	}
}

func known(name string) bool {
	if key, isLabel := strings.CutPrefix(name, labelPrefix); isLabel {
		return len(validation.IsQualifiedName(key)) == 0
	}
	return fields[name] != nil
}
