package bindingstatus

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/drift"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/render"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// copyState is what is known of one cluster's copy.
type copyState struct {
	item   workv1alpha2.AggregatedStatusItem
	report interpreter.Report
	// answered is true once the member has said anything of the copy, or something keeps it from doing so.
	answered bool
	// runsShare is true if the copy has the cluster's current share of the replicas, at any revision.
	runsShare bool
	// runsRevision is true if, in addition, the copy has the revision that the cluster should have. During a rollout that may be
	// an older one.
	runsRevision bool
	// last is the status that the copy last reported, even if its cluster is down.
	last           *runtime.RawExtension
	lastGeneration int64
}

// readCopy returns the state of a cluster's copy. The Work may be nil.
func (in input) readCopy(target bindingmeta.Target, work *workv1alpha1.Work, withheld workv1alpha2.WithheldCopy) copyState {
	c := copyState{
		item:   workv1alpha2.AggregatedStatusItem{ClusterName: target.Cluster, Health: workv1alpha2.ResourceUnknown},
		report: interpreter.Report{Cluster: target.Cluster, Replicas: target.Replicas},
	}
	if work == nil {
		work = &workv1alpha1.Work{}
	}
	delivery := workmeta.DeliveryOf(work)
	origin, _ := workmeta.OriginOf(work)
	c.runsShare = (delivery.Applied() || delivery.State == workmeta.Drifted) && origin.Replicas == target.Replicas
	c.runsRevision = c.runsShare && origin.Revision == in.revision
	c.report.Fresh = in.now.Sub(delivery.Since) < freshFor
	c.item.AppliedReason, c.item.AppliedMessage = in.whyNotApplied(target, delivery, withheld, c.runsRevision, origin.Behind)
	c.item.Applied = c.item.AppliedReason == ""

	var manifest workv1alpha1.ManifestStatus
	if len(work.Status.ManifestStatuses) > 0 {
		manifest = work.Status.ManifestStatuses[0]
	}
	if in.template.Staged && origin.UID != in.template.GetUID() && interpreter.MayRunOnce(in.template.Key().GroupKind()) {
		manifest = workv1alpha1.ManifestStatus{} // How an earlier Job of this name ended is no news of this one.
	}
	if cluster := in.cluster(target.Cluster); manifest.Status == nil && (cluster == nil || clustermeta.Leaving(cluster)) {
		// The Work may go before the scheduler has recorded how its run ended.
		if shown := bindingmeta.ItemOf(in.binding.GetStatus(), target.Cluster).Status; interpreter.Ended(in.template.Key().GroupKind(), shown) {
			manifest.Status = shown
		}
	}
	c.item.Drift = drift.WithoutValues(manifest.Drift)
	c.last, c.lastGeneration = manifest.Status, manifest.Generation
	c.report.Current = c.item.Applied && manifest.HealthReason != workv1alpha2.HealthReasonTerminating

	if why := whyUntrusted(in.cluster(target.Cluster)); why != "" {
		c.item.AppliedReason, c.item.AppliedMessage = workv1alpha2.AppliedReasonUnreachable, why
	} else {
		c.item.Status, c.report.Status, c.report.Generation = manifest.Status, manifest.Status, manifest.Generation
		c.item.Health, c.item.HealthReason, c.item.HealthMessage = cmp.Or(manifest.Health, c.item.Health), manifest.HealthReason, manifest.HealthMessage
		c.discountOutdatedHealth()
		c.addImageOverrides(in, work, origin)
		c.addDependencies(in, work)
	}
	c.answered = delivery.Answered() || c.item.AppliedReason != workv1alpha2.AppliedReasonPending
	c.report.Applied, c.report.AppliedMessage, c.report.Health = c.item.Applied, c.item.AppliedMessage, c.item.Health
	c.addFailoverState(in.binding)
	return c
}

// whyUntrusted returns "" if the last reports of a cluster, which may be nil, still hold.
func whyUntrusted(cluster *clusterv1alpha1.Cluster) string {
	switch {
	case cluster == nil || clustermeta.Down(cluster):
		return bindingmeta.MessageClusterDown
	case clustermeta.Unserved(cluster): // Nothing probes it, so its Ready condition stays as it was.
		return "No controller selects the cluster"
	}
	return ""
}

// whyNotApplied returns no reason if the member has the template as it is now.
func (in input) whyNotApplied(target bindingmeta.Target, delivery workmeta.Delivery, withheld workv1alpha2.WithheldCopy, runsRevision, behind bool) (reason, message string) {
	rendered := meta.FindStatusCondition(in.binding.GetStatus().Conditions, bindingmeta.ConditionRendered)
	unrendered := rendered != nil && rendered.Status == metav1.ConditionFalse
	switch {
	case withheld.Reason != "":
		return withheld.Reason, withheld.Message
	case delivery.State == workmeta.Drifted:
		return workv1alpha2.AppliedReasonDrifted, delivery.Message
	case delivery.Refused():
		return workv1alpha2.AppliedReasonFailed, delivery.Message
	case runsRevision && !behind:
		return "", ""
	case unrendered && rendered.Reason == bindingmeta.ReasonWaitingForOverrides:
		return workv1alpha2.AppliedReasonBlocked, rendered.Message
	case unrendered && rendered.Reason == bindingmeta.ReasonCustomizationFailed:
		return workv1alpha2.AppliedReasonOverrideFailed, rendered.Message
	case target.Frozen:
		return workv1alpha2.AppliedReasonFrozen, "No policy claims the template, so its copy follows no edit"
	case bindingmeta.Suspended(in.binding.GetSpec(), target.Cluster):
		return workv1alpha2.AppliedReasonSuspended, "Dispatching is suspended"
	case behind && delivery.Applied():
		return workv1alpha2.AppliedReasonHeld, "A rollout keeps it at an earlier revision"
	}
	return workv1alpha2.AppliedReasonPending, ""
}

// discountOutdatedHealth takes good health for unknown if it is that of an earlier copy than the cluster should have.
func (c *copyState) discountOutdatedHealth() {
	switch c.item.AppliedReason {
	case "", workv1alpha2.AppliedReasonHeld, workv1alpha2.AppliedReasonDrifted:
	default:
		c.doubt("an earlier copy is healthy, and the present one is not applied")
	}
}

func (c *copyState) doubt(why string) {
	if c.item.Health == workv1alpha2.ResourceHealthy {
		c.item.Health, c.item.HealthReason, c.item.HealthMessage = workv1alpha2.ResourceUnknown, workv1alpha2.HealthReasonOutdated, why
	}
}

// addImageOverrides names the overrides that have changed the image of an unhealthy copy, since its template does not show that.
func (c *copyState) addImageOverrides(in input, work *workv1alpha1.Work, origin workmeta.Origin) {
	if c.item.Health != workv1alpha2.ResourceUnhealthy || origin.Behind { // An earlier revision had the policies as they were then.
		return
	}
	if titles := render.ImageOverrides(work.Annotations, in.override); len(titles) > 0 {
		c.addToHealthMessage("its image is set by " + strings.Join(titles, " and "))
	}
}

func (c *copyState) addToHealthMessage(clause string) {
	c.item.HealthMessage = strings.TrimPrefix(c.item.HealthMessage+"; "+clause, "; ")
}
