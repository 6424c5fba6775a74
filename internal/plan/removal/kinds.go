package removal

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

var (
	// ClaimKind is the kind of volume claims.
	ClaimKind = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	// StatefulSetKind is the kind whose deletion can take volume claims with it.
	StatefulSetKind = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}

	volumeKind = schema.GroupKind{Kind: "PersistentVolume"}
	podKind    = schema.GroupKind{Kind: "Pod"}
	jobKind    = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}

	usedByPods = sets.New(
		schema.GroupKind{Kind: "ConfigMap"},
		schema.GroupKind{Kind: "Secret"},
		schema.GroupKind{Kind: "ServiceAccount"},
		schema.GroupKind{Group: resourcev1.GroupName, Kind: "ResourceClaim"},
		schema.GroupKind{Group: resourcev1.GroupName, Kind: "ResourceClaimTemplate"},
	)
	runPods = sets.New(
		podKind,
		schema.GroupKind{Kind: "ReplicationController"},
		schema.GroupKind{Group: appsv1.GroupName, Kind: "DaemonSet"},
		schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"},
		schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"},
		StatefulSetKind,
		schema.GroupKind{Group: batchv1.GroupName, Kind: "CronJob"},
		jobKind,
	)
)

// IsData reports whether an object's content cannot be made again from its template: it is a volume claim or a
// volume, or its labels protect it from deletion.
func IsData(kind schema.GroupKind, labels map[string]string) bool {
	return kind == ClaimKind || kind == volumeKind || labels[workv1alpha2.DeletionProtectedLabel] == workv1alpha2.DeletionProtectedAlways
}

// IsContainer reports whether deleting an object of this kind deletes other objects: it is a namespace or a CRD.
func IsContainer(kind schema.GroupKind) bool {
	return kind == template.NamespaceKind || kind == template.CRDKind
}

// WhyNotRecreate says why a copy may never be deleted in order to change an immutable field. It returns "" if a policy may allow that.
func WhyNotRecreate(kind schema.GroupKind, labels map[string]string, runsOnce bool) string {
	switch {
	case IsData(kind, labels):
		return "it holds data"
	case IsContainer(kind):
		return "other objects would be deleted with it"
	case runsOnce:
		return "it would run a second time"
	}
	return ""
}

// UsedByPods reports whether a pod can refer to an object of this kind, and then cannot start without it. Volume claims are
// left out, because they count as data.
func UsedByPods(kind schema.GroupKind) bool { return usedByPods.Has(kind) }

// mayOwn reports whether pods or data may depend on an object of this kind as their owner.
func mayOwn(kind schema.GroupKind) bool {
	return runPods.Has(kind) && kind != podKind || isCustom(kind)
}

func isCustom(kind schema.GroupKind) bool {
	return strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io")
}

// Role ranks the templates of one policy. A template stays in a cluster while one of a higher role is there: see Accompanies.
type Role int

const (
	// Support is the role of Services, NetworkPolicies, budgets, RBAC, CRDs and Kubernetes' other kinds that run nothing.
	Support Role = iota
	// Custom is the role of a custom resource without replicas. It may stand for pods that an operator runs, or only support a workload.
	Custom
	// Workload is the role of the kinds that are known to run pods.
	Workload
)

// RoleOf returns the role of a binding's template.
func RoleOf(spec *workv1alpha2.ResourceBindingSpec) Role {
	kind := schema.FromAPIVersionAndKind(spec.Resource.APIVersion, spec.Resource.Kind).GroupKind()
	switch {
	case runPods.Has(kind) || spec.Replicas > 0 || len(spec.Components) > 0:
		return Workload
	case isCustom(kind):
		return Custom
	}
	return Support
}

// Accompanies reports whether a template stays in a cluster for as long as another template of the same policy does.
func Accompanies(companion, other *workv1alpha2.ResourceBindingSpec) bool {
	namespace := companion.Resource.Namespace
	return RoleOf(companion) < RoleOf(other) && (namespace == "" || namespace == other.Resource.Namespace)
}
