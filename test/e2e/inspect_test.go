package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestGetMergesMembers(t *testing.T) {
	e := parallel(t)
	for _, member := range []target{e.member1, e.member2} {
		member.runPod()
		member.kubectl("label", "pod", "web", e.ns+"="+member.name)
	}
	for args, want := range map[string]string{
		"pods":                              `^NAME +CLUSTER +READY +STATUS .*\nweb +member1 +1/1 .*\nweb +member2 +1/1 .*$`,
		"po web -C member2,member3 -o wide": `^NAME +CLUSTER .* NODE .*\nweb +member2 .* node-\d .*$`,
		"pods -A -l " + e.ns + "=member1 --show-labels":     `^NAMESPACE +NAME +CLUSTER .*\n` + e.ns + ` +web +member1 .*run=web$`,
		"pods,serviceaccounts -C member1":                   `^NAME .*\npod/web +member1 .*\n\nNAME .*\nserviceaccount/default +member1 .*$`,
		"nodes -C member1,member2 --sort-by=.metadata.name": `\nnode-0 .*\nnode-0 .*\nnode-1 .*\nnode-1 .*$`,
		"pods -o name":    `^member1 pod/web\nmember2 pod/web$`,
		"pods -o yaml":    `(?s)fleet.skein.dev/cluster: member1\n.*fleet.skein.dev/cluster: member2\n.*\nkind: List`,
		"pod/web -o json": `(?s)"fleet.skein.dev/cluster": "member2".*"kind": "List"`,
		"pods -o custom-columns=NAME:.metadata.name -C member1": `^NAME\nweb$`,
	} {
		if got := e.fleet.skein(append([]string{"get", "-n", e.ns}, strings.Fields(args)...)...); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("skein get %s printed:\n%s", args, got)
		}
	}
	e.host.try("skein", "get", "secrets", "-n", e.ns).OK().Says("No resources found")
	e.host.try("skein", "get", "pod", "absent").Refused(`"absent" not found`)
	e.host.try("skein", "get", "pods", "-n", e.ns, "--clusters=member1,nowhere").Refused("web", `"nowhere" not found`, "no result from nowhere")
	e.host.as(e.ns).try("skein", "get", "pods", "--clusters=member1").Refused("member1: ", "clusters/proxy")
	e.host.try("skein", "get", "pods", "--clusters=").Refused("--clusters takes names")
}

func TestTheManualsCommandsReachMembers(t *testing.T) {
	e := parallel(t)
	for _, member := range []target{e.member1, e.member2} {
		member.awaitNamespace()
		member.kubectl("create", "deployment", "web", "--image=nginx")
		member.field("deployment/web", ".status.readyReplicas").Becomes("1")
	}
	want := map[string][]string{
		"skein get":      {"CLUSTER", "member1", "member2"},
		"skein describe": {"Cluster: member1\nName:", "StrategyType:"},
		"skein logs":     {"[member1] simulated container nginx", "[member2] simulated container nginx"},
		"skein exec":     {"date"},
		"kubectl get":    {"gitVersion"},
	}
	manual := expect.ReadFile(t, filepath.Join(root, "docs", "access.md"))
	for _, line := range regexp.MustCompile(`(?m)^(skein|kubectl) .*`).FindAllString(manual, -1) {
		words := strings.Fields(line)
		e.host.try(words[0], append([]string{words[1], "-n", e.ns}, words[2:]...)...).OK().Says(want[words[0]+" "+words[1]]...)
		delete(want, words[0]+" "+words[1])
	}
	if len(want) > 0 {
		t.Errorf("the manual does not show %v", want)
	}
	e.host.tryApply(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(manual)[1], "--dry-run=server").OK()

	if line := e.fleet.firstLine("skein", "logs", "-n", e.ns, "-l", "app=web", "-f", "-C", "member2"); !strings.HasPrefix(line, "simulated") {
		t.Errorf("the followed log begins %q", line)
	}
	e.fleet.try("skein", "exec", "-n", e.ns, "deployment/web", "-C", "member2", "--", "false").Refused("exit code 1")
	e.fleet.try("skein", "exec", "web", "-C", "member1,member2", "--", "date").Refused("exactly one member")
}
