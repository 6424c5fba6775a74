package workmeta

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// ownerAnnotation is stored, so its name and form must not change.
const ownerAnnotation = fleetv1alpha1.GroupName + "/sender"

// NewOwned returns an empty owned Work. An owned Work has no template: a controller creates it on behalf of some other object,
// its owner. The name need only be unique among that owner's Works.
func NewOwned(owner template.Key, cluster, name string) *workv1alpha1.Work {
	key := owner
	key.Name += "/" + name
	return &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{
		Namespace: clusterv1alpha1.ExecutionNamespace(cluster), Name: WorkName(key),
		Annotations: map[string]string{ownerAnnotation: owner.String()}, Finalizers: []string{Finalizer},
	}}
}

// OwnerOf returns the owner of a Work that NewOwned made, and false for any other Work.
func OwnerOf(work *workv1alpha1.Work) (template.Key, bool) {
	return template.ParseKey(work.Annotations[ownerAnnotation])
}

// AddManifest adds an object to a Work, without its status. The object must have its apiVersion and kind set, and must be of
// one of Kubernetes' own types, which always encode.
func AddManifest(work *workv1alpha1.Work, obj runtime.Object) *workv1alpha1.Work {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	delete(content, "status")
	manifest, _ := json.Marshal(content)
	work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, workv1alpha1.Manifest{RawExtension: runtime.RawExtension{Raw: manifest}})
	return work
}

// OnlyObject decodes a Work's single manifest. It returns nil if the Work does not have exactly one, or it cannot be decoded.
func OnlyObject[T any](work *workv1alpha1.Work) *T {
	obj := new(T)
	if manifests := work.Spec.Workload.Manifests; len(manifests) != 1 || json.Unmarshal(manifests[0].Raw, obj) != nil {
		return nil
	}
	return obj
}

// ReportSuffix ends the name of a report: a Work that brings objects from a member to the hub, and is never applied. A name
// cannot be edited, and the name of a template's Work ends in a hash, so a report can neither turn into a template's Work nor
// take its name, and vice versa.
const ReportSuffix = ".report"

// IsReport reports whether a Work is a report. A report's contents come from the member, and must be checked before use.
func IsReport(work *workv1alpha1.Work) bool { return strings.HasSuffix(work.Name, ReportSuffix) }
