package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/skein-dev/skein/internal/cli/manifest"
	"github.com/skein-dev/skein/internal/cli/preview"
)

// As in kubectl diff, exit code 1 means that there are differences, so a failure must have another code.
const (
	exitDiffers = 1
	exitFailed  = 2
)

func newPreviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview (-f FILE|DIR|- | -k DIR)",
		Short: "Show what applying manifests would do in each cluster",
		Long: `Show which workloads would move, and a diff for each cluster, if the manifests were applied to the fleet.

They may be any mix of templates, policies, override policies and Clusters. Nothing is written, and the
values of Secrets are masked. It exits with 0 if no cluster would differ, with 1 if some would, or if a template
would newly be frozen, wait or fail, and with 2 on an error.

With --prune it also shows what kubectl apply --prune would delete, given the same flags.`,
		Example: "  skein preview -f artifacts/examples/web.yaml\n  skein preview -k overlays/production --prune -l app=shop",
	}
	var files resource.FilenameOptions
	var pruning pruneFlags
	hubFlags := addHubFlags(cmd.Flags())
	cmd.Flags().StringSliceVarP(&files.Filenames, "filename", "f", nil, "File or directory of manifests, or - for standard input.")
	cmd.Flags().BoolVarP(&files.Recursive, "recursive", "R", false, "Read directories recursively.")
	cmd.Flags().StringVarP(&files.Kustomize, "kustomize", "k", "", "Directory of a kustomization, in place of -f.")
	pruning.addTo(cmd.Flags())
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return &exitError{exitFailed, err} })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 || (len(files.Filenames) == 0) == (files.Kustomize == "") {
			return &exitError{exitFailed, errors.New("give the manifests with -f FILE, -f DIR or -f -, or else with -k DIR, and no other argument")}
		}
		switch differs, err := runPreview(cmd, hubFlags, files, pruning); {
		case err != nil:
			return &exitError{exitFailed, err}
		case differs:
			return &exitError{code: exitDiffers}
		}
		return nil
	}
	return cmd
}

// pruneFlags are those of kubectl apply.
type pruneFlags struct {
	preview.Prune
	prune, all bool
	selector   string
}

func (f *pruneFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVarP(&f.selector, "selector", "l", "", "Take only the manifests with these labels, and prune only objects that have them.")
	flags.BoolVar(&f.prune, "prune", false, "Show what kubectl apply --prune would delete. It needs -l, --all or --applyset.")
	flags.BoolVar(&f.all, "all", false, "Prune whatever its labels.")
	flags.StringArrayVar(&f.Allowlist, "prune-allowlist", nil, "Prune this GROUP/VERSION/KIND, such as core/v1/ConfigMap, in place of kubectl's list of kinds. May be repeated.")
	flags.StringVar(&f.ApplySet, "applyset", "", "Prune the members of the ApplySet with this parent: NAME for a Secret, or RESOURCE/NAME.")
}

func (f *pruneFlags) parse() (labels.Selector, *preview.Prune, error) {
	selector, err := labels.Parse(f.selector)
	switch byLabels, bySet := f.selector != "", f.ApplySet != ""; {
	case err != nil:
		return nil, nil, fmt.Errorf("--selector: %w", err)
	case !f.prune && (f.all || bySet || len(f.Allowlist) > 0):
		return nil, nil, errors.New("--all, --applyset and --prune-allowlist say what to prune: add --prune")
	case !f.prune:
		return selector, nil, nil
	case bySet && (byLabels || f.all || len(f.Allowlist) > 0):
		return nil, nil, errors.New("--applyset alone says what to prune: drop -l, --all and --prune-allowlist")
	case !bySet && byLabels == f.all:
		return nil, nil, errors.New("--prune needs exactly one of -l SELECTOR, --all and --applyset NAME")
	}
	return selector, &f.Prune, nil
}

func runPreview(cmd *cobra.Command, flags hubFlags, files resource.FilenameOptions, pruning pruneFlags) (differs bool, err error) {
	in := preview.Input{Now: time.Now()}
	if in.Selector, in.Prune, err = pruning.parse(); err != nil {
		return false, err
	}
	if in.Objects, err = manifest.Read(files); err != nil {
		return false, err
	}
	hub, err := flags.connect(cmd)
	if err != nil {
		return false, err
	}
	if in.Namespace, in.OnlyNamespace, err = flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return false, err
	}
	result, err := preview.Run(cmd.Context(), hub, in)
	if err != nil {
		return false, err
	}
	for _, warning := range result.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
	}
	if len(result.Changes) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "No cluster would change.")
	}
	return len(result.Changes) > 0, result.Write(cmd.OutOrStdout())
}
