package authz

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// recordingHost allows all questions but the denied ones, and records them as "VERB GROUP RESOURCE/SUBRESOURCE NAME".
type recordingHost struct {
	denied, asked []string
}

func (h *recordingHost) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	question := fmt.Sprintf("%s %s %s/%s %s", a.GetVerb(), a.GetAPIGroup(), a.GetResource(), a.GetSubresource(), a.GetName())
	if !a.IsResourceRequest() {
		question = a.GetVerb() + " " + a.GetPath()
	}
	h.asked = append(h.asked, question)
	if slices.Contains(h.denied, question) {
		return authorizer.DecisionNoOpinion, "", nil
	}
	return authorizer.DecisionAllow, "", nil
}

func asking(verb, group, resource, subresource, name string) authorizer.AttributesRecord {
	return authorizer.AttributesRecord{User: &user.DefaultInfo{Name: "ann"}, Verb: verb, APIGroup: group, Resource: resource, Subresource: subresource, Name: name, ResourceRequest: true}
}

func fleetAccess(verb string) string { return verb + " fleet.skein.dev fleets/proxy default" }

func TestTheHostIsAskedUnderTheFleetsNames(t *testing.T) {
	const (
		anyDeployment = "get templates.fleet.skein.dev deployments.apps/ "
		oneDeployment = anyDeployment + "web"
		policies      = " policy.karmada.io propagationpolicies/ p"
	)
	for name, tc := range map[string]struct {
		authorizer    func(authorizer.UnconditionalAuthorizer) authorizer.Authorizer
		request       authorizer.AttributesRecord
		denied, asked []string
		refused       bool
	}{
		"a template, without its name": {
			authorizer: Fleet, request: asking("get", "apps", "deployments", "", "web"),
			asked: []string{fleetAccess("get"), anyDeployment},
		},
		"then with its name": {
			authorizer: Fleet, request: asking("get", "apps", "deployments", "", "web"), denied: []string{anyDeployment},
			asked: []string{fleetAccess("get"), anyDeployment, oneDeployment},
		},
		"refused both ways": {
			authorizer: Fleet, request: asking("get", "apps", "deployments", "", "web"), denied: []string{anyDeployment, oneDeployment},
			asked: []string{fleetAccess("get"), anyDeployment, oneDeployment}, refused: true,
		},
		"no snapshot for one who may not read Secrets": {
			authorizer: Aggregated, request: asking("get", "fleet.skein.dev", "rolloutsnapshots", "", "s"), denied: []string{"list restricted.fleet.skein.dev secrets/ "},
			asked: []string{fleetAccess("get"), "list restricted.fleet.skein.dev secrets/ "}, refused: true,
		},
		"no approval without fleet access": {
			authorizer: Aggregated, request: asking("patch", "fleet.skein.dev", "rolloutpolicies", "approval", "p"), denied: []string{fleetAccess("patch")},
			asked: []string{fleetAccess("patch")}, refused: true,
		},
		"nothing without fleet access": {
			authorizer: Fleet, request: asking("watch", "apps", "deployments", "", ""), denied: []string{fleetAccess("get")},
			asked: []string{fleetAccess("get")}, refused: true,
		},
		"a subresource": {
			authorizer: Fleet, request: asking("update", "apps", "deployments", "scale", "web"),
			asked: []string{fleetAccess("update"), "update templates.fleet.skein.dev deployments.apps/scale "},
		},
		"Secrets are restricted": {
			authorizer: Fleet, request: asking("deletecollection", "", "secrets", "", ""),
			asked: []string{fleetAccess("delete"), "deletecollection restricted.fleet.skein.dev secrets/ "},
		},
		"so is RBAC": {
			authorizer: Fleet, request: asking("escalate", "rbac.authorization.k8s.io", "roles", "", ""),
			asked: []string{fleetAccess("create"), "escalate restricted.fleet.skein.dev roles.rbac.authorization.k8s.io/ "},
		},
		"a custom resource named secrets is not": {
			authorizer: Fleet, request: asking("list", "example.com", "secrets", "", ""),
			asked: []string{fleetAccess("get"), "list templates.fleet.skein.dev secrets.example.com/ "},
		},
		"a custom resource has a second name": {
			authorizer: Fleet, request: asking("list", "gateway.networking.k8s.io", "httproutes", "", ""),
			denied: []string{"list templates.fleet.skein.dev httproutes.gateway.networking.k8s.io/ "},
			asked: []string{
				fleetAccess("get"), "list templates.fleet.skein.dev httproutes.gateway.networking.k8s.io/ ", "list custom.fleet.skein.dev httproutes.gateway.networking.k8s.io/ ",
			},
		},
		"a built-in one has none, wherever its group is written": {
			authorizer: Fleet, request: asking("create", "", "endpointslices.discovery.k8s.io", "", ""),
			denied: []string{"create templates.fleet.skein.dev endpointslices.discovery.k8s.io/ "},
			asked:  []string{fleetAccess("create"), "create templates.fleet.skein.dev endpointslices.discovery.k8s.io/ "}, refused: true,
		},
		"everything is more than the templates": {
			authorizer: Fleet, request: asking("get", "", "*", "", ""),
			asked: []string{fleetAccess("get"), "get * */ "},
		},
		"a resource without its group is not taken for a template": {
			authorizer: Fleet, request: asking("list", "", "works", "", ""), denied: []string{"list * */ "},
			asked: []string{fleetAccess("get"), "list * */ "}, refused: true,
		},
		"the core group has no name": {
			authorizer: Fleet, request: asking("list", "", "endpoints", "", ""),
			asked: []string{fleetAccess("get"), "list templates.fleet.skein.dev endpoints/ "},
		},
		"kubectl asks about a kind that is not installed yet": {
			authorizer: Fleet, request: asking("create", "", "widgets.example.com", "", ""),
			asked: []string{fleetAccess("create"), "create templates.fleet.skein.dev widgets.example.com/ "},
		},
		"Skein's kinds keep their names": {
			authorizer: Fleet, request: asking("get", "policy.karmada.io", "propagationpolicies", "", "p"),
			asked: []string{fleetAccess("get"), "get" + policies},
		},
		"discovery needs fleet access": {
			authorizer: Fleet, request: authorizer.AttributesRecord{User: &user.DefaultInfo{Name: "ann"}, Verb: "get", Path: "/apis"},
			asked: []string{fleetAccess("get"), "get /apis"},
		},
		"an identity is the host's, not a template": {
			authorizer: Fleet, request: asking("impersonate", "", "serviceaccounts", "", "deployer"),
			asked: []string{"impersonate  serviceaccounts/ deployer"},
		},
		"constrained impersonation acts on templates": {
			authorizer: Fleet, request: asking("impersonate-on:user-info:list", "", "pods", "", ""),
			asked: []string{fleetAccess("impersonate-on:user-info:get"), "impersonate-on:user-info:list templates.fleet.skein.dev pods/ "},
		},
		"writing a policy through the host needs fleet access": {
			authorizer: Aggregated, request: asking("patch", "policy.karmada.io", "propagationpolicies", "", "p"), denied: []string{fleetAccess("patch")},
			asked: []string{fleetAccess("patch")}, refused: true,
		},
		"reading one does not": {
			authorizer: Aggregated, request: asking("get", "policy.karmada.io", "propagationpolicies", "", "p"),
			asked: []string{"get" + policies},
		},
		"Works are asked about without their name": {
			authorizer: Aggregated, request: asking("patch", "work.karmada.io", "works", "status", "w"),
			asked: []string{fleetAccess("patch"), "patch work.karmada.io works/status "},
		},
	} {
		t.Run(name, func(t *testing.T) {
			host := &recordingHost{denied: tc.denied}
			decision, reason, err := tc.authorizer(host).Authorize(t.Context(), tc.request)
			if err != nil {
				t.Fatal(err)
			}
			if refused := decision != authorizer.DecisionAllow; refused != tc.refused || refused && reason == "" {
				t.Errorf("decision %v with reason %q, want refused=%v", decision, reason, tc.refused)
			}
			if !slices.Equal(host.asked, tc.asked) {
				t.Errorf("asked %q\n want %q", host.asked, tc.asked)
			}
		})
	}
}

func TestOnlySkeinsOwnAccountsAreFirstAskedAboutTheWorksOfAllMembers(t *testing.T) {
	narrow := []types.NamespacedName{{Namespace: "karmada-es-a"}, {Namespace: "karmada-es-a", Name: "web"}}
	for group, want := range map[string][]types.NamespacedName{
		"system:serviceaccounts:skein-system": append([]types.NamespacedName{{}}, narrow...),
		"system:serviceaccounts:shop":         narrow,
	} {
		request := asking("update", "work.karmada.io", "works", "status", "web")
		request.Namespace, request.User = "karmada-es-a", &user.DefaultInfo{Name: "someone", Groups: []string{group}}
		if got := scopesOf(request); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", group, got, want)
		}
	}
}
