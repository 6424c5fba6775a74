package inspect

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/cmd/describe"
	"k8s.io/kubectl/pkg/cmd/exec"
	"k8s.io/kubectl/pkg/cmd/logs"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

const everyByDefault = "Members to ask, separated by commas. By default, all."

// Commands returns get, describe, logs, exec and top.
func Commands(connect Connect, streams genericiooptions.IOStreams) []*cobra.Command {
	return []*cobra.Command{newGet(connect), newDescribe(connect), newLogs(connect, streams), newExec(connect, streams), newTop(connect)}
}

func newDescribe(connect Connect) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe (TYPE [NAME_PREFIX | -l SELECTOR] | TYPE/NAME)",
		Short:   "Describe objects in members",
		Example: "  skein describe deployment web --clusters member1,member2",
		Args:    cobra.MinimumNArgs(1),
	}
	flags := describe.NewDescribeFlags(nil, genericiooptions.IOStreams{})
	flags.AddFlags(cmd)
	m := addMembers(cmd, connect, everyByDefault)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		texts := make([]bytes.Buffer, len(m.names))
		err := m.each(cmd, m.timeout(), func(i int, f cmdutil.Factory) error {
			flags, settings := *flags, *flags.DescriberSettings
			flags.Factory, flags.DescriberSettings, flags.Out, flags.ErrOut = f, &settings, &texts[i], &texts[i]
			options, err := flags.ToOptions("skein", args)
			if err != nil {
				return err
			}
			return options.Run()
		})
		for i, name := range m.names {
			if texts[i].Len() > 0 {
				_, printErr := fmt.Fprintf(cmd.OutOrStdout(), "Cluster: %s\n%s\n", name, &texts[i])
				err = errors.Join(err, printErr)
			}
		}
		return err
	}
	return cmd
}

func newLogs(connect Connect, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs (POD | TYPE/NAME | -l SELECTOR) [-c CONTAINER]",
		Short:   "Print the logs of containers in members",
		Long:    "Print the logs of containers in members. If several members are asked, each line begins with its member's name.",
		Example: "  skein logs deployment/web --clusters member1,member2 --follow",
	}
	shared := logs.NewLogsOptions(streams)
	shared.AddFlags(cmd)
	m := addMembers(cmd, connect, everyByDefault)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && shared.Selector == "" {
			return fmt.Errorf("say whose logs to print: %s", cmd.UseLine())
		}
		return cobra.MaximumNArgs(2)(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A log may be long or endless, so only the user limits its time.
		return m.each(cmd, m.hub.Host.Timeout, func(i int, f cmdutil.Factory) error {
			options := *shared
			if len(m.names) > 1 {
				options.Out, options.ErrOut = prefixed{streams.Out, m.names[i]}, prefixed{streams.ErrOut, m.names[i]}
			}
			if err := options.Complete(f, cmd, args); err != nil {
				return err
			}
			if err := options.Validate(); err != nil {
				return err
			}
			return options.RunLogsContext(cmd.Context())
		})
	}
	return cmd
}

// prefixed writes whole lines, each in one call, so that the lines of several members do not mix.
type prefixed struct {
	out    io.Writer
	member string
}

func (p prefixed) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		if _, err := fmt.Fprintf(p.out, "[%s] %s\n", p.member, bytes.TrimSuffix(line, []byte("\n"))); err != nil {
			return 0, err
		}
	}
	return len(text), nil
}

// newExec runs kubectl's own exec command, which also passes on the exit code.
func newExec(connect Connect, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "exec (POD | TYPE/NAME) --clusters MEMBER [-c CONTAINER] -- COMMAND [ARG...]",
		Short:   "Run a command in a container in one member",
		Example: "  skein exec deployment/web --clusters member1 -- date",
	}
	m := addMembers(cmd, connect, "The member in which to run the command.")
	kubectl := exec.NewCmdExec(cmdutil.NewFactory(cmdutil.NewMatchVersionFlags(m.flags)), streams)
	cmd.Flags().AddFlagSet(kubectl.Flags())
	cmd.Args = func(*cobra.Command, []string) error {
		if len(m.names) != 1 {
			return errors.New("--clusters must name exactly one member")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := m.probe(cmd.Context(), m.hub.Member(m.names[0])); err != nil {
			return fmt.Errorf("%s: %w", m.names[0], err)
		}
		m.flags.WrapConfigFn = func(config *rest.Config) *rest.Config { return hubconfig.New(config).Member(m.names[0]) }
		kubectl.Run(cmd, args)
		return nil
	}
	return cmd
}
