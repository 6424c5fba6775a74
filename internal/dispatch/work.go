package dispatch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skein-dev/skein/internal/binding"
	"github.com/skein-dev/skein/internal/failover"
	"github.com/skein-dev/skein/internal/render"
	"github.com/skein-dev/skein/internal/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// These are stored, so their names and forms must not change.
const (
	// Finalizer holds a Work until its copy has left the member.
	Finalizer = fleetv1alpha1.GroupName + "/copy"

	// PreservedAnnotation is on a Work whose copy a preserved workload is, or still uses. Nothing takes it off.
	PreservedAnnotation = fleetv1alpha1.GroupName + "/preserved"

	// InheritAnnotation, set to "true" on a Cluster, lets Skein adopt the copies that Karmada left there.
	InheritAnnotation = fleetv1alpha1.GroupName + "/adopt-from-karmada"

	templateAnnotation = fleetv1alpha1.GroupName + "/template-key"
	replicasAnnotation = fleetv1alpha1.GroupName + "/replicas"
	snapshotAnnotation = fleetv1alpha1.GroupName + "/snapshot"
	heldAnnotation     = fleetv1alpha1.GroupName + "/held"
)

// Origin is what a Work was rendered from.
type Origin struct {
	Key      template.Key
	UID      types.UID
	OnHost   bool
	Revision string
	Replicas int32
	// Snapshot and Held are the Version's. A copy that is held is as Revision asks for now, but is not of it.
	Snapshot string
	Held     bool
}

// OriginOf reads a Work's origin. A Work that was written by hand has none.
func OriginOf(work *workv1alpha1.Work) (Origin, bool) {
	key, ok := template.ParseKey(work.Annotations[templateAnnotation])
	replicas, _ := strconv.ParseInt(work.Annotations[replicasAnnotation], 10, 32)
	return Origin{
		Key:      key,
		UID:      types.UID(work.Annotations[workv1alpha2.TemplateUIDAnnotation]),
		OnHost:   work.Annotations[binding.OnHostAnnotation] == "true",
		Revision: work.Annotations[binding.RevisionAnnotation],
		Replicas: int32(replicas),
		Snapshot: work.Annotations[snapshotAnnotation],
		Held:     work.Annotations[heldAnnotation] == "true",
	}, ok
}

// SupersededBy reports whether t is a new object under the name of the one that was rendered.
func (o Origin) SupersededBy(t *template.Template) bool {
	return o.UID != t.GetUID() && o.OnHost == t.OnHost
}

// ClusterOf returns the cluster that a Work is for.
func ClusterOf(work *workv1alpha1.Work) string {
	cluster, _ := clusterv1alpha1.ClusterOfNamespace(work.Namespace)
	return cluster
}

// Manifests decodes the objects that a Work carries.
func Manifests(work *workv1alpha1.Work) ([]*unstructured.Unstructured, error) {
	objects := make([]*unstructured.Unstructured, len(work.Spec.Workload.Manifests))
	for i, manifest := range work.Spec.Workload.Manifests {
		// Unstructured's own UnmarshalJSON would read it twice, first to tell whether it is a list.
		if objects[i] = (&unstructured.Unstructured{}); utiljson.Unmarshal(manifest.Raw, &objects[i].Object) != nil || objects[i].GetKind() == "" {
			// The decoder's own error quotes the manifest, which may be a Secret.
			return nil, fmt.Errorf("spec.workload.manifests[%d] is not a Kubernetes object", i)
		}
	}
	return objects, nil
}

// Preserves reports whether a Work's copy is to outlive it.
func Preserves(work *workv1alpha1.Work) bool {
	return work.Spec.PreserveResourcesOnDeletion || work.Annotations[PreservedAnnotation] == "true"
}

// Lagging reports whether a member runs a copy that is not of this revision, or may not be.
func Lagging(works []*workv1alpha1.Work, revision string) bool {
	return slices.ContainsFunc(works, func(work *workv1alpha1.Work) bool {
		origin, _ := OriginOf(work)
		applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.ConditionApplied)
		return work.DeletionTimestamp == nil && applied != nil &&
			(origin.Revision != revision || origin.Held || applied.Status != metav1.ConditionTrue || applied.ObservedGeneration != work.Generation)
	})
}

// conflictWords are the values of the conflict-resolution annotation.
var conflictWords = map[policyv1alpha1.ConflictResolution]string{
	policyv1alpha1.ConflictAbort:            workv1alpha2.ConflictResolutionAbort,
	policyv1alpha1.ConflictOverwrite:        workv1alpha2.ConflictResolutionOverwrite,
	policyv1alpha1.ConflictAdoptIfIdentical: workv1alpha2.ConflictResolutionAdoptIfIdentical,
}

// resolutionOf reads the conflict-resolution annotation, which may be absent or unknown.
func resolutionOf(annotations map[string]string, otherwise policyv1alpha1.ConflictResolution) policyv1alpha1.ConflictResolution {
	for resolution, word := range conflictWords {
		if annotations[workv1alpha2.ConflictResolutionAnnotation] == word {
			return resolution
		}
	}
	return cmp.Or(otherwise, policyv1alpha1.ConflictAbort)
}

// OnConflict says whether a Work may take over an object that the member already has.
func OnConflict(work *workv1alpha1.Work) policyv1alpha1.ConflictResolution {
	return resolutionOf(work.Annotations, policyv1alpha1.ConflictAbort)
}

// WorkName returns the name that a template's Work has in every execution namespace.
func WorkName(key template.Key) string { return binding.HashedName(key.Name, key) }

// load puts a copy into work, with the annotations that say where it came from.
func (in Input) load(work *workv1alpha1.Work, target binding.Target, version Version, out render.Output) error {
	manifest, err := json.Marshal(out.Object.Object)
	if err != nil {
		return err
	}
	work.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Raw: manifest}}}

	for _, key := range []string{
		policyv1alpha1.AppliedOverridesAnnotation, policyv1alpha1.AppliedClusterOverridesAnnotation, binding.OnHostAnnotation, snapshotAnnotation, heldAnnotation,
	} {
		delete(work.Annotations, key)
	}
	set := func(key, value string) { metav1.SetMetaDataAnnotation(&work.ObjectMeta, key, value) }
	set(templateAnnotation, in.Template.Key().String())
	set(workv1alpha2.TemplateUIDAnnotation, string(in.Template.GetUID()))
	set(binding.RevisionAnnotation, binding.RecordOf(in.Binding).Revision)
	set(replicasAnnotation, strconv.Itoa(int(target.Replicas)))
	if version.Snapshot != "" {
		set(snapshotAnnotation, version.Snapshot)
	}
	if version.Held {
		set(heldAnnotation, "true")
	}
	if in.Template.OnHost {
		set(binding.OnHostAnnotation, "true")
	}
	if namespace := in.Binding.GetNamespace(); namespace != "" {
		set(workv1alpha2.ResourceBindingNamespaceAnnotation, namespace)
		set(workv1alpha2.ResourceBindingNameAnnotation, in.Binding.GetName())
	} else {
		set(workv1alpha2.ClusterResourceBindingNameAnnotation, in.Binding.GetName())
	}
	maps.Copy(work.Annotations, out.WorkAnnotations())
	return nil
}

// instruct tells work how its copy is to be handled. The template's own word on conflicts outranks the policy's.
func (in Input) instruct(work *workv1alpha1.Work) {
	spec := in.Binding.GetSpec()
	work.Spec.SuspendDispatching = failover.Suspended(spec, ClusterOf(work))
	work.Spec.PreserveResourcesOnDeletion = spec.PreserveResourcesOnDeletion
	work.Spec.DriftPolicy = spec.DriftPolicy

	resolution := conflictWords[resolutionOf(in.Template.GetAnnotations(), spec.ConflictResolution)]
	metav1.SetMetaDataAnnotation(&work.ObjectMeta, workv1alpha2.ConflictResolutionAnnotation, resolution)
}
