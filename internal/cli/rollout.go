package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/skein-dev/skein/internal/cli/rollout"
	rolloutplan "github.com/skein-dev/skein/internal/plan/rollout"
)

// exitUnfinished is the code of `skein rollout status` for a rollout that has neither completed nor failed.
const exitUnfinished = 2

func newRolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Follow and steer staged rollouts",
		Long: `Follow and steer the rollouts of a RolloutPolicy or a ClusterRolloutPolicy.

Each command takes the policy's NAME, or the KIND/NAME of the policy or of a template that follows it.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newRolloutStatusCommand(), newRolloutHistoryCommand(), newRolloutDiffCommand(),
		newRolloutPauseCommand(), newRolloutResumeCommand(), newRolloutApproveCommand(), newRolloutUndoCommand())
	return cmd
}

// rolloutCommand returns a command whose arguments name a policy, and a function that sets what the command does with that policy.
func rolloutCommand(name, short, more string) (*cobra.Command, func(func(context.Context, *rollout.Rollout) error) *cobra.Command) {
	cmd := &cobra.Command{
		Use:     name + " (NAME | KIND/NAME)",
		Short:   short,
		Long:    short + ".\n\n" + more,
		Example: "  skein rollout " + name + " web\n  skein rollout " + name + " deployment/web -n shop",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 && len(args) != 2 {
				return fmt.Errorf("one rollout policy or template is needed: %s", cmd.UseLine())
			}
			return nil
		},
	}
	hubFlags := addHubFlags(cmd.Flags())
	return cmd, func(work func(context.Context, *rollout.Rollout) error) *cobra.Command {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			hub, err := hubFlags.hub()
			if err != nil {
				return err
			}
			namespace, _, err := hubFlags.ToRawKubeConfigLoader().Namespace()
			if err != nil {
				return err
			}
			r, err := rollout.Open(cmd.Context(), hub, namespace, args)
			if err != nil {
				return err
			}
			return work(cmd.Context(), r)
		}
		return cmd
	}
}

func newRolloutStatusCommand() *cobra.Command {
	cmd, does := rolloutCommand("status", "Show a rollout's stages and clusters until it ends",
		"It exits with 0 if the rollout is complete, 1 if it failed or could not be read, and 2 if it has not finished.")
	watch := cmd.Flags().BoolP("watch", "w", true, "Keep showing the status until the rollout ends.")
	timeout := cmd.Flags().Duration("timeout", 0, "How long to watch. Zero means for ever.")
	return does(func(ctx context.Context, r *rollout.Rollout) error {
		if *timeout < 0 {
			return fmt.Errorf("--timeout: %s leaves no time: give one such as 5m", *timeout)
		}
		if *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, *timeout)
			defer cancel()
		}
		err := r.Follow(ctx, *watch, cmd.OutOrStdout())
		if errors.Is(err, rollout.ErrUnfinished) {
			return &exitError{code: exitUnfinished, cause: err}
		}
		return err
	})
}

func newRolloutHistoryCommand() *cobra.Command {
	cmd, does := rolloutCommand("history", "List the revisions that are kept",
		"Each has how it ended, who approved it, and the templates that it changed.")
	return does(func(_ context.Context, r *rollout.Rollout) error {
		return r.WriteHistory(cmd.OutOrStdout(), time.Now())
	})
}

func newRolloutDiffCommand() *cobra.Command {
	cmd, does := rolloutCommand("diff", "Compare the templates and overrides of two revisions",
		"It needs the right to read Secrets, and masks their values.")
	from := cmd.Flags().Int64("from", 0, "The revision to compare from. The default is the last good one before --to.")
	to := cmd.Flags().Int64("to", 0, "The revision to compare to. The default is the newest.")
	return does(func(ctx context.Context, r *rollout.Rollout) error { return r.Diff(ctx, *from, *to, cmd.OutOrStdout()) })
}

func newRolloutPauseCommand() *cobra.Command {
	cmd, does := rolloutCommand("pause", "Send no further cluster a new revision",
		"Deadlines stand still. Scaling, failover and repairs go on.")
	return does(func(ctx context.Context, r *rollout.Rollout) error {
		if err := r.Pause(ctx); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), rolloutplan.Title(r.Policy), "is paused")
		return nil
	})
}

func newRolloutResumeCommand() *cobra.Command {
	cmd, does := rolloutCommand("resume", "Go on with a rollout that is paused",
		"A revision that was halted or rolled back is tried again.")
	return does(func(ctx context.Context, r *rollout.Rollout) error {
		if err := r.Resume(ctx); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), rolloutplan.Title(r.Policy), "is resumed")
		return nil
	})
}

func newRolloutApproveCommand() *cobra.Command {
	cmd, does := rolloutCommand("approve", "Let the newest revision into a stage",
		"The approval is recorded in your name, and is good for that revision alone. It needs the role skein-approver or skein-admin.")
	revision := cmd.Flags().Int64("revision", 0, "The revision that you have reviewed. The command fails if a newer one has come.")
	stage := cmd.Flags().String("stage", "", "The stage. The default is the one that awaits approval.")
	return does(func(ctx context.Context, r *rollout.Rollout) error {
		approval, err := r.Approve(ctx, *revision, *stage)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "revision %d of %s is approved for stage %s\n", approval.Revision, rolloutplan.Title(r.Policy), approval.Stage)
		return nil
	})
}

func newRolloutUndoCommand() *cobra.Command {
	cmd, does := rolloutCommand("undo", "Edit the templates and their overrides back to an earlier revision",
		`It writes with your own rights, brings deleted templates back, and leaves replicas as they are. The result is a new revision,
which goes through the stages.

With --now it edits nothing, and returns every cluster at once to a revision that has completed. That needs the right to approve.`)
	now := cmd.Flags().Bool("now", false, "Return every cluster at once, with no stage or approval, and leave the templates as they are.")
	revision := cmd.Flags().Int64("to-revision", 0, "The revision to return to. The default is the last good one before the newest.")
	dryRun := cmd.Flags().Bool("dry-run", false, "Only say what would be edited.")
	return does(func(ctx context.Context, r *rollout.Rollout) error {
		if !*now {
			return r.Undo(ctx, *revision, *dryRun, cmd.OutOrStdout())
		}
		target, err := r.UndoNow(ctx, *revision, *dryRun)
		if err != nil {
			return err
		}
		if *dryRun {
			fmt.Fprintf(cmd.OutOrStdout(), "every cluster of %s would return to revision %d (dry run)\n", rolloutplan.Title(r.Policy), target)
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "every cluster of %s returns to revision %d\n", rolloutplan.Title(r.Policy), target)
		}
		return nil
	})
}
