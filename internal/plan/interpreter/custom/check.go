package custom

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// The limits on what a binding can store.
const (
	maxComponents    = 100
	maxComponentName = 32
	maxDependencies  = 500
)

// checked wraps an evaluator to reject answers that could not be stored, that change the object's identity, or that name a
// dependency in another namespace.
func checked(interpret evaluator) evaluator {
	return func(ctx context.Context, r request) (*answer, error) {
		a, err := interpret(ctx, r)
		if err != nil {
			return nil, err
		}
		return a, a.check(r)
	}
}

func (a *answer) check(r request) error {
	switch r.Operation {
	case configv1alpha1.InterpretReplica:
		if a.Replicas == nil || *a.Replicas < 0 {
			return errors.New("it must return a number of replicas, zero or more")
		}
	case configv1alpha1.InterpretComponent:
		return checkComponents(a.Components)
	case configv1alpha1.InterpretHealth:
		if a.Healthy == nil {
			return errors.New("it must return true or false")
		}
	case configv1alpha1.InterpretStatus:
		if a.RawStatus != nil && json.Unmarshal(a.RawStatus.Raw, &struct{}{}) != nil {
			return errors.New("the status that it returns must be an object")
		}
	case configv1alpha1.InterpretDependency:
		return checkDependencies(a.Dependencies, r.Namespace)
	default:
		return checkObject(a.object, r)
	}
	return nil
}

func checkObject(text []byte, r request) error {
	var obj metav1.PartialObjectMetadata
	if err := utiljson.Unmarshal(text, &obj); err != nil {
		return fmt.Errorf("it must return the object: %w", err)
	}
	if obj.GroupVersionKind() != schema.GroupVersionKind(r.Kind) || obj.Namespace != r.Namespace || obj.Name != r.Name {
		return errors.New("it must return the object, with the same apiVersion, kind, namespace and name")
	}
	return nil
}

func checkComponents(components []workv1alpha2.Component) error {
	if len(components) > maxComponents {
		return fmt.Errorf("it returned %d components, and may return at most %d", len(components), maxComponents)
	}
	names := sets.New[string]()
	for i, c := range components {
		if c.Name == "" || utf8.RuneCountInString(c.Name) > maxComponentName || names.Has(c.Name) || c.Replicas < 0 {
			return fmt.Errorf("component %d needs a name of its own, of at most %d characters, and zero or more replicas", i+1, maxComponentName)
		}
		names.Insert(c.Name)
	}
	return nil
}

func checkDependencies(dependencies []configv1alpha1.DependentObjectReference, namespace string) error {
	if len(dependencies) > maxDependencies {
		return fmt.Errorf("it returned %d dependencies, and may return at most %d: use a labelSelector", len(dependencies), maxDependencies)
	}
	for i, d := range dependencies {
		_, versionErr := schema.ParseGroupVersion(d.APIVersion)
		_, selectorErr := metav1.LabelSelectorAsSelector(d.LabelSelector)
		var err error
		names := d.Kind + d.Namespace + d.Name
		switch {
		case d.APIVersion == "" || versionErr != nil || d.Kind == "":
			err = errors.New("it needs an apiVersion and a kind")
		case d.Name == "" && d.LabelSelector == nil:
			err = errors.New("it needs a name or a labelSelector")
		case strings.Contains(names, "/") || strings.ContainsFunc(d.APIVersion+names, unicode.IsSpace):
			err = errors.New("its names may contain no space or slash")
		case namespace != "" && d.Namespace != "" && d.Namespace != namespace:
			// Otherwise whoever writes the template could have another namespace's Secrets sent to a cluster.
			err = errors.New("it must be in the template's namespace")
		case d.Name == "":
			err = selectorErr
		}
		if err != nil {
			return fmt.Errorf("dependency %d: %w", i+1, err)
		}
	}
	return nil
}
