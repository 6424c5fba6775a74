package revision

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/google/uuid"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// NumberAnnotation is where kubectl reads a ReplicaSet's revision.
const NumberAnnotation = "deployment.kubernetes.io/revision"

// Views returns a Deployment's *appsv1.ReplicaSets, or another workload's *appsv1.ControllerRevisions. They share content with w.
func (h History) Views(w Workload) []runtime.Object {
	revisions := h.Revisions(w)
	var present, previous appsv1.ReplicaSetStatus
	if w.deployment != nil {
		present, previous = h.counts(w.deployment, len(revisions) > 1)
	}
	var views []runtime.Object
	for i, r := range revisions {
		switch age := len(revisions) - 1 - i; {
		case age > w.Limit && (age > 1 || previous.Replicas == 0):
		case w.deployment == nil:
			views = append(views, controllerRevision(w, r))
		case age == 0:
			set := replicaSet(w, r, present)
			set.Generation, set.Spec.Replicas = w.Generation, new(max(ptr.Deref(w.deployment.Spec.Replicas, 1), present.Replicas))
			views = append(views, set)
		case age == 1:
			views = append(views, replicaSet(w, r, previous))
		default:
			views = append(views, replicaSet(w, r, appsv1.ReplicaSetStatus{ObservedGeneration: 1}))
		}
	}
	return views
}

// counts divides a Deployment's counts between its present revision and the one before. They do not say which of the ready pods are
// updated, so the present revision gets only those that must be.
func (h History) counts(d *appsv1.Deployment, hasPrevious bool) (present, previous appsv1.ReplicaSetStatus) {
	status := d.Status
	old := max(0, status.Replicas-status.UpdatedReplicas)
	if hasPrevious && h.Past[len(h.Past)-1].Hash != hashOf(&d.Spec.Template) && status.ObservedGeneration <= h.Generation {
		old = status.Replicas // The counts may be from before the edit.
	}
	previous = appsv1.ReplicaSetStatus{
		Replicas: old, FullyLabeledReplicas: old, ReadyReplicas: min(old, status.ReadyReplicas), AvailableReplicas: min(old, status.AvailableReplicas),
		ObservedGeneration: 1,
	}
	present = appsv1.ReplicaSetStatus{
		Replicas: status.Replicas, ReadyReplicas: status.ReadyReplicas - previous.ReadyReplicas, AvailableReplicas: status.AvailableReplicas - previous.AvailableReplicas,
		ObservedGeneration: d.Generation,
	}
	if hasPrevious {
		present.Replicas -= old
	}
	present.FullyLabeledReplicas = present.Replicas
	// Helm 3 passes once an observed ReplicaSet has most of spec.replicas ready, which the other members can make up for one that is
	// wholly broken.
	if !finished(d) {
		present.ObservedGeneration--
	}
	return present, previous
}

// finished reports whether every copy has rolled out. A failure takes the place of the condition Reconciling, and after a rollback
// the counts are those of healthy copies of an earlier revision.
func finished(d *appsv1.Deployment) bool {
	status := d.Status
	unfinished := slices.ContainsFunc(status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == "Reconciling" && c.Status == corev1.ConditionTrue || c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse
	})
	return status.ObservedGeneration >= d.Generation && !unfinished && status.UnavailableReplicas == 0 &&
		status.Replicas >= ptr.Deref(d.Spec.Replicas, 1) && status.UpdatedReplicas == status.Replicas && status.AvailableReplicas == status.Replicas
}

// ReplicaSetReference returns an owner reference to the ReplicaSet of one of a Deployment's revisions.
func ReplicaSetReference(w Workload, r Revision) metav1.OwnerReference {
	view := metadata(w, r)
	return *metav1.NewControllerRef(&view, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
}

// metadata has the workload's annotations, since `kubectl rollout undo` replaces a Deployment's by its ReplicaSet's.
func metadata(w Workload, r Revision) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: w.Namespace, Name: w.Name + "-" + r.Hash, UID: types.UID(uuid.NewSHA1(uuid.NameSpaceOID, []byte(string(w.UID)+r.Hash)).String()),
		Generation: 1, CreationTimestamp: r.Created, Annotations: r.Annotations,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(w, appsv1.SchemeGroupVersion.WithKind(w.Kind))},
	}
}

func replicaSet(w Workload, r Revision, status appsv1.ReplicaSetStatus) *appsv1.ReplicaSet {
	hash := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: r.Hash}
	set := &appsv1.ReplicaSet{ObjectMeta: metadata(w, r), Status: status, Spec: appsv1.ReplicaSetSpec{
		Replicas: &status.Replicas, MinReadySeconds: w.deployment.Spec.MinReadySeconds, Selector: w.deployment.Spec.Selector.DeepCopy(), Template: r.Template,
	}}
	set.Annotations = labels.Merge(r.Annotations, labels.Set{NumberAnnotation: strconv.FormatInt(r.Number, 10)})
	set.Labels = labels.Merge(r.Template.Labels, hash)
	set.Spec.Template.Labels, set.Spec.Selector.MatchLabels = set.Labels, labels.Merge(set.Spec.Selector.MatchLabels, hash)
	return set
}

func controllerRevision(w Workload, r Revision) *appsv1.ControllerRevision {
	// kubectl compares these bytes with its own patch, whose keys are sorted.
	template, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&r.Template)
	template["$patch"] = "replace"
	patch, _ := json.Marshal(map[string]any{"spec": map[string]any{"template": template}})

	revision := &appsv1.ControllerRevision{ObjectMeta: metadata(w, r), Revision: r.Number, Data: runtime.RawExtension{Raw: patch}}
	revision.Labels = labels.Merge(r.Template.Labels, labels.Set{appsv1.ControllerRevisionHashLabelKey: r.Hash})
	return revision
}
