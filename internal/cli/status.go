package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/skein-dev/skein/internal/cli/survey"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the fleet's clusters and workloads, troubles first",
		Long: `Show what is wrong, what waits for a person and what is not known, and then the clusters, workloads, rollouts and drift.

It reads every namespace with your own rights or, if it may not, that of your context, and says what it could not read.`,
		Example: "  skein status\n  skein status -n shop,billing -o json",
		Args:    cobra.NoArgs,
	}
	surveyFlags, output := addSurveyFlags(cmd.Flags()), addOutputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		write, err := output.writer()
		if err != nil {
			return err
		}
		s, err := surveyFlags.open(cmd.Context())
		if err != nil {
			return err
		}
		overview, err := s.Read(cmd.Context())
		if err != nil {
			return err
		}
		return write(overview, cmd.OutOrStdout())
	}
	return cmd
}

// surveyFlags are kubectl's flags, except that --namespace takes several names and defaults to all.
type surveyFlags struct {
	hubFlags
	namespaces *[]string
}

func addSurveyFlags(flags *pflag.FlagSet) surveyFlags {
	f := hubFlags{genericclioptions.NewConfigFlags(true)}
	f.Namespace = nil
	f.AddFlags(flags)
	return surveyFlags{f, flags.StringSliceP("namespace", "n", nil, "Show only these namespaces, and not all.")}
}

func (f surveyFlags) open(ctx context.Context) (*survey.Survey, error) {
	for _, namespace := range *f.namespaces {
		if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
			return nil, fmt.Errorf("--namespace: %q cannot name a namespace: give names such as shop,billing", namespace)
		}
	}
	hub, err := f.hub()
	if err != nil {
		return nil, err
	}
	home, _, err := f.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	return survey.Open(ctx, hub, *f.namespaces, home)
}
