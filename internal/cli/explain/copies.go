package explain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/skein-dev/skein/internal/cli/overview"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// addReport adds what the binding's status says of a cluster's copy. It comes after all that was worked out here.
func (s subject) addReport(c *Cluster, report *workv1alpha2.AggregatedStatusItem) {
	c.Health = cmp.Or(report.Health, workv1alpha2.ResourceUnknown)
	reason := overview.AppliedReason(s.stored, report)
	message := cmp.Or(report.AppliedMessage, "Its copy is not applied: "+reason)
	switch reason {
	case "":
	case workv1alpha2.AppliedReasonHeld:
		if !slices.Contains(s.behind, c.Name) {
			c.wait(message)
		}
	case workv1alpha2.AppliedReasonPending:
		c.wait(cmp.Or(report.AppliedMessage, "Its copy is not applied yet"))
	case workv1alpha2.AppliedReasonSuspended, workv1alpha2.AppliedReasonFrozen:
		c.wait(message)
	case workv1alpha2.AppliedReasonDrifted:
		c.problem(message)
	default:
		if c.stale = true; !c.unrendered || reason != workv1alpha2.AppliedReasonOverrideFailed {
			c.problem(message)
		}
	}
	switch why := overview.HealthMessage(s.key, report); {
	case c.Health == workv1alpha2.ResourceUnhealthy:
		c.HealthReason = report.HealthReason
		c.problem("Unhealthy: " + why)
	case report.HealthReason == workv1alpha2.HealthReasonDependency:
		c.HealthReason = report.HealthReason
		c.problem(why)
	case c.Health == workv1alpha2.ResourceUnknown && why != "" && reason == "": // Otherwise the reason has said it.
		c.wait("Its health is not known: " + why)
	case c.Health == workv1alpha2.ResourceHealthy && (c.stale || c.unrendered || s.unobserved()):
		c.Health = workv1alpha2.ResourceUnknown // What works there is not the copy that is explained.
	}
	if c.Chosen && (reason == "" || reason == workv1alpha2.AppliedReasonDrifted) && !s.unobserved() {
		c.MemberReplicas = memberReplicas(report, c.Replicas)
	}
}

// unobserved reports whether the binding's status is about an earlier edit of the template.
func (s subject) unobserved() bool {
	observed := s.stored.GetStatus().TemplateGeneration
	return observed != 0 && observed < s.template.GetGeneration()
}

// memberReplicas returns the replicas that a copy asks for in its member, or nil if those are its share or are not reported.
func memberReplicas(report *workv1alpha2.AggregatedStatusItem, share int32) *int32 {
	var status struct {
		SpecReplicas *int32 `json:"specReplicas"`
	}
	if report.Status == nil || json.Unmarshal(report.Status.Raw, &status) != nil || status.SpecReplicas == nil || *status.SpecReplicas == share {
		return nil
	}
	return status.SpecReplicas
}

func (c Cluster) ownReplicas() string {
	return fmt.Sprintf("%s keeps its own replicas: its copy has %d, and its share is %d", c.Name, *c.MemberReplicas, c.Replicas)
}
