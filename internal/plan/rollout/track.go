package rollout

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/render"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Track is one template with its history under the rollout policy that it follows. It is not safe for concurrent use.
type Track struct {
	Policy   fleetv1alpha1.Rollout
	Template *template.Template
	Kind     interpreter.Kind
	// Overrides is what render.Select returns for the template now.
	Overrides []policyv1alpha1.Overrider
	History   History
	// Find returns any snapshot by its name, or nil.
	Find func(namespace, name string) fleetv1alpha1.Snapshot

	// current remembers the answers of Current, since most clusters share a snapshot.
	current map[fleetv1alpha1.Snapshot]bool
}

// Newest returns the template's latest snapshot, or nil. The template must not be sent anywhere until it has a snapshot.
func (t *Track) Newest() fleetv1alpha1.Snapshot {
	return t.History.At(t.Policy.GetStatus().Revision, "")
}

// gone reports whether the newest revision has recorded the template's deletion.
func (t *Track) gone() bool {
	return t.Template.Deleted && !t.History.Has(t.Policy.GetStatus().Revision)
}

// Matches reports whether a revision gives a cluster, or given "" a new one, what it would get with no rollout.
func (t *Track) Matches(ctx context.Context, revision int64, cluster string) (bool, error) {
	if has := t.History.Has(revision); t.gone() || !has {
		return t.gone() && !has, nil
	}
	return t.Current(ctx, t.History.At(revision, cluster))
}

// Edited reports whether the template itself has been edited, made anew or deleted since its newest snapshot.
func (t *Track) Edited(ctx context.Context) (bool, error) {
	newest := t.Newest()
	if t.Template.Deleted || newest.GetSpec().Template.Deleted {
		return t.Template.Deleted != newest.GetSpec().Template.Deleted, nil
	}
	same, err := t.sameTemplate(ctx, newest)
	return !same, err
}

// Current reports whether a snapshot gives the same copies as the template and its overrides do at present, ignoring replicas.
func (t *Track) Current(ctx context.Context, s fleetv1alpha1.Snapshot) (bool, error) {
	if current, known := t.current[s]; known {
		return current, nil
	}
	current, err := t.compare(ctx, s)
	if err != nil {
		return false, err
	}
	if t.current == nil {
		t.current = map[fleetv1alpha1.Snapshot]bool{}
	}
	t.current[s] = current
	return current, nil
}

func (t *Track) compare(ctx context.Context, s fleetv1alpha1.Snapshot) (bool, error) {
	overrides, _ := t.overridesOf(s) // If one is missing the comparison fails, and recording the template again restores it.
	if recorded := s.GetSpec().Template; recorded.Deleted || recorded.Cluster != "" || !slices.EqualFunc(overrides, t.Overrides, SameRules) {
		return false, nil
	}
	return t.sameTemplate(ctx, s)
}

func (t *Track) sameTemplate(ctx context.Context, s fleetv1alpha1.Snapshot) (bool, error) {
	if s.GetSpec().Source.UID != t.Template.GetUID() && t.hasIdentity() {
		return false, nil
	}
	if bytes.Equal(s.GetSpec().Template.Object.Raw, encode(t.Template.Unstructured)) {
		return true, nil
	}
	recorded, err := TemplateIn(s)
	if err != nil {
		return false, err
	}
	return t.alike(ctx, recorded, t.Template.Unstructured)
}

// hasIdentity reports whether making the template anew changes something even if its content is the same, as it does for what runs
// pods or holds data.
func (t *Track) hasIdentity() bool {
	resource := workv1alpha2.ObjectReference{APIVersion: t.Template.GetAPIVersion(), Kind: t.Template.GetKind()}
	return !t.Template.OnHost && (removal.RoleOf(&workv1alpha2.ResourceBindingSpec{Resource: resource}) != removal.Support ||
		removal.IsData(t.Template.Key().GroupKind(), t.Template.GetLabels()))
}

func (t *Track) overridesOf(s fleetv1alpha1.Snapshot) ([]policyv1alpha1.Overrider, error) {
	snapshots, err := OverridesOf(s, t.Find)
	overrides := make([]policyv1alpha1.Overrider, len(snapshots))
	for i, snapshot := range snapshots {
		overrides[i] = OverrideIn(snapshot)
	}
	return overrides, err
}

// SameRules reports whether two override policies do the same to a template that both select.
func SameRules(a, b policyv1alpha1.Overrider) bool {
	x, y := *a.GetSpec(), *b.GetSpec()
	x.ResourceSelectors, y.ResourceSelectors = nil, nil
	return equality.Semantic.DeepEqual(x, y)
}

// alike reports whether two objects are equal apart from their replicas, their defaults, and fields that are not sent to members.
func (t *Track) alike(ctx context.Context, a, b *unstructured.Unstructured) (bool, error) {
	var normalized [2]unstructured.Unstructured
	for i, obj := range []*unstructured.Unstructured{a, b} {
		normalized[i].Object = runtime.DeepCopyJSON(render.Portable(t.withDefaults(obj)))
		if err := errors.Join(t.Kind.Prune(ctx, &normalized[i]), scale(ctx, t.Kind, &normalized[i], 1)); err != nil {
			return false, err
		}
	}
	return reflect.DeepEqual(normalized[0], normalized[1]), nil
}

// withDefaults returns obj with its kind's defaults. It shares no memory with obj.
func (t *Track) withDefaults(obj *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: authored.Completed(obj.Object, t.Kind.WithDefaults)}
}

// ScaleLike sets obj's replicas to those of other, which is another version of the same object.
// It does nothing for a kind without replicas.
func ScaleLike(ctx context.Context, kind interpreter.Kind, obj, other *unstructured.Unstructured) error {
	replicas, err := kind.Replicas(ctx, other)
	if err != nil || replicas == nil {
		return err
	}
	return scale(ctx, kind, obj, replicas.Count)
}

// rescale is scale for an object that may have no replicas, or those already.
func rescale(ctx context.Context, kind interpreter.Kind, obj *unstructured.Unstructured, replicas int32) error {
	own, err := kind.Replicas(ctx, obj)
	if err != nil || own == nil || own.Count == replicas || len(own.Components) > 0 {
		return err
	}
	return scale(ctx, kind, obj, replicas)
}

// scale sets an object's replicas. An object that cannot be scaled, such as an indexed Job, is left alone, so a change of its
// replicas is rolled out like any other edit.
func scale(ctx context.Context, kind interpreter.Kind, obj *unstructured.Unstructured, replicas int32) error {
	err := kind.SetReplicas(ctx, obj, "", []workv1alpha2.TargetCluster{{Replicas: replicas}})
	if errors.Is(err, interpreter.ErrCustomization) || errors.Is(err, pending.Err) {
		return err
	}
	return nil
}
