package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/skein-dev/skein/internal/cli/install"
)

type initFlags struct {
	hub                           hubFlags
	image, values, dryRun, output string
	set                           []string
	wait                          bool
	timeout                       time.Duration
}

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [--image IMAGE]",
		Short: "Install Skein in a cluster, or upgrade it",
		Long: `Install Skein in a cluster, which becomes the host, or upgrade it. The objects are those of the Helm chart.

A release installs its own image. For any other build, make one with ` + "`make images`" + `, push it where the host can pull it, and name it with --image.

An upgrade keeps the values that it finds unless --values is given, and always keeps the data, the key and the certificate.
It first tries the new image and flags in a pod of their own. If Skein then does not become ready, it puts the earlier version back.`,
		Example: "  skein init --image registry.example/skein:v1\n  skein init --set pull.enabled=true --set 'hostObjects.kinds=[configmaps, deployments.apps]'\n  skein init --values ha.yaml --dry-run -o yaml",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	f := &initFlags{hub: addHubFlags(flags)}
	flags.StringVar(&f.image, "image", "", "Skein's image. It replaces the one in the values.")
	flags.StringVarP(&f.values, "values", "f", "", "File of the chart's values.")
	flags.StringArrayVar(&f.set, "set", nil, "One of the chart's values, as PATH=YAML. It is laid over the others, and can be repeated.")
	flags.StringVar(&f.dryRun, "dry-run", "none", "Change nothing. client asks no cluster, and server checks the host and starts from the values there.")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	flags.StringVarP(&f.output, "output", "o", "", "With --dry-run, yaml prints the objects in place of their names.")
	flags.BoolVar(&f.wait, "wait", true, "Wait until Skein is ready, and undo an upgrade after which it is not.")
	flags.DurationVar(&f.timeout, "timeout", 5*time.Minute, "How long to wait in all. Undoing an upgrade may take as long again.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
		defer cancel()
		return f.run(ctx, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}

func (f *initFlags) options() (options install.Options, err error) {
	switch {
	case f.dryRun != "none" && f.dryRun != "client" && f.dryRun != "server":
		return options, fmt.Errorf("--dry-run takes none, client or server, not %q", f.dryRun)
	case f.output != "" && (f.output != "yaml" || f.dryRun == "none"):
		return options, errors.New("--output takes only yaml, and only with --dry-run")
	case f.values != "":
		if options.Values, err = os.ReadFile(f.values); err != nil {
			return options, fmt.Errorf("--values: %w", err)
		}
	}
	options.Image, options.Set = f.image, f.set
	return options, nil
}

func (f *initFlags) run(ctx context.Context, out, progress io.Writer) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	if f.dryRun == "client" {
		objects, err := install.Render(options)
		if err != nil {
			return err
		}
		return f.print(out, install.Plan{Objects: objects})
	}
	host, err := connectToHost(f.hub)
	if err != nil {
		return err
	}
	plan, err := host.Plan(ctx, options)
	if err != nil {
		return err
	}
	if f.dryRun == "server" {
		return f.print(out, plan)
	}
	if err := f.apply(ctx, host, plan, waitingOn(progress)); err != nil {
		return err
	}
	for _, object := range plan.Obsolete {
		fmt.Fprintln(progress, "Deleted", install.Name(object)+", which is no longer needed")
	}
	outcome := "installed"
	if plan.Upgrade {
		outcome = "upgraded"
	}
	if f.wait {
		outcome += " and ready"
	}
	fmt.Fprintf(out, "Skein is %s.\n", outcome)
	if !plan.Upgrade {
		fmt.Fprint(out, nextSteps)
	}
	return nil
}

func (f *initFlags) apply(ctx context.Context, host *install.Host, plan install.Plan, waiting func(string)) error {
	if err := host.Try(ctx, plan, waiting); err != nil {
		return err
	}
	if f.wait && plan.Serving {
		return host.Upgrade(ctx, plan, f.timeout, waiting)
	}
	if err := host.Apply(ctx, plan); err != nil || !f.wait {
		return err
	}
	if err := host.AwaitReady(ctx, waiting); err != nil {
		return fmt.Errorf("the objects are applied, but %w: see `skein doctor`", err)
	}
	return nil
}

const nextSteps = `
Next:
  skein kubeconfig >fleet.kubeconfig            # where kubectl and helm apply templates
  skein join NAME --cluster-kubeconfig FILE     # for each member
  skein doctor

Back up the Secret skein-system/skein-encryption-key, or your own keys: the data cannot be read without.
`

func (f *initFlags) print(out io.Writer, plan install.Plan) error {
	if f.output == "" {
		if plan.Trial != nil {
			fmt.Fprintln(out, "would first run", install.Name(plan.Trial))
		}
		for _, object := range plan.Objects {
			fmt.Fprintln(out, "would apply", install.Name(object))
		}
		for _, object := range plan.Obsolete {
			fmt.Fprintln(out, "would delete", install.Name(object))
		}
		return nil
	}
	var printer printers.YAMLPrinter
	for _, object := range plan.Objects {
		if err := printer.PrintObj(object, out); err != nil {
			return err
		}
	}
	return nil
}

func connectToHost(flags hubFlags) (*install.Host, error) {
	h, err := flags.hub()
	if err != nil {
		return nil, err
	}
	return install.Connect(h.Host)
}

func waitingOn(progress io.Writer) func(string) {
	return func(obstacle string) { fmt.Fprintln(progress, "Waiting:", obstacle) }
}
