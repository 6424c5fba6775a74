// Package strayreport finds strays, which are copies that have the fleet's mark and no Work. It builds the Work in which
// each member reports its strays, and reads an operator's decisions from it. The package is pure and imports no client.
package strayreport

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/agent"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/removal"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// These are stored, so their names and forms must not change.
const (
	// ReportName is the name of the Work that lists a member's strays. Its spec.preserveResourcesOnDeletion
	// is true until an operator approves their deletion.
	ReportName      = "strays" + workmeta.ReportSuffix
	sinceAnnotation = agent.FactPrefix + "held-since"
	// keepAnnotation is "true" on a report whose strays an operator has asked to release: they stay, without Skein's marks.
	keepAnnotation = agent.FactPrefix + "keep"
	// unreviewedAnnotation lists, with commas, the UIDs of the strays that were found after the report had been approved.
	unreviewedAnnotation = agent.FactPrefix + "unreviewed"
	// deleteAnnotation lists, with commas, the UIDs of the strays that an operator has asked to delete one by one.
	deleteAnnotation = agent.FactPrefix + "delete"
	// StatefulSetAnnotation names, on a volume claim in a member and in a report, the StatefulSet that left it behind.
	StatefulSetAnnotation = fleetv1alpha1.GroupName + "/statefulset"
)

// Copy names an object in a member.
type Copy struct {
	schema.GroupVersionKind
	types.NamespacedName
	UID types.UID
	// Data marks a copy that is deleted only if someone asks for that very copy. See removal.IsData.
	Data bool
	// LeftBy is set for a volume claim that a StatefulSet's copy made and left behind, and names that StatefulSet. Such a claim is
	// reported with the strays, so that it can be listed and deleted. It is no fault, and a hold's review does not concern it.
	LeftBy string
}

func (c Copy) String() string {
	if c.Namespace == "" {
		return c.GroupKind().String() + " " + c.Name
	}
	return c.GroupKind().String() + " " + c.NamespacedName.String()
}

// CopyOf names an object of that kind.
func CopyOf(kind schema.GroupVersionKind, obj metav1.Object) Copy {
	c := Copy{
		GroupVersionKind: kind, NamespacedName: types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()},
		UID: obj.GetUID(), Data: removal.IsData(kind.GroupKind(), obj.GetLabels()),
	}
	if kind.GroupKind() == removal.ClaimKind && obj.GetLabels()[fleetv1alpha1.FleetLabel] == "" {
		c.LeftBy = obj.GetAnnotations()[StatefulSetAnnotation]
	}
	return c
}

// Copies returns the objects in a Work's manifests. For a report, those are the strays.
func Copies(work *workv1alpha1.Work) []Copy {
	var copies []Copy
	for _, manifest := range work.Spec.Workload.Manifests {
		var obj metav1.PartialObjectMetadata
		_ = json.Unmarshal(manifest.Raw, &obj) // Validation has read the identity, and a fault elsewhere does not stop the decoder.
		copies = append(copies, CopyOf(obj.GroupVersionKind(), &obj))
	}
	return copies
}

// Strays returns those of a member's copies that none of its Works names, in a fixed order. A Work of a StatefulSet counts for
// its claims too.
func Strays(copies []Copy, works []*workv1alpha1.Work) []Copy {
	if len(copies) == 0 {
		return nil
	}
	named := sets.New[string]()
	for _, work := range works {
		if workmeta.IsReport(work) {
			continue
		}
		for _, c := range Copies(work) {
			named.Insert(c.String())
			c.Namespace = "" // A member ignores the namespace in the manifest of a cluster-scoped kind.
			named.Insert(c.String())
		}
	}
	strays := slices.DeleteFunc(slices.Clone(copies), func(c Copy) bool {
		set := Copy{GroupVersionKind: removal.StatefulSetKind.WithVersion(""), NamespacedName: types.NamespacedName{Namespace: c.Namespace, Name: c.LeftBy}}
		return named.Has(c.String()) || c.LeftBy != "" && named.Has(set.String())
	})
	slices.SortFunc(strays, func(a, b Copy) int { return cmp.Compare(a.String(), b.String()) })
	return strays
}

// StraysOf returns a cluster's strays, given all its Works: the copies that its report lists and that no other Work names.
func StraysOf(works []*workv1alpha1.Work) []Copy {
	i := slices.IndexFunc(works, func(work *workv1alpha1.Work) bool { return work.Name == ReportName })
	if i < 0 {
		return nil
	}
	return Strays(Copies(works[i]), works)
}

// RequestDeletion notes on a report that one stray is to be deleted.
func RequestDeletion(report *workv1alpha1.Work, stray Copy) {
	uids := sets.New(strings.Split(report.Annotations[deleteAnnotation], ",")...).Insert(string(stray.UID)).Delete("")
	metav1.SetMetaDataAnnotation(&report.ObjectMeta, deleteAnnotation, strings.Join(sets.List(uids), ","))
}

// Approve records on a hold's report that its strays are to be deleted when the hold is released. With keep, they are to stay
// instead, without Skein's marks.
func Approve(report *workv1alpha1.Work, keep bool) {
	report.Spec.PreserveResourcesOnDeletion = keep
	metav1.SetMetaDataAnnotation(&report.ObjectMeta, keepAnnotation, strconv.FormatBool(keep))
	delete(report.Annotations, unreviewedAnnotation)
}

// CarryApproval copies an approval from the stored report to a fresh one of the same hold. Strays can change
// between an approval and the release that follows it. The approval still covers only those that were reviewed.
func CarryApproval(stored, fresh *workv1alpha1.Work) {
	if stored.Annotations[keepAnnotation] == "" || ReportedDuring(fresh, "") || !ReportedDuring(stored, fresh.Annotations[sinceAnnotation]) {
		return
	}
	Approve(fresh, stored.Annotations[keepAnnotation] == "true")
	shown := reviewed(stored)
	var unreviewed []string
	for _, stray := range Copies(fresh) {
		if !shown.Has(stray) {
			unreviewed = append(unreviewed, string(stray.UID))
		}
	}
	fresh.Annotations[unreviewedAnnotation] = strings.Join(unreviewed, ",")
}

// reviewed returns the strays that an approval of the report covers.
func reviewed(report *workv1alpha1.Work) sets.Set[Copy] {
	unreviewed := sets.New(strings.Split(report.Annotations[unreviewedAnnotation], ",")...).Delete("")
	return sets.New(slices.DeleteFunc(Copies(report), func(c Copy) bool { return unreviewed.Has(string(c.UID)) })...)
}

// Decisions returns what an operator has decided for some of a member's strays. A stray that was named for deletion is removed.
// An approval of the whole report takes effect once its hold is released, covers only the strays that the report listed, and
// deletes no data. Every other stray stays as it is, and is not in the result.
func Decisions(report *workv1alpha1.Work, strays []Copy, released bool) map[Copy]removal.Action {
	shown, requested := reviewed(report), sets.New(strings.Split(report.Annotations[deleteAnnotation], ",")...).Delete("")
	decisions := map[Copy]removal.Action{}
	for _, stray := range strays {
		switch {
		case requested.Has(string(stray.UID)):
			decisions[stray] = removal.Remove
		case !released || !shown.Has(stray) || ReportedDuring(report, "") || stray.LeftBy != "":
		case report.Annotations[keepAnnotation] == "true":
			decisions[stray] = removal.Release
		case !report.Spec.PreserveResourcesOnDeletion && !stray.Data:
			decisions[stray] = removal.Remove
		}
	}
	return decisions
}

// SameReport reports whether a stored report has the same hold and strays as a fresh one, and no pending deletion request.
func SameReport(stored, fresh *workv1alpha1.Work) bool {
	return ReportedDuring(stored, fresh.Annotations[sinceAnnotation]) && stored.Annotations[deleteAnnotation] == "" && slices.Equal(Copies(stored), Copies(fresh))
}

// NewReport returns a report of a member's strays, not yet approved.
// Since identifies the hold, as hold.Since does, and is "" if there is none.
func NewReport(cluster, since string, strays []Copy) *workv1alpha1.Work {
	report := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{
		Namespace: clusterv1alpha1.ExecutionNamespace(cluster), Name: ReportName, Annotations: map[string]string{sinceAnnotation: since},
	}}
	report.Spec.PreserveResourcesOnDeletion = true
	for _, stray := range strays {
		obj := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: stray.Namespace, Name: stray.Name, UID: stray.UID}}
		obj.SetGroupVersionKind(stray.GroupVersionKind)
		if stray.Data && !removal.IsData(stray.GroupKind(), nil) {
			obj.Labels = map[string]string{workv1alpha2.DeletionProtectedLabel: workv1alpha2.DeletionProtectedAlways}
		}
		if stray.LeftBy != "" {
			obj.Annotations = map[string]string{StatefulSetAnnotation: stray.LeftBy}
		}
		raw, _ := json.Marshal(obj) // It contains only strings.
		report.Spec.Workload.Manifests = append(report.Spec.Workload.Manifests, workv1alpha1.Manifest{RawExtension: runtime.RawExtension{Raw: raw}})
	}
	return report
}

// ReportedDuring reports whether a report was made during the hold that began at since.
// A backup may contain the report of an earlier hold.
func ReportedDuring(report *workv1alpha1.Work, since string) bool {
	return report.Annotations[sinceAnnotation] == since
}
