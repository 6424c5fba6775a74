// Package simulate takes a snapshot of the fleet as one user may read it, and runs the controllers' own planning functions over it.
// It reads the fleet endpoint and the host with that user's credentials, and writes nothing. A forbidden read is not an error: it
// is worked around where that is sound, and listed in Unread.
package simulate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/interpreter/custom"
	"github.com/skein-dev/skein/internal/plan/placement"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

// The entries of Unread: what was forbidden, and the consequence.
const (
	unreadClusters   = "Clusters: only those that a binding or policy names are known, and not their labels, taints or capacity"
	unreadPolicies   = "ClusterPropagationPolicies: one is known only where a binding names it"
	unreadOverrides  = "ClusterOverridePolicies: what they change is left out"
	unreadSettings   = "the Fleet: the controller's settings are taken to be the defaults"
	unreadWorks      = "Works: the members' copies are worked out from the templates"
	unreadNamespaces = "other namespaces: their workloads are left out"
)

// maxWorkLookups is the most templates whose Works are looked up by name. For more, one list of all Works is cheaper.
const maxWorkLookups = 20

// Snapshot is the fleet at one moment. It is not safe for concurrent use.
type Snapshot struct {
	*reader
	now      time.Time
	settings placement.Settings
	onHold   bool
	sources  custom.Sources
	kinds    *custom.Registry

	clusters  []*clusterv1alpha1.Cluster // by name
	policies  []policyv1alpha1.Propagator
	claims    *claim.Index
	overrides []policyv1alpha1.Overrider
	rollouts  []fleetv1alpha1.Rollout
	quotas    []*policyv1alpha1.FederatedResourceQuota
	exposures []*networkingv1alpha1.MultiClusterService
	tenants   tenants
	bindings  *bindingIndex
	// assumed are the templates that With has put in place of the stored ones. One that Without has taken out is nil.
	assumed map[template.Key]*template.Template
}

// reader is what a snapshot shares with those made from it.
type reader struct {
	hub *Hub
	// namespaces are read one by one, for a user who may not read all at once.
	namespaces []string
	unread     []string
	templates  map[template.Key]*template.Template // nil for one that is known not to exist
	listed     map[template.Key]bool               // by kind and namespace
	// listedInFleet is listed for the fleet's own templates.
	listedInFleet map[template.Key]bool
	records       recordCache
	// features is nil until a host object is met.
	features *features.Features
	// dedicatedHost is nil until a host object has been read.
	dedicatedHost *bool
}

// Read takes a snapshot of the whole fleet or, if that is forbidden, of the given namespaces.
// Templates and Works are read when they are asked for.
func Read(ctx context.Context, hub *Hub, namespaces []string, now time.Time) (*Snapshot, error) {
	return ReadAround(ctx, hub, namespaces, nil, now)
}

// ReadAround is Read for a caller that may already have all the bindings, which are most of a large fleet's objects. It does not
// change them. If bindings is nil it reads them.
func ReadAround(ctx context.Context, hub *Hub, namespaces []string, bindings []workv1alpha2.Binding, now time.Time) (*Snapshot, error) {
	r := &reader{
		hub: hub, templates: map[template.Key]*template.Template{}, listed: map[template.Key]bool{}, listedInFleet: map[template.Key]bool{}, records: recordCache{},
		namespaces: slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(namespaces))), func(name string) bool { return name == "" }),
	}
	s := &Snapshot{reader: r, now: now, settings: placement.DefaultSettings(), bindings: newBindingIndex()}
	var err error
	s.clusters, err = list[*clusterv1alpha1.Cluster](ctx, hub.fleet, &clusterv1alpha1.ClusterList{})
	if err := r.tolerate(err, unreadClusters); err != nil {
		return nil, err
	}
	slices.SortFunc(s.clusters, byName)
	fleets, err := list[*fleetv1alpha1.Fleet](ctx, hub.fleet, &fleetv1alpha1.FleetList{})
	if err := r.tolerate(err, unreadSettings); err != nil {
		return nil, err
	}
	if len(fleets) > 0 {
		s.settings, s.onHold = placement.SettingsOf(fleets[0]), hold.Since(fleets[0]) != ""
		s.tenants.fleet = fleets[0]
	}
	if err := s.readTenants(ctx); err != nil {
		return nil, err
	}
	if s.policies, err = listPair[policyv1alpha1.Propagator](ctx, r, "PropagationPolicies",
		&policyv1alpha1.PropagationPolicyList{}, &policyv1alpha1.ClusterPropagationPolicyList{}, unreadPolicies); err != nil {
		return nil, err
	}
	if s.overrides, err = listPair[policyv1alpha1.Overrider](ctx, r, "OverridePolicies",
		&policyv1alpha1.OverridePolicyList{}, &policyv1alpha1.ClusterOverridePolicyList{}, unreadOverrides); err != nil {
		return nil, err
	}
	if s.rollouts, err = listPair[fleetv1alpha1.Rollout](ctx, r, "RolloutPolicies",
		&fleetv1alpha1.RolloutPolicyList{}, &fleetv1alpha1.ClusterRolloutPolicyList{}, "ClusterRolloutPolicies: one may delay changes"); err != nil {
		return nil, err
	}
	if s.quotas, err = inNamespaces[*policyv1alpha1.FederatedResourceQuota](ctx, r, hub.fleet, "FederatedResourceQuotas",
		&policyv1alpha1.FederatedResourceQuotaList{}); err != nil {
		return nil, err
	}
	if s.exposures, err = inNamespaces[*networkingv1alpha1.MultiClusterService](ctx, r, hub.fleet, "MultiClusterServices",
		&networkingv1alpha1.MultiClusterServiceList{}); err != nil {
		return nil, err
	}
	if bindings == nil {
		bindings, err = listPair[workv1alpha2.Binding](ctx, r, "ResourceBindings",
			&workv1alpha2.ResourceBindingList{}, &workv1alpha2.ClusterResourceBindingList{}, "ClusterResourceBindings: cluster-scoped templates seem to be placed nowhere")
		if err != nil {
			return nil, err
		}
	}
	for _, b := range bindings {
		s.bindings.set(bindingmeta.KeyOf(b), b)
	}
	s.claims = claim.NewIndex(s.policies...)
	return s, s.readKinds(ctx, bindings)
}

// ReadNamespace is Read for a caller that looks only at the templates of one namespace, and plans nothing.
func ReadNamespace(ctx context.Context, hub *Hub, namespace string, now time.Time) (*Snapshot, error) {
	bindings, err := list[workv1alpha2.Binding](ctx, hub.fleet, &workv1alpha2.ResourceBindingList{}, client.InNamespace(namespace))
	if err != nil {
		return nil, err
	}
	return ReadAround(ctx, hub, []string{namespace}, append([]workv1alpha2.Binding{}, bindings...), now)
}

// Of returns a snapshot that contains these objects and no others. Placing and dispatching in it reads no server.
func Of(now time.Time, objects ...*unstructured.Unstructured) (*Snapshot, error) {
	return (&Snapshot{reader: &reader{}, now: now, settings: placement.DefaultSettings(), bindings: newBindingIndex()}).With(objects...)
}

// listPair lists a namespaced kind and its cluster-scoped form.
func listPair[T runtime.Object](ctx context.Context, r *reader, plural string, namespaced, clusterScoped client.ObjectList, unread string) ([]T, error) {
	items, err := list[T](ctx, r.hub.fleet, clusterScoped)
	if err := r.tolerate(err, unread); err != nil {
		return nil, err
	}
	more, err := inNamespaces[T](ctx, r, r.hub.fleet, plural, namespaced)
	return append(items, more...), err
}

// inNamespaces lists a namespaced kind in all namespaces, or else in those that the user cares about.
func inNamespaces[T runtime.Object](ctx context.Context, r *reader, from server, plural string, empty client.ObjectList, options ...client.ListOption) ([]T, error) {
	items, err := list[T](ctx, from, empty, options...)
	if !apierrors.IsForbidden(err) {
		return items, err
	}
	r.note(unreadNamespaces)
	for _, namespace := range r.namespaces {
		found, err := list[T](ctx, from, empty, append(options, client.InNamespace(namespace))...)
		if err := r.tolerate(err, plural+" in namespace "+namespace); err != nil {
			return nil, err
		}
		items = append(items, found...)
	}
	return items, nil
}

// tolerate turns a Forbidden error into an entry of Unread, and returns any other error.
func (r *reader) tolerate(err error, unread string) error {
	if apierrors.IsForbidden(err) {
		r.note(unread)
		return nil
	}
	return err
}

func (r *reader) note(unread string) {
	if !r.missed(unread) {
		r.unread = append(r.unread, unread)
	}
}

func (r *reader) missed(unread string) bool { return slices.Contains(r.unread, unread) }

// Unread says what the user was not allowed to read so far.
func (r *reader) Unread() []string { return r.unread }

// Works returns the stored Works of templates, or nil if they are forbidden.
func (r *reader) Works(ctx context.Context, keys ...template.Key) (map[template.Key][]*workv1alpha1.Work, error) {
	queries := []client.ListOption{&client.ListOptions{}}
	if len(keys) <= maxWorkLookups {
		queries = nil
		for _, key := range keys {
			queries = append(queries, client.MatchingFields{"metadata.name": workmeta.WorkName(key)})
		}
	}
	works := map[template.Key][]*workv1alpha1.Work{}
	for _, query := range queries {
		found, err := list[*workv1alpha1.Work](ctx, r.hub.fleet, &workv1alpha1.WorkList{}, query)
		if err != nil {
			return nil, r.tolerate(err, unreadWorks)
		}
		for _, work := range found {
			if origin, ok := workmeta.OriginOf(work); ok {
				works[origin.Key] = append(works[origin.Key], work)
			}
		}
	}
	return works, nil
}

// Clusters returns the clusters that could be read, by name.
func (s *Snapshot) Clusters() []*clusterv1alpha1.Cluster { return s.clusters }

// Policy returns a propagation policy, or nil if it does not exist or cannot be read.
func (s *Snapshot) Policy(ref policyv1alpha1.PolicyReference) policyv1alpha1.Propagator {
	policy, _ := s.claims.Get(ref)
	return policy
}

// Settings returns the controller's settings.
func (s *Snapshot) Settings() placement.Settings { return s.settings }

// OnHold reports whether the fleet is known to be on hold, as after a restore.
func (s *Snapshot) OnHold() bool { return s.onHold }

// Settled returns the fleet as it is once evictions have stopped waiting for recent changes in clusters' readiness.
// It is for a forecast of the end state, which that short delay does not change.
func (s *Snapshot) Settled() *Snapshot {
	later := *s
	later.now = s.now.Add(s.settings.Failover.SettleTime)
	return &later
}

// Faithful reports whether Dispatch knows all that the controller does, so that its Works compare with stored ones.
func (s *Snapshot) Faithful() bool { return !s.missed(unreadClusters) && !s.missed(unreadOverrides) }

// With returns the fleet as it would be with these objects stored, before any controller has acted.
func (s *Snapshot) With(objects ...*unstructured.Unstructured) (*Snapshot, error) {
	next := *s
	next.clusters, next.policies, next.overrides = slices.Clone(s.clusters), slices.Clone(s.policies), slices.Clone(s.overrides)
	next.bindings, next.assumed = s.bindings.clone(), map[template.Key]*template.Template{}
	maps.Copy(next.assumed, s.assumed)
	for _, obj := range objects {
		typed, err := Decode(obj)
		if err != nil {
			return nil, err
		}
		switch typed := typed.(type) {
		case *template.Template:
			next.assumed[typed.Key()] = typed
			if typed.Key().GroupKind() == template.CRDKind {
				if err := next.sources.AddCRD(obj, true); err != nil {
					return nil, err
				}
			}
		case *configv1alpha1.ResourceInterpreterCustomization:
			next.sources.Customizations = put(slices.Clone(next.sources.Customizations), typed)
		case *configv1alpha1.ResourceInterpreterWebhookConfiguration:
			next.sources.Webhooks = put(slices.Clone(next.sources.Webhooks), typed)
		case *clusterv1alpha1.Cluster:
			next.clusters = put(next.clusters, typed)
		case *policyv1alpha1.FederatedResourceQuota:
			next.quotas = put(slices.Clone(next.quotas), typed)
		case *networkingv1alpha1.MultiClusterService:
			next.exposures = put(slices.Clone(next.exposures), typed)
		case *fleetv1alpha1.Tenant:
			next.tenants.all = put(next.tenants.all, typed)
		case *fleetv1alpha1.Fleet:
			next.tenants.fleet = typed
		case fleetv1alpha1.Rollout:
			next.rollouts = put(slices.Clone(next.rollouts), typed)
		case policyv1alpha1.Propagator:
			next.policies = put(next.policies, typed)
		case policyv1alpha1.Overrider:
			next.overrides = put(next.overrides, typed)
		}
	}
	slices.SortFunc(next.clusters, byName)
	next.tenants.compile()
	next.claims, next.kinds = claim.NewIndex(next.policies...), custom.NewRegistry(next.sources, custom.Unhurried)
	return &next, nil
}

// Decode returns an object of Skein's groups as its own type, and any other as a *template.Template.
func Decode(obj *unstructured.Unstructured) (runtime.Object, error) {
	kind := obj.GroupVersionKind()
	if !template.IsOwnGroup(kind.Group) {
		return &template.Template{Unstructured: obj}, nil
	}
	typed, err := skeinscheme.Scheme.New(kind)
	if err != nil {
		return nil, fmt.Errorf("this version of skein does not know %s: %w", kind.Kind, err)
	}
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
}

func put[T client.Object](objects []T, obj T) []T {
	return append(drop(objects, obj), obj)
}

func byName(a, b *clusterv1alpha1.Cluster) int { return cmp.Compare(a.Name, b.Name) }
