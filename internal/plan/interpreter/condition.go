package interpreter

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// condition has the fields that the condition types of all built-in kinds share.
type condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason"`
	Message            string                 `json:"message"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
}

type conditions []condition

// get returns the condition of that type, or the zero one.
func (cs conditions) get(conditionType string) condition {
	for _, c := range cs {
		if c.Type == conditionType {
			return c
		}
	}
	return condition{}
}

func (cs conditions) isTrue(conditionType string) bool {
	return cs.get(conditionType).Status == metav1.ConditionTrue
}

// from prefixes the condition's message with the cluster's name, for use in the template's status.
func (c condition) from(cluster string) condition {
	c.Message = strings.TrimSuffix(cluster+": "+c.Message, ": ")
	return c
}

// waitingFor builds a condition's message, which stays short however large the fleet is.
func waitingFor(clusters []string) string {
	const named = 5
	switch {
	case len(clusters) == 0:
		return "waiting to be placed"
	case len(clusters) > named:
		return fmt.Sprintf("waiting for %s and %d more", strings.Join(clusters[:named], ", "), len(clusters)-named)
	default:
		return "waiting for " + strings.Join(clusters, ", ")
	}
}

// later returns the later of two times, either of which may be nil.
func later(a, b *metav1.Time) *metav1.Time {
	if a == nil || a.Before(b) {
		return b
	}
	return a
}
