package interpreter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// member is a Report whose status has been read as an S. Without a report, the status is zero.
type member[S any] struct {
	Report
	commonStatus
	status S
}

// observed says that the member's status is about the template as it is now.
func (m member[S]) observed() bool {
	return m.Current && m.Status != nil && (m.ObservedGeneration == nil || *m.ObservedGeneration >= m.Generation)
}

// settled says that kstatus finds the member's copy of the present template Current.
func (m member[S]) settled() bool { return m.observed() && !m.Reconciling }

// Unobserved reports that a new workload has reached every member, and that no member's controller has looked at it.
// The template's empty status already shows that, as it would in a single cluster.
func (in Aggregation) Unobserved() bool {
	return len(in.Reports) > 0 && in.Stalled == "" && len(listAt(in.Template.Object, "status", "conditions")) == 0 && observedGeneration(in.Template) == 0 &&
		!slices.ContainsFunc(in.Reports, func(r Report) bool {
			common, err := fromRaw[commonStatus](r.Status)
			return err != nil || !r.Applied || common.ObservedGeneration == nil || *common.ObservedGeneration > 0
		})
}

// statusSet is an Aggregation of a kind whose status is an S, with its members in order of name.
type statusSet[S any] struct {
	Aggregation
	members []member[S]
	// specReplicas is the template's spec.replicas, if its kind has that field.
	specReplicas *int32
}

func newStatusSet[S any](in Aggregation) (*statusSet[S], error) {
	s := &statusSet[S]{Aggregation: in}
	if n, found, _ := unstructured.NestedInt64(in.Template.Object, "spec", "replicas"); found {
		s.specReplicas = new(int32(n))
	}
	for _, report := range in.Reports {
		status, statusErr := fromRaw[S](report.Status)
		common, commonErr := fromRaw[commonStatus](report.Status)
		if err := cmp.Or(statusErr, commonErr); err != nil {
			return nil, fmt.Errorf("cluster %s: %w", report.Cluster, err)
		}
		s.members = append(s.members, member[S]{report, common, status})
	}
	slices.SortFunc(s.members, func(a, b member[S]) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return s, nil
}

// failing names the members that do not pass a test.
func (s *statusSet[S]) failing(test func(member[S]) bool) []string {
	var clusters []string
	for _, m := range s.members {
		if !test(m) {
			clusters = append(clusters, m.Cluster)
		}
	}
	return clusters
}

// everywhere reports whether every member passes a test. With no members, it is true only for a template with zero replicas.
// Use it for facts about the running copies, which stay true while an edit waits to be placed.
func (s *statusSet[S]) everywhere(test func(member[S]) bool) bool {
	somewhere := len(s.members) > 0 || s.specReplicas != nil && *s.specReplicas == 0
	return somewhere && len(s.failing(test)) == 0
}

// all is like everywhere, but also requires that the template is fully placed. Use it to claim that work is finished.
func (s *statusSet[S]) all(test func(member[S]) bool) bool { return s.Placed && s.everywhere(test) }

// observedGeneration returns the template's status.observedGeneration, which advances once every member has observed the
// template. The summed counts can look like a finished rollout while a member is still rolling out. Only a lagging generation
// makes `kubectl rollout status` wait in that case, so the result stays behind.
func (s *statusSet[S]) observedGeneration(looksRolledOut bool) int64 {
	generation, before := s.Template.GetGeneration(), observedGeneration(s.Template)
	switch {
	case s.Stalled != "" && !looksRolledOut: // Tools read no condition of an earlier generation.
		return generation
	case looksRolledOut && !s.all(func(m member[S]) bool { return m.observed() && !m.RollingOut }):
		return max(0, min(before, generation-1))
	case s.all(member[S].observed):
		return generation
	default:
		return before
	}
}

// condition makes one of the template's conditions. This package has no clock, so the transition time is that of
// the members' latest condition of that type.
func (s *statusSet[S]) condition(conditionType string, status metav1.ConditionStatus, reason, message string) condition {
	since := new(s.Template.GetCreationTimestamp())
	for _, m := range s.members {
		since = later(since, new(m.Conditions.get(conditionType).LastTransitionTime))
	}
	return condition{conditionType, status, reason, message, *since}
}

// reconciling returns kstatus's own condition for work in progress, until every member has settled, or for a failure.
// Counts alone would let extra replicas in one member hide missing replicas in another.
func (s *statusSet[S]) reconciling() conditions {
	if s.Stalled != "" {
		return conditions{s.condition(typeStalled, metav1.ConditionTrue, reasonRolloutFailed, s.Stalled)}
	}
	if s.all(member[S].settled) {
		return nil
	}
	return conditions{s.condition(string(kstatus.ConditionReconciling), metav1.ConditionTrue,
		reasonWaiting, waitingFor(s.failing(member[S].settled)))}
}

// anywhere returns the first member's condition of that type that is true, if there is one.
func (s *statusSet[S]) anywhere(conditionType string) conditions {
	for _, m := range s.members {
		if m.Conditions.isTrue(conditionType) {
			return conditions{m.Conditions.get(conditionType).from(m.Cluster)}
		}
	}
	return nil
}

// encode returns a status, with these conditions, just as the server will serve it.
func encode[S any](status *S, cs conditions) (map[string]any, error) {
	if len(cs) > 0 {
		// Each kind has a condition type of its own, and they have only their JSON in common.
		raw, err := json.Marshal(map[string]conditions{"conditions": cs})
		if err := errors.Join(err, json.Unmarshal(raw, status)); err != nil {
			return nil, fmt.Errorf("encoding conditions: %w", err)
		}
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(status)
}
