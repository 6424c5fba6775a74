package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// codeBlocks returns the blocks of one language in a Markdown file of the repository.
func codeBlocks(t *testing.T, page, language string) []string {
	t.Helper()
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(expect.ReadFile(t, filepath.Join(root, page)), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return blocks
}

func TestTheTutorialWorksAsWritten(t *testing.T) {
	e := parallel(t)
	// The reader's .demo, but with the test's namespace as the default.
	dir := t.TempDir()
	expect.NoError(t, os.Mkdir(filepath.Join(dir, ".demo"), 0o700))
	for _, cluster := range []target{e.fleet, e.member1, e.member2} {
		config, err := clientcmd.LoadFromFile(cluster.kubeconfig)
		expect.NoError(t, err)
		config.Contexts[config.CurrentContext].Namespace = e.ns
		expect.NoError(t, clientcmd.WriteToFile(*config, filepath.Join(dir, ".demo", filepath.Base(cluster.kubeconfig))))
	}

	out := shell(t, dir, strings.Join(codeBlocks(t, "docs/tutorial.md", "sh"), ""))
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, want := range append(codeBlocks(t, "docs/tutorial.md", "text"), "hello 0/3", "[member2]", "exit code 1", "Needs approval", "revision 2: Complete") {
		if !strings.Contains(words(out), words(want)) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	e.holders("deployment/hello").Becomes("none")
}

func TestTheReadmesPolicyDividesADeployment(t *testing.T) {
	e := parallel(t)
	e.fleet.createDeployment("web", 3)
	e.fleet.apply(codeBlocks(t, "README.md", "yaml")[0])
	e.across("deployment/web", ".spec.replicas").Becomes("1 1 1")
}

func TestTheManualListsEveryControllerThatTheHelpDoes(t *testing.T) {
	e := parallel(t)
	help := e.host.skein("controller", "--help")
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllStringSubmatch(expect.ReadFile(t, filepath.Join(root, "docs", "controllers.md")), -1)
	documented := map[string]bool{}
	for _, row := range rows {
		if documented[row[1]] = true; !strings.Contains(help, row[1]) {
			t.Errorf("the help does not name %s", row[1])
		}
	}
	_, known, _ := strings.Cut(e.host.try("skein", "controller", "--controllers=none").Refused().Output(), "the known ones are ")
	for name := range strings.SplitSeq(known, ", ") {
		if !documented[name] {
			t.Errorf("the manual does not list %q", name)
		}
	}
}
