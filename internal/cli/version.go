package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/skein-dev/skein/internal/kube/version"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of this program and of Skein's API server",
		Args:  cobra.NoArgs,
	}
	hubFlags := addHubFlags(cmd.Flags())
	clientOnly := cmd.Flags().Bool("client", false, "Ask no server.")
	cmd.Run = func(cmd *cobra.Command, _ []string) {
		fmt.Fprintf(cmd.OutOrStdout(), "skein %s %s %s/%s\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		if *clientOnly {
			return
		}
		h, err := hubFlags.hub()
		var server string
		if err == nil {
			server, err = h.Version(cmd.Context())
		}
		// A missing server is not a failure: this is the first command after a download, when there is no server yet.
		if err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "The server's version is unknown:", err)
			return
		}
		fmt.Fprintln(cmd.OutOrStdout(), "server", server)
	}
	return cmd
}
