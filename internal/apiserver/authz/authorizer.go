package authz

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/skein-dev/skein/internal/model/agent"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// steeringGroups are the API groups of the kinds that act on templates: policies, customizations, autoscalers and
// MultiClusterServices.
var steeringGroups = sets.New(networkingv1alpha1.GroupName, policyv1alpha1.GroupName, configv1alpha1.GroupName, autoscalingv1alpha1.GroupName)

func steers(a authorizer.Attributes) bool {
	return steeringGroups.Has(a.GetAPIGroup()) || a.GetAPIGroup() == fleetv1alpha1.GroupName && a.GetResource() != "fleets"
}

func isSnapshot(a authorizer.Attributes) bool {
	return a.GetAPIGroup() == fleetv1alpha1.GroupName && (a.GetResource() == "rolloutsnapshots" || a.GetResource() == "clusterrolloutsnapshots")
}

func isSearch(a authorizer.Attributes) bool {
	return a.GetAPIGroup() == searchv1alpha1.GroupName && a.GetResource() != "resourceregistries"
}

// Aggregated returns the authorizer for Skein's groups as the host serves them. Writing a kind that acts on templates needs
// fleet access. So does reading a Work or a snapshot, because each contains a template, and so does a search.
func Aggregated(host authorizer.UnconditionalAuthorizer) authorizer.Authorizer {
	return authorizer.AuthorizerFunc(func(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if steers(a) && !a.IsReadOnly() || isSnapshot(a) || isSearch(a) {
			return requireFleetAccess(ctx, host, a)
		}
		if _, isAgent := agent.ClusterOf(a.GetUser().GetName()); a.GetResource() == "works" && !isAgent {
			return requireFleetAccess(ctx, host, a)
		}
		if IsOwn(a.GetAPIGroup()) {
			return review(ctx, host, a)
		}
		return host.Authorize(ctx, a)
	})
}

// Fleet returns the authorizer of the fleet endpoint. It checks fleet access even though the host already does, since a caller
// may have connected directly to Skein's port.
func Fleet(host authorizer.UnconditionalAuthorizer) authorizer.Authorizer {
	return authorizer.AuthorizerFunc(func(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if isImpersonation(a.GetVerb()) {
			return host.Authorize(ctx, a)
		}
		return requireFleetAccess(ctx, host, withVerb{a, VerbFor(a.GetAPIGroup(), a.GetResource()+"/"+a.GetSubresource(), a.GetVerb())})
	})
}

type withVerb struct {
	authorizer.Attributes
	verb string
}

func (a withVerb) GetVerb() string { return a.verb }

func requireFleetAccess(ctx context.Context, host authorizer.UnconditionalAuthorizer, a authorizer.Attributes) (authorizer.Decision, string, error) {
	// Agents are denied even if fleet access has been granted to everyone.
	if _, isAgent := agent.ClusterOf(a.GetUser().GetName()); isAgent {
		return authorizer.DecisionDeny, "an agent may not use the fleet", nil
	}
	access := FleetAccess(a.GetUser(), a.GetVerb())
	if decision, _, err := host.Authorize(ctx, access); decision != authorizer.DecisionAllow {
		return decision, fmt.Sprintf("using the fleet needs %q on fleets/proxy: ask for a ClusterRoleBinding to skein-user on the host", access.GetVerb()), err
	}
	if isSnapshot(a) { // Even a deletion returns the object, and a wildcard on the group must not give access to Secrets.
		secrets := authorizer.AttributesRecord{User: a.GetUser(), Verb: "list", Namespace: a.GetNamespace(), Resource: "secrets", ResourceRequest: true}
		if decision, _, err := review(ctx, host, secrets); decision != authorizer.DecisionAllow {
			return decision, "a snapshot may contain a Secret, so it also needs the right to list the fleet's Secrets", err
		}
	}
	return review(ctx, host, a)
}

// review asks the host about a request under the names that its resource has there.
func review(ctx context.Context, host authorizer.UnconditionalAuthorizer, a authorizer.Attributes) (decision authorizer.Decision, reason string, err error) {
	template := IsTemplate(a.GetAPIGroup())
	if !a.IsResourceRequest() || !template && a.GetAPIGroup() != workv1alpha1.GroupName {
		return host.Authorize(ctx, a)
	}

	resources := OnHost(schema.GroupResource{Group: a.GetAPIGroup(), Resource: a.GetResource()})
	for _, scope := range scopesOf(a) {
		for _, resource := range resources {
			decision, reason, err = host.Authorize(ctx, authorizer.AttributesRecord{
				User:            a.GetUser(),
				Verb:            a.GetVerb(),
				Namespace:       scope.Namespace,
				APIGroup:        resource.Group,
				APIVersion:      "*",
				Resource:        resource.Resource,
				Subresource:     a.GetSubresource(),
				Name:            scope.Name,
				ResourceRequest: true,
			})
			if decision == authorizer.DecisionAllow {
				return decision, reason, err
			}
			if decision == authorizer.DecisionDeny { // It holds under the other name too.
				break
			}
		}
	}
	if decision == authorizer.DecisionNoOpinion && template {
		reason = fmt.Sprintf("the host's RBAC must grant it as resource %q in API group %q", resources[0].Resource, resources[0].Group)
	}
	return decision, reason, err
}

// scopesOf returns what to ask the host about, in order. Templates and Works are numerous, and the host's answers are cached by
// question, so the widest that is likely to be allowed comes first. Skein's own accounts write Works in every member's namespace.
func scopesOf(a authorizer.Attributes) []types.NamespacedName {
	scopes := []types.NamespacedName{{Namespace: a.GetNamespace()}, {Namespace: a.GetNamespace(), Name: a.GetName()}}
	if a.GetResource() == "works" && slices.Contains(a.GetUser().GetGroups(), serviceaccount.MakeNamespaceGroupName(fleetv1alpha1.SystemNamespace)) {
		scopes = slices.Insert(scopes, 0, types.NamespacedName{})
	}
	return slices.Compact(scopes)
}
