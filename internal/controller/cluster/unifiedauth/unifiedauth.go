// Package unifiedauth lets each member's impersonator account impersonate the users and groups that may use that member's proxy,
// and nobody else. It reads the host's ClusterRoles, their bindings and the impersonators' credentials, and writes one Work for
// each cluster that has an impersonator. It never touches a member.
package unifiedauth

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/impersonation"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// workName cannot be that of a template's Work, which ends in a hash.
const workName = "skein-impersonator"

// Reconciler is the controller `unifiedAuth`.
type Reconciler struct {
	loop     *loop.Loop[string]
	hub      *hubcache.Hub
	roles    *informer.Informer[*rbacv1.ClusterRole]
	bindings *informer.Informer[*rbacv1.ClusterRoleBinding]
}

// New subscribes a reconciler to the hub, and to the host's RBAC.
func New(h *hubcache.Hub, host *rest.Config) (*Reconciler, error) {
	rbac, err := rbacv1client.NewForConfig(host)
	if err != nil {
		return nil, err
	}
	r := &Reconciler{
		hub:      h,
		roles:    informer.New[*rbacv1.ClusterRole](informer.From(rbac.ClusterRoles(), &rbacv1.ClusterRole{}, metav1.ListOptions{})),
		bindings: informer.New[*rbacv1.ClusterRoleBinding](informer.From(rbac.ClusterRoleBindings(), &rbacv1.ClusterRoleBinding{}, metav1.ListOptions{})),
	}
	r.loop = loop.New("unifiedAuth", 2, r.reconcile)
	r.roles.Subscribe(func(informer.Change[*rbacv1.ClusterRole]) { r.queueAll() })
	r.bindings.Subscribe(func(informer.Change[*rbacv1.ClusterRoleBinding]) { r.queueAll() })
	h.Clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		if c.SpecChanged() {
			r.loop.AddWithPriority(c.Priority(), c.Latest().Name)
		}
	})
	h.Credentials.Subscribe(func(c informer.Change[*corev1.Secret]) {
		for _, cluster := range h.Clusters.All() {
			if ref := cluster.Spec.ImpersonatorSecretRef; ref != nil && ref.Name == c.Latest().Name {
				r.loop.AddWithPriority(c.Priority(), cluster.Name)
			}
		}
	})
	h.Namespaces.Subscribe(func(c informer.Change[*corev1.Namespace]) {
		if cluster, ok := clusterv1alpha1.ClusterOfNamespace(c.Latest().Name); ok {
			r.loop.AddWithPriority(c.Priority(), cluster)
		}
	})
	h.Works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) {
		if c.Latest().Name == workName && c.SpecChanged() {
			r.loop.AddWithPriority(c.Priority(), workmeta.ClusterOf(c.Latest()))
		}
	})
	return r, nil
}

// Run works until ctx ends. It first waits for both RBAC caches to sync, since acting on partial data would revoke rights.
func (r *Reconciler) Run(ctx context.Context) error {
	go r.roles.Run(ctx)
	go r.bindings.Run(ctx)
	if err := errors.Join(r.roles.AwaitSync(ctx), r.bindings.AwaitSync(ctx)); err != nil {
		return err
	}
	return r.loop.Run(ctx)
}

func (r *Reconciler) queueAll() {
	for _, cluster := range r.hub.Clusters.All() {
		r.loop.Add(cluster.Name)
	}
}

func (r *Reconciler) reconcile(ctx context.Context, name string) error {
	cluster, namespace := r.hub.Cluster(name), clusterv1alpha1.ExecutionNamespace(name)
	if cluster == nil || cluster.DeletionTimestamp != nil || r.hub.Namespaces.Get("", namespace) == nil {
		return nil
	}
	work := r.hub.Works.Get(namespace, workName)
	ref := cluster.Spec.ImpersonatorSecretRef
	if ref == nil {
		if work == nil {
			return nil
		}
		return r.hub.Works.Delete(ctx, work)
	}

	subjects := impersonation.Subjects(name, r.bindings.List(""), func(role string) *rbacv1.ClusterRole { return r.roles.Get("", role) })
	home := memberconfig.NamespaceOf(r.hub.Credentials.Get(ref.Namespace, ref.Name))
	spec, err := grant(home, impersonation.AccountName(r.hub.UID), impersonation.Rules(subjects))
	if err != nil {
		return err
	}
	wanted := &workv1alpha1.Work{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: workName, Finalizers: []string{workmeta.Finalizer},
		// The objects are named for this fleet, so any that the member has are left from an earlier membership.
		Annotations: map[string]string{workv1alpha2.ConflictResolutionAnnotation: workv1alpha2.ConflictResolutionOverwrite},
	}}
	switch {
	case work == nil:
		return r.hub.Works.Create(ctx, wanted)
	case work.DeletionTimestamp != nil || sameManifests(work, wanted):
		return nil
	}
	work = work.DeepCopy()
	work.Spec = spec
	return r.hub.Works.Update(ctx, work)
}

// grant returns a Work's spec that gives rules to the impersonator of that namespace and name.
func grant(namespace, name string, rules []rbacv1.PolicyRule) (workv1alpha1.WorkSpec, error) {
	version, meta := rbacv1.SchemeGroupVersion.String(), metav1.ObjectMeta{Name: name}
	role, err1 := json.Marshal(rbacv1.ClusterRole{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ClusterRole"}, ObjectMeta: meta, Rules: rules})
	binding, err2 := json.Marshal(rbacv1.ClusterRoleBinding{
		TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ClusterRoleBinding"}, ObjectMeta: meta,
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
	})
	manifests := []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Raw: role}}, {RawExtension: runtime.RawExtension{Raw: binding}}}
	return workv1alpha1.WorkSpec{Workload: workv1alpha1.WorkloadTemplate{Manifests: manifests}}, errors.Join(err1, err2)
}

// sameManifests compares objects and not bytes, which the server may have encoded anew.
func sameManifests(a, b *workv1alpha1.Work) bool {
	as, err1 := workmeta.Manifests(a)
	bs, err2 := workmeta.Manifests(b)
	return err1 == nil && err2 == nil && slices.EqualFunc(as, bs, func(a, b *unstructured.Unstructured) bool { return equality.Semantic.DeepEqual(a.Object, b.Object) })
}
