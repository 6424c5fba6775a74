package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

const longestValue = 80

// compare describes each field in which two versions of an object differ, apart from what a control plane adds. It shows no values
// of a confidential object.
func compare(ctx context.Context, karmadas, skeins *unstructured.Unstructured) ([]string, error) {
	c := comparison{secret: confidential(template.KeyOf(karmadas))}
	return c.of(ctx, karmadas, skeins)
}

func (c *comparison) of(ctx context.Context, karmadas, skeins *unstructured.Unstructured) ([]string, error) {
	a, err1 := normalize(ctx, karmadas)
	b, err2 := normalize(ctx, skeins)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	c.walk("", a.Object, b.Object)
	return c.fields, nil
}

// normalize returns an object with its defaults, and without the fields that control planes and tools add.
func normalize(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if skeinscheme.Scheme.Recognizes(obj.GroupVersionKind()) {
		typed, err := decode(obj)
		if err != nil {
			return nil, err
		}
		if obj, err = encode(withListDefaults(typed)); err != nil {
			return nil, err
		}
	}
	obj = &unstructured.Unstructured{Object: authored.Completed(obj.Object, builtIn.For(obj.GroupVersionKind()).WithDefaults)}
	bare, err := strip(ctx, obj)
	if err != nil {
		return nil, err
	}
	for field, ignored := range map[string][]string{
		"labels":      {fleetv1alpha1.FleetLabel, corev1.LabelMetadataName},
		"annotations": {corev1.LastAppliedConfigAnnotation, workv1alpha2.ConflictResolutionAnnotation, fleetv1alpha1.MayOverrideAnnotation, fleetv1alpha1.MaySelectAnnotation, interpreter.PullSecretsAnnotation},
	} {
		entries, _, _ := unstructured.NestedStringMap(bare.Object, "metadata", field)
		for _, key := range ignored {
			delete(entries, key)
		}
		if err := unstructured.SetNestedStringMap(bare.Object, entries, "metadata", field); err != nil {
			return nil, err
		}
	}
	return bare, nil
}

// withListDefaults gives a policy the defaults that Karmada stores inside its lists, and Skein does not.
func withListDefaults(obj runtime.Object) runtime.Object {
	var selectors []policyv1alpha1.ResourceSelector
	switch policy := obj.(type) {
	case policyv1alpha1.Propagator:
		spec := policy.GetSpec()
		selectors, spec.PropagateDeps = spec.ResourceSelectors, new(spec.SendsDependencies())
		spec.Placement.SetDefaults()
	case policyv1alpha1.Overrider:
		selectors = policy.GetSpec().ResourceSelectors
	}
	for i := range selectors {
		selectors[i].Namespace = cmp.Or(selectors[i].Namespace, obj.(metav1.Object).GetNamespace())
	}
	return obj
}

type comparison struct {
	secret bool
	fields []string
}

// walk compares two values recursively. It treats null as absent, since Kubernetes versions differ in which they write.
func (c *comparison) walk(path string, a, b any) {
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	listA, isListA := a.([]any)
	listB, isListB := b.([]any)
	switch {
	case isMapA && isMapB:
		for _, key := range sets.List(sets.KeySet(mapA).Union(sets.KeySet(mapB))) {
			c.walk(path+"."+key, mapA[key], mapB[key])
		}
	case isListA && isListB && len(listA) == len(listB):
		for i := range listA {
			c.walk(fmt.Sprintf("%s[%d]", path, i), listA[i], listB[i])
		}
	case !reflect.DeepEqual(a, b):
		c.fields = append(c.fields, fmt.Sprintf("%s: %s in Karmada, %s in Skein", strings.TrimPrefix(path, "."), c.show(a), c.show(b)))
	}
}

func (c *comparison) show(value any) string {
	if value == nil {
		return "absent"
	}
	if c.secret {
		return "***"
	}
	text, _ := json.Marshal(value) // what was decoded from JSON always encodes
	if runes := []rune(string(text)); len(runes) > longestValue {
		return string(runes[:longestValue]) + "..."
	}
	return string(text)
}
