package dispatch

import (
	"bytes"
	"encoding/json"
	"maps"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/render"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// setManifest puts a rendered copy into work, with the annotations that workmeta.OriginOf reads.
func (in Input) setManifest(work *workv1alpha1.Work, target bindingmeta.Target, version Version, out render.Output) error {
	manifest, err := json.Marshal(out.Object.Object)
	if err != nil {
		return err
	}
	if !differsOnlyByDefaults(work, manifest, out) && !in.scaledElsewhere(work, version, manifest) {
		work.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Raw: manifest}}}
	}

	for _, key := range []string{
		policyv1alpha1.AppliedOverridesAnnotation, policyv1alpha1.AppliedClusterOverridesAnnotation, bindingmeta.OnHostAnnotation, workmeta.SnapshotAnnotation, workmeta.BehindAnnotation,
		workmeta.UnscaledAnnotation,
	} {
		delete(work.Annotations, key)
	}
	set := func(key, value string) { metav1.SetMetaDataAnnotation(&work.ObjectMeta, key, value) }
	set(workmeta.TemplateAnnotation, in.Template.Key().String())
	set(workv1alpha2.TemplateUIDAnnotation, string(version.Template.GetUID()))
	set(bindingmeta.RevisionAnnotation, in.revision)
	set(workmeta.ReplicasAnnotation, strconv.Itoa(int(target.Replicas)))
	if in.unscaledRevision != "" && !version.Behind {
		set(workmeta.UnscaledAnnotation, in.unscaledRevision)
	}
	if version.Snapshot != "" {
		set(workmeta.SnapshotAnnotation, version.Snapshot)
	}
	if version.Behind {
		set(workmeta.BehindAnnotation, workmeta.BehindRevision)
	} else if in.Template.GetDeletionTimestamp() == nil && !in.Template.Deleted {
		delete(work.Annotations, workmeta.CascadeAnnotation)
	}
	if in.Template.OnHost {
		set(bindingmeta.OnHostAnnotation, "true")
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

// differsOnlyByDefaults reports whether a Work has the rendered copy already, but with all the template's defaults. Such a Work is left
// until the next edit, unless the member has refused it: sending it again would undo drift that is only to be reported.
func differsOnlyByDefaults(work *workv1alpha1.Work, manifest []byte, out render.Output) bool {
	stored := work.Spec.Workload.Manifests
	if len(stored) != 1 || len(stored[0].Raw) <= len(manifest) || workmeta.DeliveryOf(work).State == workmeta.Failed {
		return false
	}
	defaulted, err := json.Marshal(out.Defaulted.Object)
	return err == nil && bytes.Equal(stored[0].Raw, defaulted)
}

// setHandling copies to work the settings that say how its copy is handled, such as suspension, drift and conflicts. The
// template's conflict-resolution annotation takes precedence over the policy's setting.
func (in Input) setHandling(work *workv1alpha1.Work) {
	spec := in.Binding.GetSpec()
	work.Spec.SuspendDispatching = bindingmeta.Suspended(spec, workmeta.ClusterOf(work))
	work.Spec.PreserveResourcesOnDeletion = spec.PreserveResourcesOnDeletion
	work.Spec.DriftPolicy = spec.DriftPolicy
	work.Spec.CreateOnlyFields = spec.CreateOnlyFields
	work.Spec.OnImmutableChange = spec.OnImmutableChange

	resolution := workmeta.ConflictAnnotationValues[workmeta.ResolutionOf(in.Template.GetAnnotations(), spec.ConflictResolution)]
	metav1.SetMetaDataAnnotation(&work.ObjectMeta, workv1alpha2.ConflictResolutionAnnotation, resolution)
}
