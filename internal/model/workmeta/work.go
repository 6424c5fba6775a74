// Package workmeta names and reads what is stored on a Work: the template that it was rendered from, how its copy is to be
// handled, and whether the member has applied it. It makes no decision, and imports no client.
package workmeta

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// These are stored, so their names and forms must not change.
const (
	// Finalizer blocks a Work's deletion until its copy has been removed from the member, or released.
	Finalizer = fleetv1alpha1.GroupName + "/copy"
	// PreservedAnnotation is on a Work whose copy is a workload kept by preserveResourcesOnDeletion, or is still used by such a
	// workload. Skein never removes the annotation.
	PreservedAnnotation = fleetv1alpha1.GroupName + "/preserved"
	// DiscardAnnotation, set to "true" on the Work of a retained copy, asks for that copy to be deleted.
	DiscardAnnotation = fleetv1alpha1.GroupName + "/discard"
)

// WorkName returns the name that a template's Work has in every execution namespace.
func WorkName(key template.Key) string { return bindingmeta.HashedName(key.Name, key) }

// ClusterOf returns the cluster that a Work is for.
func ClusterOf(work *workv1alpha1.Work) string {
	cluster, _ := clusterv1alpha1.ClusterOfNamespace(work.Namespace)
	return cluster
}

// Manifests decodes the objects in a Work.
func Manifests(work *workv1alpha1.Work) ([]*unstructured.Unstructured, error) {
	objects := make([]*unstructured.Unstructured, len(work.Spec.Workload.Manifests))
	for i, manifest := range work.Spec.Workload.Manifests {
		objects[i] = &unstructured.Unstructured{}
		// Unstructured's own UnmarshalJSON would parse the manifest twice, the first time only to see whether it is a list.
		err := utiljson.Unmarshal(manifest.Raw, &objects[i].Object)
		if err != nil || objects[i].GetKind() == "" {
			// The decoder's own error quotes the manifest, which may be a Secret.
			return nil, fmt.Errorf("spec.workload.manifests[%d] is not a Kubernetes object", i)
		}
	}
	return objects, nil
}

// ConflictAnnotationValues are the values of the conflict-resolution annotation.
var ConflictAnnotationValues = map[policyv1alpha1.ConflictResolution]string{
	policyv1alpha1.ConflictAbort:            workv1alpha2.ConflictResolutionAbort,
	policyv1alpha1.ConflictOverwrite:        workv1alpha2.ConflictResolutionOverwrite,
	policyv1alpha1.ConflictAdoptIfIdentical: workv1alpha2.ConflictResolutionAdoptIfIdentical,
}

// ResolutionOf reads the conflict-resolution annotation.
// If that is absent or has an unknown value, the result is otherwise, which defaults to Abort.
func ResolutionOf(annotations map[string]string, otherwise policyv1alpha1.ConflictResolution) policyv1alpha1.ConflictResolution {
	for resolution, word := range ConflictAnnotationValues {
		if annotations[workv1alpha2.ConflictResolutionAnnotation] == word {
			return resolution
		}
	}
	return cmp.Or(otherwise, policyv1alpha1.ConflictAbort)
}

// OnConflict says whether a Work may take over an object that the member already has.
func OnConflict(work *workv1alpha1.Work) policyv1alpha1.ConflictResolution {
	return ResolutionOf(work.Annotations, policyv1alpha1.ConflictAbort)
}
