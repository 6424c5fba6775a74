package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	unreachable = "Unreachable"
	notActedOn  = "The controller has not acted on its latest edit"
)

// Workload is a template that has a binding. Its ID is the template's key.
type Workload struct {
	Row
	Policy string `json:"policy,omitempty"`
	// Rollout is the ID of the rollout policy that its changes follow.
	Rollout  string `json:"rollout,omitempty"`
	Replicas int32  `json:"replicas,omitempty"`
	// Copies are grouped, since most of a large fleet's are alike.
	Copies []Copies `json:"copies,omitempty"`
}

// Copies is a group of a workload's copies that have the same share and the same status.
type Copies struct {
	Clusters []string `json:"clusters"`
	// Replicas is the share of each.
	Replicas int32 `json:"replicas,omitempty"`
	Status
}

func (w *Workload) addCopy(cluster string, replicas int32, status Status) {
	i := slices.IndexFunc(w.Copies, func(c Copies) bool { return c.Replicas == replicas && c.Status == status })
	if i < 0 {
		i, w.Copies = len(w.Copies), append(w.Copies, Copies{Replicas: replicas, Status: status})
	}
	w.Copies[i].Clusters = append(w.Copies[i].Clusters, cluster)
}

// bindingStatuses returns the statuses that concern the workload as a whole.
func bindingStatuses(b workv1alpha2.Binding, targets []bindingmeta.Target) (statuses []Status) {
	conditions := b.GetStatus().Conditions
	for _, c := range conditions {
		switch failed := c.Status == metav1.ConditionFalse; {
		case c.Type == workv1alpha2.ConditionFullyApplied: // the copies' own statuses give more detail
		case c.Type == bindingmeta.ConditionEvictionPaused:
			statuses = append(statuses, is(Warning, "Held", c.Message))
		case !failed:
		case c.Reason == bindingmeta.ReasonWaitingForTemplateChange:
			statuses = append(statuses, is(Info, "Waiting", c.Message))
		case c.Reason == bindingmeta.ReasonWaitingForOverrides, c.Reason == bindingmeta.ReasonWaitingForDependencies:
			statuses = append(statuses, is(Warning, "Waiting", c.Message))
		case c.Type == workv1alpha2.ConditionScheduled:
			statuses = append(statuses, is(Error, "Unscheduled", c.Message))
		default:
			statuses = append(statuses, is(Error, "Failed", c.Message))
		}
	}
	switch {
	case b.GetDeletionTimestamp() != nil:
		statuses = append(statuses, is(Info, "Leaving", "Its binding is being deleted"))
	case slices.ContainsFunc(targets, func(t bindingmeta.Target) bool { return t.Frozen }):
		record, severity, why := bindingmeta.RecordOf(b), Info, "No policy claims it, so its copies follow no edit"
		if record.Barred { // The workload that needs it would move without it.
			severity = Warning
		}
		if record.OnHost && !record.DedicatedHost {
			why = "No policy names this host object or has hostObjects: true, so its copies follow no edit"
		}
		statuses = append(statuses, is(severity, "Frozen", why))
	case len(targets) > 0 || len(statuses) > 0:
	case meta.IsStatusConditionTrue(conditions, workv1alpha2.ConditionScheduled) || !bindingmeta.RecordOf(b).Claimed():
		statuses = append(statuses, Status{Severity: OK, State: "Idle"})
	default:
		statuses = append(statuses, unknown("Pending", "It is not scheduled yet"))
	}
	return statuses
}

// withCopies adds the statuses of copies to those of their binding, and names in each message the clusters that it is about. A
// message that the binding gives already, as it does for an override that failed, is not repeated.
func withCopies(ofBinding []Status, groups []Copies) []Status {
	statuses := slices.Clone(ofBinding)
	for _, copies := range groups {
		status := copies.Status
		switch {
		case status.Message == "":
		case slices.ContainsFunc(ofBinding, func(s Status) bool { return s.Severity.troubled() && strings.Contains(s.Message, status.Message) }):
			status.Message = ""
		default:
			status.Message = few(copies.Clusters, 3) + ": " + status.Message
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// worst returns the first of the most severe statuses, with the messages of all others that need attention added. Unreachable ranks
// below other warnings, so that it is a workload's state only when nothing else is wrong.
func worst(statuses []Status) Status {
	slices.SortStableFunc(statuses, func(a, b Status) int {
		return cmp.Or(a.Severity.compare(b.Severity), trueFirst(a.State != unreachable, b.State != unreachable),
			trueFirst(a.Waits, b.Waits), trueFirst(a.Unknown, b.Unknown))
	})
	status, messages := statuses[0], []string{statuses[0].Message}
	for _, other := range statuses[1:] {
		if other.needsAttention() && other.Message != "" {
			messages = append(messages, other.Message)
		}
	}
	status.Message = bindingmeta.Abridge(messages)
	return status
}

func (w *Workload) troubledClusters() (names []string) {
	for _, copies := range w.Copies {
		if copies.needsAttention() {
			names = append(names, copies.Clusters...)
		}
	}
	return names
}

// few lists the first words, and counts the rest.
func few(words []string, most int) string {
	return andMore(words[:min(len(words), most)], len(words)-most)
}

func andMore(words []string, more int) string {
	if more <= 0 {
		return strings.Join(words, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), more)
}
