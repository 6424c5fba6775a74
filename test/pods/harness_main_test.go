//go:build pods && linux

package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

// scratchVariable names the scratch directory to the run inside the namespaces, and is unset outside them.
const scratchVariable = "SKEIN_PODS_SCRATCH"

var (
	// root is the top of the repository.
	root string
	// scratch has a directory for each node, with its logs.
	scratch = os.Getenv(scratchVariable)
)

func TestMain(m *testing.M) {
	var err error
	if root, err = filepath.Abs("../.."); err == nil {
		if scratch != "" {
			os.Exit(m.Run())
		}
		err = runIsolated()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runIsolated runs this program again in namespaces of its own, and cleans up after it.
func runIsolated() (err error) {
	if reason, err := exec.Command("./check.sh").CombinedOutput(); err != nil {
		return fmt.Errorf("%s%w", reason, err)
	}
	for _, file := range []string{"skein", "kubectl", "helm", busyboxArchive, skeinArchive} {
		if _, err := os.Stat(filepath.Join(root, "bin", file)); err != nil {
			return fmt.Errorf("bin/%s is missing: run these tests with `make test-pods`", file)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()

	groups, err := newCgroups(fmt.Sprint("skein-pods-", os.Getpid()))
	defer func() {
		for _, group := range groups {
			err = errors.Join(err, group.remove())
		}
	}()
	if err != nil {
		return err
	}
	if scratch, err = os.MkdirTemp("", "skein-pods-"); err != nil {
		return err
	}

	// None of the caller's variables gets in, so neither do its proxies, kubeconfigs and registry credentials.
	tools := filepath.Join(root, "bin", "node")
	cmd := isolated(ctx, groups, []string{
		scratchVariable + "=" + scratch,
		"HOME=" + scratch,
		"PATH=" + tools + "/bin:" + root + "/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"LD_LIBRARY_PATH=" + tools + "/lib",
	}, os.Args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	ids := []syscall.SysProcIDMap{{Size: 1 << 16}}
	cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
	cmd.SysProcAttr.UidMappings, cmd.SysProcAttr.GidMappings, cmd.SysProcAttr.GidMappingsEnableSetgroups = ids, ids, true
	runtime.LockOSThread() // The next signal is sent when this thread ends.
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if err := cmd.Start(); err != nil {
		return errors.Join(fmt.Errorf("entering new namespaces: %w", err), os.Remove(scratch))
	}
	if err := cmd.Wait(); err != nil {
		err = fmt.Errorf("%w; the logs of the nodes and their pods are in %s", err, scratch)
		for _, name := range clusterNames {
			err = errors.Join(err, os.RemoveAll(filepath.Join(scratch, name, "lib")))
		}
		return err
	}
	return os.RemoveAll(scratch)
}
