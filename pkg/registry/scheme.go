package registry

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	appsv1alpha1 "github.com/skein-dev/skein/pkg/apis/apps/v1alpha1"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	remedyv1alpha1 "github.com/skein-dev/skein/pkg/apis/remedy/v1alpha1"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// NewScheme returns a scheme with all that a server of Skein's groups needs.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		appsv1alpha1.AddToScheme,
		autoscalingv1alpha1.AddToScheme,
		clusterv1alpha1.AddToScheme,
		configv1alpha1.AddToScheme,
		fleetv1alpha1.AddToScheme,
		networkingv1alpha1.AddToScheme,
		policyv1alpha1.AddToScheme,
		remedyv1alpha1.AddToScheme,
		searchv1alpha1.AddToScheme,
		workv1alpha1.AddToScheme,
		workv1alpha2.AddToScheme,
	)
	utilruntime.Must(builder.AddToScheme(scheme))
	utilruntime.Must(scheme.SetVersionPriority(workv1alpha2.SchemeGroupVersion, workv1alpha1.SchemeGroupVersion))

	// The generic server works on an internal version of each kind. Here that is the stored version's own type.
	internal := func(group string, kinds ...runtime.Object) {
		scheme.AddKnownTypes(schema.GroupVersion{Group: group, Version: runtime.APIVersionInternal}, kinds...)
	}
	internal(appsv1alpha1.GroupName, &appsv1alpha1.WorkloadRebalancer{}, &appsv1alpha1.WorkloadRebalancerList{})
	internal(autoscalingv1alpha1.GroupName,
		&autoscalingv1alpha1.FederatedHPA{}, &autoscalingv1alpha1.FederatedHPAList{},
		&autoscalingv1alpha1.CronFederatedHPA{}, &autoscalingv1alpha1.CronFederatedHPAList{},
	)
	internal(clusterv1alpha1.GroupName, &clusterv1alpha1.Cluster{}, &clusterv1alpha1.ClusterList{})
	internal(configv1alpha1.GroupName,
		&configv1alpha1.ResourceInterpreterCustomization{}, &configv1alpha1.ResourceInterpreterCustomizationList{},
		&configv1alpha1.ResourceInterpreterWebhookConfiguration{}, &configv1alpha1.ResourceInterpreterWebhookConfigurationList{},
	)
	internal(fleetv1alpha1.GroupName,
		&fleetv1alpha1.Fleet{}, &fleetv1alpha1.FleetList{},
		&fleetv1alpha1.Tenant{}, &fleetv1alpha1.TenantList{},
		&fleetv1alpha1.RolloutPolicy{}, &fleetv1alpha1.RolloutPolicyList{},
		&fleetv1alpha1.ClusterRolloutPolicy{}, &fleetv1alpha1.ClusterRolloutPolicyList{},
		&fleetv1alpha1.RolloutSnapshot{}, &fleetv1alpha1.RolloutSnapshotList{},
		&fleetv1alpha1.ClusterRolloutSnapshot{}, &fleetv1alpha1.ClusterRolloutSnapshotList{},
	)
	internal(networkingv1alpha1.GroupName,
		&networkingv1alpha1.MultiClusterIngress{}, &networkingv1alpha1.MultiClusterIngressList{},
		&networkingv1alpha1.MultiClusterService{}, &networkingv1alpha1.MultiClusterServiceList{},
	)
	internal(policyv1alpha1.GroupName,
		&policyv1alpha1.FederatedResourceQuota{}, &policyv1alpha1.FederatedResourceQuotaList{},
		&policyv1alpha1.PropagationPolicy{}, &policyv1alpha1.PropagationPolicyList{},
		&policyv1alpha1.ClusterPropagationPolicy{}, &policyv1alpha1.ClusterPropagationPolicyList{},
		&policyv1alpha1.OverridePolicy{}, &policyv1alpha1.OverridePolicyList{},
		&policyv1alpha1.ClusterOverridePolicy{}, &policyv1alpha1.ClusterOverridePolicyList{},
		&policyv1alpha1.ClusterTaintPolicy{}, &policyv1alpha1.ClusterTaintPolicyList{},
	)
	internal(remedyv1alpha1.GroupName, &remedyv1alpha1.Remedy{}, &remedyv1alpha1.RemedyList{})
	internal(searchv1alpha1.GroupName, &searchv1alpha1.ResourceRegistry{}, &searchv1alpha1.ResourceRegistryList{})
	internal(workv1alpha1.GroupName,
		&workv1alpha1.Work{}, &workv1alpha1.WorkList{},
		&workv1alpha2.ResourceBinding{}, &workv1alpha2.ResourceBindingList{},
		&workv1alpha2.ClusterResourceBinding{}, &workv1alpha2.ClusterResourceBindingList{},
	)

	// Options, errors and discovery documents belong to no group.
	unversioned := schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, unversioned)
	scheme.AddUnversionedTypes(unversioned,
		&metav1.Status{}, &metav1.APIVersions{}, &metav1.APIGroupList{}, &metav1.APIGroup{}, &metav1.APIResourceList{})
	return scheme
}

// withoutProtobuf keeps clients that prefer protobuf, such as the namespace controller, from being promised
// an encoding that Skein's types lack.
type withoutProtobuf struct {
	runtime.NegotiatedSerializer
}

func (s withoutProtobuf) SupportedMediaTypes() []runtime.SerializerInfo {
	return slices.DeleteFunc(slices.Clone(s.NegotiatedSerializer.SupportedMediaTypes()),
		func(info runtime.SerializerInfo) bool { return info.MediaType == runtime.ContentTypeProtobuf })
}
