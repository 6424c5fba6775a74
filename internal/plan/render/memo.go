package render

import (
	"context"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/plan/affinity"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// A Memo renders one template, with one list of overrides, for many clusters. Those that get a whole copy under the same rules share
// one rendering. It is not safe for concurrent use.
type Memo map[string]Output

// Render is like the function of that name, but the Output must not be changed, and is valid only until the next call.
func (m Memo) Render(ctx context.Context, in Input) (Output, error) {
	if len(in.Shares) > 0 || len(in.Labels) > 0 || slices.ContainsFunc(in.Overrides, expands) {
		return Render(ctx, in)
	}
	var matched []byte
	for _, policy := range in.Overrides {
		for _, rule := range rulesOf(policy.GetSpec()) {
			matched = strconv.AppendBool(matched, affinity.New(rule.TargetCluster).Matches(in.Cluster))
		}
	}
	out, known := m[string(matched)]
	if !known {
		var err error
		if out, err = Render(ctx, in); err != nil {
			return out, err
		}
		m[string(matched)] = out
	}
	metadataMap(out.Object, "annotations")[workv1alpha2.WorkNamespaceAnnotation] = in.Work.Namespace
	metadataMap(out.Defaulted, "annotations")[workv1alpha2.WorkNamespaceAnnotation] = in.Work.Namespace
	return out, nil
}

func expands(policy policyv1alpha1.Overrider) bool {
	return ptr.Deref(policy.GetSpec().ExpandVariables, false)
}
