package interpreter

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Finder finds the Kind for a template.
type Finder interface {
	For(schema.GroupVersionKind) Kind
}

// Registry is the Finder of the built-in kinds. It is safe for concurrent use.
type Registry struct {
	kinds map[schema.GroupVersionKind]Kind
}

// NewRegistry returns a Registry of the built-in kinds.
func NewRegistry() *Registry {
	apps, batch, core := appsv1.SchemeGroupVersion, batchv1.SchemeGroupVersion, corev1.SchemeGroupVersion
	return &Registry{kinds: map[schema.GroupVersionKind]Kind{
		apps.WithKind("DaemonSet"):             daemonSet{},
		apps.WithKind("Deployment"):            deployment{},
		apps.WithKind("ReplicaSet"):            replicaSet{},
		apps.WithKind("StatefulSet"):           statefulSet{},
		batch.WithKind("CronJob"):              cronJob{},
		batch.WithKind("Job"):                  job{},
		core.WithKind("Namespace"):             namespace{},
		core.WithKind("PersistentVolume"):      volume{},
		core.WithKind("PersistentVolumeClaim"): volumeClaim{},
		core.WithKind("Pod"):                   pod{},
		core.WithKind("Secret"):                secret{},
		core.WithKind("Service"):               service{},
		core.WithKind("ServiceAccount"):        serviceAccount{},

		autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"): autoscaler{},
		networkingv1.SchemeGroupVersion.WithKind("Ingress"):                  ingress{},
		policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"):          disruptionBudget{},
		rbacv1.SchemeGroupVersion.WithKind("ClusterRole"):                    clusterRole{},
	}}
}

// For returns what is known of a kind. An unknown kind is not divided, and its whole status is reflected.
func (r *Registry) For(gvk schema.GroupVersionKind) Kind {
	if kind, ok := r.kinds[gvk]; ok {
		return kind
	}
	return defaultKind{}
}
