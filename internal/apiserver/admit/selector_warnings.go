package admit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/warning"

	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/plan/claim"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const matchesNothing = "matches no template in the fleet yet: apply the templates to the fleet endpoint (see `skein kubeconfig`), or label them " +
	fleetv1alpha1.TemplateLabel + "=true on the host and select them by name or with hostObjects: true"

// checkSelectors gives one warning for all the selectors, since a policy that comes before its chart has many that match nothing.
func (p policyWarnings) checkSelectors(ctx context.Context, a admission.Attributes, selectors []policyv1alpha1.ResourceSelector) (err error) {
	var problems []string
	indexes, known := map[string][]string{}, servedKinds{}
	for i := 0; i < len(selectors) && err == nil; i++ {
		var problem string
		if problem, err = p.checkSelector(ctx, a, &selectors[i], known); problem == "" {
			continue
		}
		if indexes[problem] == nil {
			problems = append(problems, problem)
		}
		indexes[problem] = append(indexes[problem], fmt.Sprintf("[%d]", i))
	}
	for i, problem := range problems {
		problems[i] = fmt.Sprintf("spec.resourceSelectors%s: %s", strings.Join(indexes[problem], ", "), problem)
	}
	if len(problems) > 0 {
		warning.AddWarning(ctx, "", strings.Join(problems, "; "))
	}
	return err
}

func (p policyWarnings) checkSelector(
	ctx context.Context, a admission.Attributes, s *policyv1alpha1.ResourceSelector, known servedKinds,
) (problem string, err error) {
	namespace := cmp.Or(a.GetNamespace(), s.Namespace)
	kind := schema.FromAPIVersionAndKind(s.APIVersion, s.Kind)
	var served *metav1.APIResource
	if !claim.IsWildcard(s) {
		switch served, err = p.resourceOf(ctx, kind, known); {
		case err != nil:
			return "", err
		case served == nil:
			return fmt.Sprintf("the fleet does not serve the kind %s in %s: check the spelling, or apply its CRD to the fleet endpoint", s.Kind, s.APIVersion), nil
		case !served.Namespaced && a.GetNamespace() != "":
			return fmt.Sprintf("%s is cluster-scoped, so only a Cluster%s can select it", s.Kind, a.GetKind().Kind), nil
		}
	}

	var options metav1.ListOptions
	switch {
	case s.HelmRelease != "":
		options.LabelSelector = helm.RecordSelector + "," + helm.NameLabel + "=" + s.HelmRelease
		if none, err := p.findsNone(ctx, a, helm.RecordKind.GroupVersion().WithResource("secrets"), namespace, options); !none {
			return "", err
		}
		return fmt.Sprintf("the fleet has no Helm release named %s yet: install it with the kubeconfig that `skein kubeconfig` prints", s.HelmRelease), nil
	case served == nil:
		return "", nil // Finding out would take a list of every kind. The policy's status says whether it matches.
	case s.Name != "":
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.Name).String()
	case s.LabelSelector != nil:
		selector, err := metav1.LabelSelectorAsSelector(s.LabelSelector)
		if err != nil {
			return "", err
		}
		options.LabelSelector = selector.String()
	}
	if !served.Namespaced {
		namespace = ""
	}
	if none, err := p.findsNone(ctx, a, kind.GroupVersion().WithResource(served.Name), namespace, options); !none {
		return "", err
	}
	return matchesNothing, nil
}

// findsNone reports whether a list is empty. That reveals what is stored, so it is false for an author who may not list the resource.
func (p policyWarnings) findsNone(
	ctx context.Context, a admission.Attributes, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
) (bool, error) {
	if decision, _, err := p.authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: a.GetUserInfo(), Verb: "list", Namespace: namespace, APIGroup: resource.Group, Resource: resource.Resource, ResourceRequest: true,
	}); decision != authorizer.DecisionAllow {
		return false, err
	}
	options.Limit = 1
	found, err := p.fleet.Resource(resource).Namespace(namespace).List(ctx, options)
	return err == nil && len(found.Items) == 0, err
}

// servedKinds holds what discovery answered for one policy, whose selectors often name the same few group versions.
type servedKinds map[schema.GroupVersion][]metav1.APIResource

// resourceOf returns the resource that serves a kind, or nil.
func (p policyWarnings) resourceOf(ctx context.Context, kind schema.GroupVersionKind, known servedKinds) (*metav1.APIResource, error) {
	resources, asked := known[kind.GroupVersion()]
	if !asked {
		switch list, err := p.discovery.ServerResourcesForGroupVersionWithContext(ctx, kind.GroupVersion().String()); {
		case err == nil:
			resources = list.APIResources
		case !apierrors.IsNotFound(err):
			return nil, err
		}
		known[kind.GroupVersion()] = resources
	}
	i := slices.IndexFunc(resources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return nil, nil
	}
	return &resources[i], nil
}
