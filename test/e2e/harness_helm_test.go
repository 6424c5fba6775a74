package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// A helm is a version of Helm with one way to wait.
type helm struct {
	name, program string
	// wait and atomic are its flags for waiting, and for undoing a release that does not become ready.
	wait, atomic string
}

var (
	helm4 = helm{"Helm4", "helm", "--wait", "--rollback-on-failure"}
	// These two poll a few kinds, each by a rule of its own.
	helm4Legacy = helm{"Helm4Legacy", "helm", "--wait=legacy", "--rollback-on-failure"}
	helm3       = helm{"Helm3", "helm3", "--wait", "--atomic"}
)

// withEach runs a parallel test once for each Helm.
func withEach(t *testing.T, test func(*testing.T, *env, helm), helms ...helm) {
	t.Parallel()
	for _, h := range helms {
		t.Run(h.name, func(t *testing.T) { test(t, parallel(t), h) })
	}
}

// run must succeed.
func (h helm) run(c target, args ...string) expect.Result {
	c.t.Helper()
	return c.try(h.program, args...).OK()
}

// timesOut requires that a command's wait runs out of time. Only Helm 4's own wait then names the kind that was not ready.
func (h helm) timesOut(c target, kind string, args ...string) {
	c.t.Helper()
	says := []string{"context deadline"}
	if h == helm4 {
		says = []string{kind, "not ready"}
	}
	c.try(h.program, slices.Concat(args, []string{h.wait})...).Refused(says...)
}

// chartWithCRDs copies a chart of testdata, and puts the test's namespace before its CRDs' group, since CRDs are shared by all tests.
// It returns the copy and that group. The CRDs are deleted when the test ends.
func (e *env) chartWithCRDs(name, group string) (chart, ownGroup string) {
	e.t.Helper()
	chart, ownGroup = e.t.TempDir(), e.ns+"."+group
	expect.NoError(e.t, os.CopyFS(chart, os.DirFS(filepath.Join("testdata", name))))
	expect.NoError(e.t, filepath.WalkDir(chart, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return os.WriteFile(path, []byte(strings.ReplaceAll(expect.ReadFile(e.t, path), group, ownGroup)), 0o600)
	}))
	e.fleet.undo("delete", "-f", chart+"/crds", "--wait=false")
	return chart, ownGroup
}
