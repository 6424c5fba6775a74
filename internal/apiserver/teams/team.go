package teams

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	bySubject = "subject"
	// syncTimeout bounds the wait for the first list of the host's RoleBindings.
	syncTimeout = 10 * time.Second
)

// Teams gives teams their part of what only cluster-wide rights could otherwise read. A user is in a team if a RoleBinding lets
// them read the bindings of a namespace that is in a Tenant, as the role view does.
type Teams struct {
	*Directory
	// rights is the fleet endpoint's authorizer, which knows nothing of teams.
	rights authorizer.UnconditionalAuthorizer
	// roleBindings starts its watch of the host when it is first called.
	roleBindings func() *informer.Informer[*rbacv1.RoleBinding]
}

// New has the directory's stores narrow what they return to a team. It watches the host, once a team has asked, until ctx ends.
func New(ctx context.Context, d *Directory, rights authorizer.UnconditionalAuthorizer, host rbacv1client.RoleBindingsGetter) *Teams {
	t := &Teams{d, rights, sync.OnceValue(func() *informer.Informer[*rbacv1.RoleBinding] {
		bindings := informer.New[*rbacv1.RoleBinding](informer.From(host.RoleBindings(metav1.NamespaceAll), &rbacv1.RoleBinding{}, metav1.ListOptions{}))
		bindings.Index(bySubject, subjects)
		go bindings.Run(ctx)
		return bindings
	})}
	for _, group := range d.groups {
		for resource, stored := range d.stores {
			if resource.Group == group.PrioritizedVersions[0].Group {
				group.VersionedResourcesStorageMap[version][resource.Resource] = narrowed{stored, t}
			}
		}
	}
	return t
}

func subjects(binding *rbacv1.RoleBinding) (keys []string) {
	for _, s := range binding.Subjects {
		if s.Kind == rbacv1.ServiceAccountKind {
			s.Kind, s.Name = rbacv1.UserKind, serviceaccount.MakeUsername(cmp.Or(s.Namespace, binding.Namespace), s.Name)
		}
		keys = append(keys, s.Kind+"/"+s.Name)
	}
	return keys
}

// A team is what one user has by way of Tenants.
type team struct {
	// limits has each of the user's namespaces, also those that are in no Tenant.
	limits   map[string]tenancy.Limit
	tenants  []*fleetv1alpha1.Tenant
	clusters []*clusterv1alpha1.Cluster
}

// teamOf returns nil for a user who is in none.
func (t *Teams) teamOf(ctx context.Context, who user.Info) (*team, error) {
	all, err := list[*fleetv1alpha1.Tenant](ctx, t.Directory, tenants)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	rules, err := t.compile(ctx, all)
	if err != nil {
		return nil, err
	}
	namespaces, err := t.namespacesOf(ctx, who)
	if err != nil {
		return nil, err
	}
	own, byTenant := &team{limits: map[string]tenancy.Limit{}}, map[string][]string{}
	for _, namespace := range namespaces {
		own.limits[namespace] = t.Limit(rules, namespace)
		for _, name := range own.limits[namespace].Tenants() {
			byTenant[name] = append(byTenant[name], namespace)
		}
	}
	if len(byTenant) == 0 {
		return nil, nil
	}
	for _, tenant := range all {
		if in := byTenant[tenant.Name]; in != nil {
			own.tenants = append(own.tenants, narrowTenant(tenant, in))
		}
	}
	members, err := list[*clusterv1alpha1.Cluster](ctx, t.Directory, clusters)
	for _, cluster := range members {
		if slices.ContainsFunc(namespaces, func(namespace string) bool { return own.limits[namespace].Allows(cluster) }) {
			own.clusters = append(own.clusters, narrowCluster(cluster))
		}
	}
	return own, err
}

// namespacesOf returns, sorted, the fleet's namespaces whose bindings a user may read. The RoleBindings only say where to ask.
func (t *Teams) namespacesOf(ctx context.Context, who user.Info) (namespaces []string, _ error) {
	bindings := t.roleBindings()
	syncing, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := bindings.AwaitSync(syncing); err != nil {
		return nil, fmt.Errorf("reading the host's RoleBindings: %w", err)
	}
	keys, bound := []string{rbacv1.UserKind + "/" + who.GetName()}, sets.New[string]()
	for _, group := range who.GetGroups() {
		keys = append(keys, rbacv1.GroupKind+"/"+group)
	}
	for _, key := range keys {
		for _, binding := range bindings.ByIndex(bySubject, key) {
			bound.Insert(binding.Namespace)
		}
	}
	for _, namespace := range sets.List(bound) {
		if _, err := t.namespaces.Get(namespace); err != nil {
			continue
		}
		decision, _, err := t.rights.Authorize(ctx, authorizer.AttributesRecord{
			User: who, Verb: "list", Namespace: namespace, APIGroup: workv1alpha2.GroupName, Resource: "resourcebindings", ResourceRequest: true,
		})
		if decision == authorizer.DecisionAllow {
			namespaces = append(namespaces, namespace)
		} else if err != nil {
			return nil, err
		}
	}
	return namespaces, nil
}

func (t *team) cluster(name string) *clusterv1alpha1.Cluster {
	i := slices.IndexFunc(t.clusters, func(c *clusterv1alpha1.Cluster) bool { return c.Name == name })
	if i < 0 {
		return nil
	}
	return t.clusters[i]
}

// narrowMeta leaves out annotations and managed fields, since kubectl keeps a copy of the whole object in an annotation.
func narrowMeta(m metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion, Generation: m.Generation,
		CreationTimestamp: m.CreationTimestamp, DeletionTimestamp: m.DeletionTimestamp, Labels: m.Labels,
	}
}

func narrowTenant(tenant *fleetv1alpha1.Tenant, namespaces []string) *fleetv1alpha1.Tenant {
	shown := &fleetv1alpha1.Tenant{ObjectMeta: narrowMeta(tenant.ObjectMeta), Spec: fleetv1alpha1.TenantSpec{Namespaces: namespaces, Clusters: tenant.Spec.Clusters}}
	shown.Annotations = map[string]string{tenancy.NarrowedAnnotation: "true"}
	return shown
}

// narrowCluster keeps what placement reads. It lists those fields, so that one which is added later is not shown by mistake.
func narrowCluster(c *clusterv1alpha1.Cluster) *clusterv1alpha1.Cluster {
	shown := &clusterv1alpha1.Cluster{ObjectMeta: narrowMeta(c.ObjectMeta), Status: c.Status, Spec: clusterv1alpha1.ClusterSpec{
		SyncMode: c.Spec.SyncMode, Provider: c.Spec.Provider, Region: c.Spec.Region, Zone: c.Spec.Zone, Zones: c.Spec.Zones,
		Taints: c.Spec.Taints, ResourceModels: c.Spec.ResourceModels,
	}}
	shown.Status.Conditions = slices.Clone(c.Status.Conditions)
	for i := range shown.Status.Conditions {
		condition := &shown.Status.Conditions[i]
		condition.Message = condition.Reason + ": the fleet's administrator can see more" // The message may quote the address.
	}
	return shown
}
