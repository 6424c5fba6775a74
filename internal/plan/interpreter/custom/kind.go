package custom

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// customized is a Kind of which some operations are replaced.
type customized struct {
	interpreter.Kind
	// evaluators has one entry for each replaced operation. Only InterpretDependency can have several.
	evaluators map[configv1alpha1.Operation][]*guardedEvaluator
	// statusless marks a CRD without a status subresource.
	statusless bool
	retention  string
}

func (k customized) replaces(operation configv1alpha1.Operation) bool {
	return k.evaluators[operation] != nil
}

// ask adds obj to the request, and sends the request to the operation's evaluator.
func (k customized) ask(ctx context.Context, r request, obj *unstructured.Unstructured) (*answer, error) {
	return k.evaluators[r.Operation][0].ask(ctx, about(r, obj))
}

func about(r request, obj *unstructured.Unstructured) request {
	r.Kind, r.Namespace, r.Name, r.Object = metav1.GroupVersionKind(obj.GroupVersionKind()), obj.GetNamespace(), obj.GetName(), raw(obj)
	return r
}

// raw encodes obj as JSON, so that a background call can keep reading it after the caller has returned.
func raw(obj *unstructured.Unstructured) runtime.RawExtension {
	text, _ := json.Marshal(obj.Object) // what was decoded from JSON always encodes
	return runtime.RawExtension{Raw: text}
}

// edit replaces obj with what the operation makes of it. After an error obj is as it was.
func (k customized) edit(ctx context.Context, r request, obj *unstructured.Unstructured) error {
	a, err := k.ask(ctx, r, obj)
	if err != nil {
		return err
	}
	var edited unstructured.Unstructured
	if err := utiljson.Unmarshal(a.object, &edited.Object); err != nil {
		return err
	}
	// Rendering needs the labels and annotations maps to exist, and a copy must keep the keys that mark it as Skein's.
	edited.SetLabels(restore(edited.GetLabels(), obj.GetLabels(), fleetv1alpha1.FleetLabel, workv1alpha2.ManagedLabel))
	edited.SetAnnotations(restore(edited.GetAnnotations(), obj.GetAnnotations(),
		workv1alpha2.WorkNameAnnotation, workv1alpha2.WorkNamespaceAnnotation, workv1alpha2.TemplateUIDAnnotation))
	edited.SetManagedFields(nil)
	obj.Object = edited.Object
	return nil
}

func restore(entries, before map[string]string, keys ...string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	for _, key := range keys {
		if value, had := before[key]; had {
			entries[key] = value
		}
	}
	return entries
}

func (k customized) Replicas(ctx context.Context, template *unstructured.Unstructured) (*interpreter.Replicas, error) {
	if k.replaces(configv1alpha1.InterpretComponent) && !k.replaces(configv1alpha1.InterpretReplica) {
		a, err := k.ask(ctx, request{Operation: configv1alpha1.InterpretComponent}, template)
		if err != nil {
			return nil, err
		}
		if len(a.Components) > 0 {
			return &interpreter.Replicas{Components: a.DeepCopy().Components}, nil
		}
		if own, err := k.Kind.Replicas(ctx, template); err != nil || own == nil || len(own.Components) == 0 {
			return own, err
		}
		return nil, nil // The answer replaces the built-in components, even if it has none.
	}
	if !k.replaces(configv1alpha1.InterpretReplica) {
		return k.Kind.Replicas(ctx, template)
	}
	a, err := k.ask(ctx, request{Operation: configv1alpha1.InterpretReplica}, template)
	if err != nil {
		return nil, err
	}
	return &interpreter.Replicas{Count: *a.Replicas, Requirements: a.ReplicaRequirements.DeepCopy()}, nil
}

// Prune runs the custom operation in addition to the built-in rules, which drop the fields that a member would refuse.
func (k customized) Prune(ctx context.Context, obj *unstructured.Unstructured) error {
	if err := k.Kind.Prune(ctx, obj); err != nil || !k.replaces(configv1alpha1.Prune) {
		return err
	}
	return k.edit(ctx, request{Operation: configv1alpha1.Prune}, obj)
}

func (k customized) SetReplicas(ctx context.Context, obj *unstructured.Unstructured, cluster string, shares []workv1alpha2.TargetCluster) error {
	i := slices.IndexFunc(shares, func(share workv1alpha2.TargetCluster) bool { return share.Name == cluster })
	switch {
	case i < 0 || shares[i].Replicas == 0: // a zero share means that the template is not divided
		return nil
	case k.replaces(configv1alpha1.ReviseReplica):
		return k.edit(ctx, request{Operation: configv1alpha1.ReviseReplica, Replicas: &shares[i].Replicas}, obj)
	}
	if own, err := k.Kind.Replicas(ctx, obj); err == nil && (own == nil || len(own.Components) > 0) && len(shares) > 1 {
		return fmt.Errorf("%w: %s has replicas to divide, and no way to set them: add a replicaRevision script, or ReviseReplica to the webhook",
			interpreter.ErrCustomization, obj.GetKind())
	}
	return k.Kind.SetReplicas(ctx, obj, cluster, shares)
}

func (k customized) Retain(ctx context.Context, desired, live *unstructured.Unstructured) error {
	if !k.replaces(configv1alpha1.Retain) {
		return k.Kind.Retain(ctx, desired, live)
	}
	return k.edit(ctx, request{Operation: configv1alpha1.Retain, ObservedObject: new(raw(live))}, desired)
}

func (k customized) Scripted() bool {
	return k.replaces(configv1alpha1.InterpretReplica) || k.replaces(configv1alpha1.InterpretComponent) || k.replaces(configv1alpha1.InterpretDependency)
}

func (k customized) Customized() bool { return len(k.evaluators) > 0 }

func (k customized) Retention() string { return k.retention }

func (k customized) Reflect(ctx context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error) {
	if !k.replaces(configv1alpha1.InterpretStatus) {
		return k.Kind.Reflect(ctx, live)
	}
	a, err := k.ask(ctx, request{Operation: configv1alpha1.InterpretStatus}, live)
	if err != nil {
		return nil, err
	}
	return a.RawStatus.DeepCopy(), nil
}

func (k customized) Health(ctx context.Context, live *unstructured.Unstructured) (interpreter.Verdict, error) {
	if !k.replaces(configv1alpha1.InterpretHealth) {
		return k.Kind.Health(ctx, live)
	}
	a, err := k.ask(ctx, request{Operation: configv1alpha1.InterpretHealth}, live)
	switch {
	case err != nil:
		return interpreter.Verdict{}, err
	case *a.Healthy:
		return interpreter.Healthy, nil
	}
	// A script gives no reason, but the rules that it replaces may find one.
	if own, err := k.Kind.Health(ctx, live); err == nil && !own.Healthy {
		return own, nil
	}
	return interpreter.Progressing("its health customization says that it is not healthy"), nil
}

// RunFailed leaves it to a health customization to say which copies are moved.
func (k customized) RunFailed(status *runtime.RawExtension) bool {
	return !k.replaces(configv1alpha1.InterpretHealth) && k.Kind.RunFailed(status)
}

func (k customized) Aggregate(ctx context.Context, in interpreter.Aggregation) (map[string]any, error) {
	if !k.replaces(configv1alpha1.AggregateStatus) || k.statusless {
		return k.Kind.Aggregate(ctx, in)
	}
	r := request{Operation: configv1alpha1.AggregateStatus}
	for _, report := range in.Reports {
		r.AggregatedStatus = append(r.AggregatedStatus, workv1alpha2.AggregatedStatusItem{
			ClusterName: report.Cluster, Status: report.Status, Applied: report.Applied, AppliedMessage: report.AppliedMessage, Health: report.Health,
		})
	}
	template := &unstructured.Unstructured{Object: maps.Clone(in.Template.Object)}
	var status map[string]any
	if k.CRD() != "" && interpreter.Waiting(template) {
		// A script that only sets its own fields would leave the template waiting for ever.
		delete(template.Object, "status")
		status = map[string]any{}
	}
	if err := k.edit(ctx, r, template); err != nil {
		return nil, err
	}
	if written, ok := template.Object["status"].(map[string]any); ok {
		status = written
	}
	return status, nil
}

func (k customized) Dependencies(ctx context.Context, template *unstructured.Unstructured) ([]interpreter.Dependency, error) {
	if !k.replaces(configv1alpha1.InterpretDependency) {
		return k.Kind.Dependencies(ctx, template)
	}
	var all []interpreter.Dependency
	for _, g := range k.evaluators[configv1alpha1.InterpretDependency] {
		a, err := g.ask(ctx, about(request{Operation: configv1alpha1.InterpretDependency}, template))
		if err != nil {
			return nil, err
		}
		for _, ref := range a.Dependencies {
			d := interpreter.Dependency{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: cmp.Or(ref.Namespace, template.GetNamespace()), Name: ref.Name}
			if d.Name == "" {
				selector, err := metav1.LabelSelectorAsSelector(ref.LabelSelector)
				if err != nil {
					return nil, err
				}
				d.Selector = selector.String()
			}
			all = append(all, d)
		}
	}
	slices.SortFunc(all, func(a, b interpreter.Dependency) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Selector, b.Selector),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.APIVersion, b.APIVersion))
	})
	return slices.Compact(all), nil
}
