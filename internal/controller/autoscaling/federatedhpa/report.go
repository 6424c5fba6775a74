package federatedhpa

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/plan/autoscale"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

type condition = autoscalingv2.HorizontalPodAutoscalerCondition

// Kubernetes has no equivalent of these reasons. All the others are those of its HorizontalPodAutoscaler.
const (
	reasonAmbiguousTarget = "AmbiguousTarget"
	reasonMetricsMissing  = "MetricsMissing"
)

var restraints = map[autoscale.Restraint]string{
	autoscale.ScaleUpStabilized:   "Fewer replicas were called for within behavior.scaleUp.stabilizationWindowSeconds",
	autoscale.ScaleDownStabilized: "More replicas were called for within behavior.scaleDown.stabilizationWindowSeconds",
	autoscale.ScaleUpLimit:        "The metrics call for a faster rise than behavior.scaleUp allows",
	autoscale.ScaleDownLimit:      "The metrics call for a faster fall than behavior.scaleDown allows",
	autoscale.TooManyReplicas:     "The replicas would be more than maxReplicas",
	autoscale.TooFewReplicas:      "The replicas would be fewer than minReplicas",
}

// report writes a status afresh, so that nothing of an earlier reading lingers in it.
type report struct {
	status   *autoscalingv2.HorizontalPodAutoscalerStatus
	previous []condition
	now      metav1.Time
}

func newReport(hpa *autoscalingv1alpha1.FederatedHPA, now time.Time) report {
	r := report{status: &hpa.Status, previous: hpa.Status.Conditions, now: metav1.NewTime(now)}
	hpa.Status = autoscalingv2.HorizontalPodAutoscalerStatus{ObservedGeneration: new(hpa.Generation), LastScaleTime: hpa.Status.LastScaleTime}
	return r
}

func (r report) found(replicas int32) {
	r.status.CurrentReplicas, r.status.DesiredReplicas = replicas, replicas
}

func (r report) measured(recommendation autoscale.Recommendation) {
	r.status.CurrentMetrics = recommendation.Metrics
	var missing []string
	for _, err := range recommendation.Missing {
		missing = append(missing, err.Error())
	}
	switch {
	case len(recommendation.Metrics) == 0:
		r.set(autoscalingv2.ScalingActive, false, "FailedGetMetrics", bindingmeta.Abridge(missing))
	case len(missing) > 0:
		r.set(autoscalingv2.ScalingActive, true, reasonMetricsMissing, "The replicas can rise but not fall: "+bindingmeta.Abridge(missing))
	default:
		r.set(autoscalingv2.ScalingActive, true, "ValidMetricFound", "Every metric was read in every member")
	}
}

// decided reports a decision, and the error of carrying it out.
func (r report) decided(d autoscale.Decision, err error) {
	r.status.DesiredReplicas = d.Replicas
	switch {
	case err != nil:
		r.set(autoscalingv2.AbleToScale, false, "FailedUpdateScale", err.Error())
	case d.Replicas != r.status.CurrentReplicas:
		r.status.LastScaleTime = &r.now
		r.set(autoscalingv2.AbleToScale, true, "SucceededRescale", "The target has been scaled")
	case d.Stabilized != "":
		r.set(autoscalingv2.AbleToScale, true, string(d.Stabilized), restraints[d.Stabilized])
	default:
		r.set(autoscalingv2.AbleToScale, true, "ReadyForNewScale", "The target has the desired replicas")
	}
	if d.Limited != "" {
		r.set(autoscalingv2.ScalingLimited, true, string(d.Limited), restraints[d.Limited])
	} else {
		r.set(autoscalingv2.ScalingLimited, false, "DesiredWithinRange", "No bound or policy limits the replicas")
	}
}

func (r report) set(kind autoscalingv2.HorizontalPodAutoscalerConditionType, isTrue bool, reason, message string) {
	c := condition{Type: kind, Status: corev1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: r.now}
	if isTrue {
		c.Status = corev1.ConditionTrue
	}
	if i := slices.IndexFunc(r.previous, func(old condition) bool { return old.Type == kind && old.Status == c.Status }); i >= 0 {
		c.LastTransitionTime = r.previous[i].LastTransitionTime
	}
	r.status.Conditions = append(r.status.Conditions, c)
}

// newFailures returns the conditions that are worth an Event: those that say something has gone wrong since before.
func newFailures(before, after autoscalingv2.HorizontalPodAutoscalerStatus) []condition {
	return slices.DeleteFunc(slices.Clone(after.Conditions), func(c condition) bool {
		failed := c.Status == corev1.ConditionFalse && c.Type != autoscalingv2.ScalingLimited || c.Reason == reasonMetricsMissing
		return !failed || slices.ContainsFunc(before.Conditions, func(old condition) bool { return old.Reason == c.Reason })
	})
}
