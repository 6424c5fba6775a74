// Package apply places single templates on named clusters, each by a policy of its own, for users who
// have not written one. It writes templates and policies to the fleet, with the user's rights.
package apply

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

// Fleet is one user's client of the fleet endpoint.
type Fleet struct {
	client.Client
	// Report is called with a line for each write, such as "deployment.apps/web applied".
	Report func(string)
}

// Connect returns a client of the fleet. In a dry run the server checks each write and stores none.
func Connect(config *rest.Config, dryRun bool, report func(string)) (Fleet, error) {
	c, err := client.New(config, client.Options{Scheme: scheme.Scheme, DryRun: &dryRun, FieldOwner: "skein"})
	if dryRun {
		c = dryRunClient{Client: c, namespaces: sets.New[string]()}
	}
	return Fleet{Client: c, Report: report}, err
}

// Settings say where a pinned template goes.
type Settings struct {
	// Clusters are the target clusters. Empty means every cluster, including those that join later.
	Clusters []string
	// Adopt takes over what the clusters already have under the same names. The clusters are then
	// added to those of an earlier pin, whose copies must not be withdrawn.
	Adopt bool
	// Dependencies sends along what the template refers to.
	Dependencies bool
}

// Check refuses settings that name a cluster which has not joined. It passes if the user may not read Clusters.
func (f Fleet) Check(ctx context.Context, settings Settings) error {
	for _, name := range settings.Clusters {
		switch err := f.Get(ctx, client.ObjectKey{Name: name}, &clusterv1alpha1.Cluster{}); {
		case apierrors.IsNotFound(err):
			return fmt.Errorf("--cluster: no cluster %q has joined: see `kubectl get clusters`", name)
		case err != nil && !apierrors.IsForbidden(err):
			return fmt.Errorf("--cluster: %w", err)
		}
	}
	return nil
}

// PolicyName returns the name of the policy that pins a template.
func PolicyName(obj *unstructured.Unstructured) string {
	return bindingmeta.HashedName(obj.GetName()+"-"+obj.GetKind(), template.KeyOf(obj))
}

// Pin writes a policy that selects only obj. Call it before storing the template, so that no other policy sends the template
// somewhere else in between.
func (f Fleet) Pin(ctx context.Context, obj *unstructured.Unstructured, settings Settings) error {
	name := metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: PolicyName(obj)}
	var policy policyv1alpha1.Propagator = &policyv1alpha1.PropagationPolicy{ObjectMeta: name}
	var siblings client.ObjectList = &policyv1alpha1.PropagationPolicyList{}
	if name.Namespace == "" {
		policy, siblings = &policyv1alpha1.ClusterPropagationPolicy{ObjectMeta: name}, &policyv1alpha1.ClusterPropagationPolicyList{}
	}
	priority, err := f.outrank(ctx, siblings, name.Name, obj)
	if err != nil {
		return err
	}
	result, err := controllerutil.CreateOrPatch(ctx, f.Client, policy, func() error {
		spec := policy.GetSpec()
		spec.ResourceSelectors = []policyv1alpha1.ResourceSelector{{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}}
		spec.Priority, spec.Preemption, spec.PropagateDeps = priority, policyv1alpha1.PreemptAlways, nil
		if settings.Dependencies {
			spec.PropagateDeps = new(true)
		}
		switch affinity := spec.Placement.ClusterAffinity; {
		case settings.Adopt && policy.GetResourceVersion() != "":
			if affinity != nil && len(affinity.ClusterNames) > 0 { // an empty list already means every cluster
				affinity.ClusterNames = sets.List(sets.New(affinity.ClusterNames...).Insert(settings.Clusters...))
			}
		case len(settings.Clusters) == 0:
			spec.Placement.ClusterAffinity = nil
		default:
			spec.Placement.ClusterAffinity = &policyv1alpha1.ClusterAffinity{ClusterNames: slices.Sorted(slices.Values(settings.Clusters))}
		}
		spec.ConflictResolution = policyv1alpha1.ConflictAbort
		if settings.Adopt {
			spec.ConflictResolution = policyv1alpha1.ConflictOverwrite
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing the policy of %s: %w", Name(obj), err)
	}
	f.Report(fmt.Sprintf("%s.%s/%s %s", strings.ToLower(claim.Reference(policy).Kind), policyv1alpha1.GroupName, name.Name, result))
	return nil
}

// outrank returns the lowest priority that beats the other policies of one scope that match obj.
func (f Fleet) outrank(ctx context.Context, siblings client.ObjectList, own string, obj *unstructured.Unstructured) (priority int32, err error) {
	if err := f.List(ctx, siblings, client.InNamespace(obj.GetNamespace())); err != nil {
		return 0, err
	}
	err = meta.EachListItem(siblings, func(item runtime.Object) error {
		other := item.(policyv1alpha1.Propagator)
		if other.GetName() == own || claim.Match(claim.SelectorsOf(other), obj) == claim.NoMatch {
			return nil
		}
		if other.GetSpec().Priority == math.MaxInt32 {
			return fmt.Errorf("the policy %s matches %s with the highest priority there is: lower it, or edit that policy instead", other.GetName(), Name(obj))
		}
		priority = max(priority, other.GetSpec().Priority+1)
		return nil
	})
	return priority, err
}

// Name names an object as kubectl prints it.
func Name(obj *unstructured.Unstructured) string {
	return strings.ToLower(obj.GroupVersionKind().GroupKind().String()) + "/" + obj.GetName()
}
