package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Down ends every process that the demo in dir started, and reports whether there was a demo to end.
// Logs and data stay until the next Up.
func Down(ctx context.Context, dir string) (wasUp bool, err error) {
	err = inDirectory(ctx, dir, func(_ string, p *plan) error {
		if p == nil {
			return nil
		}
		wasUp = !p.Ended
		return p.end(ctx)
	})
	if errors.Is(err, errNoDirectory) {
		return false, nil
	}
	return wasUp, err
}

// end kills rather than stops, since the data will not be used again.
func (p *plan) end(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), waitTimeout)
	defer cancel()
	var errs []error
	for _, c := range slices.Backward(p.components()) {
		errs = append(errs, c.Kill(ctx))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	p.Ended = true
	return p.save()
}

// Stop ends one process, or all those of one cluster, and keeps their data.
func Stop(ctx context.Context, dir, name string) error {
	return withComponents(ctx, dir, name, func(components []component) error {
		for _, c := range slices.Backward(components) {
			if err := c.Stop(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// Start runs one process again, or all those of one cluster, with any that they need, and returns when they are ready.
func Start(ctx context.Context, dir, name string) error {
	return withComponents(ctx, dir, name, func(components []component) error {
		if err := startAll(ctx, components); err != nil {
			return err
		}
		// The host takes a moment longer to pass requests on to Skein, and never does while a part of that path is stopped.
		c := components[0].cluster
		if c.isHub() && c.skeinService().up() {
			return c.awaitAggregation(ctx)
		}
		return nil
	})
}

func withComponents(ctx context.Context, dir, name string, do func([]component) error) error {
	noDemo := fmt.Errorf("no demo is up in %s: start one with `skein demo up --dir %[1]s`", dir)
	err := inDirectory(ctx, dir, func(_ string, p *plan) error {
		if p == nil || p.Ended {
			return noDemo
		}
		components, err := p.lookUp(name)
		if err != nil {
			return err
		}
		return do(components)
	})
	if errors.Is(err, errNoDirectory) {
		return noDemo
	}
	return err
}

var errNoDirectory = errors.New("no such directory")

// inDirectory calls do with the directory's absolute path and its plan, if any, while no other command works in it.
func inDirectory(ctx context.Context, dir string, do func(dir string, p *plan) error) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	lock, err := os.Open(dir)
	if errors.Is(err, os.ErrNotExist) {
		return errNoDirectory
	} else if err != nil {
		return err
	}
	defer lock.Close()
	err = wait.PollUntilContextTimeout(ctx, pollInterval, waitTimeout, true, func(context.Context) (bool, error) {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return fmt.Errorf("waiting for another `skein demo` command to finish in %s: %w", dir, err)
	}
	p, err := readPlan(dir)
	if err != nil {
		return err
	}
	return do(dir, p)
}
