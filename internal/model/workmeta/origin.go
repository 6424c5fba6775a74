package workmeta

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// These are stored, so their names and forms must not change.
const (
	TemplateAnnotation = fleetv1alpha1.GroupName + "/template-key"
	ReplicasAnnotation = fleetv1alpha1.GroupName + "/replicas"
	SnapshotAnnotation = fleetv1alpha1.GroupName + "/snapshot"
	BehindAnnotation   = fleetv1alpha1.GroupName + "/held"
	// UnscaledAnnotation has the revision of a divided template, whatever its replicas.
	UnscaledAnnotation = fleetv1alpha1.GroupName + "/unscaled-revision"
	// CascadeAnnotation has the cascade, other than background, with which a template was deleted whose copy waits for a rollout.
	CascadeAnnotation = fleetv1alpha1.GroupName + "/cascade"
)

// The values of BehindAnnotation.
const (
	// BehindRevision marks a Work whose cluster is at an earlier revision.
	BehindRevision = "true"
	// BehindRendering marks a Work whose own revision would now be rendered differently, as after a relabel of its cluster.
	BehindRendering = "rendering"
)

// Origin is what a Work was rendered from.
type Origin struct {
	Key      template.Key
	UID      types.UID
	OnHost   bool
	Revision string
	Replicas int32
	// Snapshot is the name of the rollout snapshot that the copy was rendered from. It is empty if there is no rollout.
	Snapshot string
	// Behind is true if a rollout keeps this cluster on an older version. The Work is then up to date for Revision, in that
	// nothing needs rendering again, but its manifest has the older content.
	Behind bool
}

// SupersededBy reports whether the Work was rendered from an earlier template of t's name, which has been deleted and created
// again. See bindingmeta.Supersedes.
func (o Origin) SupersededBy(t *template.Template) bool {
	return o.UID != t.GetUID() && o.OnHost == t.OnHost && !t.Staged
}

// OriginOf reads a Work's origin. A Work that was written by hand has none.
func OriginOf(work *workv1alpha1.Work) (Origin, bool) {
	key, ok := template.ParseKey(work.Annotations[TemplateAnnotation])
	replicas, _ := strconv.ParseInt(work.Annotations[ReplicasAnnotation], 10, 32)
	return Origin{
		Key:      key,
		UID:      types.UID(work.Annotations[workv1alpha2.TemplateUIDAnnotation]),
		OnHost:   work.Annotations[bindingmeta.OnHostAnnotation] == "true",
		Revision: work.Annotations[bindingmeta.RevisionAnnotation],
		Replicas: int32(replicas),
		Snapshot: work.Annotations[SnapshotAnnotation],
		Behind:   work.Annotations[BehindAnnotation] != "",
	}, ok
}

// AnyRenderedFrom reports whether one of a template's active Works was rendered from that revision of the template.
func AnyRenderedFrom(works []*workv1alpha1.Work, revision string) bool {
	return slices.ContainsFunc(works, func(work *workv1alpha1.Work) bool {
		return Active(work) && work.Annotations[bindingmeta.RevisionAnnotation] == revision
	})
}
