package interpret

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/interpreter/custom"
	"github.com/skein-dev/skein/internal/plan/interpreter/operators"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Trial is one operation, and what it is given.
type Trial struct {
	// Operation is matched case-insensitively.
	Operation string
	// An operation that needs only one object uses whichever of Desired and Observed is given.
	Desired, Observed *unstructured.Unstructured
	Replicas          int32
	Items             []workv1alpha2.AggregatedStatusItem
}

// Result has the fields that answer the operation.
type Result struct {
	Replicas     *int32                            `json:"replicas,omitempty"`
	Requirements *workv1alpha2.ReplicaRequirements `json:"replicaRequirements,omitempty"`
	Components   []workv1alpha2.Component          `json:"components,omitempty"`
	Object       *unstructured.Unstructured        `json:"object,omitempty"`
	Status       *runtime.RawExtension             `json:"status,omitempty"`
	Healthy      *bool                             `json:"healthy,omitempty"`
	Reason       string                            `json:"reason,omitempty"`
	Message      string                            `json:"message,omitempty"`
	Dependencies []interpreter.Dependency          `json:"dependencies,omitzero"`
}

// Run answers as a fleet with those customizations and CRDs would.
func (t Trial) Run(ctx context.Context, sources custom.Sources) (r Result, err error) {
	operations := configv1alpha1.Operations()
	i := slices.IndexFunc(operations, func(o configv1alpha1.Operation) bool { return strings.EqualFold(string(o), t.Operation) })
	if i < 0 {
		return r, fmt.Errorf("--operation: %q is not one of %s", t.Operation, operations)
	}
	desired, observed := cmp.Or(t.Desired, t.Observed).DeepCopy(), cmp.Or(t.Observed, t.Desired)
	if desired == nil {
		return r, errors.New("give the object with --desired-file or --observed-file")
	}
	// With no files, the built-in rules are what is asked for. Files that miss the kind are more likely a mistake.
	if len(sources.Definitions)+len(sources.Customizations) > 0 && !operators.Knows(desired.GroupVersionKind().GroupKind()) && !describes(sources, desired.GroupVersionKind()) {
		return r, fmt.Errorf("the files have no customization or CRD for %s %s", desired.GetAPIVersion(), desired.GetKind())
	}
	kind := custom.NewRegistry(sources, custom.Unhurried).For(desired.GroupVersionKind())

	switch operations[i] {
	case configv1alpha1.InterpretReplica, configv1alpha1.InterpretComponent:
		var replicas *interpreter.Replicas
		if replicas, err = kind.Replicas(ctx, desired); replicas != nil {
			r.Requirements, r.Components = replicas.Requirements, replicas.Components
			if r.Components == nil {
				r.Replicas = &replicas.Count
			}
		}
	case configv1alpha1.ReviseReplica:
		if t.Replicas < 1 {
			return r, errors.New("ReviseReplica needs --desired-replica, of at least 1: a member with no share gets no copy")
		}
		r.Object, err = desired, kind.SetReplicas(ctx, desired, "", []workv1alpha2.TargetCluster{{Replicas: t.Replicas}})
	case configv1alpha1.Prune:
		r.Object, err = desired, kind.Prune(ctx, desired)
	case configv1alpha1.Retain:
		if t.Desired == nil || t.Observed == nil {
			return r, errors.New("give Retain both --desired-file and --observed-file")
		}
		r.Object, err = desired, kind.Retain(ctx, desired, observed)
	case configv1alpha1.InterpretStatus:
		r.Status, err = kind.Reflect(ctx, observed)
	case configv1alpha1.AggregateStatus:
		var status map[string]any
		if status, err = kind.Aggregate(ctx, t.aggregation(desired)); status != nil {
			desired.Object["status"] = status
		}
		r.Object = desired
	case configv1alpha1.InterpretHealth:
		var verdict interpreter.Verdict
		verdict, err = kind.Health(ctx, observed)
		r.Healthy, r.Reason, r.Message = &verdict.Healthy, verdict.Reason, verdict.Message
	case configv1alpha1.InterpretDependency:
		r.Dependencies, err = kind.Dependencies(ctx, desired)
		r.Dependencies = append([]interpreter.Dependency{}, r.Dependencies...) // so that none shows as []
	}
	return r, err
}

func describes(sources custom.Sources, kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(sources.Definitions, func(d interpreter.Definition) bool { return d.GroupVersionKind == kind }) ||
		slices.ContainsFunc(sources.Customizations, func(c *configv1alpha1.ResourceInterpreterCustomization) bool {
			return schema.FromAPIVersionAndKind(c.Spec.Target.APIVersion, c.Spec.Target.Kind) == kind
		})
}

// aggregation treats every item as a report on the template's current generation.
func (t Trial) aggregation(template *unstructured.Unstructured) interpreter.Aggregation {
	in := interpreter.Aggregation{Template: template, Mode: interpreter.Summed, Placed: true}
	for _, item := range t.Items {
		in.Reports = append(in.Reports, interpreter.Report{
			Cluster: item.ClusterName, Status: item.Status, Current: true, Applied: item.Applied, AppliedMessage: item.AppliedMessage, Health: item.Health,
		})
	}
	return in
}
