package preview

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubectl/pkg/util/prune"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/manifest"
	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/template"
)

// The labels and annotations of the ApplySet specification.
const (
	partOfLabel          = "applyset.kubernetes.io/part-of"
	kindsAnnotation      = "applyset.kubernetes.io/contains-group-kinds"
	namespacesAnnotation = "applyset.kubernetes.io/additional-namespaces"
)

// Prune has the flags of `kubectl apply --prune`.
type Prune struct {
	// ApplySet names the set's parent as [RESOURCE/]NAME. Without it, Input.Selector says what may be pruned.
	ApplySet string
	// Allowlist has GROUP/VERSION/KIND for each kind that may be pruned, in place of kubectl's own list.
	Allowlist []string
}

// pruner finds the objects that kubectl would prune.
type pruner struct {
	hub    *simulate.Hub
	mapper meta.RESTMapper
	// The candidates have one of these kinds, are in one of these namespaces or in the input's, and match the selector.
	kinds      []*meta.RESTMapping
	namespaces sets.Set[string]
	selector   labels.Selector
	// applySet is the set's ID, or "".
	applySet string
}

func newPruner(ctx context.Context, hub *simulate.Hub, in Input) (*pruner, error) {
	reader, err := hub.DryRun(nil)
	if err != nil {
		return nil, err
	}
	p := &pruner{hub: hub, mapper: reader.RESTMapper(), namespaces: sets.New[string](), selector: in.Selector}
	if in.Prune.ApplySet != "" {
		return p, p.readApplySet(ctx, reader, in)
	}
	allowed, err := prune.ParseResources(p.mapper, in.Prune.Allowlist)
	if err != nil {
		return nil, fmt.Errorf("--prune-allowlist: %w", err)
	}
	namespaced, clusterScoped, err := prune.GetRESTMappings(p.mapper, allowed, false)
	p.kinds = slices.Concat(namespaced, clusterScoped)
	return p, err
}

func (p *pruner) readApplySet(ctx context.Context, reader client.Client, in Input) error {
	resource, name, qualified := strings.Cut(in.Prune.ApplySet, "/")
	if !qualified {
		resource, name = "secrets", resource
	}
	kind, err := p.mapper.KindFor(schema.ParseGroupResource(resource).WithVersion(""))
	if err != nil || name == "" {
		return fmt.Errorf("--applyset: %q is no parent that the fleet could have: give NAME for a Secret, or configmaps/NAME", in.Prune.ApplySet)
	}
	parent := &unstructured.Unstructured{}
	parent.SetGroupVersionKind(kind)
	key := client.ObjectKey{Name: name}
	if namespaced, _ := reader.IsObjectNamespaced(parent); namespaced {
		key.Namespace = in.Namespace
		p.namespaces.Insert(in.Namespace)
	}
	if err := reader.Get(ctx, key, parent); client.IgnoreNotFound(err) != nil { // A new set has nothing to prune.
		return fmt.Errorf("--applyset: %w", err)
	}
	sum := sha256.Sum256([]byte(strings.Join([]string{key.Name, key.Namespace, kind.Kind, kind.Group}, ".")))
	p.applySet = "applyset-" + base64.RawURLEncoding.EncodeToString(sum[:]) + "-v1"
	p.selector = labels.SelectorFromSet(labels.Set{partOfLabel: p.applySet})

	items := func(annotation string) []string {
		return strings.FieldsFunc(parent.GetAnnotations()[annotation], func(r rune) bool { return r == ',' })
	}
	p.namespaces.Insert(items(namespacesAnnotation)...)
	for _, text := range items(kindsAnnotation) {
		mapping, err := p.mapper.RESTMapping(schema.ParseGroupKind(text))
		if err != nil {
			return fmt.Errorf("--applyset: the parent's %s: %w", kindsAnnotation, err)
		}
		p.kinds = append(p.kinds, mapping)
	}
	return nil
}

// enrol returns the objects with the label that kubectl gives the members of an ApplySet.
func (p *pruner) enrol(objects []manifest.Object) []manifest.Object {
	if p.applySet == "" {
		return objects
	}
	objects = slices.Clone(objects)
	for i := range objects {
		objects[i].Unstructured = objects[i].DeepCopy()
		objects[i].SetLabels(labels.Merge(objects[i].GetLabels(), labels.Set{partOfLabel: p.applySet}))
	}
	return objects
}

// find returns the stored objects that would be pruned, in order.
func (p *pruner) find(ctx context.Context, edits []edit) (pruned []*unstructured.Unstructured, err error) {
	seen, namespaces := sets.New[template.Key](), p.namespaces.Clone()
	for _, e := range edits {
		seen.Insert(template.KeyOf(e.applied))
		namespaces.Insert(e.applied.GetNamespace())
	}
	for _, mapping := range p.kinds {
		within := []string{""}
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			within = sets.List(namespaces.Delete(""))
		}
		for _, namespace := range within {
			scope := template.Key{Group: mapping.GroupVersionKind.Group, Kind: mapping.GroupVersionKind.Kind, Namespace: namespace}
			objects, err := p.hub.List(ctx, scope, client.MatchingLabelsSelector{Selector: p.selector})
			if err != nil {
				return nil, fmt.Errorf("looking for what to prune (--prune-allowlist can leave a kind out): %w", err)
			}
			for _, obj := range objects {
				_, applied := obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
				if key := template.KeyOf(obj); (applied || p.applySet != "") && !seen.Has(key) && obj.GetDeletionTimestamp() == nil {
					seen.Insert(key)
					pruned = append(pruned, template.AsWritten(obj))
				}
			}
		}
	}
	slices.SortFunc(pruned, func(a, b *unstructured.Unstructured) int { return template.KeyOf(a).Compare(template.KeyOf(b)) })
	return pruned, nil
}
