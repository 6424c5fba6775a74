//go:build upgrade

package upgrade

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// codeBlocks returns the blocks of one language in a Markdown file.
func codeBlocks(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(expect.ReadFile(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func example(name string) string { return filepath.Join(released, "artifacts", "examples", name) }

// wantManifestsAccepted tries each yaml block of the released manual, and each example that the fleet does not already run.
func (f fleet) wantManifestsAccepted(t *testing.T) {
	f.run(t, "fleet", kubectl, "create", "namespace", "manual")
	pages, err := filepath.Glob(filepath.Join(released, "docs", "*.md"))
	expect.NoError(t, err)
	dryRun, tried := []string{"apply", "--dry-run=server", "--namespace=manual"}, 0
	for _, page := range append(pages, filepath.Join(released, "README.md")) {
		for _, block := range codeBlocks(t, page, "yaml") {
			switch tried++; {
			case strings.HasPrefix(block, "apiVersion:"):
				// In default, some would be edits of the examples that run there.
				dryRun = append(dryRun, "-f", expect.TempFile(t, "file", strings.Replace(block, "  namespace: default\n", "", 1)))
			case filepath.Base(page) == "install.md":
				f.run(t, "host", newSkein, "init", "--dry-run", "--values", expect.TempFile(t, "file", block))
			default: // Fields of a policy's spec.
				dryRun = append(dryRun, "-f", expect.TempFile(t, "file", policyHead+"  "+strings.ReplaceAll(block, "\n", "\n  ")))
			}
		}
	}
	if tried == 0 {
		t.Fatal("the released manual has no yaml block")
	}
	f.run(t, "fleet", kubectl, append(dryRun, "-f", example("rollout.yaml"), "-f", example("failover.yaml"), "-f", example("services"))...)
	f.run(t, "fleet", kubectl, "apply", "--dry-run=server", "-f", filepath.Join(released, "artifacts", "policies"))
	f.run(t, "host", kubectl, "apply", "--dry-run=server", "-f", example("restore-pod.yaml"))
	t.Logf("Tried %d blocks.", tried)
}

const policyHead = `apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: web}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  propagateDeps: true
  placement: {}
`

// wantTutorialWorks runs the released tutorial with one of the two CLIs, in a namespace of its own.
func (f fleet) wantTutorialWorks(t *testing.T, skein, namespace string) {
	f.run(t, "fleet", kubectl, "create", "namespace", namespace)
	// This stands for the reader's checkout.
	dir := t.TempDir()
	for _, name := range []string{".demo", "bin"} {
		expect.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
	}
	for _, program := range []string{skein, kubectl} {
		expect.NoError(t, os.Symlink(program, filepath.Join(dir, "bin", filepath.Base(program))))
	}
	for _, endpoint := range append([]string{"fleet"}, members...) {
		config, err := clientcmd.LoadFromFile(f.kubeconfig(endpoint))
		expect.NoError(t, err)
		config.Contexts[config.CurrentContext].Namespace = namespace
		expect.NoError(t, clientcmd.WriteToFile(*config, filepath.Join(dir, ".demo", endpoint+".kubeconfig")))
	}
	page := filepath.Join(released, "docs", "tutorial.md")
	out := f.run(t, "fleet", "bash", "-euo", "pipefail", "-c", `cd "$0"`+"\n"+strings.Join(codeBlocks(t, page, "sh"), ""), dir)
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, want := range append(codeBlocks(t, page, "text"), "[member2]", "exit code 1", "revision 2: Complete") {
		expect.Printed(t, "the tutorial", words(out)).Says(words(want))
	}
}

// wantOldCommandsWork runs those of the released CLI that its tutorial does not.
func (f fleet) wantOldCommandsWork(t *testing.T) {
	for command, want := range map[string]string{
		"version":                                "server",
		"kubeconfig":                             "server: https://",
		"explain deployment/front -n shop":       pullMember,
		"rollout history api -n staged":          "Complete",
		"get pods -n shop --clusters member2":    "toolbox",
		"top pods -n shop --clusters member2":    "front",
		"drain member2 --dry-run":                "web",
		"backup " + filepath.Join(f.dir, "b.db"): "b.db",
	} {
		expect.Printed(t, command, f.run(t, "fleet", oldSkein, strings.Fields(command)...)).Says(want)
	}
}

// flagsOf returns each command of a checkout's reference, alone and with each of its flags.
func flagsOf(t *testing.T, checkout string) (flags []string) {
	heading, row := regexp.MustCompile(`^##+ (.*)`), regexp.MustCompile("^\\| `(?:-\\w, )?(--[\\w-]+)")
	var command string
	for line := range strings.Lines(expect.ReadFile(t, filepath.Join(checkout, "docs", "reference", "cli.md"))) {
		if match := heading.FindStringSubmatch(line); match != nil {
			command = match[1]
			flags = append(flags, command)
		} else if match := row.FindStringSubmatch(line); match != nil {
			flags = append(flags, command+" "+match[1])
		}
	}
	return flags
}

// The references are generated from the commands, and `make verify` keeps this checkout's true.
func TestEveryReleasedCommandAndFlagIsStillThere(t *testing.T) {
	before, now := flagsOf(t, released), flagsOf(t, "../..")
	if !slices.Contains(before, "skein init --values") {
		t.Fatalf("the released reference is misread as %q", before)
	}
	for _, flag := range before {
		if !slices.Contains(now, flag) {
			t.Errorf("%s is gone", flag)
		}
	}
}
