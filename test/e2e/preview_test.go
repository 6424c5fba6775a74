package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// preview runs skein preview on manifests, and requires an exit code. Runs of spaces in its output become one.
func (c target) preview(manifests string, code int) expect.Result {
	c.t.Helper()
	r := c.withInput(manifests).try("skein", "preview", "-n", c.ns, "-f", "-")
	if r.Code != code {
		c.t.Fatalf("%s exited with %d, want %d:\n%s", r.Command, r.Code, code, r.Output())
	}
	r.Stdout = strings.Join(strings.Fields(r.Stdout), " ")
	return r
}

func TestPreviewShowsWhatApplyWouldDoAndWritesNothing(t *testing.T) {
	e := parallel(t)
	web := deploymentOf("web", 3, "envFrom: [{configMapRef: {name: settings}}], workingDir: /old")
	app := web + settingsOf("blue") + policyFor("web", "web", "propagateDeps: true, "+weighted(2, 1))
	e.fleet.preview(app, 1).Says("/web none member1=2,member2=1", "/settings none member1,member2", "+ replicas: 2", "+ workingDir: /old").
		Omits("imagePullPolicy", "karmada.io", "fleet.skein.dev", "last-applied")
	e.fleet.prints("get", "deploy,cm,pp,rb", "-o", "name").Is("")

	e.fleet.apply(app)
	e.holders("cm/settings").Becomes("member1 member2")
	e.across("deploy/web", ".spec.replicas").Becomes("2 1 -")
	e.fleet.preview(app, 0)
	e.fleet.preview(strings.Replace(web, ", workingDir: /old", "", 1), 1).Says("Nothing would move", "Cluster member2", "- workingDir: /old").Omits("generation")
	e.fleet.preview(overrideOf("bad", "Deployment", "overrideRules: [{overriders: {plaintext: [{path: /spec/nope, operator: remove}]}}]"), 1).Says("/spec/nope")
	e.fleet.preview(strings.Replace(web, "replicas:", "replicsa:", 1), 2).Says(`unknown field "spec.replicsa"`)
	e.fleet.preview(deploymentOf("stray", 1, ""), 0).Says("no policy matches it")

	move := policyFor("web", "web", "propagateDeps: true, "+to("member3"))
	moves := []string{"/web member1=2,member2=1 member3=3", "/settings member1,member2 member3"}
	e.fleet.preview(move, 1).Says(moves...)
	editor := e.namespaceEditor()
	editor.preview(app, 0).Says("could not read Clusters")
	editor.preview(settingsOf("green"), 1).Says("- color: blue + color: green")
	editor.preview(move, 1).Says(moves...)
	editor.preview(policyFor("web", "web", "placement: {}"), 1).Says("member1=2,member2=1 unknown")
	e.across("deploy/web", ".spec.replicas").Is("2 1 -")
}

func TestPreviewNeverPrintsASecretsValues(t *testing.T) {
	e := parallel(t)
	secret := func(fields string) string {
		return "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db}\n" + fields + "\n"
	}
	values := []string{"hunter", base64.StdEncoding.EncodeToString([]byte("hunter"))}
	e.propagate("v1", "Secret", to("member1"))
	e.fleet.apply(secret("stringData: {user: hunter1, password: hunter2}"))
	e.holders("secret/db").Becomes("member1")

	e.fleet.preview(secret("stringData: {user: hunter1, password: hunter2}"), 0)
	e.fleet.preview(secret("stringData: {user: hunter1, password: hunter3}"), 1).Says("- password: '*** (before)' + password: '*** (after)' user: '***'").Omits(values...)
	e.fleet.preview(overrideOf("more", "Secret", "overrideRules: [{overriders: {plaintext: [{path: /stringData, operator: add, value: {key: hunter4}}]}}]"), 1).
		Says("+ key: '***'").Omits(values...)
	e.fleet.preview(secret("data: {password: hunter-5}"), 2).Says("base64").Omits(values...)
	e.fleet.preview(secret("stringDate: {password: hunter6}"), 2).Says("stringDate").Omits(values...)
	e.fleet.preview(secret("type: other\nstringData: {password: hunter7}"), 2).Says("immutable").Omits(values...)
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
	fresh.preview(manifests+"{}", 1).Says("Namespace "+fresh.ns+" none member1,member2,member3", "/volume none member2 ", "+ level: 11").Omits("Warning")
	fresh.preview(manifests+"{level: loud}", 2).Says("spec.level")
	fresh.preview(settingsOf("blue"), 2).Says("not found")
	e.host.field("namespace/"+fresh.ns, ".metadata.name").Is("-")
}

func TestOneLabelSwapsATenantsApplicationAsPreviewSays(t *testing.T) {
	e := serial(t)
	e.fleet.undo("label", "cluster", "member1", "member2", "saas.example/tenant-", "saas.example/plan-")
	e.fleet.undo("delete", "namespace", "saas", "--wait=false", "--ignore-not-found")
	blocks := strings.Split(expect.ReadFile(t, root+"/artifacts/examples/saas/README.md"), "```sh\n")
	saas := newEnv(t, e.dir, "saas")
	run := func(block string) {
		block, _, _ = strings.Cut(block, "```")
		for line := range strings.Lines(block) {
			words := strings.Fields(line)
			saas.fleet.try(words[0], words[1:]...).OK()
		}
	}

	run(blocks[1])
	saas.across("cm/settings", ".data.PUBLIC_URL").Becomes("https://acme.saas.example https://globex.saas.example -")
	saas.holders("deploy/basic").Becomes("member1")
	saas.holders("deploy/premium").Becomes("member2")
	saas.holders("service/shop").Becomes("member1 member2")

	e.fleet.preview("apiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata: {name: member1, labels: {saas.example/plan: premium}}", 1).
		Says("saas/basic member1=1 none", "saas/premium member2=3 member1=3,member2=3").Omits("saas/settings", "saas/shop")
	run(blocks[2])
	saas.holders("deploy/premium").Becomes("member1 member2")
	saas.holders("deploy/basic").Becomes("none")
	saas.across("cm/settings", ".data.TENANT").Becomes("acme globex -")
}
