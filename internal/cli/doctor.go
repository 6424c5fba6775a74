package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/skein-dev/skein/internal/cli/doctor"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation and each member, and name the cure",
		Long: `Check the APIServices, the certificate, the processes, the encryption key, the store and each member, and name the cure for what is wrong.

It proves that changes reach the leading controller with a probe, which is a condition in the Fleet's status that does not stay, and checks that ready members answer their Works. It waits up to 15 seconds for both.

It changes nothing else, and works while Skein is down. It exits with 1 if it finds trouble, but not for a warning.`,
		Args: cobra.NoArgs,
	}
	hubFlags := addHubFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		h, err := hubFlags.hub()
		if err != nil {
			return err
		}
		findings, err := doctor.Examine(cmd.Context(), h)
		if err != nil {
			return err
		}
		var verdict error
		for _, f := range findings {
			// The details quote text from members and pods, which must not control the terminal or look like further findings.
			detail := printers.EscapeTerminal(strings.Join(strings.Fields(f.Detail), " "))
			fmt.Fprintf(cmd.OutOrStdout(), "%-8s %s: %s\n", f.Verdict, f.Part, detail)
			if f.Cure != "" {
				fmt.Fprintf(cmd.OutOrStdout(), "%-8s cure: %s\n", "", f.Cure)
			}
			if f.Verdict == doctor.Trouble {
				verdict = &exitError{code: 1}
			}
		}
		return verdict
	}
	return cmd
}
