package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/storage"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const keySecret = fleetv1alpha1.SystemNamespace + "/" + storage.KeySecret

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the embedded store to a file, while Skein runs",
		Long: `Save the embedded store to a file, while Skein runs. The file is replaced only by a backup that matches its hash.

Secrets stay encrypted, and their key is not in the file: keep the host's Secret ` + keySecret + ` too.
No backup is taken while that Secret does not contain the keys that the store needs.`,
		Example: "  skein backup fleet.db",
		Args:    oneFile,
	}
	hubFlags := addHubFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == stdinName {
			return errors.New("a backup is checked before it is kept, so it needs a file: name one")
		}
		backup, err := operate(cmd.Context(), hubFlags, hubconfig.BackupPath)
		if err != nil {
			return err
		}
		defer func() { _ = backup.Close() }()
		size, err := storage.SaveBackup(args[0], backup)
		if err != nil {
			return fmt.Errorf("no backup was written to %s: %w", args[0], err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "the store is saved in %s (%d bytes)\n", args[0], size)
		fmt.Fprintf(cmd.ErrOrStderr(), "The encryption key is not in it: keep the host's Secret %s, or your EncryptionConfiguration, too.\n", keySecret)
		return nil
	}
	return cmd
}

func newRotateKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate-key",
		Short: "Encrypt the store with a new key",
		Long: `Generate a new encryption key, and rewrite with it all that is encrypted, while Skein runs.

The old key stays in the host's Secret ` + keySecret + `, for older backups.
If the command is interrupted, nothing is lost: run it again.`,
		Args: cobra.NoArgs,
	}
	hubFlags := addHubFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		answer, err := operate(cmd.Context(), hubFlags, hubconfig.RotateKeyPath)
		if err != nil {
			return err
		}
		defer func() { _ = answer.Close() }()
		var rotation storage.Rotation
		if err := json.NewDecoder(answer).Decode(&rotation); err != nil {
			return fmt.Errorf("reading the server's answer: %w", err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "the key is rotated; objects rewritten: %d\n", rotation.Rewritten)
		fmt.Fprintf(cmd.ErrOrStderr(), "Save the host's Secret %s anew. Older backups need the old key, which is now its data.%s.\n", keySecret, rotation.Retired)
		return nil
	}
	return cmd
}

// operate asks the server for an operation on its store, and returns the answer.
func operate(ctx context.Context, flags hubFlags, path string) (io.ReadCloser, error) {
	h, err := flags.hub()
	if err != nil {
		return nil, err
	}
	if err := h.Check(ctx); err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(h.Fleet)
	if err != nil {
		return nil, err
	}
	answer, err := client.CoreV1().RESTClient().Post().AbsPath(path).Stream(ctx)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("this is for the host's administrators, or needs skein-user and the verb post on the non-resource URL %s: %w", path, err)
	}
	return answer, err
}

// oneFile accepts exactly one argument, and otherwise shows how the command is called.
func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("one FILE is needed, not %d: %s", len(args), cmd.UseLine())
	}
	return nil
}
