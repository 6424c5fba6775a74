package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Options are the shape of a demo.
type Options struct {
	Members int `json:"members"`
	// Pull is how many of them, counted from the last, register in Pull mode.
	Pull int `json:"pull"`
	// Bare members run no workload controllers.
	Bare bool `json:"bare"`
	// HA gives Skein an etcd cluster, two API servers and two controllers.
	HA bool `json:"ha"`
	// ControllerFlags, separated by spaces, follow the demo's own flags of Skein's controller, and so override them.
	ControllerFlags string `json:"controllerFlags,omitempty"`
}

// Up starts a demo in dir, and returns when all of it is ready. If dir has a demo that was not taken down, Up starts whatever of it
// is not running. Otherwise the fleet is new, and a failure leaves nothing running. kubernetes, if given, lists directories of
// Kubernetes' programs, which the host and the members take in turn.
func Up(ctx context.Context, dir string, options Options, kubernetes []string, out io.Writer) error {
	if options.Members < 0 || options.Members > maxMembers {
		return fmt.Errorf("--members must be from 0 to %d, not %d", maxMembers, options.Members)
	}
	if options.Pull < 0 || options.Pull > options.Members {
		return fmt.Errorf("--pull must be from 0 to the number of members, %d, not %d", options.Members, options.Pull)
	}
	found, err := findPrograms(kubernetes)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	report := &progress{out: out, began: time.Now()}
	return inDirectory(ctx, dir, func(dir string, previous *plan) error {
		if previous == nil || previous.Ended {
			return (&plan{Options: options, Programs: found, dir: dir}).create(ctx, previous, report)
		}
		if previous.Options != options {
			return fmt.Errorf("%s has a demo with --members=%d --bare=%t --pull=%d --ha=%t --controller-flags=%q: end it first with `skein demo down --dir %[1]s`",
				dir, previous.Members, previous.Bare, previous.Pull, previous.HA, previous.ControllerFlags)
		}
		report.done("found a demo in " + dir + "; starting whatever is not running")
		previous.Programs = found
		if err := previous.save(); err != nil {
			return err
		}
		return previous.bringUp(ctx, report)
	})
}

func (p *plan) create(ctx context.Context, previous *plan, report *progress) error {
	if err := p.clear(previous); err != nil {
		return err
	}
	first, claim, err := claimPorts()
	if err != nil {
		return err
	}
	defer claim.Close()
	p.FirstPort = first
	// Saved before anything runs, so that down works even if this process is killed.
	if err := p.save(); err != nil {
		return err
	}
	report.done(fmt.Sprintf("starting a host and %d members in %s", p.Members, p.dir))
	for _, c := range p.clusters() {
		err = errors.Join(err, c.writeCredentials())
	}
	if err == nil {
		err = p.bringUp(ctx, report)
	}
	if err != nil {
		return errors.Join(err, p.end(ctx))
	}
	return nil
}

// clear removes what an earlier demo left. Other files may share the directory, but are never overwritten.
func (p *plan) clear(previous *plan) error {
	if previous != nil {
		for _, file := range previous.files() {
			if err := os.RemoveAll(file); err != nil {
				return err
			}
		}
	}
	for _, file := range p.files() {
		if _, err := os.Lstat(file); err == nil {
			return fmt.Errorf("%s is in the way, and no demo made it: move it, or choose another --dir", file)
		}
	}
	return nil
}

// bringUp starts all clusters at once. Each member joins as soon as it and Skein are ready.
func (p *plan) bringUp(ctx context.Context, report *progress) error {
	group, ctx := errgroup.WithContext(ctx)
	installed := make(chan struct{})
	group.Go(func() error {
		if err := p.hub().bringUp(ctx, report); err != nil {
			return err
		}
		if err := p.hub().install(ctx); err != nil {
			return err
		}
		report.done("Skein is running in the host")
		close(installed)
		return nil
	})
	for _, member := range p.members() {
		group.Go(func() error {
			if err := member.bringUp(ctx, report); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-installed:
			}
			if err := member.join(ctx); err != nil {
				return err
			}
			report.done(member.name + " has joined")
			return nil
		})
	}
	return group.Wait()
}

func (c cluster) bringUp(ctx context.Context, report *progress) error {
	if err := startAll(ctx, c.kubernetes()); err != nil {
		return err
	}
	if err := c.awaitControllers(ctx); err != nil {
		return err
	}
	report.done(c.userName() + " is up at https://" + c.address(apiServerPort))
	return nil
}

// progress prints a line for each step, from any goroutine.
type progress struct {
	mu    sync.Mutex
	out   io.Writer
	began time.Time
}

func (p *progress) done(step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintf(p.out, "%4.0fs  %s\n", time.Since(p.began).Seconds(), step)
}
