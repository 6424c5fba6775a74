package authz

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	clientscheme "k8s.io/client-go/kubernetes/scheme"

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
)

// CustomGroup is a second group, in the host's RBAC, for the templates that are custom resources. RBAC has no "all but", and a wildcard
// on this group lets a role have every custom kind without any built-in one.
const CustomGroup = "custom." + fleetv1alpha1.GroupName

var (
	// extensionGroups are built in, though client-go has no client for them.
	extensionGroups = sets.New("apiextensions.k8s.io", "apiregistration.k8s.io", "metrics.k8s.io")

	ownGroups      = sets.New(appsv1alpha1.GroupName, autoscalingv1alpha1.GroupName, clusterv1alpha1.GroupName, configv1alpha1.GroupName, fleetv1alpha1.GroupName, networkingv1alpha1.GroupName, policyv1alpha1.GroupName, remedyv1alpha1.GroupName, searchv1alpha1.GroupName, workv1alpha1.GroupName)
	reviewGroups   = sets.New("authentication.k8s.io", "authorization.k8s.io")
	restrictedCore = sets.New("secrets", "resourcequotas", "limitranges", "namespaces")
	core           = coreResources()
)

func coreResources() sets.Set[string] {
	scheme, names := runtime.NewScheme(), sets.New[string]()
	utilruntime.Must(corev1.AddToScheme(scheme))
	for kind := range scheme.AllKnownTypes() {
		plural, _ := meta.UnsafeGuessKindToResource(kind)
		names.Insert(plural.Resource)
	}
	return names
}

// lacksGroup reports whether a review names a resource without its group, as Argo CD's do. kubectl puts the group in the name if
// discovery does not know the resource.
func lacksGroup(resource schema.GroupResource) bool {
	return resource.Group == "" && !core.Has(resource.Resource) && !strings.Contains(resource.Resource, ".")
}

// IsOwn reports whether group is one of Skein's own.
func IsOwn(group string) bool {
	return ownGroups.Has(group)
}

// IsTemplate reports whether the fleet's objects in group are templates: neither Skein's own, nor questions about the caller.
func IsTemplate(group string) bool {
	return !ownGroups.Has(group) && !reviewGroups.Has(group)
}

// OnHost returns the names that a resource of the fleet has in the host's RBAC, of which a grant on any is enough. The usual one is
// the first.
func OnHost(resource schema.GroupResource) []schema.GroupResource {
	usual := usualName(resource)
	// The group is read from the name, where kubectl may have put it.
	group := schema.ParseGroupResource(usual.Resource).Group
	if usual.Group != fleetv1alpha1.TemplatesGroup || clientscheme.Scheme.IsGroupRegistered(group) || extensionGroups.Has(group) {
		return []schema.GroupResource{usual}
	}
	return []schema.GroupResource{usual, {Group: CustomGroup, Resource: usual.Resource}}
}

func usualName(resource schema.GroupResource) schema.GroupResource {
	switch {
	case !IsTemplate(resource.Group):
		return resource
	case resource.Group == rbacv1.APIGroupAll || resource.Resource == rbacv1.ResourceAll || lacksGroup(resource):
		// A question about everything spans several of the host's groups. So does one about "works" or "roles" in no group, to
		// which a wildcard on templates must not say yes.
		return schema.GroupResource{Group: rbacv1.APIGroupAll, Resource: rbacv1.ResourceAll}
	case resource.Group == rbacv1.GroupName || resource.Group == "" && restrictedCore.Has(resource.Resource):
		return schema.GroupResource{Group: fleetv1alpha1.RestrictedGroup, Resource: resource.String()}
	default:
		return schema.GroupResource{Group: fleetv1alpha1.TemplatesGroup, Resource: resource.String()}
	}
}

// EntersPod reports whether a subresource of pods leads into a container or its network.
func EntersPod(subresource string) bool {
	return subresource == "exec" || subresource == "attach" || subresource == "portforward"
}

// VerbFor returns the verb that a request needs the right to, given its path, such as pods/exec. Entering a pod needs create even over a
// WebSocket, which is a GET, or every viewer could run commands.
func VerbFor(group, path, verb string) string {
	if subresource, ofPods := strings.CutPrefix(path, "pods/"); group == "" && ofPods && EntersPod(subresource) {
		return verb[:strings.LastIndex(verb, ":")+1] + "create" // after any prefix of constrained impersonation
	}
	return verb
}

// FleetAccess returns the attributes that the host authorizes when it proxies a request with this verb to the fleet endpoint.
func FleetAccess(who user.Info, verb string) authorizer.Attributes {
	return authorizer.AttributesRecord{
		User:            who,
		Verb:            fleetAccessVerb(verb),
		APIGroup:        fleetv1alpha1.GroupName,
		APIVersion:      "v1alpha1",
		Resource:        "fleets",
		Subresource:     "proxy",
		Name:            fleetv1alpha1.DefaultFleet,
		ResourceRequest: true,
	}
}

// fleetAccessVerb maps a verb to that of its HTTP method, which is all that the host sees of a request to the fleet endpoint.
func fleetAccessVerb(verb string) string {
	// Constrained impersonation asks for impersonate-on:MODE:VERB.
	split := strings.LastIndex(verb, ":") + 1
	prefix, verb := verb[:split], verb[split:]
	switch verb {
	case "list", "watch", "head":
		verb = "get"
	case "post", "bind", "escalate":
		verb = "create"
	case "put":
		verb = "update"
	case "deletecollection":
		verb = "delete"
	}
	return prefix + verb
}

// isImpersonation reports whether the question is about an identity, which belongs to the host and is not a template.
func isImpersonation(verb string) bool {
	return verb == "impersonate" || strings.HasPrefix(verb, "impersonate:")
}
