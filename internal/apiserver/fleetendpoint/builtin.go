package fleetendpoint

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apiserver/pkg/registry/generic"
	genericapiserver "k8s.io/apiserver/pkg/server"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/client-go/kubernetes"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	apiservicerest "k8s.io/kube-aggregator/pkg/registry/apiservice/rest"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/capabilities"
	admissionregistrationrest "k8s.io/kubernetes/pkg/registry/admissionregistration/rest"
	appsrest "k8s.io/kubernetes/pkg/registry/apps/rest"
	authenticationrest "k8s.io/kubernetes/pkg/registry/authentication/rest"
	authorizationrest "k8s.io/kubernetes/pkg/registry/authorization/rest"
	autoscalingrest "k8s.io/kubernetes/pkg/registry/autoscaling/rest"
	batchrest "k8s.io/kubernetes/pkg/registry/batch/rest"
	certificatesrest "k8s.io/kubernetes/pkg/registry/certificates/rest"
	coordinationrest "k8s.io/kubernetes/pkg/registry/coordination/rest"
	discoveryrest "k8s.io/kubernetes/pkg/registry/discovery/rest"
	eventsrest "k8s.io/kubernetes/pkg/registry/events/rest"
	flowcontrolrest "k8s.io/kubernetes/pkg/registry/flowcontrol/rest"
	networkingrest "k8s.io/kubernetes/pkg/registry/networking/rest"
	noderest "k8s.io/kubernetes/pkg/registry/node/rest"
	policyrest "k8s.io/kubernetes/pkg/registry/policy/rest"
	resourcerest "k8s.io/kubernetes/pkg/registry/resource/rest"
	schedulingrest "k8s.io/kubernetes/pkg/registry/scheduling/rest"
	storagerest "k8s.io/kubernetes/pkg/registry/storage/rest"

	"github.com/skein-dev/skein/internal/plan/interpreter"
)

const eventTTL = time.Hour

// provider builds the stores of one API group.
type provider interface {
	NewRESTStorage(serverstorage.APIResourceConfigSource, generic.RESTOptionsGetter) (genericapiserver.APIGroupInfo, error)
}

// builtin is one of Kubernetes' groups, as far as the fleet serves it.
type builtin struct {
	group    string
	provider provider
	// resources are what people put in manifests. Nothing that acts or that only a cluster writes is among them.
	resources []string
}

// builtins starts with the core group. Where two groups have a resource of one name, kubectl takes the earlier.
func (c Config) builtins(loopback kubernetes.Interface) []builtin {
	return []builtin{
		{"", coreProvider{}, []string{"configmaps", "events", "namespaces", "resourcequotas", "secrets", "serviceaccounts"}},
		{"apps", appsrest.StorageProvider{}, []string{"controllerrevisions", "daemonsets", "deployments", "replicasets", "statefulsets"}},
		{"events.k8s.io", eventsrest.RESTStorageProvider{TTL: eventTTL}, []string{"events"}},
		{"authentication.k8s.io", authenticationrest.RESTStorageProvider{}, []string{"selfsubjectreviews"}},
		{
			"authorization.k8s.io",
			authorizationrest.RESTStorageProvider{Authorizer: c.Authorizer, RuleResolver: newRuleLister(c.Host.RbacV1(), loopback.Discovery())},
			[]string{"selfsubjectaccessreviews", "selfsubjectrulesreviews"},
		},
		{"autoscaling", autoscalingrest.RESTStorageProvider{}, []string{"horizontalpodautoscalers"}},
		{"batch", batchrest.RESTStorageProvider{}, []string{"cronjobs", "jobs"}},
		{"certificates.k8s.io", certificatesrest.RESTStorageProvider{Authorizer: c.Authorizer}, []string{"clustertrustbundles"}},
		{"networking.k8s.io", networkingrest.RESTStorageProvider{}, []string{"ingressclasses", "ingresses", "networkpolicies"}},
		{"policy", policyrest.RESTStorageProvider{}, []string{"poddisruptionbudgets"}},
		{"rbac.authorization.k8s.io", rbacProvider{c.Authorizer}, nil},
		{"storage.k8s.io", storagerest.RESTStorageProvider{}, []string{"csidrivers", "storageclasses", "volumeattributesclasses"}},
		{
			"admissionregistration.k8s.io",
			admissionregistrationrest.RESTStorageProvider{Authorizer: c.Authorizer, DiscoveryClient: loopback.Discovery()},
			[]string{
				"mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "mutatingwebhookconfigurations",
				"validatingadmissionpolicies", "validatingadmissionpolicybindings", "validatingwebhookconfigurations",
			},
		},
		{"scheduling.k8s.io", schedulingrest.RESTStorageProvider{}, []string{"priorityclasses"}},
		{"coordination.k8s.io", coordinationrest.RESTStorageProvider{}, []string{"leases"}},
		{"node.k8s.io", noderest.RESTStorageProvider{}, []string{"runtimeclasses"}},
		{"discovery.k8s.io", discoveryrest.StorageProvider{}, []string{"endpointslices"}},
		{
			"resource.k8s.io",
			resourcerest.RESTStorageProvider{Authorizer: c.Authorizer, NamespaceClient: loopback.CoreV1().Namespaces()},
			[]string{"deviceclasses", "resourceclaims", "resourceclaimtemplates"},
		},
		{"flowcontrol.apiserver.k8s.io", flowcontrolrest.RESTStorageProvider{}, []string{"flowschemas", "prioritylevelconfigurations"}},
	}
}

// builtinGroups builds the stores of Kubernetes' kinds, the core group's first.
func (c Config) builtinGroups(loopback kubernetes.Interface) ([]*genericapiserver.APIGroupInfo, error) {
	var groups []*genericapiserver.APIGroupInfo
	for _, b := range c.builtins(loopback) {
		served := serverstorage.NewResourceConfig()
		for _, resource := range b.resources {
			served.EnableResources(
				schema.GroupVersionResource{Group: b.group, Version: "v1", Resource: resource},
				storedVersion(b.group).WithResource(resource),
			)
		}
		group, err := b.provider.NewRESTStorage(served, c.Store.Options(protobufCodec(legacyscheme.Scheme, storedVersion(b.group))))
		if err != nil {
			return nil, fmt.Errorf("building the stores of group %q: %w", b.group, err)
		}
		groups = append(groups, &group)
	}

	served := serverstorage.NewResourceConfig()
	served.EnableVersions(apiregistrationv1.SchemeGroupVersion)
	apiServices := apiservicerest.NewRESTStorage(served, c.Store.Options(protobufCodec(aggregatorscheme.Scheme, apiregistrationv1.SchemeGroupVersion)), false)
	groups = append(groups, &apiServices)

	// The server would log a warning for each version that is known but not served.
	for _, group := range groups {
		group.PrioritizedVersions = slices.DeleteFunc(group.PrioritizedVersions, func(gv schema.GroupVersion) bool {
			return len(group.VersionedResourcesStorageMap[gv.Version]) == 0
		})
	}
	return groups, nil
}

// storedVersion is pinned here, so that upgrading Kubernetes' libraries does not change what is written.
func storedVersion(group string) schema.GroupVersion {
	switch group {
	case "autoscaling":
		return schema.GroupVersion{Group: group, Version: "v2"}
	case "events.k8s.io": // A view of the core group's events.
		return schema.GroupVersion{Version: "v1"}
	default:
		return schema.GroupVersion{Group: group, Version: "v1"}
	}
}

func protobufCodec(scheme *runtime.Scheme, version schema.GroupVersion) runtime.Codec {
	encoding := protobuf.NewSerializer(scheme, scheme)
	return serializer.NewCodecFactory(scheme).CodecForVersions(encoding, encoding, version, runtime.InternalGroupVersioner)
}

// acceptWhatMembersMay allows privileged containers and enables the feature gates that add fields, so that each member decides
// for itself what to refuse or drop. Otherwise the fleet would silently drop such a field for all members.
func acceptWhatMembersMay() error {
	capabilities.Setup(true, 0)
	return interpreter.EnableAllFields()
}
