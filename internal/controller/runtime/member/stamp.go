package member

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/plan/drift"
)

// stamp sets the stamp annotation on desired, which is to be applied over live. live may be nil. If live was written from the
// same manifest, its stamp is kept, so that applying again changes nothing.
func stamp(desired, live *unstructured.Unstructured, wanted hold.Stamp) {
	if live != nil && hold.StampOf(live).Manifest == wanted.Manifest {
		wanted = hold.StampOf(live)
	}
	if wanted.Manifest != "" {
		desired.SetAnnotations(labels.Merge(desired.GetAnnotations(), labels.Set{hold.StampAnnotation: wanted.String()}))
	}
}

// OwnStamp returns the stamp of a copy that Read returned, or zero if someone other than Skein has set it. That happens when
// `kubectl rollout undo` in a member brings back an old stamp.
func OwnStamp(live *unstructured.Unstructured) hold.Stamp {
	path := fieldpath.MakePathOrDie("metadata", "annotations", hold.StampAnnotation)
	for _, entry := range live.GetManagedFields() {
		if entry.Manager != FieldManager || entry.FieldsV1 == nil {
			continue
		}
		if fields, err := drift.FieldsOf(entry); err == nil && fields.Has(path) {
			return hold.StampOf(live)
		}
	}
	return hold.Stamp{}
}
