// Package review shows an operator what a fleet on hold would delete or roll back, and places and releases the hold.
// It reads the Fleet, Clusters and Works, and writes the Fleet's status and the Works that it shows. It never touches a member.
package review

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/removal"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// ErrNoHold means that there is nothing to review.
var ErrNoHold = errors.New("the fleet is not on hold: `skein restore hold` begins one")

// A Loss is one object in one cluster.
type Loss struct {
	Cluster string
	Copy    strayreport.Copy
}

// A Review is what would go if the hold ended now. Outside a hold it is what a hold would show.
type Review struct {
	// Losses would be deleted, and Rollbacks are newer than their Works, and would be overwritten.
	Losses, Rollbacks []Loss
	// Data are the strays that contain data, which no release deletes.
	Data []Loss
	// Silent are the clusters whose reports are incomplete. For them, only the deletions that the hub asks for are known.
	Silent []string

	fleet *fleetv1alpha1.Fleet
	// sources are the Works that Losses come from, and outdated the reports of earlier holds.
	sources, outdated []*workv1alpha1.Work
	// newer are the Works that Rollbacks come from.
	newer []*workv1alpha1.Work
}

// Hold puts the fleet on hold.
func Hold(ctx context.Context, hub versioned.Interface) error {
	fleet, err := hub.FleetV1alpha1().Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil {
		return err
	}
	hold.Place(fleet, time.Now())
	_, err = hub.FleetV1alpha1().Fleets().UpdateStatus(ctx, fleet, metav1.UpdateOptions{})
	return err
}

// Read reviews the fleet as it is now.
func Read(ctx context.Context, hub versioned.Interface) (*Review, error) {
	fleet, err := hub.FleetV1alpha1().Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	clusters, err := hub.ClusterV1alpha1().Clusters().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	r := &Review{fleet: fleet}
	for _, cluster := range clusters.Items {
		var works []*workv1alpha1.Work
		err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return hub.WorkV1alpha1().Works(clusterv1alpha1.ExecutionNamespace(cluster.Name)).List(ctx, options)
		}).EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
			works = append(works, obj.(*workv1alpha1.Work))
			return nil
		})
		if err != nil {
			return nil, err
		}
		r.add(cluster.Name, works)
	}
	if !r.OnHold() && len(r.Losses)+len(r.Rollbacks)+len(r.Data) == 0 {
		return nil, ErrNoHold
	}
	return r, nil
}

// A hold that has just begun is still being answered by the members, and a review's code would be out of date at once.
const (
	settleInterval = 500 * time.Millisecond
	settleLimit    = 5 * time.Second
)

// ReadSettled is Read, but first waits a little for every member to report, and for the lists to stop changing.
func ReadSettled(ctx context.Context, hub versioned.Interface, clock clock.Clock) (*Review, error) {
	began, code := clock.Now(), ""
	for {
		r, err := Read(ctx, hub)
		if err != nil || !r.OnHold() || len(r.Silent) == 0 && r.Code() == code || clock.Since(began) >= settleLimit {
			return r, err
		}
		code = r.Code()
		clock.Sleep(settleInterval)
	}
}

// OnHold reports whether the fleet is on hold.
func (r *Review) OnHold() bool { return hold.Since(r.fleet) != "" }

func (r *Review) add(cluster string, works []*workv1alpha1.Work) {
	var losses, rollbacks, data []strayreport.Copy
	era, reported, compared := hold.EraOf(r.fleet), false, true
	for _, work := range works {
		switch newer := hold.Newer(&work.Status); {
		case work.Name == strayreport.ReportName && r.OnHold() && !strayreport.ReportedDuring(work, hold.Since(r.fleet)):
			r.outdated = append(r.outdated, work)
		case work.Name == strayreport.ReportName:
			reported, r.sources = true, append(r.sources, work)
			for _, stray := range strayreport.StraysOf(works) {
				switch {
				case stray.LeftBy != "":
				case stray.Data:
					data = append(data, stray)
				default:
					losses = append(losses, stray)
				}
			}
		case work.DeletionTimestamp != nil || work.Spec.Removal != nil:
			if doomed := doomedBy(work); r.OnHold() && len(doomed) > 0 {
				r.sources, losses = append(r.sources, work), append(losses, doomed...)
			}
		case !era.Compared(&work.Status):
			delivery := workmeta.DeliveryOf(work)
			compared = compared && newer == nil && !delivery.Applied() && !delivery.EarlierApplied
		case newer != nil && !hold.OverwriteAllowed(work, newer):
			r.newer, rollbacks = append(r.newer, work), append(rollbacks, strayreport.Copies(work)...)
		}
	}
	if r.OnHold() && (!reported || !compared) {
		r.Silent = append(r.Silent, cluster)
	}
	r.Losses, r.Rollbacks, r.Data = appendIn(r.Losses, cluster, losses), appendIn(r.Rollbacks, cluster, rollbacks), appendIn(r.Data, cluster, data)
}

// doomedBy returns the copies that a Work which is on its way out has yet to delete.
func doomedBy(work *workv1alpha1.Work) []strayreport.Copy {
	if workmeta.Removed(work) {
		return nil
	}
	circumstances := dispatch.Context{Cause: dispatch.CauseOf(work, nil)}
	return slices.DeleteFunc(strayreport.Copies(work), func(c strayreport.Copy) bool {
		return dispatch.Decide(work, c.GroupKind(), circumstances).Action != removal.Remove
	})
}

func appendIn(all []Loss, cluster string, copies []strayreport.Copy) []Loss {
	slices.SortFunc(copies, func(a, b strayreport.Copy) int { return cmp.Compare(a.String(), b.String()) })
	for _, c := range copies {
		all = append(all, Loss{cluster, c})
	}
	return all
}

// Code is a digest of all that the review shows. A release needs it, as proof that the operator saw this very review.
func (r *Review) Code() string {
	sum := sha256.Sum256(fmt.Append(nil, hold.Since(r.fleet), r.Losses, r.Rollbacks, r.Data, r.Silent))
	return fmt.Sprintf("%x", sum[:4])
}

// Release ends the hold. The losses are then deleted, and the newer copies rolled back. With keep, the strays are left
// running and no longer managed, and the newer copies stay as they are.
// It fails if the Work of a loss has changed since the review, and the hold then stands.
func (r *Review) Release(ctx context.Context, hub versioned.Interface, keep bool) error {
	if !r.OnHold() {
		return ErrNoHold
	}
	for _, report := range r.outdated {
		unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &report.ResourceVersion}}
		if err := hub.WorkV1alpha1().Works(report.Namespace).Delete(ctx, report.Name, unchanged); err != nil {
			return err
		}
	}
	for _, work := range r.sources {
		if err := approve(ctx, hub, work, keep); err != nil {
			return err
		}
	}
	if !keep {
		if err := r.allowRollbacks(ctx, hub); err != nil {
			return err
		}
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { // `skein doctor` writes the Fleet's status too.
		fleet, err := hub.FleetV1alpha1().Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
		if err != nil {
			return err
		}
		held := func(f *fleetv1alpha1.Fleet) *metav1.Condition {
			return meta.FindStatusCondition(f.Status.Conditions, fleetv1alpha1.ConditionDeletionsHeld)
		}
		if !equality.Semantic.DeepEqual(held(fleet), held(r.fleet)) {
			return errors.New("the hold has changed since the review, and stands: review again")
		}
		hold.Lift(fleet, time.Now())
		_, err = hub.FleetV1alpha1().Fleets().UpdateStatus(ctx, fleet, metav1.UpdateOptions{})
		return err
	})
}

// approve notes the operator's decision on a Work that the review has shown. A write of the Work's status in the
// meantime is no obstacle, but any other change is.
func approve(ctx context.Context, hub versioned.Interface, shown *workv1alpha1.Work, keep bool) error {
	works := hub.WorkV1alpha1().Works(shown.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		work, err := works.Get(ctx, shown.Name, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err != nil || work.UID != shown.UID || !equality.Semantic.DeepEqual(work.Spec, shown.Spec) || !maps.Equal(work.Annotations, shown.Annotations) {
			return fmt.Errorf("the Work %s/%s has changed since the review, so the hold stands: review again", shown.Namespace, shown.Name)
		}
		work.Spec.PreserveResourcesOnDeletion = keep
		switch {
		case work.Name == strayreport.ReportName:
			strayreport.Approve(work, keep)
		case keep: // The field alone does not keep a copy that has lost its place.
			metav1.SetMetaDataAnnotation(&work.ObjectMeta, workmeta.PreservedAnnotation, "true")
		}
		_, err = works.Update(ctx, work, metav1.UpdateOptions{})
		return err
	})
}

// allowRollbacks lets the Works overwrite the very copies that were shown. A change to a Work's status does not stop it.
func (r *Review) allowRollbacks(ctx context.Context, hub versioned.Interface) error {
	for _, shown := range r.newer {
		works := hub.WorkV1alpha1().Works(shown.Namespace)
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			work, err := works.Get(ctx, shown.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			hold.AllowOverwrite(work, hold.Newer(&shown.Status))
			_, err = works.Update(ctx, work, metav1.UpdateOptions{})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
