package interpreter

import (
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	admissionregistrationv1 "k8s.io/kubernetes/pkg/apis/admissionregistration/v1"
	appsv1 "k8s.io/kubernetes/pkg/apis/apps/v1"
	autoscalingv2 "k8s.io/kubernetes/pkg/apis/autoscaling/v2"
	batchv1 "k8s.io/kubernetes/pkg/apis/batch/v1"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	discoveryv1 "k8s.io/kubernetes/pkg/apis/discovery/v1"
	flowcontrolv1 "k8s.io/kubernetes/pkg/apis/flowcontrol/v1"
	networkingv1 "k8s.io/kubernetes/pkg/apis/networking/v1"
	rbacv1 "k8s.io/kubernetes/pkg/apis/rbac/v1"
	resourcev1 "k8s.io/kubernetes/pkg/apis/resource/v1"
	schedulingv1 "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	storagev1 "k8s.io/kubernetes/pkg/apis/storage/v1"
	"k8s.io/kubernetes/pkg/features"
)

// EnableAllFields turns on, for the whole process, the feature gates that add fields. The fleet then stores such a field, and each
// member decides for itself whether to refuse or drop it. Some defaults depend on these gates.
var EnableAllFields = sync.OnceValue(func() error {
	gates := map[string]bool{}
	for _, gate := range []featuregate.Feature{
		features.AtomicWriteVolumeUserFields,
		features.ContainerStopSignals,
		features.CrossNamespaceVolumeDataSource,
		features.DRADerivedAttributes,
		features.EmptyDirVolumeMode,
		features.EvictionRequestAPI,
		features.GenericWorkload,
		features.GRPCContainerProbeTLS,
		features.H2CContainerProbe,
		features.MutablePVNodeAffinity,
		features.StatefulSetRecreateStrategy,
		features.TaintTolerationComparisonOperators,
		features.UserNamespacesHostNetworkSupport,
		features.VolumeBindMountOptions,
		features.WorkloadWithJob,
	} {
		gates[string(gate)] = true
	}
	return utilfeature.DefaultMutableFeatureGate.SetFromMap(gates)
})

// builtInDefaults has those of the fleet's built-in groups that have defaults.
var builtInDefaults = sync.OnceValues(func() (*runtime.Scheme, error) {
	scheme, groups := runtime.NewScheme(), runtime.NewSchemeBuilder(
		admissionregistrationv1.AddToScheme, apiextensionsv1.AddToScheme, apiregistrationv1.AddToScheme, appsv1.AddToScheme,
		autoscalingv2.AddToScheme, batchv1.AddToScheme, corev1.AddToScheme, discoveryv1.AddToScheme, flowcontrolv1.AddToScheme,
		networkingv1.AddToScheme, rbacv1.AddToScheme, resourcev1.AddToScheme, schedulingv1.AddToScheme, storagev1.AddToScheme,
	)
	if err := EnableAllFields(); err != nil {
		return nil, err
	}
	return scheme, groups.AddToScheme(scheme)
})

// WithDefaults passes a built-in kind through its Go type, so the result lacks the fields that this type does not have.
func (defaultKind) WithDefaults(obj map[string]any) (map[string]any, error) {
	scheme, err := builtInDefaults()
	if err != nil {
		return nil, err
	}
	kind := (&unstructured.Unstructured{Object: obj}).GroupVersionKind()
	if !scheme.Recognizes(kind) {
		return obj, nil
	}
	typed, err := scheme.New(kind)
	if err == nil {
		err = CheckQuantities(obj, false)
	}
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj, typed)
	}
	if err != nil {
		return nil, err
	}
	scheme.Default(typed)
	return runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
}

// WithDefaults implements Kind.
func (d Definition) WithDefaults(obj map[string]any) (map[string]any, error) {
	if d.defaults != nil {
		obj = runtime.DeepCopyJSON(obj)
		defaulting.Default(obj, d.defaults)
	}
	return obj, nil
}

// defaultsIn returns the parts of a schema that lead to a default, or nil if it has none.
func defaultsIn(s *apiextensionsv1.JSONSchemaProps) *structuralschema.Structural {
	if s == nil {
		return nil
	}
	part := &structuralschema.Structural{Generic: structuralschema.Generic{Nullable: s.Nullable}}
	if s.Default != nil {
		_ = utiljson.Unmarshal(s.Default.Raw, &part.Default.Object) // A server has decoded it before.
	}
	for name, property := range s.Properties {
		if below := defaultsIn(&property); below != nil {
			if part.Properties == nil {
				part.Properties = map[string]structuralschema.Structural{}
			}
			part.Properties[name] = *below
		}
	}
	if s.Items != nil {
		part.Items = defaultsIn(s.Items.Schema)
	}
	if s.AdditionalProperties != nil {
		if below := defaultsIn(s.AdditionalProperties.Schema); below != nil {
			part.AdditionalProperties = &structuralschema.StructuralOrBool{Structural: below}
		}
	}
	if part.Default.Object == nil && part.Properties == nil && part.Items == nil && part.AdditionalProperties == nil {
		return nil
	}
	return part
}
