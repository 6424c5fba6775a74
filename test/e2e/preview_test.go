package e2e

import (
	"encoding/base64"
	"strings"
	"testing"
)

// preview runs skein preview on manifests, and requires an exit code. Runs of spaces in its output become one.
func (c target) preview(manifests string, code int) result {
	c.t.Helper()
	r := c.withInput(manifests).try("skein", "preview", "-n", c.ns, "-f", "-")
	if r.code != code {
		c.t.Fatalf("%s exited with %d, want %d:\n%s", r.command, r.code, code, r.output())
	}
	r.stdout = strings.Join(strings.Fields(r.stdout), " ")
	return r
}

// omits requires that none of the texts is in the output.
func (r result) omits(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.output(), text) {
			r.t.Fatalf("%s says %q:\n%s", r.command, text, r.output())
		}
	}
}

func TestPreviewShowsWhatApplyWouldDoAndWritesNothing(t *testing.T) {
	e := parallel(t)
	web := deploymentOf("web", 3, "envFrom: [{configMapRef: {name: settings}}], workingDir: /old")
	app := web + settingsOf("blue") + policyFor("web", "web", "propagateDeps: true, "+weighted(2, 1))
	e.fleet.preview(app, 1).says("/web none member1=2,member2=1", "/settings none member1,member2", "+ replicas: 2", "+ workingDir: /old").
		omits("imagePullPolicy", "karmada.io", "fleet.skein.dev", "last-applied")
	e.fleet.prints("get", "deploy,cm,pp,rb", "-o", "name").is("")

	e.fleet.apply(app)
	e.holders("cm/settings").becomes("member1 member2")
	e.across("deploy/web", ".spec.replicas").becomes("2 1 -")
	e.fleet.preview(app, 0)
	e.fleet.preview(strings.Replace(web, ", workingDir: /old", "", 1), 1).says("Nothing would move", "Cluster member2", "- workingDir: /old").omits("generation")
	e.fleet.preview(overrideOf("bad", "Deployment", "overrideRules: [{overriders: {plaintext: [{path: /spec/nope, operator: remove}]}}]"), 1).says("/spec/nope")
	e.fleet.preview(strings.Replace(web, "replicas:", "replicsa:", 1), 2).says(`unknown field "spec.replicsa"`)
	e.fleet.preview(deploymentOf("stray", 1, ""), 0).says("no policy matches it")

	move := policyFor("web", "web", "propagateDeps: true, "+to("member3"))
	moves := []string{"/web member1=2,member2=1 member3=3", "/settings member1,member2 member3"}
	e.fleet.preview(move, 1).says(moves...)
	editor := e.namespaceEditor()
	editor.preview(app, 0).says("could not read Clusters")
	editor.preview(settingsOf("green"), 1).says("- color: blue + color: green")
	editor.preview(move, 1).says(moves...)
	editor.preview(policyFor("web", "web", "placement: {}"), 1).says("member1=2,member2=1 unknown")
	e.across("deploy/web", ".spec.replicas").is("2 1 -")
}

func TestPreviewNeverPrintsASecretsValues(t *testing.T) {
	e := parallel(t)
	secret := func(fields string) string {
		return "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db}\n" + fields + "\n"
	}
	values := []string{"hunter", base64.StdEncoding.EncodeToString([]byte("hunter"))}
	e.propagate("v1", "Secret", to("member1"))
	e.fleet.apply(secret("stringData: {user: hunter1, password: hunter2}"))
	e.holders("secret/db").becomes("member1")

	e.fleet.preview(secret("stringData: {user: hunter1, password: hunter2}"), 0)
	e.fleet.preview(secret("stringData: {user: hunter1, password: hunter3}"), 1).says("- password: '*** (before)' + password: '*** (after)' user: '***'").omits(values...)
	e.fleet.preview(overrideOf("more", "Secret", "overrideRules: [{overriders: {plaintext: [{path: /stringData, operator: add, value: {key: hunter4}}]}}]"), 1).
		says("+ key: '***'").omits(values...)
	e.fleet.preview(secret("data: {password: hunter-5}"), 2).says("base64").omits(values...)
	e.fleet.preview(secret("stringDate: {password: hunter6}"), 2).says("stringDate").omits(values...)
	e.fleet.preview(secret("type: other\nstringData: {password: hunter7}"), 2).says("immutable").omits(values...)
}

func TestPreviewTakesANamespaceAndACRDThatDoNotExistYet(t *testing.T) {
	e := parallel(t)
	const manifests = `
apiVersion: v1
kind: Namespace
metadata: {name: $NS}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dials.$NS.example}
spec:
  group: $NS.example
  scope: Namespaced
  names: {kind: Dial, plural: dials}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {level: {type: integer, default: 11}}}}}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: $NS}
spec:
  resourceSelectors: [{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: dials.$NS.example}]
  placement: {clusterAffinity: {clusterNames: [member2]}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: dials}
spec: {resourceSelectors: [{apiVersion: $NS.example/v1, kind: Dial}], placement: {}}
---
apiVersion: $NS.example/v1
kind: Dial
metadata: {name: volume}
spec: `
	fresh := e.fleet.in(e.ns + "-new")
	fresh.preview(manifests+"{}", 1).says("Namespace "+fresh.ns+" none member1,member2,member3", "/volume none member2 ", "+ level: 11").omits("Warning")
	fresh.preview(manifests+"{level: loud}", 2).says("spec.level")
	fresh.preview(settingsOf("blue"), 2).says("not found")
	e.host.field("namespace/"+fresh.ns, ".metadata.name").is("-")
}

func TestOneLabelSwapsATenantsApplicationAsPreviewSays(t *testing.T) {
	e := serial(t)
	e.fleet.undo("label", "cluster", "member1", "member2", "saas.example/tenant-", "saas.example/plan-")
	e.fleet.undo("delete", "namespace", "saas", "--wait=false", "--ignore-not-found")
	blocks := strings.Split(readFile(t, root+"/artifacts/examples/saas/README.md"), "```sh\n")
	saas := newEnv(t, e.dir, "saas")
	run := func(block string) {
		block, _, _ = strings.Cut(block, "```")
		for line := range strings.Lines(block) {
			words := strings.Fields(line)
			saas.fleet.try(words[0], words[1:]...).ok()
		}
	}

	run(blocks[1])
	saas.across("cm/settings", ".data.PUBLIC_URL").becomes("https://acme.saas.example https://globex.saas.example -")
	saas.holders("deploy/basic").becomes("member1")
	saas.holders("deploy/premium").becomes("member2")
	saas.holders("service/shop").becomes("member1 member2")

	e.fleet.preview("apiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata: {name: member1, labels: {saas.example/plan: premium}}", 1).
		says("saas/basic member1=1 none", "saas/premium member2=3 member1=3,member2=3").omits("saas/settings", "saas/shop")
	run(blocks[2])
	saas.holders("deploy/premium").becomes("member1 member2")
	saas.holders("deploy/basic").becomes("none")
	saas.across("cm/settings", ".data.TENANT").becomes("acme globex -")
}
