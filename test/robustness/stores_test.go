package robustness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file has stores go back in time: a member's, and the hub's embedded one.

const hubServer = "hub-apiserver"

func (f *fleet) program(name string) *program {
	return f.programs[slices.IndexFunc(f.programs, func(p *program) bool { return p.Name == name })]
}

// scratch names a file that goes with the demo's state.
func (f *fleet) scratch(name string) string { return filepath.Join(f.dir, "state", name) }

// operate runs a command of skein, and returns what it printed and what it warned of.
func (f *fleet) operate(ctx context.Context, args ...string) (output, warnings string, err error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, f.skein, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(f.dir, "fleet.kubeconfig"))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", "", fmt.Errorf("skein %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return stdout.String(), stderr.String(), nil
}

func replaceDir(dir, with string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(with))
}

// saveMember copies a member's etcd, which is down for that long.
type saveMember struct{ member string }

func (s saveMember) String() string { return "save the etcd of " + s.member }

func (s saveMember) play(ctx context.Context, p *player) error {
	etcd := p.fleet.program(s.member + "-etcd")
	p.saved = time.Now()
	if err := etcd.Kill(ctx); err != nil {
		return err
	}
	if err := replaceDir(p.fleet.scratch("saved-etcd"), etcd.flag("--data-dir")); err != nil {
		return err
	}
	return p.await(ctx, func(ctx context.Context) error {
		_, err := get(ctx, p.members[s.member], p.namespace)
		return err
	})
}

// putBackMember leaves the member down, until its fault ends.
func (p *player) putBackMember(ctx context.Context, member string) error {
	if err := p.fleet.kill(ctx, member); err != nil {
		return err
	}
	p.witnesses[member].stop()
	p.witnesses[member].start(ctx, p.saved)
	return replaceDir(p.fleet.program(member+"-etcd").flag("--data-dir"), p.fleet.scratch("saved-etcd"))
}

// A backup is what the player knows of the hub at the moment that it was saved.
type backup struct {
	ledger ledger
	hub    map[ref]client.Object
	held   map[place]client.Object
}

// backUp saves the hub. It must follow a rest, so that no write is on its way.
type backUp struct{}

func (backUp) String() string { return "skein backup" }

func (backUp) play(ctx context.Context, p *player) error {
	w, err := p.observe(ctx)
	if err != nil {
		return err
	}
	p.backup = &backup{maps.Clone(p.ledger), w.hub, w.held}
	_, _, err = p.fleet.operate(ctx, "backup", p.fleet.scratch("backup.db"))
	return err
}

// restoreHub puts the backup in place, and waits for a review that shows every copy that is newer. It too must follow a rest.
type restoreHub struct{}

func (restoreHub) String() string { return "skein restore" }

func (restoreHub) play(ctx context.Context, p *player) error {
	before, err := p.observe(ctx)
	if err != nil {
		return err
	}
	server := p.fleet.program(hubServer)
	if err := server.Kill(ctx); err != nil {
		return err
	}
	if _, _, err := p.fleet.operate(ctx, "restore", p.fleet.scratch("backup.db"), "--data-dir", server.flag("--data-dir"), "--overwrite"); err != nil {
		return err
	}
	now := time.Now()
	p.fleet.onHold, p.past.hold.from, p.ledger = true, now, maps.Clone(p.backup.ledger)
	for r := range p.past.writes {
		// It has no step, since a template that the backup lacks was deleted by nobody.
		p.past.add(r, write{span: span{from: now}, object: p.backup.hub[r], acknowledged: true}, now)
	}

	newer := sets.New[place]()
	for at, held := range before.held {
		if before.works[at] > 0 && !before.retained(at) && before.unmanaged[at] == nil && versionOf(held) != versionOf(p.backup.hub[at.ref]) &&
			p.backup.held[at] != nil {
			newer.Insert(at)
		}
	}
	return p.await(ctx, func(ctx context.Context) error {
		if err := errors.Join(p.past.judge(p.lives())...); err != nil {
			return err
		}
		shown, err := p.review(ctx)
		if missing := newer.Difference(shown.rollbacks); err == nil && len(missing) > 0 {
			return recovery.broken("the review does not show %v, which are newer than the backup", missing.UnsortedList())
		}
		return err
	})
}

var releaseCommand = regexp.MustCompile(`skein restore release (\w+)`)

// A review is what `skein restore review` shows of the player's namespace.
type review struct {
	code                 string
	deletions, rollbacks sets.Set[place]
}

func (p *player) review(ctx context.Context) (review, error) {
	output, warnings, err := p.fleet.operate(ctx, "restore", "review")
	if err != nil {
		return review{}, err
	}
	found := releaseCommand.FindStringSubmatch(output)
	if found == nil || warnings != "" {
		return review{}, recovery.broken("the review is not complete: %s%s", warnings, output)
	}
	shown := review{code: found[1]}
	for table := range strings.SplitSeq(output, "\n\n") {
		switch heading, _, _ := strings.Cut(table, "\n"); {
		case strings.Contains(heading, "release deletes"):
			shown.deletions = p.placesIn(table)
		case strings.Contains(heading, "rolls them back"):
			shown.rollbacks = p.placesIn(table)
		}
	}
	return shown, nil
}

// placesIn reads a table whose rows begin with a cluster, a kind, a namespace and a name.
func (p *player) placesIn(table string) sets.Set[place] {
	places := sets.New[place]()
	for line := range strings.Lines(table) {
		if cells := strings.Fields(line); len(cells) >= 4 && cells[2] == p.namespace.name {
			kind, _, _ := strings.Cut(cells[1], ".")
			places.Insert(place{cells[0], ref{kind, cells[3]}})
		}
	}
	return places
}

// checkStrays has `skein leftovers` list each copy that a store's going back has left without a Work.
func (p *player) checkStrays(ctx context.Context, w *world) error {
	strays := sets.New[place]()
	for at, held := range w.held {
		if marked(held) && w.works[at] == 0 && w.unmanaged[at] == nil && w.mayHaveStrayed(at) {
			strays.Insert(at)
		}
	}
	if len(strays) == 0 {
		return nil
	}
	output, _, err := p.fleet.operate(ctx, "leftovers")
	if missing := strays.Difference(p.placesIn(output)); err == nil && len(missing) > 0 {
		return honestStatus.broken("`skein leftovers` does not list the strays %v", missing.UnsortedList())
	}
	return err
}

// releaseHold agrees to what the review shows.
type releaseHold struct{}

func (releaseHold) String() string { return "skein restore release" }

func (releaseHold) play(ctx context.Context, p *player) error {
	return p.await(ctx, func(ctx context.Context) error {
		shown, err := p.review(ctx)
		if err != nil {
			return err
		}
		p.past.reviewed, p.past.hold.to = shown.deletions, time.Now()
		if _, _, err := p.fleet.operate(ctx, "restore", "release", shown.code); err != nil {
			return err
		}
		p.fleet.onHold = false
		return nil
	})
}

func (f *fleet) abandonHold(ctx context.Context) error {
	output, _, err := f.operate(ctx, "restore", "review")
	if found := releaseCommand.FindStringSubmatch(output); found != nil {
		_, _, err = f.operate(ctx, "restore", "release", found[1], "--keep")
	}
	f.onHold = err != nil
	return err
}
