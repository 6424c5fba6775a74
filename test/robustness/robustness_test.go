package robustness

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	seeds   = flag.String("seeds", "", "What to play, separated by commas: N, FROM-TO, the name of a fixed history, or `fixed` for all of those. Without any, no fleet is started.")
	store   = flag.String("store", "etcd", "etcd, for a highly available hub on three members, or embedded.")
	journal = flag.Bool("journal", false, "Print what was played and waited for, also for a seed that passes.")
	planted = flag.Bool("planted", false, "Plant each bug in testdata, and expect it to be caught.")
)

func TestNoHistoryOfWritesAndFaultsBreaksAPromise(t *testing.T) {
	if *seeds == "" {
		t.Skip("it needs a fleet: run `make test-robustness` or `make soak`")
	}
	names, err := parseSeeds(*seeds)
	must(t, err)
	if *store != "etcd" && *store != "embedded" {
		t.Fatalf("-store takes etcd or embedded, not %q", *store)
	}

	f := startFleet(t, *store == "etcd")
	for _, name := range names {
		t.Run("seed="+name, func(t *testing.T) {
			h := historyOf(name, f.ha)
			if f.ha && slices.ContainsFunc(h, func(s step) bool { return s.action == restoreHub{} }) {
				t.Skip("it restores the embedded store: play it with STORE=embedded")
			}
			p, began := newPlayer(f, name, h), time.Now()
			if err := p.run(t.Context()); err != nil {
				t.Errorf("%v\n\nSeed %s, as played in the namespace %s:%s\n\nReplay it with: make soak SEEDS=%[2]s STORE=%[5]s",
					err, name, p.namespace.name, &p.journal, *store)
				must(t, p.dump(t.Context()))
				return
			}
			t.Logf("%d writes acknowledged, %d unanswered, in %s; good news was stale for at most %s",
				p.acknowledged, p.unanswered, time.Since(began).Round(time.Second), p.auditor.longest.Round(100*time.Millisecond))
			if *journal {
				t.Log(&p.journal)
			}
		})
	}
}

func parseSeeds(list string) (names []string, err error) {
	for item := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(item, "-")
		first, err1 := strconv.ParseUint(from, 10, 32)
		last, err2 := strconv.ParseUint(cmp.Or(to, from), 10, 32)
		switch {
		case item == "fixed":
			names = append(names, scriptNames()...)
		case scripts[item] != nil:
			names = append(names, item)
		case err1 != nil || err2 != nil || first > last:
			return nil, fmt.Errorf("-seeds takes N, FROM-TO, fixed or one of %v, not %q", scriptNames(), item)
		default:
			for seed := first; seed <= last; seed++ {
				names = append(names, fmt.Sprint(seed))
			}
		}
	}
	return names, nil
}

// historyOf returns the random history of a number, or the fixed one of a name.
func historyOf(name string, ha bool) history {
	if seed, err := strconv.ParseUint(name, 10, 32); err == nil {
		return generate(seed, ha)
	}
	return scripted(name)
}

// root is the top of the repository.
func root(t *testing.T) string {
	t.Helper()
	dir, err := filepath.Abs("../..")
	must(t, err)
	return dir
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
