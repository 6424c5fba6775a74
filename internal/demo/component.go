package demo

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/demo/process"
)

const (
	pollInterval = 100 * time.Millisecond
	// waitTimeout bounds each wait. It is generous, for machines that are busy with something else.
	waitTimeout = 3 * time.Minute
)

// A component is one process of a cluster.
type component struct {
	process.Process
	cluster  cluster
	command  []string
	readyURL string
	// deployment, if set, names the Skein Deployment whose container arguments come before those in command.
	deployment string
	// needs are what this component cannot become ready without.
	needs []need
	// prepare, if set, comes before each run of the command.
	prepare func(context.Context) error
}

// A need is met when any count of the components in of are ready.
type need struct {
	count int
	of    []component
}

// choose picks count components. It prefers running ones, so that a component that was stopped on purpose stays stopped.
func (n need) choose() []component {
	var running, stopped []component
	for _, c := range n.of {
		if c.Running() {
			running = append(running, c)
		} else {
			stopped = append(stopped, c)
		}
	}
	return append(running, stopped...)[:n.count]
}

func (c component) after(needed component) component { return c.afterSome(1, []component{needed}) }

func (c component) afterSome(count int, of []component) component {
	c.needs = append(slices.Clip(c.needs), need{count, of})
	return c
}

// up reports whether the component and all that it needs are running.
func (c component) up() bool {
	for _, n := range c.needs {
		if slices.ContainsFunc(n.choose(), func(needed component) bool { return !needed.up() }) {
			return false
		}
	}
	return c.Running()
}

// with adds flags, which override earlier ones of the same name.
func (c component) with(flags ...string) component {
	c.command = slices.Concat(c.command, flags)
	return c
}

func startAll(ctx context.Context, components []component) error {
	for _, c := range components {
		if err := c.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// start returns when the component and what it needs are ready, whether or not they were running.
func (c component) start(ctx context.Context) error {
	for _, n := range c.needs {
		if err := startAll(ctx, n.choose()); err != nil {
			return err
		}
	}
	// Like a kubelet's probe, it sends no credential and verifies nothing.
	client, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{Insecure: true}, Timeout: 5 * time.Second})
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	started := false
	return await(ctx, c.Name+" to be ready", func(ctx context.Context) error {
		// This is asked on every round, because a process that was just killed takes a moment to die.
		if !c.Running() {
			if started {
				abort(c.Blame(fmt.Errorf("%s exited", c.Name)))
			} else if err := c.launch(ctx); err != nil {
				abort(err)
			}
			started = true
		}
		return get(ctx, client, c.readyURL)
	}, c)
}

func (c component) launch(ctx context.Context) error {
	if c.prepare != nil {
		if err := c.prepare(ctx); err != nil {
			return err
		}
	}
	if c.deployment == "" {
		return c.Start(c.command)
	}
	arguments, err := c.cluster.podArguments(ctx, c.deployment)
	if err != nil {
		return err
	}
	return c.Start(slices.Concat(c.command[:1], arguments, c.command[1:]))
}

func get(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	return nil
}

// await polls until check passes. If that takes too long, the error quotes the log of the responsible component.
func await(ctx context.Context, what string, check func(context.Context) error, responsible component) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, waitTimeout, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return responsible.Blame(fmt.Errorf("waited %s for %s: %w", waitTimeout, what, last))
	}
}
