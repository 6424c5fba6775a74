package interpreter

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// worst returns the condition of that type from the member where it is worst, or none if no member has it. A member with the bad
// status is named, and one whose reason is a failure comes first. The condition is good only if every member says so.
func (s *statusSet[S]) worst(conditionType string, bad metav1.ConditionStatus) conditions {
	silent := s.failing(func(m member[S]) bool { return m.Conditions.get(conditionType).Type != "" })
	if len(silent) == len(s.members) {
		return nil
	}
	const (
		failed = iota
		unmet
		unknown
		good
	)
	rank := func(m member[S]) int {
		switch c := m.Conditions.get(conditionType); {
		case c.Status == bad && failureReason.MatchString(c.Reason):
			return failed
		case c.Status == bad:
			return unmet
		case c.Type == "" || c.Status == metav1.ConditionUnknown:
			return unknown
		}
		return good
	}
	m := slices.MinFunc(s.members, func(a, b member[S]) int { return cmp.Compare(rank(a), rank(b)) })
	switch c := m.Conditions.get(conditionType); {
	case c.Type == "":
		return conditions{s.condition(conditionType, metav1.ConditionUnknown, reasonWaiting, waitingFor(silent))}
	case rank(m) == good:
		return conditions{s.condition(conditionType, c.Status, c.Reason, c.Message)}
	default:
		return conditions{c.from(m.Cluster)}
	}
}
