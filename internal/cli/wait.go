package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skein-dev/skein/internal/cli/await"
)

func newWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait KIND/NAME...",
		Short: "Wait until templates, as they are now, are applied and healthy everywhere",
		Long: `Wait until every cluster of each template has its latest edit, and the copies are healthy.
A propagation policy stands for all the templates that it claims.

The wait cannot pass on an earlier edit. It prints what is missing, and exits with 1 if that is still so at the timeout.`,
		Example: "  skein wait deployment/web configmap/settings\n  skein wait propagationpolicy/shop -n shop --for applied --timeout 1m",
		Args:    cobra.MinimumNArgs(1),
	}
	hubFlags := addHubFlags(cmd.Flags())
	goal := cmd.Flags().String("for", string(await.Ready), "What to wait for: ready, or applied, which leaves health aside.")
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "How long to wait.")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		r := await.Request{Goal: await.Goal(*goal)}
		switch {
		case r.Goal != await.Ready && r.Goal != await.Applied:
			return fmt.Errorf("--for: %q is not known: give ready or applied", *goal)
		case *timeout <= 0:
			return fmt.Errorf("--timeout: %s is too short: give a time such as 30s", *timeout)
		}
		if r.Hub, err = hubFlags.connect(cmd); err != nil {
			return err
		}
		if r.Namespace, _, err = hubFlags.ToRawKubeConfigLoader().Namespace(); err != nil {
			return err
		}
		for _, arg := range args {
			if !strings.Contains(arg, "/") {
				return fmt.Errorf("%q does not name a template: write KIND/NAME, such as deployment/web", arg)
			}
			key, err := r.Hub.Resolve(r.Namespace, []string{arg})
			if err != nil {
				return err
			}
			r.Keys = append(r.Keys, key)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		if err := r.Run(ctx, cmd.ErrOrStderr()); err != nil {
			return err
		}
		for _, key := range r.Keys {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is %s.\n", key.Title(), r.Goal)
		}
		return nil
	}
	return cmd
}
