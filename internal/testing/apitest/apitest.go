// Package apitest reads API objects from YAML as the server does, and compares validation errors.
// Only tests import it.
package apitest

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Parse decodes the fields of a YAML mapping, given without its braces. An unknown field fails the test.
func Parse[T any](t *testing.T, fields string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), value); err != nil {
		t.Fatal(err)
	}
	return value
}

// Default sets an object's defaults, and returns it.
func Default[T runtime.Object](t *testing.T, obj T) T {
	t.Helper()
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(autoscalingv1alpha1.AddToScheme, fleetv1alpha1.AddToScheme, policyv1alpha1.AddToScheme, workv1alpha2.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	scheme.Default(obj)
	return obj
}

// WantErrors fails the test unless there is an error at each of the paths, in order, and no other.
func WantErrors(t *testing.T, errs field.ErrorList, paths ...string) {
	t.Helper()
	var got []string
	for _, err := range errs {
		got = append(got, err.Field)
	}
	if !slices.Equal(got, paths) {
		t.Errorf("got %v, want errors at %v", errs, paths)
	}
}
