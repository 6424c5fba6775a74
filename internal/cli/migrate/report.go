package migrate

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
)

// Report is what a run did, or in a dry run would do.
type Report struct {
	DryRun bool
	Copied []template.Key
	// Earlier counts the objects that an earlier run copied, or that the fleet already had with the same content.
	Earlier   int
	Adoptions []Adoption
	Notices   []Notice
	// Activations are the settings that a default Karmada ignores, and Skein acts on.
	Activations []Notice
}

// Write prints what is copied and where it runs, then what needs a person.
func (r *Report) Write(out io.Writer) error {
	var text strings.Builder
	r.writeTable(&text)
	suspended := slices.DeleteFunc(slices.Clone(r.Adoptions), func(a Adoption) bool { return !a.Suspended() })
	if len(suspended) > 0 {
		text.WriteString("Suspended, and running as Karmada left them:\n")
		for _, a := range suspended {
			differences := cmp.Or(strings.Join(a.Differences, "\n    "), "it no longer differs")
			fmt.Fprintf(&text, "  %s\n    %s\n    Resume with: %s\n", a.Key.Title(), differences, ResumeCommand(a.Binding))
		}
		text.WriteString("\n")
	}
	writeNotices(&text, "Not carried, or not wholly", "Cure", r.Notices)
	writeNotices(&text, "Ignored by a Karmada with default settings, but acted on here", "To prevent that", r.Activations)
	fmt.Fprintf(&text, "%d copied, %d carried before, %d suspended, %d not carried or not wholly", len(r.Copied), r.Earlier, len(suspended), len(r.Notices))
	if r.DryRun {
		text.WriteString(" (dry run)")
	}
	return printers.WriteEscaped(out, text.String()+"\n")
}

func writeNotices(text *strings.Builder, heading, cureLabel string, notices []Notice) {
	if len(notices) == 0 {
		return
	}
	text.WriteString(heading + ":\n")
	for _, n := range notices {
		fmt.Fprintf(text, "  %s: %s\n    %s: %s\n", n.Key.Title(), n.Reason, cureLabel, n.Cure)
	}
	text.WriteString("\n")
}

func (r *Report) writeTable(text *strings.Builder) {
	rows := map[template.Key]string{}
	for _, key := range r.Copied {
		rows[key] = "-\t-\t-"
	}
	for _, a := range r.Adoptions {
		policy, state := "-", cmp.Or(a.Delay, "in place")
		if a.Binding != nil {
			policy = cmp.Or(bindingmeta.RecordOf(a.Binding).Policy.Name, policy)
		}
		if a.Suspended() {
			state = "suspended"
		}
		rows[a.Key] = policy + "\t" + a.Clusters + "\t" + state
	}
	if len(rows) == 0 {
		return
	}
	table := printers.GetNewTabWriter(text)
	fmt.Fprintln(table, "OBJECT\tPOLICY\tCLUSTERS\tADOPTION")
	for _, key := range slices.SortedFunc(maps.Keys(rows), template.Key.Compare) {
		fmt.Fprintf(table, "%s\t%s\n", key.Title(), rows[key])
	}
	table.Flush() // A Builder takes every write.
	text.WriteString("\n")
}
