package auditing

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// confidential reports whether a request or its answer may contain a Secret's values or a credential. The resource is empty for
// a request that has none, such as a backup.
func confidential(group, resource, subresource string) bool {
	if resource == "" || subresource == "proxy" {
		return true
	}
	switch group {
	case "":
		return resource == "secrets" || subresource == "token"
	case "authentication.k8s.io":
		return resource == "tokenreviews"
	case workv1alpha1.GroupName:
		return resource == "works"
	case fleetv1alpha1.GroupName:
		return strings.HasSuffix(resource, "rolloutsnapshots")
	case policyv1alpha1.GroupName:
		return strings.HasSuffix(resource, "overridepolicies")
	case clusterv1alpha1.GroupName: // for its proxy's address and headers
		return true
	case searchv1alpha1.GroupName:
		return resource != "resourceregistries"
	}
	return false
}

// capped lowers a policy's level to Metadata for confidential requests.
type capped struct{ policy audit.PolicyRuleEvaluator }

func (c capped) EvaluatePolicyRule(a authorizer.Attributes) audit.RequestAuditConfig {
	config := c.policy.EvaluatePolicyRule(a)
	if auditinternal.LevelMetadata.Less(config.Level) && confidential(a.GetAPIGroup(), a.GetResource(), a.GetSubresource()) {
		config.Level = auditinternal.LevelMetadata
	}
	return config
}

// plainAnnotations are the prefixes of the annotations that say nothing of an object's content.
var plainAnnotations = []string{"authentication.k8s.io/", "authorization.k8s.io/", "apiserver.latency.k8s.io/"}

// redacting takes out of a confidential request's event what even the level Metadata has, and may quote a value: the message of a
// refusal, and the annotations of admission webhooks and policies.
type redacting struct{ audit.Backend }

func (r redacting) ProcessEvents(events ...*auditinternal.Event) bool {
	events = slices.Clone(events)
	for i, event := range events {
		if ref := event.ObjectRef; ref != nil && !confidential(ref.APIGroup, ref.Resource, ref.Subresource) {
			continue
		}
		event = event.DeepCopy() // The request goes on using its own.
		if status := event.ResponseStatus; status != nil {
			event.ResponseStatus = &metav1.Status{Status: status.Status, Reason: status.Reason, Code: status.Code}
		}
		maps.DeleteFunc(event.Annotations, func(key, _ string) bool {
			return !slices.ContainsFunc(plainAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		})
		events[i] = event
	}
	return r.Backend.ProcessEvents(events...)
}
