package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/services"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// maxMoves is how often one template may move before the plans are taken never to settle.
const maxMoves = 100

// affectedBy returns the templates that one object of the input affects directly.
func (p *previewer) affectedBy(ctx context.Context, e edit) ([]template.Key, error) {
	obj, err := simulate.Decode(e.applied)
	if err != nil {
		return nil, err
	}
	switch obj := obj.(type) {
	case *template.Template:
		keys := []template.Key{obj.Key()}
		for _, user := range p.after.Users(obj.Key()) {
			keys = append(keys, bindingmeta.KeyOf(user))
		}
		if name := obj.GetName(); obj.Key().GroupKind() == template.NamespaceKind && !slices.Equal(p.before.Limit(name).Tenants(), p.after.Limit(name).Tenants()) {
			bound, err := p.after.Bound(ctx, name)
			return append(keys, bound...), err
		}
		if e.changed && obj.Key() == placement.PriorityClassKey(obj.GetName()) {
			bound, err := p.after.Bound(ctx, "")
			return append(keys, bound...), err
		}
		return keys, nil
	case policyv1alpha1.Propagator:
		owned := p.after.BoundKeys(func(key template.Key) bool {
			return bindingmeta.RecordOf(p.after.Binding(key)).Policy == claim.Reference(obj)
		})
		selected, err := p.after.Selected(ctx, obj)
		return append(selected, owned...), err
	case *networkingv1alpha1.MultiClusterService:
		return []template.Key{services.Key(services.ServiceKind, client.ObjectKeyFromObject(obj))}, nil
	case *policyv1alpha1.FederatedResourceQuota:
		if len(obj.Spec.StaticAssignments) > 0 {
			p.warn("the static assignments of %s are valid, but their effect is not previewed", template.KeyOf(e.applied).Title())
		}
		return p.after.BoundKeys(func(key template.Key) bool {
			return key.Namespace == obj.Namespace && bindingmeta.OverQuota(p.after.Binding(key))
		}), nil
	case *fleetv1alpha1.Tenant:
		bound, err := p.after.Bound(ctx, "")
		return slices.DeleteFunc(bound, func(key template.Key) bool {
			namespace := tenancy.NamespaceOf(key)
			return !slices.Contains(slices.Concat(p.before.Limit(namespace).Tenants(), p.after.Limit(namespace).Tenants()), obj.Name)
		}), err
	case policyv1alpha1.Overrider, *clusterv1alpha1.Cluster, *fleetv1alpha1.Fleet,
		*configv1alpha1.ResourceInterpreterCustomization, *configv1alpha1.ResourceInterpreterWebhookConfiguration:
		if !e.changed {
			return nil, nil
		}
		return p.after.Bound(ctx, e.applied.GetNamespace())
	default:
		p.warn("%s is valid, but its effect is not previewed", template.KeyOf(e.applied).Title())
		return nil, nil
	}
}

// replan plans templates, and then the templates that their moves affect, until nothing moves.
func (p *previewer) replan(ctx context.Context, keys []template.Key) error {
	// As in the controller, capacity goes to the highest priority first.
	slices.SortStableFunc(keys, func(a, b template.Key) int {
		return cmp.Compare(bindingmeta.Priority(p.after.Binding(b)), bindingmeta.Priority(p.after.Binding(a)))
	})
	var queue []template.Key
	queued, moves := sets.New[template.Key](), map[template.Key]int{}
	add := func(keys []template.Key) {
		for _, key := range keys {
			if !queued.Has(key) {
				queue = append(queue, key)
				queued.Insert(key)
			}
		}
	}
	add(keys)
	for len(queue) > 0 {
		key := queue[0]
		queue = queue[1:]
		queued.Delete(key)
		t, err := p.after.Readable(ctx, key)
		if err != nil {
			return err
		}
		if t == nil {
			continue
		}
		old := p.after.Binding(key)
		next, err := p.after.Place(ctx, t)
		if err == nil {
			err = p.after.Keep(t, next)
		}
		if err != nil {
			return err
		}
		next.Unknown = next.Unknown || p.planned[key].Unknown // planning again would find the binding settled, and lose this
		p.planned[key] = planned{t, next}

		needed, err := p.dependencies(ctx, old, next.Binding)
		if err != nil {
			return err
		}
		add(needed)
		if slices.Equal(bindingmeta.Targets(old), bindingmeta.Targets(next.Binding)) {
			continue
		}
		moves[key]++
		if moves[key] > maxMoves {
			return fmt.Errorf("%s would never stop moving: check the workloadAffinity of its policy", key.Title())
		}
		add(p.followers(t, old, next.Binding))
	}
	return nil
}

// dependencies returns the dependencies of the bindings, any of which may be nil.
func (p *previewer) dependencies(ctx context.Context, bindings ...workv1alpha2.Binding) (keys []template.Key, err error) {
	for _, b := range bindings {
		if b == nil {
			continue
		}
		more, err := p.after.Dependencies(ctx, b)
		if err != nil {
			return nil, err
		}
		keys = append(keys, more...)
	}
	return keys, nil
}

// followers returns the templates that may move because t did: the custom resources of a CRD, and the workloads with workload
// affinity or anti-affinity.
func (p *previewer) followers(t *template.Template, bindings ...workv1alpha2.Binding) []template.Key {
	if t.Key().GroupKind() == template.CRDKind {
		group, _, _ := unstructured.NestedString(t.Object, "spec", "group")
		return p.after.BoundKeys(func(key template.Key) bool { return key.Group == group })
	}
	grouped := func(b workv1alpha2.Binding) bool { return b != nil && b.GetSpec().WorkloadAffinityGroups != nil }
	if !slices.ContainsFunc(bindings, grouped) {
		return nil
	}
	return p.after.BoundKeys(func(key template.Key) bool { return key.Namespace == t.GetNamespace() && grouped(p.after.Binding(key)) })
}
