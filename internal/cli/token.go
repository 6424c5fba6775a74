package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/skein-dev/skein/internal/kube/version"
)

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Manage the tokens with which clusters register in Pull mode",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	hubFlags := addHubFlags(cmd.PersistentFlags())
	cmd.AddCommand(newTokenCreateCommand(hubFlags), newTokenListCommand(hubFlags), newTokenDeleteCommand(hubFlags))
	return cmd
}

func newTokenCreateCommand(hubFlags hubFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token for one cluster, and print the command that registers it",
		Long: `Make a token for one cluster, and print the command that registers it.

The token registers a cluster of this name and no other. The cluster gets its labels, taints and location
from the flags given here: its own administrator has no say in them.`,
		Example: "  skein token create paris --region eu-west --labels env=prod",
		Args:    cobra.MatchAll(oneName, clusterName),
	}
	traitFlags := addTraitFlags(cmd.Flags())
	ttl := cmd.Flags().Duration("ttl", 24*time.Hour, "How long the token can be used.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *ttl <= 0 {
			return errors.New("--ttl must be more than 0: every token expires")
		}
		traits, err := traitFlags.traits()
		if err != nil {
			return err
		}
		fleet, err := openFleet(cmd.Context(), hubFlags)
		if err != nil {
			return err
		}
		invitation, err := fleet.Invite(cmd.Context(), args[0], traits, time.Now().Add(*ttl))
		if err != nil {
			return err
		}
		missing := "--cluster-kubeconfig FILE"
		if version.Image == "" {
			missing += " and --image IMAGE"
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Run this where the member can be reached, adding %s:\n", missing)
		fmt.Fprintf(cmd.OutOrStdout(), "skein register %s --server %s --token %s --ca-cert-hash %s\n",
			args[0], invitation.Server, invitation.Token, strings.Join(invitation.CAHashes, ","))
		return nil
	}
	return cmd
}

func newTokenListCommand(hubFlags hubFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tokens, without their secret halves",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			fleet, err := openFleet(cmd.Context(), hubFlags)
			if err != nil {
				return err
			}
			tokens, err := fleet.Tokens(cmd.Context())
			if err != nil {
				return err
			}
			table := printers.GetNewTabWriter(cmd.OutOrStdout())
			fmt.Fprintln(table, "ID\tCLUSTER\tEXPIRES\tLABELS")
			for _, token := range tokens {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", token.ID, token.Cluster.Name, token.Expires.Format(time.RFC3339), labels.FormatLabels(token.Cluster.Labels))
			}
			return table.Flush()
		},
	}
}

func newTokenDeleteCommand(hubFlags hubFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "delete ID",
		Short: "Delete a token; a cluster that has registered with it stays",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			fleet, err := openFleet(cmd.Context(), hubFlags)
			if err != nil {
				return err
			}
			if err := fleet.DeleteToken(cmd.Context(), args[0]); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "the token is deleted")
			return nil
		},
	}
}
