package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

// Source is Karmada's objects, with indexes of its clusters, policies, bindings and copies.
type Source struct {
	Inventory
	clusters  map[string]*clusterv1alpha1.Cluster
	policies  map[policyv1alpha1.PolicyReference]policyv1alpha1.Propagator
	overrides []policyv1alpha1.Overrider
	// bindings are keyed by template, and copies by template and then by cluster.
	bindings map[template.Key]workv1alpha2.Binding
	copies   map[template.Key]map[string]karmadaCopy
	leases   []coordinationv1.Lease
}

// karmadaCopy is one manifest of one of Karmada's Works.
type karmadaCopy struct {
	manifest *unstructured.Unstructured
	failed   bool
}

// NewSource indexes Karmada's inventory.
func NewSource(inventory Inventory) (*Source, error) {
	s := &Source{
		Inventory: inventory, clusters: map[string]*clusterv1alpha1.Cluster{}, policies: map[policyv1alpha1.PolicyReference]policyv1alpha1.Propagator{},
		bindings: map[template.Key]workv1alpha2.Binding{}, copies: map[template.Key]map[string]karmadaCopy{}, leases: inventory.managerLeases(),
	}
	for key, obj := range inventory {
		if obj.GetDeletionTimestamp() != nil || !template.IsOwnGroup(key.Group) || !skeinscheme.Scheme.Recognizes(obj.GroupVersionKind()) {
			continue
		}
		if err := s.index(key, obj); err != nil {
			return nil, fmt.Errorf("reading %s: %w", key.Title(), err)
		}
	}
	return s, nil
}

func (s *Source) index(key template.Key, obj *unstructured.Unstructured) error {
	typed, err := decode(obj)
	if err != nil {
		return err
	}
	switch typed := typed.(type) {
	case *clusterv1alpha1.Cluster:
		s.clusters[key.Name] = typed
	case policyv1alpha1.Propagator:
		s.policies[policyv1alpha1.PolicyReference{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}] = typed
	case policyv1alpha1.Overrider:
		s.overrides = append(s.overrides, typed)
	case workv1alpha2.Binding:
		s.bindings[bindingmeta.KeyOf(typed)] = typed
	case *workv1alpha1.Work:
		manifests, err := workmeta.Manifests(typed)
		for _, manifest := range manifests {
			key := template.KeyOf(manifest)
			if s.copies[key] == nil {
				s.copies[key] = map[string]karmadaCopy{}
			}
			s.copies[key][workmeta.ClusterOf(typed)] = karmadaCopy{manifest, meta.IsStatusConditionFalse(typed.Status.Conditions, workv1alpha1.ConditionApplied)}
		}
		return err
	}
	return nil
}

// decode returns an object of Skein's groups as its own type, with the defaults that the fleet would give it.
func decode(obj *unstructured.Unstructured) (runtime.Object, error) {
	typed, err := simulate.Decode(obj)
	if err == nil {
		skeinscheme.Scheme.Default(typed)
	} else if confidential(template.KeyOf(obj)) { // The decoder's words may quote it.
		err = errors.New("one of its fields has the wrong type: mend it in Karmada")
	}
	return typed, err
}

func encode(typed runtime.Object) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return &unstructured.Unstructured{Object: content}, err
}

// placed reports whether Karmada has sent a template anywhere, or means to.
func (s *Source) placed(key template.Key) bool { return s.bindings[key] != nil || s.copies[key] != nil }

// owner returns the policy that claims a template. Karmada names it on the binding and on the
// template, in annotations or, in older versions, in labels.
func (s *Source) owner(key template.Key) policyv1alpha1.PolicyReference {
	var marks labels.Set
	if t := s.Inventory[key]; t != nil {
		marks = labels.Merge(t.GetLabels(), t.GetAnnotations())
	}
	if b := s.bindings[key]; b != nil {
		return cmp.Or(claimIn(labels.Merge(b.GetLabels(), b.GetAnnotations()), key.Namespace), claimIn(marks, key.Namespace))
	}
	return claimIn(marks, key.Namespace)
}

func claimIn(marks labels.Set, namespace string) policyv1alpha1.PolicyReference {
	if name := marks[policyv1alpha1.PropagationPolicyNameAnnotation]; name != "" {
		return policyv1alpha1.PolicyReference{Kind: policyKind.Kind, Namespace: namespace, Name: name}
	}
	if name := marks[policyv1alpha1.ClusterPropagationPolicyNameAnnotation]; name != "" {
		return policyv1alpha1.PolicyReference{Kind: "ClusterPropagationPolicy", Name: name}
	}
	return policyv1alpha1.PolicyReference{}
}

// managerLeases returns the Leases of Karmada's controller manager, which are in the namespace that Karmada was installed in.
func (v Inventory) managerLeases() (leases []coordinationv1.Lease) {
	for key, obj := range v {
		var lease coordinationv1.Lease
		if key.Group == coordinationv1.GroupName && key.Kind == "Lease" && key.Name == managerLease &&
			runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &lease) == nil {
			leases = append(leases, lease)
		}
	}
	return leases
}

// running reports whether Karmada's controller manager is renewing its Lease, and so would undo each adoption.
func (s *Source) running(now time.Time) bool {
	return slices.ContainsFunc(s.leases, func(lease coordinationv1.Lease) bool {
		return lease.Spec.RenewTime != nil && now.Sub(lease.Spec.RenewTime.Time) < time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second
	})
}
