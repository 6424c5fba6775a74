// Package overview turns clusters, bindings, rollout policies and templates' metadata into what `skein status` and the dashboard
// show. It is a function of those objects: it reads no server and no clock. Its types contain no template content, no override
// values and no values of drifted fields.
package overview

import (
	"cmp"
	"slices"

	"github.com/skein-dev/skein/internal/model/advice"
	"github.com/skein-dev/skein/internal/model/template"
)

// Overview is the fleet at a glance, each list with its troubles first. It is never changed once made.
// Scripts read its JSON, so those names must not change.
type Overview struct {
	Source    Source      `json:"source"`
	Summary   Summary     `json:"summary"`
	Troubles  []*Trouble  `json:"troubles"`
	Clusters  []*Cluster  `json:"clusters"`
	Workloads []*Workload `json:"workloads"`
	Rollouts  []*Rollout  `json:"rollouts"`
	Drift     []*Drift    `json:"drift"`
}

// Source says where an overview comes from, and whether it is complete and current.
type Source struct {
	Server string `json:"server"`
	// Namespaces are those that the overview is limited to. There are none if it covers the fleet.
	Namespaces []string `json:"namespaces,omitempty"`
	// Unread is what could not be read, mostly because the user may not.
	Unread []string `json:"unread,omitempty"`
	// Outage says why the overview is not being kept up to date.
	Outage string `json:"outage,omitempty"`
}

// Severity says how much a state matters.
type Severity string

// Errors and warnings need attention. Info is for what is under way, was asked for, or is not known.
const (
	Error   Severity = "Error"
	Warning Severity = "Warning"
	Info    Severity = "Info"
	OK      Severity = "OK"
)

var severities = []Severity{Error, Warning, Info, OK}

func (s Severity) compare(other Severity) int {
	return cmp.Compare(slices.Index(severities, s), slices.Index(severities, other))
}

func (s Severity) troubled() bool { return s == Error || s == Warning }

// Status is an object's state in a word, with a sentence if there is more to say.
type Status struct {
	Severity Severity `json:"severity"`
	State    string   `json:"state"`
	// Also is a second state that holds at the same time, as Unhealthy beside Drifted.
	Also    string `json:"also,omitempty"`
	Message string `json:"message,omitempty"`
	// Waits marks a state that was planned, and lasts until a person acts.
	Waits bool `json:"waits,omitempty"`
	// Unknown marks a state in which there is no evidence either way.
	Unknown bool `json:"unknown,omitempty"`
}

func is(severity Severity, state, message string) Status {
	return Status{Severity: severity, State: state, Message: message}
}

func waits(severity Severity, state, message string) Status {
	return Status{Severity: severity, State: state, Message: message, Waits: true}
}

func unknown(state, message string) Status {
	return Status{Severity: Info, State: state, Message: message, Unknown: true}
}

func (s Status) needsAttention() bool { return s.Severity.troubled() || s.Waits }

// states returns the state and, if there is one, the second.
func (s Status) states() string {
	if s.Also == "" {
		return s.State
	}
	return s.State + " + " + s.Also
}

// Row is what the entries of all the lists have in common.
type Row struct {
	// ID is unique in its list.
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Status
	// Next is what a person can do about it.
	Next []advice.Action `json:"next,omitempty"`
}

// Trouble is a cluster, a template, a rollout or the fleet itself, if that needs attention: something is wrong with it, or it
// Waits. It has the ID of its subject.
type Trouble struct {
	Row
	// Clusters are where the trouble is.
	Clusters []string `json:"clusters,omitempty"`
}

type entry interface{ row() *Row }

func (r *Row) row() *Row { return r }

func newRow(key template.Key, status Status) Row {
	return Row{ID: key.String(), Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Status: status}
}

// troublesFirst sorts a list. The dashboard's fleet.js keeps the same order.
func troublesFirst[T entry](list []T) {
	slices.SortFunc(list, func(x, y T) int {
		a, b := x.row(), y.row()
		return cmp.Or(
			a.Severity.compare(b.Severity),
			trueFirst(a.Kind == clusterKind, b.Kind == clusterKind), // a cluster's trouble may be the cause of the others
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
