package dispatch

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/render"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Each copy is marked with its template's generation, which scaling raises. This file keeps that from causing a write to the
// members whose share stays the same.

// revisionAtAnyScale returns the revision that a divided template would have with one replica. It returns "" for any other
// template, and for a kind with scripts or webhooks, since those may compare a copy's generation mark with the template's generation.
func (in Input) revisionAtAnyScale(ctx context.Context) string {
	if spec := in.Binding.GetSpec(); !bindingmeta.Divided(spec) || spec.Replicas == 0 || in.Kind.Customized() {
		return ""
	}
	const anywhere = "anywhere"
	single := in.Template.DeepCopy()
	if in.Kind.SetReplicas(ctx, single, anywhere, []workv1alpha2.TargetCluster{{Name: anywhere, Replicas: 1}}) != nil {
		return ""
	}
	return render.Revision(single)
}

// scaledElsewhere reports whether the template has only been scaled since a Work was rendered, and the Work has the new manifest
// already, but for its generation mark. Any other edit must raise the mark, even one that an override hides: pods are shown under
// the ReplicaSet of that generation.
func (in Input) scaledElsewhere(work *workv1alpha1.Work, version Version, manifest []byte) bool {
	sameTemplate := !version.Behind && work.Annotations[workmeta.UnscaledAnnotation] == in.unscaledRevision
	sameSnapshot := version.Snapshot != "" && work.Annotations[workmeta.SnapshotAnnotation] == version.Snapshot
	if in.unscaledRevision == "" || !sameTemplate && !sameSnapshot {
		return false
	}
	stored, _ := workmeta.Manifests(work)
	generation := strconv.FormatInt(version.Template.GetGeneration(), 10)
	if len(stored) != 1 || unstructured.SetNestedField(stored[0].Object, generation, "metadata", "annotations", workv1alpha2.TemplateGenerationAnnotation) != nil {
		return false
	}
	raised, err := json.Marshal(stored[0].Object)
	return err == nil && bytes.Equal(raised, manifest)
}
