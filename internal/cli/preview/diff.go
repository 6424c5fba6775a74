package preview

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/render"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const contextLines = 3

// diffs compares a template's Works, by cluster.
func diffs(key template.Key, before, after map[string]*workv1alpha1.Work) (map[string]string, error) {
	byCluster := map[string]string{}
	for cluster := range sets.KeySet(before).Union(sets.KeySet(after)) {
		old, err1 := copyIn(before[cluster])
		wanted, err2 := copyIn(after[cluster])
		if err := errors.Join(err1, err2); err != nil {
			return nil, fmt.Errorf("the Work of %s for %s: %w", key.Title(), cluster, err)
		}
		if old != nil && wanted != nil {
			render.LeaveToMember(wanted, old, after[cluster].Spec.CreateOnlyFields)
		}
		name := path.Join(cluster, key.String())
		text, err := Diff("live/"+name, "preview/"+name, old, wanted)
		if err != nil {
			return nil, err
		}
		if text != "" {
			byCluster[cluster] = text
		}
	}
	return byCluster, nil
}

// copyIn returns what a Work carries, without Skein's marks, or nil if there is no Work.
func copyIn(work *workv1alpha1.Work) (*unstructured.Unstructured, error) {
	if work == nil {
		return nil, nil
	}
	objects, err := workmeta.Manifests(work)
	if len(objects) == 0 {
		return nil, err
	}
	render.Unmark(objects[0])
	return objects[0], nil
}

// Diff compares two objects, of which one may be nil, under these headings. It masks Secrets, in place.
func Diff(from, to string, before, after *unstructured.Unstructured) (string, error) {
	maskSecrets(before, after)
	a, err1 := lines(before)
	b, err2 := lines(after)
	if err := errors.Join(err1, err2); err != nil {
		return "", err
	}
	return difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: a, B: b, FromFile: from, ToFile: to, Context: contextLines})
}

func lines(obj *unstructured.Unstructured) ([]string, error) {
	if obj == nil {
		return nil, nil
	}
	text, err := yaml.Marshal(obj.Object)
	return slices.Collect(strings.Lines(string(text))), err
}

// Write prints what would be pruned and what would move, then the notes, then the diffs cluster by cluster.
func (r *Result) Write(out io.Writer) error {
	var text strings.Builder
	for _, key := range r.Pruned {
		fmt.Fprintf(&text, "%s would be pruned.\n", key.Title())
	}
	if len(r.Changes) == 0 {
		return printers.WriteEscaped(out, text.String())
	}
	if len(r.Pruned) > 0 {
		text.WriteString("\n")
	}
	var moves, notes strings.Builder
	byCluster := map[string][]string{}
	for _, change := range r.Changes {
		if change.From != change.To {
			fmt.Fprintf(&moves, "%s\t%s\t%s\n", change.Template.Title(), change.From, change.To)
		}
		for _, note := range change.Notes {
			fmt.Fprintf(&notes, "%s: %s\n", change.Template.Title(), note)
		}
		for cluster, text := range change.Diffs {
			byCluster[cluster] = append(byCluster[cluster], text)
		}
	}

	if moves.Len() == 0 {
		text.WriteString("Nothing would move.\n")
	} else {
		table := printers.GetNewTabWriter(&text)
		fmt.Fprint(table, "WOULD MOVE\tFROM\tTO\n", moves.String())
		table.Flush() // A Builder takes every write.
	}
	if notes.Len() > 0 {
		text.WriteString("\n" + notes.String())
	}
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		fmt.Fprintf(&text, "\nCluster %s\n%s", cluster, strings.Join(byCluster[cluster], ""))
	}
	return printers.WriteEscaped(out, text.String())
}
