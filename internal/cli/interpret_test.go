package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInterpretTriesEachOperationOffline(t *testing.T) {
	t.Chdir("../..")
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "file.yaml")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	const herds, goats = "-f artifacts/examples/custom/herd-customization.yaml ", " --desired-file artifacts/examples/custom/goats.yaml"
	live := " --observed-file " + file("apiVersion: farm.example/v1\nkind: Herd\nmetadata: {name: goats}\nspec: {barn: red}\nstatus: {fed: 2}")
	items := " --status-file " + file("\ufeffclusterName: a\r\nstatus: {fed: 1}\r\n---\r\n---\r\n- {clusterName: b, status: {fed: 2}}\r\n")
	more := "-f " + file(`apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata: {name: more}
spec:
  target: {apiVersion: farm.example/v1, kind: Herd}
  customizations:
    statusAggregation: {luaScript: "function AggregateStatus(h, r) h.status = {fed = r[1].status.fed + r[2].status.fed} return h end"}
    healthInterpretation: {luaScript: "function Misnamed() end"}`) + " "

	cases := map[string]string{
		herds + "--check": "herds retention: ok",
		more + "--check":  "more healthInterpretation: the script defines no global function InterpretHealth",
		herds + "--operation InterpretReplica" + goats:                  "cpu: 100m\nreplicas: 4",
		herds + "--operation reviseReplica --desired-replica 3" + goats: "heads: 3",
		herds + "--operation Retain" + goats + live:                     "barn: red",
		herds + "--operation InterpretStatus" + live:                    "fed: 2",
		herds + "--operation InterpretHealth" + live:                    "healthy: true",
		herds + "--operation InterpretDependency" + goats:               "dependencies: []",
		more + "--operation AggregateStatus" + goats + items:            "fed: 3",
		herds + "--operation Retain" + goats:                            "both --desired-file and --observed-file",
		herds + "--operation Milk" + goats:                              "is not one of",
		herds + "--operation Prune":                                     "give the object",
	}
	failed := " --observed-file " + file("apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {name: etl}\nstatus: {phase: Failed}")
	cases["--operation InterpretHealth"+failed] = "healthy: false\nmessage: status.phase is Failed\nreason: Failed"
	cases[herds+"--operation InterpretHealth"+failed] = "healthy: false"
	cases["--check"] = "give the customizations with -f"
	page, err := os.ReadFile("docs/customization.md")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(page)) {
		if args, shown := strings.CutPrefix(strings.TrimSpace(line), "skein interpret "); shown && cases[args] == "" {
			t.Errorf("the manual shows a command that is not tested: %s", line)
		}
	}
	for args, want := range cases {
		var out strings.Builder
		cmd := newInterpretCommand()
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs(strings.Fields(args))
		if err := cmd.ExecuteContext(t.Context()); !strings.Contains(out.String(), want) {
			t.Errorf("%s: got %v and\n%s\nwant %q", args, err, &out, want)
		}
	}
}
