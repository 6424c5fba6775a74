package explain

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/skein-dev/skein/internal/model/template"
)

// WriteTable prints the explanation for people.
func (e *Explanation) WriteTable(out io.Writer) error {
	w := printers.GetNewTabWriter(out)
	row := func(cells ...string) {
		for i, cell := range cells { // Members and policies wrote some of this text.
			cells[i] = printers.EscapeTerminal(strings.Join(strings.Fields(cell), " "))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	section := func() {
		fmt.Fprintln(w)
		w.Flush() // An error in writing comes again at the end.
		w.SetRememberedWidths(nil)
	}

	title := template.NewKey(e.Template.APIVersion, e.Template.Kind, e.Template.Namespace, e.Template.Name).Title()
	if e.OnHost {
		title += " (a host object)"
	}
	row("Template:", title)
	if e.Policy != nil {
		row("Policy:", e.Policy.Kind+" "+e.Policy.Name)
	} else {
		row("Policy:", "none")
	}
	row("Why:", e.Why)
	for _, rival := range e.Lost {
		row("Also matches:", fmt.Sprintf("%s %s: %s", rival.Policy.Kind, rival.Policy.Name, rival.Why))
	}
	for _, note := range e.Notes {
		row("Note:", note)
	}
	for _, c := range e.Clusters {
		for _, problem := range c.Problems {
			row("Problem:", c.Name+": "+problem)
		}
	}
	for _, c := range e.Clusters {
		for _, wait := range c.Waits {
			row("Waiting:", c.Name+": "+wait)
		}
	}
	for _, action := range e.Next {
		row("Next:", action.String())
	}
	if len(e.Clusters) > 0 {
		section()
		row("CLUSTER", "CHOSEN", "REPLICAS", "OVERRIDES", "HEALTH", "REASON")
		for _, c := range e.Clusters {
			row(c.cells()...)
		}
	}
	if len(e.Unread) > 0 {
		section()
		row("Could not read: " + abridge(e.Unread) + " (-o json says what that leaves out)")
	}
	return w.Flush()
}

// abridge names the first few entries of Unread, without their consequences.
func abridge(unread []string) string {
	const most = 3
	var names []string
	for _, entry := range unread[:min(len(unread), most)] {
		name, _, _ := strings.Cut(entry, ":")
		names = append(names, name)
	}
	if len(unread) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(unread)-most)
	}
	return strings.Join(names, ", ")
}

func (c Cluster) cells() []string {
	chosen, replicas := "no", "-"
	if c.Chosen {
		chosen = "yes"
	}
	if c.Replicas > 0 {
		replicas = strconv.Itoa(int(c.Replicas))
	}
	var overrides []string
	for _, applied := range c.Overrides {
		overrides = append(overrides, applied.Name)
	}
	return []string{c.Name, chosen, replicas, cmp.Or(strings.Join(overrides, ","), "-"), cmp.Or(string(c.Health), "-"), c.Reason}
}
