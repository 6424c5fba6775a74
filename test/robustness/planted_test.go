package robustness

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	// plantedPatience is short, since some bugs show only when it has run out.
	plantedPatience = 40 * time.Second
	// plantedVariable names the one bug that is switched on. So one binary serves for all, and is linked once.
	plantedVariable = "SKEIN_PLANTED"
)

// A bug is a patch whose new lines take effect only if the variable `planted` is true. Its description names
// the check that must catch it, and the history in which.
type bug struct {
	name, caughtBy, history string
	hunks                   []hunk
}

type hunk struct{ path, before, after string }

var (
	patchHeader   = regexp.MustCompile(`(?m)^Caught by: (.*)\nPlayed by: (.*)$`)
	packageClause = regexp.MustCompile(`(?m)^package \w+$`)
	plantedWord   = regexp.MustCompile(`\bplanted\b`)
)

func readBugs(t *testing.T) (bugs []bug) {
	t.Helper()
	files, err := filepath.Glob("testdata/*.patch")
	must(t, err)
	for _, file := range files {
		description, diff, _ := strings.Cut(readFile(t, file), "\n--- ")
		header := patchHeader.FindStringSubmatch(description)
		if header == nil || historyOf(header[2], false) == nil || !plantedWord.MatchString(diff) {
			t.Fatalf("%s needs the lines `Caught by: CHECK` and `Played by: HISTORY`, and then a unified diff that tests `planted`", file)
		}
		b := bug{name: strings.TrimSuffix(filepath.Base(file), ".patch"), caughtBy: header[1], history: header[2]}
		var path string
		for line := range strings.Lines("--- " + diff) {
			switch {
			case strings.HasPrefix(line, "--- "):
			case strings.HasPrefix(line, "+++ b/"):
				path = filepath.Join(root(t), strings.TrimSpace(strings.TrimPrefix(line, "+++ b/")))
			case strings.HasPrefix(line, "@@"):
				b.hunks = append(b.hunks, hunk{path: path})
			default:
				b.hunks[len(b.hunks)-1].add(line, b.name)
			}
		}
		bugs = append(bugs, b)
	}
	return bugs
}

func (h *hunk) add(line, bug string) {
	switch line[0] {
	case '-':
		h.before += line[1:]
	case '+':
		h.after += plantedWord.ReplaceAllString(line[1:], fmt.Sprintf("(plantedBug == %q)", bug))
	default:
		h.before, h.after = h.before+line[1:], h.after+line[1:]
	}
}

// plant applies the patches in memory, and returns the changed and the new files by path. It goes by a hunk's text
// and not its line numbers, so other edits of the file do no harm.
func plant(t *testing.T, bugs []bug) map[string]string {
	t.Helper()
	sources := map[string]string{}
	for _, b := range bugs {
		for _, h := range b.hunks {
			if sources[h.path] == "" {
				sources[h.path] = readFile(t, h.path)
			}
			if strings.Count(sources[h.path], h.before) != 1 {
				t.Fatalf("%s.patch no longer applies: make it anew, and run `make test-planted`. %s should have this once:\n%s", b.name, h.path, h.before)
			}
			sources[h.path] = strings.Replace(sources[h.path], h.before, h.after, 1)
			sources[filepath.Join(filepath.Dir(h.path), "planted.go")] = fmt.Sprintf("%s\nimport \"os\"\nvar plantedBug = os.Getenv(%q)\n",
				packageClause.FindString(sources[h.path]), plantedVariable)
		}
	}
	return sources
}

// build returns a skein that is made from other sources. Those on disk stay as they are.
func build(t *testing.T, sources map[string]string) string {
	t.Helper()
	dir, replace := t.TempDir(), map[string]string{}
	for path, source := range sources {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		must(t, os.WriteFile(replace[path], []byte(source), 0o600))
	}
	overlay, skein := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "skein")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(t, errors.Join(err, os.WriteFile(overlay, replacements, 0o600)))
	if output, err := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-s -w", "-o", skein, filepath.Join(root(t), "cmd", "skein")).CombinedOutput(); err != nil {
		t.Fatalf("building skein with the planted bugs: %v\n%s", err, output)
	}
	return skein
}

func TestThePlantedBugsStillApply(t *testing.T) {
	bugs := readBugs(t)
	plant(t, bugs)
	for _, p := range []promise{dataStays, claimsStay, deletionAsked, order, cascade, runsOnce, hold, noOrphans, untouched, delivery, falseGreen, staging} {
		if !slices.ContainsFunc(bugs, func(b bug) bool { return slices.Contains(strings.Split(b.caughtBy, " or "), p.name) }) {
			t.Errorf("no planted bug is caught by the check %q", p.name)
		}
	}
}

func TestEachPlantedBugIsCaught(t *testing.T) {
	if !*planted {
		t.Skip("it needs a fleet: run `make test-planted`")
	}
	bugs := readBugs(t)
	skein := build(t, plant(t, bugs))
	f := startFleet(t, false)
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Setenv(plantedVariable, b.name)
			for _, subcommand := range []string{"apiserver", "controller"} {
				must(t, f.restart(t.Context(), subcommand, func(p *program) { p.command[0] = skein }))
			}
			p := newPlayer(f, b.history, historyOf(b.history, false))
			p.patience = plantedPatience
			err := p.run(t.Context())
			if found, ok := errors.AsType[breach](err); !ok || !slices.Contains(strings.Split(b.caughtBy, " or "), found.promise.name) {
				t.Fatalf("the check %q did not catch it in the history %s, which ended with: %v\n%s", b.caughtBy, b.history, err, &p.journal)
			}
			t.Log(err)
		})
	}
}
