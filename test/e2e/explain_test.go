package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// explain runs skein explain in the target's namespace. Its columns are joined by single spaces.
func (c target) explain(args ...string) expect.Result {
	r := c.try("skein", append([]string{"explain", "-n", c.ns}, args...)...)
	r.Stdout = regexp.MustCompile(` +`).ReplaceAllString(r.Stdout, " ")
	return r
}

// explains waits for the explanation of an object to hold a text, and returns it.
func (c target) explains(object, text string) expect.Result {
	c.t.Helper()
	var r expect.Result
	newProbe(c.t, "skein explain "+object, func() string {
		r = c.explain(object)
		return r.Output()
	}).
		ComesToContain(text)
	return r.OK()
}

// namespaceEditor is a user with fleet access, and with rights in the test's namespace alone.
func (e *env) namespaceEditor() target {
	e.t.Helper()
	e.host.undo("delete", "clusterrolebinding", e.ns)
	e.host.kubectl("create", "clusterrolebinding", e.ns, "--clusterrole=skein-user", "--user="+e.ns)
	e.host.kubectl("create", "rolebinding", "editor", "--clusterrole=skein-edit", "--user="+e.ns)
	return e.fleet.as(e.ns)
}

func TestExplainNamesTheOwnerAndEachClustersFate(t *testing.T) {
	e := parallel(t)
	e.fleet.apply(deploymentOf("web", 3, "") + policyFor("owner", "web", "priority: 5, "+weighted(2, 1)))
	e.fleet.apply(policyFor("rival", "web", to("member3")) + overrideOf("sick", "Deployment",
		"overrideRules: [{targetCluster: {clusterNames: [member2]}, overriders: {imageOverrider: [{component: Tag, operator: replace, value: broken}]}}]"))

	e.fleet.explains("deploy/web", "member2 yes 1 sick Unhealthy")
	e.host.explains("deployments.apps/web", "member1 yes 2 - Healthy its weight is 2").Says(
		"Policy: PropagationPolicy owner", "has the higher priority (5 against 0)", "Also matches: PropagationPolicy rival",
		"member2: Unhealthy: ", "replicas are ready", "member3 no - - - it is not in staticWeightList")
	var got struct {
		Policy   struct{ Name string }
		Clusters []struct {
			Name     string
			Replicas int
		}
	}
	expect.NoError(t, json.Unmarshal([]byte(e.fleet.explain("Deployment", "web", "-o", "json").OK().Stdout), &got))
	if want := "{{owner} [{member1 2} {member2 1} {member3 0}]}"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
	editor := e.namespaceEditor()
	editor.explain("deploy/web", "-o", "json").OK().Says("Clusters: only those", "Works: the members' copies")
	partial := editor.explain("deploy/web").OK().Says(
		"PropagationPolicy owner", "member1 yes 2 - Healthy", "member2 yes 1 sick Unhealthy", "Could not read: Clusters")
	if lines := strings.Split(strings.TrimSpace(partial.Stdout), "\n"); strings.Count(partial.Stdout, "Could not read") != 1 || !strings.HasPrefix(lines[len(lines)-1], "Could not read") {
		t.Errorf("what could not be read is not one last line:\n%s", partial.Stdout)
	}

	e.fleet.apply(overrideOf("sick", "Deployment", "overrideRules: [{overriders: {plaintext: [{path: /spec/nope, operator: remove}]}}]"))
	e.fleet.explain("deploy/web").OK().Says("member1: An override failed", "/spec/nope")
	e.fleet.explain("deploy/absent").Refused("not found")
	e.fleet.explain("pp/owner").Refused("is not a template")
	e.fleet.explain("nonsense/web").Refused(`resource type "nonsense"`)
}

func TestExplainCoversTemplatesThatAreNotSimplyPlaced(t *testing.T) {
	e := parallel(t)
	var manifests strings.Builder
	for _, name := range []string{"stray", "frozen", "lazy", "paused", "foreign"} {
		manifests.WriteString(deploymentOf(name, 1, "envFrom: [{configMapRef: {name: settings}}]"))
	}
	e.fleet.apply(manifests.String() + settingsOf("blue") +
		policyFor("frozen", "frozen", "propagateDeps: true, "+to("member1")) +
		policyFor("lazy", "lazy", "activationPreference: Lazy, "+to("member1")) +
		policyFor("paused", "paused", "suspension: {dispatching: true}, "+to("member1")) +
		policyFor("foreign", "foreign", "schedulerName: other, "+to("member1")))

	e.fleet.explains("deploy/stray", "Policy: none").Says("no policy matches it")
	e.fleet.explains("deploy/lazy", "WaitingForTemplateChange")
	e.fleet.explains("deploy/paused", "dispatching to it is suspended")
	e.fleet.explains("deploy/foreign", "the scheduler other has not chosen it")
	e.fleet.explains("cm/settings", "Healthy Deployment "+e.ns+"/frozen needs it there")
	e.fleet.kubectl("delete", "pp/frozen")
	e.fleet.explains("deploy/frozen", "It is frozen").Says("member1 yes 1")

	e.host.kubectl("create", "configmap", "local")
	e.fleet.explain("cm/local").Refused("label it fleet.skein.dev/template=true")
	e.host.kubectl("label", "cm/local", "fleet.skein.dev/template=true")
	e.fleet.explain("cm/local").OK().Says("(a host object)")
}

func TestThePoliciesPageWorksAsWritten(t *testing.T) {
	e := parallel(t)
	page := expect.ReadFile(t, root+"/docs/policies.md")
	e.fleet.createDeployment("web", 1)
	e.fleet.kubectl("create", "service", "clusterip", "web", "--tcp=80")
	e.fleet.apply(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(page)[1])
	e.holders("service/web").Becomes("member1 member2")
	commands := regexp.MustCompile(`(?m)^skein (.*)$`).FindAllStringSubmatch(page, -1)
	for _, command := range commands {
		e.fleet.try("skein", append(strings.Fields(command[1]), "-n", e.ns)...).Says("member3")
	}
	if len(commands) != 3 {
		t.Errorf("the page has %d commands, want 3", len(commands))
	}
}
