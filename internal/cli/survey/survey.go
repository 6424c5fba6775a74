// Package survey reads what an overview is made of, once or for as long as it is followed.
// It lists and watches Skein's kinds, and the metadata of templates, with one user's credentials, and writes nothing.
// What is forbidden is no error: the overview says what is missing from it.
package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/cli/overview"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// Survey knows which part of the fleet one user may read.
type Survey struct {
	hub         hubconfig.Hub
	collections []collection
	templates   *templates
	source      overview.Source
	// whole is true if the collections cover every binding.
	whole bool
}

// A collection is one kind's objects, in one namespace or in all.
type collection struct {
	list func(context.Context, metav1.ListOptions) (runtime.Object, error)
	feed informer.Feed
}

func collectionOf[List runtime.Object](client informer.Client[List], example runtime.Object) collection {
	return collectionWhere(client, example, metav1.ListOptions{})
}

func collectionWhere[List runtime.Object](client informer.Client[List], example runtime.Object, only metav1.ListOptions) collection {
	return collection{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = only.FieldSelector
			return client.List(ctx, options)
		},
		feed: informer.From(client, example, only),
	}
}

// Open surveys the given namespaces. Given none, it surveys all namespaces or, if that is forbidden, the user's Tenants'
// namespaces or else the namespace home.
func Open(ctx context.Context, h hubconfig.Hub, namespaces []string, home string) (*Survey, error) {
	if err := h.Check(ctx); err != nil {
		return nil, err
	}
	client, err := versioned.NewForConfig(h.Host)
	if err != nil {
		return nil, err
	}
	// Only the fleet endpoint serves a team, and only the host serves one who has no fleet access.
	shared, err := versioned.NewForConfig(h.Fleet)
	if err != nil {
		return nil, err
	}
	if own := teamsNamespaces(ctx, shared); own == nil {
		shared = client
	} else if len(namespaces) == 0 {
		namespaces = own
	}
	s := &Survey{hub: h, source: overview.Source{Server: h.Host.Host}}
	if s.templates, err = newTemplates(h.Fleet); err != nil {
		return nil, err
	}
	// After the first failure nothing more is asked.
	add := func(candidate collection, unread string) bool {
		if err != nil {
			return false
		}
		var allowed bool
		allowed, err = s.add(ctx, candidate, unread)
		return allowed
	}
	bindingsIn := func(namespace string) collection {
		return collectionOf(client.WorkV1alpha2().ResourceBindings(namespace), &workv1alpha2.ResourceBinding{})
	}
	rolloutsIn := func(namespace string) collection {
		return collectionOf(client.FleetV1alpha1().RolloutPolicies(namespace), &fleetv1alpha1.RolloutPolicy{})
	}

	add(collectionOf(shared.ClusterV1alpha1().Clusters(), &clusterv1alpha1.Cluster{}), "Clusters: they are known only by name")
	add(collectionOf(shared.FleetV1alpha1().ClusterRolloutPolicies(), &fleetv1alpha1.ClusterRolloutPolicy{}), "ClusterRolloutPolicies")
	if len(namespaces) == 0 {
		s.whole = add(collectionOf(client.WorkV1alpha2().ClusterResourceBindings(), &workv1alpha2.ClusterResourceBinding{}), "cluster-scoped workloads")
		s.templates.clusterScoped = s.whole
		if add(bindingsIn(metav1.NamespaceAll), fmt.Sprintf("all namespaces at once: only %s is shown; name others with --namespace A,B", home)) {
			s.templates.namespaces = []string{metav1.NamespaceAll}
			add(rolloutsIn(metav1.NamespaceAll), "RolloutPolicies")
			add(collectionWhere(client.WorkV1alpha1().Works(metav1.NamespaceAll), &workv1alpha1.Work{}, informer.Named(strayreport.ReportName)), "Works: strays are not shown")
		} else {
			s.whole, namespaces = false, []string{home}
		}
	}
	s.source.Namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces)))
	for _, namespace := range s.source.Namespaces {
		if add(bindingsIn(namespace), "the workloads in namespace "+namespace) {
			s.templates.namespaces = append(s.templates.namespaces, namespace)
			add(rolloutsIn(namespace), "the RolloutPolicies in namespace "+namespace)
		}
	}
	if err == nil && len(s.collections) == 0 {
		err = errors.New("your credentials may read neither clusters nor workloads: name a namespace of yours with --namespace, or ask for the role skein-view")
	}
	add(collectionOf(shared.FleetV1alpha1().Fleets(), &fleetv1alpha1.Fleet{}), "the Fleet: it may be on hold")
	return s, err
}

// teamsNamespaces returns the namespaces of the user's Tenants, or nil unless the user reads as a team.
func teamsNamespaces(ctx context.Context, fleet versioned.Interface) (namespaces []string) {
	tenants, err := fleet.FleetV1alpha1().Tenants().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil // What cannot be read without a Tenant is then noted as unread.
	}
	for _, tenant := range tenants.Items {
		if tenancy.IsNarrowed(&tenant) {
			namespaces = append(namespaces, tenant.Spec.Namespaces...)
		}
	}
	return namespaces
}

// add keeps a collection if the user may list it, and otherwise notes it as unread.
func (s *Survey) add(ctx context.Context, candidate collection, unread string) (bool, error) {
	_, err := candidate.list(ctx, metav1.ListOptions{Limit: 1})
	switch {
	case err == nil:
		s.collections = append(s.collections, candidate)
		return true, nil
	case apierrors.IsForbidden(err):
		s.source.Unread = append(s.source.Unread, unread)
		return false, nil
	}
	return false, fmt.Errorf("reading the fleet: %w", err)
}

// Read returns the overview of this moment.
func (s *Survey) Read(ctx context.Context) (*overview.Overview, error) {
	fleet, source := overview.NewFleet(), s.source
	// Templates come first, so that one which is applied meanwhile is not seen without its binding.
	templates, unread := s.templates.read(ctx)
	for _, t := range templates {
		fleet.Put(t)
	}
	source.Unread = slices.Concat(source.Unread, unread)
	for _, collection := range s.collections {
		list, err := collection.list(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("reading the fleet: %w", err)
		}
		if err := meta.EachListItem(list, func(item runtime.Object) error {
			fleet.Put(item.(metav1.Object))
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return fleet.Overview(source), nil
}
