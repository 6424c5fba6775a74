package overview

import (
	"fmt"
	"strings"
)

// Summary is an overview in one line.
type Summary struct {
	Headline string `json:"headline"`
	// Severity is OK only if all that was asked for could be read, and there is evidence that it is well.
	Severity Severity `json:"severity"`
	// Troubles counts what is wrong, Waiting what waits for a person, and Unknown what there is no evidence about.
	Troubles int `json:"troubles"`
	Waiting  int `json:"waiting"`
	Unknown  int `json:"unknown"`
}

// summarize needs the lists sorted.
func (o *Overview) summarize() Summary {
	s := Summary{Severity: Info, Unknown: len(o.unknown())}
	for _, t := range o.Troubles {
		if t.Waits {
			s.Waiting++
		} else {
			s.Troubles++
		}
	}
	var findings []string
	if s.Troubles > 0 {
		findings = append(findings, count(s.Troubles, "trouble"))
	}
	if s.Waiting > 0 {
		findings = append(findings, fmt.Sprint(s.Waiting, " waiting for a person"))
	}
	if s.Unknown > 0 {
		findings = append(findings, fmt.Sprint(s.Unknown, " not known"))
	}
	switch {
	case o.Source.Outage != "":
		findings = append(findings, "not up to date")
	case len(o.Source.Unread) > 0 && len(findings) == 0:
		findings = []string{"nothing wrong in the part that could be read"}
	case len(o.Source.Unread) > 0:
		findings[len(findings)-1] += " in the part that could be read"
	case len(findings) == 0:
		s.Severity, findings = OK, []string{"no troubles"}
	}
	if len(o.Troubles) > 0 {
		s.Severity = o.Troubles[0].Severity
	}
	s.Headline = fmt.Sprintf("%s, %s%s: %s", count(len(o.Clusters), "cluster"), count(len(o.Workloads), "workload"), o.Source.scope(), strings.Join(findings, ", "))
	return s
}

// unknown returns the clusters, workloads and rollouts about which there is no evidence.
func (o *Overview) unknown() []*Row {
	return appendUnknown(appendUnknown(appendUnknown(nil, o.Clusters), o.Workloads), o.Rollouts)
}

func appendUnknown[T entry](rows []*Row, list []T) []*Row {
	for _, e := range list {
		if e.row().Unknown {
			rows = append(rows, e.row())
		}
	}
	return rows
}

func (s Source) scope() string {
	switch len(s.Namespaces) {
	case 0:
		return ""
	case 1:
		return " in namespace " + s.Namespaces[0]
	}
	return " in namespaces " + strings.Join(s.Namespaces, ", ")
}

func count(n int, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
