// Package inspect implements skein's get, describe, logs, exec and top: kubectl's commands, run in members through their proxies.
// It reads the list of Clusters from the hub, and everything else from members, as the user. Output that needs no merging comes
// from kubectl's own code.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// defaultTimeout is a little more than the proxy waits for a member, so that the proxy can say what went wrong.
const defaultTimeout = 15 * time.Second

// Connect adds the flags that name a hub to a command. It returns them, and a function that gives the hub once they are parsed.
type Connect func(*cobra.Command) (*genericclioptions.ConfigFlags, func() (hubconfig.Hub, error))

// members are the clusters in which a command runs.
type members struct {
	flags   *genericclioptions.ConfigFlags
	connect func() (hubconfig.Hub, error)

	names []string
	hub   hubconfig.Hub
}

func addMembers(cmd *cobra.Command, connect Connect, usage string) *members {
	m := &members{}
	m.flags, m.connect = connect(cmd)
	cmd.Flags().StringSliceVarP(&m.names, "clusters", "C", nil, usage)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		// kubectl's code takes no context, and expects an interrupt to end the process.
		signal.Reset(os.Interrupt, syscall.SIGTERM)
		if cmd.Flags().Changed("clusters") && (len(m.names) == 0 || slices.ContainsFunc(m.names, badName)) {
			return errors.New("--clusters takes names separated by commas, such as member1,member2")
		}
		return m.resolve(cmd.Context())
	}
	return m
}

func badName(name string) bool { return name == "" || len(rest.IsValidPathSegmentName(name)) > 0 }

// resolve connects to the hub. If no members were named, it selects all of them.
func (m *members) resolve(ctx context.Context) (err error) {
	if m.hub, err = m.connect(); err != nil {
		return err
	}
	if err := m.hub.Check(ctx); err != nil {
		return err
	}
	if len(m.names) > 0 {
		m.names = slices.Compact(slices.Sorted(slices.Values(m.names)))
		return nil
	}
	var clusters *clusterv1alpha1.ClusterList
	_, err = orAsTeam(m.hub.Host, m.hub.Fleet, func(config *rest.Config) error {
		client, err := versioned.NewForConfig(config)
		if err == nil {
			clusters, err = client.ClusterV1alpha1().Clusters().List(ctx, metav1.ListOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot list the members, so name them with --clusters: %w", err)
	}
	if len(clusters.Items) == 0 {
		return errors.New("the fleet has no members: add one with `skein join`")
	}
	for _, cluster := range clusters.Items {
		m.names = append(m.names, cluster.Name)
	}
	return nil
}

func (m *members) timeout() time.Duration { return cmp.Or(m.hub.Host.Timeout, defaultTimeout) }

// orAsTeam makes a request of the host. If that is forbidden it tries the fleet endpoint, which knows the rights that a Tenant gives.
// It returns the configuration that it used last.
func orAsTeam(host, fleet *rest.Config, request func(*rest.Config) error) (*rest.Config, error) {
	refusal := request(host)
	if !apierrors.IsForbidden(refusal) {
		return host, refusal
	}
	if err := request(fleet); !apierrors.IsForbidden(err) {
		return fleet, err
	}
	return host, refusal
}

// reach returns the way to a member that answers.
func (m *members) reach(ctx context.Context, name string) (*rest.Config, error) {
	asTeam := m.hub.Member(name)
	asTeam.Host = m.hub.Fleet.Host + hubconfig.ProxyPath(name)
	return orAsTeam(m.hub.Member(name), asTeam, func(config *rest.Config) error { return m.probe(ctx, config) })
}

// probe returns an error that says why a member does not answer, or nil. kubectl begins with discovery, which would lose the
// reason.
func (m *members) probe(ctx context.Context, member *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(member)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout())
	defer cancel()
	err = client.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	if ctx.Err() != nil {
		return fmt.Errorf("no answer within %s", m.timeout())
	}
	return hubconfig.Cause(err)
}

// each calls run for all members at once, with each member's index in m.names. It reports a failure as it happens, and returns an
// error if there was any. An object that only some members have is not a failure.
func (m *members) each(cmd *cobra.Command, requestTimeout time.Duration, run func(i int, f cmdutil.Factory) error) error {
	outcome := outcome{warnings: cmd.ErrOrStderr(), missing: map[string]int{}}
	var running sync.WaitGroup
	for i, name := range m.names {
		running.Go(func() {
			config, err := m.reach(cmd.Context(), name)
			if err != nil {
				outcome.fail(name, err)
				return
			}
			config.Timeout = requestTimeout
			factory, err := newFactory(config, m.flags.ToRawKubeConfigLoader())
			if err == nil {
				err = run(i, factory)
			}
			outcome.record(name, err)
		})
	}
	running.Wait()
	return outcome.err(len(m.names))
}

// An outcome gathers what went wrong in members.
type outcome struct {
	mu       sync.Mutex
	warnings io.Writer
	failed   []string
	// missing counts, by message, the members that lack an object.
	missing map[string]int
}

func (o *outcome) fail(name string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.failed = append(o.failed, name)
	_, _ = fmt.Fprintf(o.warnings, "%s: %v\n", name, err)
}

func (o *outcome) record(name string, err error) {
	err = utilerrors.FilterOut(err, func(err error) bool {
		if !apierrors.IsNotFound(err) {
			return false
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		o.missing[err.Error()]++
		return true
	})
	if err != nil {
		o.fail(name, err)
	}
}

func (o *outcome) err(asked int) error {
	var errs []error
	for _, message := range slices.Sorted(maps.Keys(o.missing)) {
		if o.missing[message] >= asked-len(o.failed) {
			errs = append(errs, errors.New(message))
		}
	}
	slices.Sort(o.failed)
	if len(o.failed) > 0 {
		errs = append(errs, fmt.Errorf("no result from %s", strings.Join(o.failed, ", ")))
	}
	return errors.Join(errs...)
}
