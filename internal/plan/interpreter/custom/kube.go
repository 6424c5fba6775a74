package custom

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/interpreter/script"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// modules returns the library `kube`, for a call about an object in namespace.
func modules(namespace string) script.Modules {
	return script.Modules{"kube": {
		"accuratePodRequirements": func(args []any) (any, error) {
			var pod corev1.PodTemplateSpec
			if err := readArguments(args, &pod); err != nil {
				return nil, err
			}
			needs := cmp.Or(interpreter.PodRequirements(&pod.Spec, namespace), &workv1alpha2.ReplicaRequirements{})
			return plain(needs)
		},
		"getPodDependencies": func(args []any) (any, error) {
			var pod corev1.PodTemplateSpec
			var in string
			if err := readArguments(args, &pod, &in); err != nil {
				return nil, err
			}
			refs := []configv1alpha1.DependentObjectReference{}
			for _, d := range interpreter.PodDependencies(&pod.Spec, cmp.Or(in, namespace)) {
				refs = append(refs, configv1alpha1.DependentObjectReference{APIVersion: d.APIVersion, Kind: d.Kind, Namespace: d.Namespace, Name: d.Name})
			}
			return plain(refs)
		},
		"resourceAdd": func(args []any) (any, error) {
			total, err := sum(args)
			return total.String(), err
		},
		"getResourceQuantity": func(args []any) (any, error) {
			quantity, err := sum(args[:min(1, len(args))])
			// A whole number of thousandths divides to the nearest float, which AsApproximateFloat64 can miss.
			if approximate := quantity.AsApproximateFloat64(); approximate > float64(resource.MaxMilliValue) {
				return approximate, err
			}
			return float64(quantity.MilliValue()) / 1000, err
		},
	}}
}

// readArguments decodes args into the given pointers. It leaves a target unchanged if the script omitted that argument.
func readArguments(args []any, into ...any) error {
	for i := range min(len(args), len(into)) {
		if err := convert(args[i], into[i]); err != nil {
			return err
		}
	}
	return nil
}

func plain(typed any) (value any, err error) {
	err = convert(typed, &value)
	return value, err
}

// sum adds quantities, given as strings or numbers. Nil and "" count as zero.
func sum(args []any) (total resource.Quantity, err error) {
	for _, arg := range args {
		if arg == nil || arg == "" {
			continue
		}
		var quantity resource.Quantity
		if err := convert(arg, &quantity); err != nil {
			return total, err
		}
		total.Add(quantity)
	}
	return total, nil
}
