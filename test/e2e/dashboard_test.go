package e2e

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/browsertest"
	"github.com/skein-dev/skein/internal/testing/expect"
)

// dashboard runs skein dashboard until the test ends, and returns the address that it prints.
func (c target) dashboard(args ...string) string {
	c.t.Helper()
	cmd := c.command(c.t.Context(), "skein", append([]string{"dashboard"}, args...)...)
	cmd.Stderr = c.t.Output()
	stdout, err := cmd.StdoutPipe()
	expect.NoError(c.t, err)
	expect.NoError(c.t, cmd.Start())
	c.t.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
	address, err := bufio.NewReader(stdout).ReadString('\n')
	expect.NoError(c.t, err)
	return strings.TrimSpace(address)
}

// status reads what skein status prints, with its columns joined by single spaces.
func (c target) status(args ...string) expect.Probe {
	return newProbe(c.t, "skein status on "+c.name, func() string {
		return regexp.MustCompile(` +`).ReplaceAllString(c.try("skein", append([]string{"status"}, args...)...).Output(), " ")
	})

}

func TestStatusAndTheDashboardShowTheFleet(t *testing.T) {
	e := parallel(t)
	const hostile, password, overridden = "<img src=x onerror=window.ran=1>", "hunter2-template", "hunter2-override"
	e.fleet.kubectl("create", "secret", "generic", "keys", "--from-literal=password="+password)
	e.fleet.apply(deploymentOf("web", 3, "envFrom: [{secretRef: {name: keys}}]") + policyFor("web", "web", "propagateDeps: true, "+weighted(2, 1)) +
		overrideOf("rekey", "Secret", "overrideRules: [{overriders: {plaintext: [{path: /data/password, operator: replace, value: "+base64Of(overridden)+"}]}}]"))
	e.fleet.status("-n", e.ns).ComesToContain("Deployment " + e.ns + "/web Healthy web member1=2, member2=1")

	// The manual's commands, with the test's namespace for its own.
	var address string
	commands := regexp.MustCompile(`(?m)^skein (\w+)(.*)$`).FindAllStringSubmatch(expect.ReadFile(t, root+"/docs/dashboard.md"), -1)
	for _, command := range commands {
		if args := strings.Fields(strings.ReplaceAll(command[2], "shop", e.ns)); command[1] == "dashboard" {
			address = e.host.dashboard(args...)
		} else {
			e.fleet.try("skein", append([]string{command[1]}, args...)...).OK().Says(e.ns+"/web", "member3")
		}
	}
	if len(commands) != 3 || !strings.HasPrefix(address, "http://127.0.0.1:") {
		t.Fatalf("the page has the commands %q, and the dashboard is at %q", commands, address)
	}

	page := browsertest.Open(t, address+"#/workloads?q="+e.ns)
	page.Shows("[role=grid]", "web Deployment Healthy 2 1")
	e.fleet.kubectl("scale", "deployment/web", "--replicas=6")
	page.Shows("[role=grid]", "web Deployment Healthy 4 2")
	page.Follow("[role=rowheader] a[href$='/web']")
	page.Shows(".path", "web PropagationPolicy", "member1 4 replicas Healthy Its weight is 2", "It is not in staticWeightList")
	page.Until("document.querySelectorAll('.pods tbody [data-severity=OK]').length === 6")
	page.Shows(".pods", ".member1 member1 Running 1/1 0", ".member2 member2 Running 1/1 0")
	victim := e.member2.kubectl("get", "pods", "-o", "jsonpath={.items[0].metadata.name}")
	page.Shows(".pods", victim+".member2")
	e.member2.kubectl("delete", "pod", victim)
	page.Until(fmt.Sprintf("document.querySelector('.pods')?.textContent.includes(%q) === false", victim))

	e.fleet.apply(overrideOf("bad", "Deployment", fmt.Sprintf("overrideRules: [{overriders: {plaintext: [{path: %q, operator: remove}]}}]", "/"+hostile)))
	page.Shows(".members", "An override failed", hostile)
	page.Until("!window.ran && !document.querySelector('main img')")
	e.fleet.status("-n", e.ns).ComesToContain("TROUBLE STATE WHY\nDeployment " + e.ns + "/web Failed member1: ")

	e.member1.field("secret/keys", ".data.password").Becomes(base64Of(overridden))
	page.Go(address + "#/workload?id=Secret/" + e.ns + "/keys")
	page.Shows(".members", "override rekey", "needs it there")
	sent := firstLine(t, strings.Replace(address, "/?", "/api/events?", 1), "data: ") +
		firstLine(t, strings.Replace(address, "/?", "/api/explain?id=Secret/"+e.ns+"/keys&", 1), "{")
	for _, value := range []string{password, overridden, base64Of(password), base64Of(overridden)} {
		if strings.Contains(sent, value) {
			t.Errorf("the browser is sent %s", value)
		}
	}

	// One who may read a single namespace, and neither Clusters nor Works.
	editor := e.namespaceEditor()
	editor.status().ComesToContain("ask for the role skein-view")
	editor.status("-n", e.ns+",default").ComesToContain("Could not read: the workloads in namespace default")
	editor.kubectl("config", "set-context", "--current", "--namespace="+e.ns)
	var got struct{ Workloads []struct{ Name string } }
	if expect.NoError(t, json.Unmarshal([]byte(editor.skein("status", "-o", "json")), &got)); fmt.Sprint(got) != "{[{web} {keys}]}" {
		t.Errorf("the editor sees %v", got)
	}
	page.Go(editor.dashboard("--port=0"))
	page.Shows("main", "only "+e.ns+" is shown", "Unknown member1")
	page.Follow(".troubles a")
	page.Shows("main", "You may not read Clusters", "Works", "member2 2 replicas", ".member2 member2 Running 1/1")
}

func TestTheCommandsThatStatusGivesEndWhatWaits(t *testing.T) {
	e := parallel(t)
	// obey runs the command that status gives after a text.
	obey := func(after string) {
		t.Helper()
		status := e.fleet.status("-n", e.ns)
		status.ComesToContain(after)
		_, rest, _ := strings.Cut(status.Read(), after)
		words := strings.Fields(strings.ReplaceAll(regexp.MustCompile(`(kubectl|skein) .*`).FindString(rest), "'", ""))
		e.fleet.try(words[0], words[1:]...).OK()
	}
	e.fleet.kubectl("create", "configmap", "forgotten")
	obey("forgotten Unclaimed")

	e.fleet.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: stuck, finalizers: [example.com/keep]}")
	e.fleet.kubectl("delete", "configmap/stuck", "--wait=false")
	obey("waits for the finalizer example.com/keep")

	e.fleet.apply(deploymentOf("web", 1, "") + policyFor("web", "web", "suspension: {dispatching: true}, "+to("member1")))
	obey("To resume")
	e.fleet.kubectl("rollout", "status", "deployment/web")

	e.fleet.stage("web", "stages: [{name: all, requireApproval: true}]")
	e.fleet.rollout("status", "web").OK()
	e.fleet.kubectl("set", "image", "deployment/web", "app=registry.example/app:2")
	obey("To approve it")
	e.fleet.rollout("status", "web").OK().Says("revision 2: Complete")
	e.fleet.status("-n", e.ns).ComesToContain("web Healthy")
	if got := e.fleet.status("-n", e.ns).Read(); strings.Contains(got, e.ns+"/forgotten") || strings.Contains(got, e.ns+"/stuck") {
		t.Errorf("got %s", got)
	}
}

func base64Of(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// firstLine returns the first line of a response that has a prefix.
func firstLine(t *testing.T, url, prefix string) string {
	t.Helper()
	response, err := http.Get(url)
	expect.NoError(t, err)
	defer response.Body.Close()
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadString('\n')
		if expect.NoError(t, err); strings.HasPrefix(line, prefix) {
			return line
		}
	}
}
