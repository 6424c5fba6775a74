package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/cli/interpret"
	"github.com/skein-dev/skein/internal/cli/manifest"
	"github.com/skein-dev/skein/internal/plan/interpreter/custom"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
)

type interpretOptions struct {
	files                          resource.FilenameOptions
	check                          bool
	operation                      string
	desired, observed, statusItems string
	replicas                       int32
}

func newInterpretCommand() *cobra.Command {
	var o interpretOptions
	cmd := &cobra.Command{
		Use:   "interpret [-f FILE] (--check | --operation OPERATION)",
		Short: "Try a customization on a file, offline",
		Long: fmt.Sprintf(`Check the scripts of ResourceInterpreterCustomizations, or print what an operation makes of an object.

The files may contain CRDs too. An operation without a script is answered as the fleet would answer it, from
the CRD or the built-in rules, which need no -f. No server is contacted.

Operations: %s`, configv1alpha1.Operations()),
		Example: `  skein interpret -f artifacts/examples/custom/herd-customization.yaml --check
  skein interpret -f artifacts/examples/custom/herd-customization.yaml --operation InterpretReplica --desired-file artifacts/examples/custom/goats.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&o.files.Filenames, "filename", "f", nil, "File or directory of customizations and CRDs, or - for standard input.")
	flags.BoolVar(&o.check, "check", false, "Check that each script compiles, runs and defines its function.")
	flags.StringVar(&o.operation, "operation", "", "The operation to try.")
	flags.StringVar(&o.desired, "desired-file", "", "File with the template. Only Retain needs both it and --observed-file.")
	flags.StringVar(&o.observed, "observed-file", "", "File with a member's copy.")
	flags.StringVar(&o.statusItems, "status-file", "", "File with the items of a binding's status.aggregatedStatus, for AggregateStatus.")
	flags.Int32Var(&o.replicas, "desired-replica", 0, "A member's share, for ReviseReplica.")
	cmd.MarkFlagsOneRequired("check", "operation")
	cmd.MarkFlagsMutuallyExclusive("check", "operation")
	return cmd
}

func (o interpretOptions) run(cmd *cobra.Command) error {
	sources, err := o.sources()
	if err != nil {
		return err
	}
	if o.check {
		return interpret.Check(cmd.Context(), sources, cmd.OutOrStdout())
	}

	trial := interpret.Trial{Operation: o.operation, Replicas: o.replicas}
	var errs [3]error
	trial.Desired, errs[0] = readOne("--desired-file", o.desired)
	trial.Observed, errs[1] = readOne("--observed-file", o.observed)
	if o.statusItems != "" {
		trial.Items, errs[2] = interpret.ReadItems(o.statusItems)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	result, err := trial.Run(cmd.Context(), sources)
	if err != nil {
		return err
	}
	text, err := yaml.Marshal(result)
	if err == nil {
		_, err = cmd.OutOrStdout().Write(text)
	}
	return err
}

func (o interpretOptions) sources() (custom.Sources, error) {
	switch {
	case len(o.files.Filenames) > 0:
		objects, err := manifest.Read(o.files)
		if err != nil {
			return custom.Sources{}, err
		}
		return interpret.Load(objects)
	case o.check:
		return custom.Sources{}, errors.New("give the customizations with -f FILE, -f DIR or -f -")
	}
	return custom.Sources{}, nil
}

// readOne returns the only object in a file, or nil if none is named.
func readOne(flag, path string) (*unstructured.Unstructured, error) {
	if path == "" {
		return nil, nil
	}
	objects, err := manifest.Read(resource.FilenameOptions{Filenames: []string{path}})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if len(objects) != 1 {
		return nil, fmt.Errorf("%s: %s must contain one object, not %d", flag, path, len(objects))
	}
	return objects[0].Unstructured, nil
}
