package render

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Input is all that one cluster's copy is made from.
type Input struct {
	Template *unstructured.Unstructured
	Kind     interpreter.Kind
	Cluster  *clusterv1alpha1.Cluster
	// Shares has every cluster's share. A cluster that is not listed gets the template's full replicas.
	Shares []workv1alpha2.TargetCluster
	// Overrides is what Select returned for the template.
	Overrides []policyv1alpha1.Overrider
	// Labels are added to the copy. They carry the state that was preserved from an evicted copy.
	Labels map[string]string
	// Fleet is the fleet's UID, which marks the copy as Skein's.
	Fleet types.UID
	// Work names the Work that will carry the copy.
	Work types.NamespacedName
}

// Output is a member's copy, and how it came to differ from the template.
type Output struct {
	// Object is the copy, with only what the author or an override wrote. It shares no memory with the input.
	Object *unstructured.Unstructured
	// Defaulted is Object with the defaults that the stored template has.
	Defaulted *unstructured.Unstructured
	// Applied lists the policies that had a rule for this cluster, in the order they were applied.
	Applied []Applied
}

// Render makes the copy for in.Cluster. An error concerns that cluster alone, and is safe to show
// to those who may not read the template: it quotes no value of the template or of an override.
func Render(ctx context.Context, in Input) (Output, error) {
	written := authored.Fields(in.Template)
	if written != nil && len(in.Shares) > 0 {
		written.Insert(fieldpath.MakePathOrDie("spec", "replicas")) // A share is no default, even if it is 1.
	}
	out, err := edit(ctx, in, written)
	if err != nil {
		return Output{}, err
	}
	mark(out.Defaulted, in)
	out.Object = &unstructured.Unstructured{Object: authored.Only(out.Defaulted.Object, written, in.Kind.WithDefaults)}
	return out, nil
}

// Overridden returns the template with its share and the overrides for in.Cluster, and nothing else that Render does.
func Overridden(ctx context.Context, in Input) (*unstructured.Unstructured, error) {
	out, err := edit(ctx, in, nil)
	return out.Defaulted, err
}

// edit works on the template with all its defaults, since an override may refer to one. It adds the fields that overrides set to
// written, which may be nil.
func edit(ctx context.Context, in Input, written *fieldpath.Set) (Output, error) {
	obj := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(Portable(in.Template))}
	if err := in.Kind.Prune(ctx, obj); err != nil {
		return Output{}, fmt.Errorf("pruning: %w", err)
	}
	if err := in.Kind.SetReplicas(ctx, obj, in.Cluster.Name, in.Shares); err != nil {
		return Output{}, fmt.Errorf("setting replicas: %w", err)
	}
	out := Output{Defaulted: obj}
	for _, policy := range in.Overrides {
		rules, err := override(obj, policy.GetSpec(), in.Cluster, written)
		if err != nil {
			return Output{}, fmt.Errorf("%s: %w", describe(policy), err)
		}
		if len(rules) > 0 {
			out.Applied = append(out.Applied, Applied{Namespace: policy.GetNamespace(), Name: policy.GetName(), Rules: rules})
		}
	}
	return out, nil
}

func describe(policy policyv1alpha1.Overrider) string {
	if policy.GetNamespace() == "" {
		return "ClusterOverridePolicy " + policy.GetName()
	}
	return "OverridePolicy " + policy.GetNamespace() + "/" + policy.GetName()
}
