package teams

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/skein-dev/skein/internal/apiserver/authz"
	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// clusterPolicies may be about other teams too. A team can list one of these kinds only if none of it can select anything of theirs,
// and then gets an empty list. That spares its commands the doubt.
var clusterPolicies = []schema.GroupResource{
	policyv1alpha1.Resource("clusterpropagationpolicies"), policyv1alpha1.Resource("clusteroverridepolicies"), fleetv1alpha1.Resource("clusterrolloutpolicies"),
}

func resourceOf(a authorizer.Attributes) schema.GroupResource {
	return schema.GroupResource{Group: a.GetAPIGroup(), Resource: a.GetResource()}
}

// mayBeTeams reports whether a request is of a sort that a team can be allowed.
func mayBeTeams(a authorizer.Attributes) bool {
	switch resource := resourceOf(a); {
	case !a.IsResourceRequest() || !a.IsReadOnly():
		return false
	case a.GetSubresource() != "":
		return resource == clusters && a.GetSubresource() == "proxy"
	default:
		return resource == clusters || resource == tenants || resource == fleets || a.GetVerb() != "get" && slices.Contains(clusterPolicies, resource)
	}
}

// Authorizer returns the fleet endpoint's authorizer with the rights of teams added. It must be used with Narrow.
func (t *Teams) Authorizer() authorizer.Authorizer {
	return authorizer.AuthorizerFunc(func(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		decision, reason, err := t.rights.Authorize(ctx, a)
		if decision != authorizer.DecisionNoOpinion || err != nil || !mayBeTeams(a) {
			return decision, reason, err
		}
		own, err := t.admit(ctx, a)
		if own != nil {
			return authorizer.DecisionAllow, "a Tenant allows it", nil
		}
		return decision, reason, err
	})
}

// admit returns the user's team if that may make a request for which mayBeTeams is true, and otherwise nil.
func (t *Teams) admit(ctx context.Context, a authorizer.Attributes) (*team, error) {
	own, err := t.teamOf(ctx, a.GetUser())
	if own == nil || err != nil {
		return nil, err
	}
	allowed := true
	switch resource := resourceOf(a); {
	case a.GetSubresource() != "":
		allowed, err = t.mayReadMember(ctx, own, a)
	case slices.Contains(clusterPolicies, resource):
		var policies []metav1.Object
		policies, err = list[metav1.Object](ctx, t.Directory, resource)
		allowed = !slices.ContainsFunc(policies, own.isReachedBy)
	case a.GetVerb() == "get" && resource != fleets: // What is not the team's is forbidden, whether or not it exists.
		allowed = own.find(resource, a.GetName()) != nil
	}
	if !allowed || err != nil {
		return nil, err
	}
	return own, nil
}

// isReachedBy reports whether a cluster-scoped policy can select anything in the team's namespaces. One with no selector can.
func (t *team) isReachedBy(policy metav1.Object) bool {
	selectors := claim.SelectorsOf(policy)
	return len(selectors) == 0 || slices.ContainsFunc(selectors, func(s policyv1alpha1.ResourceSelector) bool {
		_, own := t.limits[s.Namespace]
		return s.Namespace == "" || own
	})
}

// mayReadMember reports whether a request through a cluster's proxy is for discovery, or reads in one of the team's namespaces what
// the user may read in the fleet.
func (t *Teams) mayReadMember(ctx context.Context, own *team, a authorizer.Attributes) (bool, error) {
	cluster := own.cluster(a.GetName())
	inner, proxied := strings.CutPrefix(a.GetPath(), hubconfig.ProxyPath(a.GetName()))
	if cluster == nil || !proxied || a.GetVerb() != "get" {
		return false, nil
	}
	read, ok := parseRead(inner)
	if !ok || !read.IsResourceRequest {
		return ok, nil
	}
	if limit := own.limits[read.Namespace]; len(limit.Tenants()) == 0 || !limit.Allows(cluster) {
		return false, nil
	}
	verbs := []string{read.Verb}
	if read.Name == "" { // Only the query, which an authorizer does not see, tells a watch from a list.
		verbs = []string{"list", "watch"}
	}
	for _, verb := range verbs {
		if decision, _, err := t.rights.Authorize(ctx, authorizer.AttributesRecord{
			User: a.GetUser(), Verb: verb, Namespace: read.Namespace, APIGroup: read.APIGroup, Resource: read.Resource,
			Subresource: read.Subresource, Name: read.Name, ResourceRequest: true,
		}); decision != authorizer.DecisionAllow {
			return false, err
		}
	}
	return true, nil
}

var (
	discoveryPath = regexp.MustCompile(`^/(version|api(/v1)?|apis(/[^/]+){0,2}|openapi/.*)$`)
	requests      = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
)

// parseRead returns what a GET of a path in a member is about. It fails unless that is discovery, or only reads in a namespace.
func parseRead(inMember string) (*request.RequestInfo, bool) {
	info, err := requests.NewRequestInfo(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: inMember}})
	switch {
	case err != nil || path.Clean(inMember) != inMember:
		return nil, false
	case !info.IsResourceRequest:
		return info, discoveryPath.MatchString(inMember)
	}
	// The read is made with Skein's own account, whose token is in a Secret of some namespace.
	guarded := info.Resource == "secrets" || template.IsSystem(template.Key{Namespace: info.Namespace})
	return info, !guarded && info.Namespace != "" && (info.Verb == "get" || info.Verb == "list") && authz.IsTemplate(info.APIGroup) &&
		len(info.Parts) <= 3 && slices.Contains([]string{"", "log", "status", "scale"}, info.Subresource)
}

type teamKey struct{}

// Narrow marks the requests that only a Tenant allows, so that they get no more than the team's part. It must follow authorization.
func (t *Teams) Narrow(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a, err := filters.GetAuthorizerAttributes(r.Context()); err == nil && mayBeTeams(a) {
			if decision, _, _ := t.rights.Authorize(r.Context(), a); decision != authorizer.DecisionAllow {
				if _, err := t.require(r.Context(), a); err != nil {
					members.Refuse(w, err)
					return
				}
				r = r.WithContext(context.WithValue(r.Context(), teamKey{}, a))
			}
		}
		next.ServeHTTP(w, r)
	})
}

// require is admit, with an error in place of nil.
func (t *Teams) require(ctx context.Context, a authorizer.Attributes) (*team, error) {
	own, err := t.admit(ctx, a)
	if own == nil && err == nil {
		err = apierrors.NewForbidden(resourceOf(a), a.GetName(), errors.New("no Tenant allows it any more"))
	}
	return own, err
}

// Narrowed reports whether only a Tenant allows a request.
func Narrowed(ctx context.Context) bool { return ctx.Value(teamKey{}) != nil }
