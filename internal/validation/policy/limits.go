// Package policy says what is wrong with a policy whose defaults are set, and what deserves a warning.
// It looks at one object at a time, and imports no client.
package policy

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/validation/check"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Limits on a policy. Every template that a policy selects pays for its size.
const (
	// MaxSpecBytes is the largest spec, as JSON.
	MaxSpecBytes = 512 << 10
	// MaxResourceSelectors is the most resourceSelectors.
	MaxResourceSelectors = 1000
	// MaxExclusions is the most entries in the exclude of one selector.
	MaxExclusions = 100
	// MaxOverrideRules is the most overrideRules.
	MaxOverrideRules = 2000
	// MaxAffinityGroups is the most clusterAffinities, and the most overflowAffinities in one of them.
	MaxAffinityGroups = 100
	// MaxClusterRules is the most entries in staticWeightList, and in replicaLimits.
	MaxClusterRules = 2000
	// MaxSpreadConstraints is the most spreadConstraints.
	MaxSpreadConstraints = 16
)

var specPath = field.NewPath("spec")

func validateSize[Spec policyv1alpha1.PropagationSpec | policyv1alpha1.OverrideSpec | fleetv1alpha1.RolloutSpec](spec *Spec) field.ErrorList {
	data, err := json.Marshal(spec)
	if err != nil {
		return field.ErrorList{field.InternalError(specPath, err)}
	}
	if len(data) > MaxSpecBytes {
		return field.ErrorList{field.Invalid(specPath, field.OmitValueType{},
			fmt.Sprintf("is %d bytes as JSON, and may be at most %d: split the policy into several", len(data), MaxSpecBytes))}
	}
	return check.Nesting(specPath, data, check.MaxNesting)
}

// validateList checks every item of a list, unless there are too many to look at.
func validateList[T any](path *field.Path, items []T, most int, validate func(*field.Path, *T) field.ErrorList) field.ErrorList {
	if len(items) > most {
		return field.ErrorList{field.TooMany(path, len(items), most)}
	}
	return check.Each(path, items, validate)
}
