// Package revision keeps the history of a workload's pod template, and derives from it the ReplicaSets and ControllerRevisions that
// a cluster would have. Only revisions that have been replaced are recorded: the present one is the workload itself. It is pure, and
// imports no client.
package revision

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
)

const (
	// maxBytes keeps a history far below etcd's limit, whatever revisionHistoryLimit says.
	maxBytes = 768 << 10
	// maxEnds bounds how many returns to one revision are told apart.
	maxEnds = 10
)

// A Workload is what history needs of a Deployment, StatefulSet or DaemonSet.
type Workload struct {
	*metav1.ObjectMeta
	Kind     string
	Template *corev1.PodTemplateSpec
	// Limit is the spec's revisionHistoryLimit.
	Limit int
	// deployment is nil for the other kinds.
	deployment *appsv1.Deployment
}

// WorkloadOf reads an *appsv1.Deployment, *appsv1.StatefulSet or *appsv1.DaemonSet, and panics for anything else.
func WorkloadOf(obj runtime.Object) Workload {
	limit := func(written *int32) int { return int(ptr.Deref(written, math.MaxInt32)) }
	switch w := obj.(type) {
	case *appsv1.Deployment:
		return Workload{&w.ObjectMeta, "Deployment", &w.Spec.Template, limit(w.Spec.RevisionHistoryLimit), w}
	case *appsv1.StatefulSet:
		return Workload{&w.ObjectMeta, "StatefulSet", &w.Spec.Template, limit(w.Spec.RevisionHistoryLimit), nil}
	}
	w := obj.(*appsv1.DaemonSet)
	return Workload{&w.ObjectMeta, "DaemonSet", &w.Spec.Template, limit(w.Spec.RevisionHistoryLimit), nil}
}

// A History is stored as JSON, so its fields must not change. The zero value is that of a workload that was never edited.
type History struct {
	// UID is the workload's, so that a later one of that name does not inherit the history.
	UID types.UID `json:"uid"`
	// Generation is the workload's last generation that had the newest of Past, and Replaced is when that ended.
	Generation int64       `json:"generation"`
	Replaced   metav1.Time `json:"replaced"`
	// Past is in order, oldest first, and has each pod template once.
	Past []Revision `json:"past"`
}

// A Revision is one pod template that a workload has had.
type Revision struct {
	Number      int64                  `json:"number"`
	Hash        string                 `json:"hash"`
	Created     metav1.Time            `json:"created"`
	Annotations map[string]string      `json:"annotations,omitempty"`
	Template    corev1.PodTemplateSpec `json:"template"`
	// Ends are the workload's generations after which it was replaced.
	Ends []int64 `json:"ends,omitempty"`
}

// names matches the names of views: the workload's, and a hash in the digits' safe encoding.
var names = regexp.MustCompile(`^(.+)-[4-9bcdf]{10}$`)

// WorkloadName returns the workload that a view of this name would belong to.
func WorkloadName(view string) (string, bool) {
	match := names.FindStringSubmatch(view)
	if match == nil {
		return "", false
	}
	return match[1], true
}

func hashOf(template *corev1.PodTemplateSpec) string {
	text, _ := json.Marshal(template) // Kubernetes' types always encode.
	sum := sha256.Sum256(text)
	return rand.SafeEncodeString(fmt.Sprintf("%010d", binary.BigEndian.Uint64(sum[:])%1e10))
}

// Edits reports whether an update gives a workload another pod template.
func Edits(old, updated Workload) bool {
	return !equality.Semantic.DeepEqual(old.Template, updated.Template)
}

// Revisions returns a workload's revisions, oldest first. The last is the present one. As in a cluster, a pod template that returns
// takes the next number, and gives up its old one.
func (h History) Revisions(w Workload) []Revision {
	present := Revision{Number: 1, Hash: hashOf(w.Template), Created: w.CreationTimestamp, Annotations: maps.Clone(w.Annotations), Template: *w.Template}
	delete(present.Annotations, corev1.LastAppliedConfigAnnotation)
	if h.UID != w.UID || len(h.Past) == 0 {
		return []Revision{present}
	}
	past, newest := slices.Clone(h.Past), h.Past[len(h.Past)-1]
	present.Number, present.Created = newest.Number+1, h.Replaced
	if i := slices.IndexFunc(past, func(r Revision) bool { return r.Hash == present.Hash }); i >= 0 {
		present.Created, present.Ends = past[i].Created, past[i].Ends
		past = slices.Delete(past, i, i+1)
	}
	if newest.Hash == present.Hash { // It was recorded for an edit that then failed.
		present.Number, present.Ends = newest.Number, newest.Ends[:len(newest.Ends)-1]
	}
	return append(past, present)
}

// Replacing returns the history with w's pod template in it, which an edit is about to replace. It is stored before that edit is,
// and does no harm if the edit then fails, or was made from an outdated w.
func (h History) Replacing(w Workload, now metav1.Time) History {
	if h.UID == w.UID && w.Generation < h.Generation {
		return h
	}
	past := h.Revisions(w)
	last := &past[len(past)-1]
	last.Ends = append(slices.Clone(last.Ends[max(0, len(last.Ends)-maxEnds+1):]), w.Generation)

	// One is kept whatever the limit, for its number and its remaining pods.
	first, size := len(past)-1, sizeOf(*last)
	for ; first > 0 && len(past)-first <= w.Limit; first-- {
		if size += sizeOf(past[first-1]); size > maxBytes {
			break
		}
	}
	return History{UID: w.UID, Generation: w.Generation, Replaced: now, Past: past[first:]}
}

func sizeOf(r Revision) int {
	text, _ := json.Marshal(r)
	return len(text)
}

// At returns the one of a workload's revisions that it had at a generation, or the next that is still known.
func At(revisions []Revision, generation int64) Revision {
	found, soonest := revisions[len(revisions)-1], int64(math.MaxInt64)
	for _, r := range revisions {
		for _, end := range r.Ends {
			if generation <= end && end < soonest {
				found, soonest = r, end
			}
		}
	}
	return found
}
