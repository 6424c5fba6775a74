package overview

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// WriteTable prints the overview for people.
func (o *Overview) WriteTable(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, o.Summary.Headline+".")
	var wrong, waiting []*Row
	for _, t := range o.Troubles {
		if t.Waits {
			waiting = append(waiting, &t.Row)
		} else {
			wrong = append(wrong, &t.Row)
		}
	}
	reasons(w, "TROUBLE", wrong)
	reasons(w, "WAITS FOR A PERSON", waiting)
	reasons(w, "NOT KNOWN", o.unknown())
	section(w, "CLUSTER\tSTATE\tMODE\tVERSION\tNODES\tCPU\tMEMORY\tPODS\tWORKLOADS", o.Clusters, (*Cluster).cells)
	section(w, "WORKLOAD\tSTATE\tPOLICY\tCLUSTERS", o.Workloads, (*Workload).cells)
	section(w, "ROLLOUT\tSTATE\tREVISION\tSTAGES", o.Rollouts, (*Rollout).cells)
	section(w, "DRIFT\tSTATE\tCLUSTER\tWHAT", o.Drift, func(d *Drift) []string { return []string{d.title(), d.State, d.Cluster, d.Message} })
	switch {
	case len(o.Source.Unread) > 0:
		fmt.Fprintln(w)
		for _, unread := range o.Source.Unread {
			fmt.Fprintln(w, "Could not read:", plain(unread))
		}
	case len(o.Clusters) == 0:
		fmt.Fprintln(w, "\nJoin a cluster with: skein join NAME --cluster-kubeconfig FILE")
	case len(o.Workloads) == 0:
		fmt.Fprintln(w, "\nA template is a workload once a PropagationPolicy selects it. Apply both to the fleet endpoint: see skein kubeconfig --help")
	}
	return w.Flush()
}

// reasons prints rows with their messages, and under each what can be done about it.
func reasons(w io.Writer, title string, rows []*Row) {
	if len(rows) > 0 {
		fmt.Fprintf(w, "\n%s\tSTATE\tWHY\n", title)
	}
	for _, row := range rows {
		line(w, row.title(), row.states(), row.Message)
		for _, action := range row.Next {
			fmt.Fprintf(w, "\t\t%s\n", plain(action.String()))
		}
	}
}

func section[T entry](w io.Writer, header string, rows []T, cellsOf func(T) []string) {
	if len(rows) > 0 {
		fmt.Fprintf(w, "\n%s\n", header)
	}
	for _, row := range rows {
		line(w, cellsOf(row)...)
	}
}

func line(w io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(plain(cell), "-")
	}
	fmt.Fprintln(w, strings.Join(cells, "\t"))
}

// plain returns text as one line with no terminal control characters. Members and users wrote some of this text.
func plain(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

func (r *Row) title() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

func (c *Cluster) cells() []string {
	nodes := ""
	if c.Nodes > 0 {
		nodes = fmt.Sprintf("%d/%d", c.ReadyNodes, c.Nodes)
	}
	return []string{c.Name, c.State, string(c.Mode), c.Version, nodes, c.CPU.percent(), c.Memory.percent(), c.Pods.percent(), strconv.Itoa(c.Workloads)}
}

func (u Usage) percent() string {
	if u.Total == 0 {
		return ""
	}
	return fmt.Sprintf("%d%%", int(100*float64(u.Used)/float64(u.Total)))
}

func (w *Workload) cells() []string {
	var shares []string
	for _, copies := range slices.SortedStableFunc(slices.Values(w.Copies), func(a, b Copies) int { return a.Severity.compare(b.Severity) }) {
		for _, share := range copies.Clusters {
			if copies.Replicas > 0 {
				share += fmt.Sprintf("=%d", copies.Replicas)
			}
			if copies.Severity != OK {
				share += " (" + copies.states() + ")"
			}
			shares = append(shares, share)
		}
	}
	return []string{w.title(), w.states(), w.Policy, few(shares, 6)}
}

func (r *Rollout) cells() []string {
	var stages []string
	for _, stage := range r.Stages {
		passed := slices.DeleteFunc(slices.Clone(stage.Clusters), func(c StageCluster) bool { return c.Severity != OK })
		stages = append(stages, fmt.Sprintf("%s %d/%d", stage.Name, len(passed), len(stage.Clusters)))
	}
	return []string{r.title(), r.State, strconv.FormatInt(r.Revision, 10), strings.Join(stages, ", ")}
}
