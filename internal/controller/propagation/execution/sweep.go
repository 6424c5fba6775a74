package execution

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// A sweep carries out the decisions that an operator has recorded on a member's stray report.
type sweep struct {
	*Reconciler
	cluster *clusterv1alpha1.Cluster
	member  *member.Member
	report  *workv1alpha1.Work
	// released is true if the fleet is not on hold.
	released bool
	// copies are all of Skein's copies in the member, including those that are not strays.
	copies []strayreport.Copy
}

// run returns the strays that remain.
func (s *sweep) run(ctx context.Context, strays []strayreport.Copy) ([]strayreport.Copy, error) {
	actions := strayreport.Decisions(s.report, strays, s.released)
	if len(actions) > 0 || s.released && !strayreport.ReportedDuring(s.report, "") {
		// The cached report may lack the operator's latest decisions. This update changes nothing, but conflicts if the cache is
		// stale.
		if err := s.hub.Works.Update(ctx, s.report.DeepCopy()); err != nil {
			return nil, err
		}
	}
	// Namespaces and CRDs come last, once it is known which objects stay in them.
	ordered := slices.Concat(
		slices.DeleteFunc(slices.Clone(strays), func(c strayreport.Copy) bool { return removal.IsContainer(c.GroupKind()) }),
		slices.DeleteFunc(slices.Clone(strays), func(c strayreport.Copy) bool { return !removal.IsContainer(c.GroupKind()) }))
	done := sets.New[strayreport.Copy]()
	var errs []error
	for _, stray := range ordered {
		if action, decided := actions[stray]; decided {
			gone, err := s.carryOut(ctx, stray, action, done)
			errs = append(errs, err)
			if gone || err != nil {
				done.Insert(stray) // after an error the sweep is repeated
			}
		}
	}
	return slices.DeleteFunc(strays, done.Has), errors.Join(errs...)
}

// carryOut deletes or releases one stray, and reports whether it has stopped being a stray.
func (s *sweep) carryOut(ctx context.Context, stray strayreport.Copy, action removal.Action, done sets.Set[strayreport.Copy]) (bool, error) {
	ref, err := s.member.Locate(stray.GroupVersionKind, stray.Namespace, stray.Name)
	if err != nil {
		return false, err
	}
	var proof types.UID
	if stray.LeftBy != "" { // It lacks the fleet's label, and its own has just been listed.
		proof = stray.UID
	}
	live, err := s.member.Read(ctx, ref, proof)
	if live == nil || live.GetUID() != stray.UID {
		return err == nil, err
	}
	if action == removal.Release {
		return true, s.member.Release(ctx, ref, live)
	}

	if i := slices.IndexFunc(s.copies, func(c strayreport.Copy) bool { return c.LeftBy == "" && s.contains(stray, c) && !done.Has(c) }); i >= 0 {
		s.hub.Events.Eventf(s.cluster, corev1.EventTypeNormal, "CopyKept", "%s stays in %s, because deleting it would delete %s", ref, s.cluster.Name, s.copies[i])
		return false, nil
	}
	why := "Skein did not make it"
	if stray.GroupKind() != template.NamespaceKind || !member.Adopted(live) {
		unmanaged, err := s.member.FindUnmanaged(ctx, ref)
		if err != nil {
			return false, err
		}
		if unmanaged == "" {
			return true, s.member.Delete(ctx, ref, live)
		}
		why = "deleting it would delete " + unmanaged + ", which Skein does not manage"
	}
	s.hub.Events.Eventf(s.cluster, corev1.EventTypeNormal, "CopyKept", "%s stays in %s, no longer managed, because %s", ref, s.cluster.Name, why)
	return true, s.member.Release(ctx, ref, live)
}

// contains reports whether container is the namespace or the CRD of c.
func (s *sweep) contains(container, c strayreport.Copy) bool {
	switch container.GroupKind() {
	case template.NamespaceKind:
		return c.Namespace == container.Name
	case template.CRDKind:
		resource, served := s.member.APIs().Find(c.GroupVersionKind)
		return served && resource.GroupResource().String() == container.Name
	}
	return false
}
