//go:build pods && linux

package pods

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestTheRestorePodWorksAsTheManualSays(t *testing.T) {
	e := serial(t)
	w := e.deployWeb(everywhere, "emptyDir: {}")
	e.fleet.kubectl("create", "secret", "generic", "login", "--from-literal=password=horse")
	unharmed := w.awaitEverywhere()

	dir := t.TempDir()
	e.host.skein("backup", filepath.Join(dir, "fleet.db"))
	e.fleet.kubectl("delete", "secret", "login")
	e.fleet.kubectl("create", "configmap", "later")

	const example = "artifacts/examples/restore-pod.yaml"
	pod := strings.Replace(expect.ReadFile(t, filepath.Join(root, example)), "registry.example/skein", skeinImage, 1)
	expect.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(example)), 0o700))
	expect.NoError(t, os.WriteFile(filepath.Join(dir, example), []byte(pod), 0o600))
	steps := regexp.MustCompile("```sh\n([^`]*" + example + "[^`]*)```").FindStringSubmatch(expect.ReadFile(t, filepath.Join(root, "docs", "restore.md")))
	if steps == nil {
		t.Fatalf("docs/restore.md has no commands for %s", example)
	}
	e.host.try("env", "--chdir", dir, "bash", "-exc", steps[1]).OK()

	held := e.fleet.field("fleet/default", `.status.conditions[?(@.type=="DeletionsHeld")].status`)
	held.Becomes("True")
	e.fleet.field("secret/login", ".data.password").Becomes("aG9yc2U=")
	e.fleet.field("configmap/later", ".metadata.name").Is("-")
	expect.Eventually(t, patience, func() error {
		review := e.host.try("skein", "restore", "review")
		if review.Code != 0 || review.Stderr != "" { // It warns of a member that has yet to report.
			return fmt.Errorf("skein restore review: %s", review.Output())
		}
		return e.host.try("skein", "restore", "release", review.Stdout[strings.LastIndex(review.Stdout, " ")+1:]).Err()
	})
	held.Is("False")

	w.awaitDelivery("restored")
	unharmed()
}
