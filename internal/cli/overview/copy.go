package overview

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// AppliedReason returns why a binding's copy is not applied, or "" if it is. It works that out for a controller of an older
// release, which gives only a message.
func AppliedReason(b workv1alpha2.Binding, report *workv1alpha2.AggregatedStatusItem) string {
	switch {
	case report.AppliedReason != "":
		return report.AppliedReason
	case report.AppliedMessage == bindingmeta.MessageClusterDown:
		return workv1alpha2.AppliedReasonUnreachable
	case report.Applied:
		return ""
	case drifted(report):
		return workv1alpha2.AppliedReasonDrifted
	case bindingmeta.Suspended(b.GetSpec(), report.ClusterName):
		return workv1alpha2.AppliedReasonSuspended
	case report.AppliedMessage != "":
		return workv1alpha2.AppliedReasonFailed
	}
	return workv1alpha2.AppliedReasonPending
}

// HealthMessage returns why a copy is not healthy, as a clause. It is never empty for one that is Unhealthy.
func HealthMessage(key template.Key, report *workv1alpha2.AggregatedStatusItem) string {
	switch {
	case report.Health != workv1alpha2.ResourceUnhealthy:
		return report.HealthMessage
	case key.GroupKind() == schema.GroupKind{Kind: "Secret"} && report.HealthReason != workv1alpha2.HealthReasonTerminating:
		return "its status is withheld, as it may quote the Secret" // It has one only by a customization, which reads the values.
	}
	return cmp.Or(report.HealthMessage, report.HealthReason, "it is not healthy, and its cluster gives no reason")
}

func drifted(report *workv1alpha2.AggregatedStatusItem) bool {
	return report.Drift != nil && report.Drift.RepairedAt == nil
}

// copyStatus joins the two things that are known of a copy: whether it is the one that its cluster should have, and whether it works.
func copyStatus(b workv1alpha2.Binding, target bindingmeta.Target, report *workv1alpha2.AggregatedStatusItem) Status {
	if why := tenancy.Outside(b, target.Cluster); why != "" {
		return outsideTenant(why)
	}
	if target.Leaving {
		return is(Info, "Leaving", "It is being evicted")
	}
	delivery, why := deliveryStatus(b, report), HealthMessage(bindingmeta.KeyOf(b), report)
	switch {
	case delivery.State == unreachable:
		return delivery
	case report.Health == workv1alpha2.ResourceUnhealthy:
		return both(delivery, is(Warning, "Unhealthy", why))
	case report.HealthReason == workv1alpha2.HealthReasonDependency && !delivery.Severity.troubled():
		return both(delivery, is(Warning, "Waiting", why))
	case delivery.needsAttention(), delivery.Unknown, report.AppliedReason == workv1alpha2.AppliedReasonHeld && notYetDue(b, report.ClusterName):
		return delivery
	case report.Health != workv1alpha2.ResourceHealthy:
		return unknown("Unknown", cmp.Or(why, "Its health is not known"))
	}
	return delivery
}

func outsideTenant(why string) Status { return is(Warning, "Outside Tenant", why) }

// notYetDue reports whether a rollout gives a cluster no copy, so that there is no health to know.
func notYetDue(b workv1alpha2.Binding, cluster string) bool {
	return slices.ContainsFunc(b.GetStatus().WithheldCopies, func(c workv1alpha2.WithheldCopy) bool {
		return c.ClusterName == cluster && c.Reason == workv1alpha2.AppliedReasonHeld
	})
}

func deliveryStatus(b workv1alpha2.Binding, report *workv1alpha2.AggregatedStatusItem) Status {
	message := report.AppliedMessage
	switch reason := AppliedReason(b, report); {
	case reason == workv1alpha2.AppliedReasonUnreachable:
		return is(Warning, unreachable, cmp.Or(message, bindingmeta.MessageClusterDown))
	case reason == workv1alpha2.AppliedReasonFailed, reason == workv1alpha2.AppliedReasonOverrideFailed:
		return is(Error, "Failed", message)
	case drifted(report):
		return is(Warning, "Drifted", driftMessage(report.Drift))
	case reason == workv1alpha2.AppliedReasonDrifted:
		return is(Warning, "Drifted", message)
	case reason == workv1alpha2.AppliedReasonBlocked:
		return is(Warning, "Waiting", message)
	case reason == workv1alpha2.AppliedReasonSuspended:
		return waits(Info, "Suspended", cmp.Or(message, "An edit waits, as dispatching to it is suspended"))
	case reason == workv1alpha2.AppliedReasonFrozen:
		return waits(Info, "Frozen", cmp.Or(message, "An edit waits, as no policy claims the template"))
	case reason == workv1alpha2.AppliedReasonHeld: // The rollout's own row says whether that waits for a person.
		return is(Info, "Behind", cmp.Or(message, "A rollout keeps it at an earlier revision"))
	case reason != "":
		return unknown("Pending", cmp.Or(message, "The copy is not applied yet"))
	case bindingmeta.Suspended(b.GetSpec(), report.ClusterName):
		return is(Info, "Suspended", "Dispatching to it is suspended")
	}
	return is(OK, "Healthy", "")
}

// both returns the status of a copy that does not work, the graver of its two states first.
func both(delivery, health Status) Status {
	if delivery.Severity == OK || delivery.Unknown {
		return health
	}
	first, second := delivery, health
	if !delivery.Severity.troubled() {
		first, second = health, delivery
	}
	first.Also, first.Message = second.State, first.Message+"; "+second.Message
	return first
}
