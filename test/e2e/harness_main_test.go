package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

var (
	// root is the top of the repository.
	root string
	// sharedDir holds the three-member demo that tests share.
	sharedDir string
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	if root, err = filepath.Abs("../.."); err != nil {
		return err
	}
	for _, name := range []string{"skein", "kubectl", "helm", "helm3", "kube-apiserver", "kube-controller-manager"} {
		if _, err := exec.LookPath(program(name)); err != nil {
			return fmt.Errorf("bin/%s is missing: run `make bin/skein tools`, or these tests with `make test-e2e`", name)
		}
	}
	scratch, err := os.MkdirTemp("", "skein-e2e-")
	if err != nil {
		return err
	}
	// The programs must neither read the developer's settings nor write to their caches.
	for _, name := range []string{"KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"} {
		if err := os.Setenv(name, filepath.Join(scratch, name)); err != nil {
			return err
		}
	}
	if err := os.Setenv("KUBERC", "off"); err != nil {
		return err
	}
	if err := withSharedDemo(scratch, m); err != nil {
		return err
	}
	return os.RemoveAll(scratch)
}

func withSharedDemo(scratch string, m *testing.M) (err error) {
	if sharedDir = os.Getenv("SKEIN_E2E_DIR"); sharedDir == "" {
		sharedDir = filepath.Join(scratch, "demo")
		down, downErr := expect.DownOnExit(program("skein"), sharedDir)
		if downErr != nil {
			return downErr
		}
		defer func() { err = errors.Join(err, down(), os.RemoveAll(filepath.Join(sharedDir, "state"))) }()
		up := exec.Command(program("skein"), "demo", "up", "--dir", sharedDir, "--members", "3")
		up.Args = append(up.Args, skew()...)
		up.Stderr = os.Stderr
		if err := up.Run(); err != nil {
			return fmt.Errorf("skein demo up: %w", err)
		}
	} else if !filepath.IsAbs(sharedDir) {
		sharedDir = filepath.Join(root, sharedDir)
	}
	if m.Run() != 0 {
		return fmt.Errorf("the fleet's logs are in %s", sharedDir)
	}
	return nil
}

// skew returns the flag with which `make test-skew` gives each cluster of a demo its version of Kubernetes.
func skew() []string {
	if dirs := os.Getenv("SKEIN_E2E_KUBERNETES"); dirs != "" {
		return []string{"--kubernetes=" + dirs}
	}
	return nil
}

func program(name string) string { return filepath.Join(root, "bin", name) }
