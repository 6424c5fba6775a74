package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/cli/review"
	"github.com/skein-dev/skein/internal/storage"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

const stdinName = "-"

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Restore a backup into the data directory of a stopped API server",
		Long: `Restore a backup into the data directory of a stopped API server. FILE may be -, for standard input.

The restored fleet is on hold: it deletes nothing in a member, and rolls nothing back, until you have seen that with
"skein restore review", and have agreed, with "skein restore release".`,
		Example: "  skein restore fleet.db --data-dir /var/lib/skein --overwrite",
		Args:    oneFile,
	}
	dataDir := cmd.Flags().String("data-dir", storage.DefaultDataDir, "The API server's data directory.")
	overwrite := cmd.Flags().Bool("overwrite", false, "Replace the store that is there. It is kept beside the new one until the next restore.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		backup := cmd.InOrStdin()
		if args[0] != stdinName {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			backup = file
		}
		if err := storage.Restore(cmd.Context(), backup, *dataDir, *overwrite); err != nil {
			return fmt.Errorf("cannot restore %s: %w", args[0], err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "the backup is restored in %s\n", *dataDir)
		fmt.Fprintln(cmd.ErrOrStderr(), "Start the API server, and then run `skein restore review`.")
		return nil
	}
	cmd.AddCommand(newReviewCommand(), newReleaseCommand(), newHoldCommand())
	return cmd
}

func newReviewCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "review", Short: "List what a restored fleet would delete or roll back in its members", Args: cobra.NoArgs}
	hubFlags := addHubFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := skeinClient(cmd.Context(), hubFlags)
		if err != nil {
			return err
		}
		r, err := review.ReadSettled(cmd.Context(), client, clock.RealClock{})
		if err != nil {
			return err
		}
		for _, cluster := range r.Silent {
			fmt.Fprintf(cmd.ErrOrStderr(), "Warning: %s has not reported yet. If you release now, what the hub does not know of stays there as it is.\n", cluster)
		}
		return printReview(cmd.OutOrStdout(), r)
	}
	return cmd
}

func printReview(out io.Writer, r *review.Review) error {
	table := printers.GetNewTabWriter(out)
	for _, part := range []struct {
		objects []review.Loss
		heading string
	}{
		{r.Losses, "A release deletes these. To save one, apply its template and policy again."},
		{r.Rollbacks, "These are newer than the hub, and a release rolls them back. To save one, apply its newer template again."},
		{r.Data, "These have data and have no template, and a release leaves them. `skein leftovers delete` deletes one."},
	} {
		if len(part.objects) == 0 {
			continue
		}
		fmt.Fprintf(table, "%s\nCLUSTER\tKIND\tNAMESPACE\tNAME\n", part.heading)
		for _, loss := range part.objects {
			// A member wrote this text, so escape it.
			for _, cell := range []string{loss.Cluster, loss.Copy.GroupKind().String(), loss.Copy.Namespace} {
				fmt.Fprint(table, printers.EscapeTerminal(cell), "\t")
			}
			fmt.Fprintln(table, printers.EscapeTerminal(loss.Copy.Name))
		}
		fmt.Fprintln(table)
	}
	switch {
	case !r.OnHold():
		fmt.Fprintln(table, "The fleet is not on hold, so these stay as they are. To release them, run `skein restore hold` and review again.")
	case len(r.Losses)+len(r.Rollbacks) == 0:
		fmt.Fprintf(table, "Nothing would be deleted or rolled back. To end the hold:\n  skein restore release %s\n", r.Code())
	default:
		fmt.Fprintf(table, "To do so and end the hold:\n  skein restore release %s\n", r.Code())
	}
	return table.Flush()
}

func newReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release CODE",
		Short: "End the hold, and delete or roll back what the review showed",
		Long:  `End the hold, and delete or roll back what "skein restore review" showed. CODE is the one that it printed.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("one CODE is needed: `skein restore review` shows what would be deleted, and prints it")
			}
			return nil
		},
	}
	hubFlags := addHubFlags(cmd.Flags())
	keep := cmd.Flags().Bool("keep", false, "Delete and roll back nothing. Strays are no longer managed, and newer copies stay until their templates are edited.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := skeinClient(cmd.Context(), hubFlags)
		if err != nil {
			return err
		}
		r, err := review.Read(cmd.Context(), client)
		if err != nil {
			return err
		}
		if !r.OnHold() {
			return review.ErrNoHold
		}
		if r.Code() != args[0] {
			return errors.New("that is not the code of what would be deleted now: run `skein restore review` again")
		}
		if err := r.Release(cmd.Context(), client, *keep); err != nil {
			return fmt.Errorf("the hold stands, run `skein restore review` again: %w", err)
		}
		if *keep {
			fmt.Fprintf(cmd.OutOrStdout(), "the hold is released; objects to be left running: %d\n", len(r.Losses)+len(r.Rollbacks)+len(r.Data))
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "the hold is released; objects to be deleted: %d, to be rolled back: %d\n", len(r.Losses), len(r.Rollbacks))
		}
		return nil
	}
	return cmd
}

func newHoldCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hold",
		Short: "Put a running fleet on hold, as a restore does",
		Long:  "Put a running fleet on hold, as a restore does: to review a member that was away, or to delete many strays at once.",
		Args:  cobra.NoArgs,
	}
	hubFlags := addHubFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := skeinClient(cmd.Context(), hubFlags)
		if err != nil {
			return err
		}
		if err := review.Hold(cmd.Context(), client); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "the fleet is on hold: run `skein restore review`")
		return nil
	}
	return cmd
}

func skeinClient(ctx context.Context, flags hubFlags) (versioned.Interface, error) {
	h, err := flags.hub()
	if err != nil {
		return nil, err
	}
	if err := h.Check(ctx); err != nil {
		return nil, err
	}
	return versioned.NewForConfig(h.Host)
}
