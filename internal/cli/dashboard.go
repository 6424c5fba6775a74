package cli

import (
	"crypto/rand"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein-dev/skein/internal/cli/dashboard"
)

// usualPort is fixed so that a link which one person shares opens in another person's dashboard.
const usualPort = 7546

func newDashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve a live, read-only page of the fleet on this machine",
		Long: `Serve a page with what skein status and skein explain say, kept up to date, until interrupted.

It listens on 127.0.0.1 only, and reads with your own rights. It prints an address with a token that is good for this run.`,
		Example: "  skein dashboard\n  skein dashboard -n shop --port 8080",
		Args:    cobra.NoArgs,
	}
	surveyFlags := addSurveyFlags(cmd.Flags())
	port := cmd.Flags().Uint16("port", usualPort, "Port to listen on, or 0 for any. If the default is taken, a free one is used.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log.SetLogger(klog.Background()) // without one, a client made after the first 30 seconds prints a stack trace
		listener, err := dashboard.Listen(*port)
		if err != nil && !cmd.Flags().Changed("port") {
			listener, err = dashboard.Listen(0)
		}
		if err != nil {
			return fmt.Errorf("choose another --port: %w", err)
		}
		defer listener.Close()
		s, err := surveyFlags.open(cmd.Context())
		if err != nil {
			return err
		}
		live, err := s.Follow(cmd.Context())
		if err != nil {
			return err
		}
		token := rand.Text()
		fmt.Fprintln(cmd.ErrOrStderr(), "Open this address, and keep its token to yourself. Ctrl-C ends the dashboard.")
		fmt.Fprintf(cmd.OutOrStdout(), "http://%s/?token=%s\n", listener.Addr(), token)
		return dashboard.Serve(cmd.Context(), listener, dashboard.NewHandler(live, token))
	}
	return cmd
}
