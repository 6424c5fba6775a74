package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
)

const (
	anySchema = "subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	byWeight  = `placement: {replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {staticWeightList: [
    {targetCluster: {clusterNames: [member1]}, weight: 3}, {targetCluster: {clusterNames: [member2]}, weight: 1}]}}}`
	scheduledMessage = `.status.conditions[?(@.type=="Scheduled")].message`
)

// defineHerds gives the fleet the kind Herd, in a group of the test's own, and returns the resource's name.
func (e *env) defineHerds(versions string) string {
	e.t.Helper()
	e.fleet.applyAndUndo(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: herds.$NS.example}
spec: {group: $NS.example, scope: Namespaced, names: {kind: Herd, plural: herds}, versions: [` + versions + `]}`)
	herds := "herds." + e.ns + ".example"
	e.fleet.condition("crd/"+herds, "Established").Becomes("True")
	return herds
}

func storedV1(terms string) string {
	return "{name: v1, served: true, storage: true, " + terms + "}"
}

func herd(name, spec string) string {
	return "---\napiVersion: $NS.example/v1\nkind: Herd\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
}

func (e *env) customizeHerds(scripts string) {
	e.t.Helper()
	e.fleet.applyAndUndo(`
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata: {name: $NS}
spec: {target: {apiVersion: $NS.example/v1, kind: Herd}, customizations: {` + scripts + `}}`)
}

func TestACRDIsAllThatSkeinNeedsToDivideAndAwaitItsResources(t *testing.T) {
	e := parallel(t)
	herds := e.defineHerds(storedV1(`subresources: {status: {}, scale: {specReplicasPath: .spec.heads, statusReplicasPath: .status.heads}},
    schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true},
      spec: {type: object, properties: {heads: {type: integer}, template: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}`))
	goats := herds + "/goats"
	e.fleet.kubectl("create", "configmap", "feed")
	e.fleet.apply(herd("goats", "heads: 4, template: {spec: {containers: [{envFrom: [{configMapRef: {name: feed}}], resources: {requests: {cpu: 10m}}}]}}"))
	e.fleet.apply(herd("sheep", "heads: 0"), "--server-side")
	for _, name := range []string{goats, herds + "/sheep"} {
		e.fleet.condition(name, "Reconciling").Is("True") // from birth, or helm would not wait
	}

	e.propagate("$NS.example/v1", "Herd", "propagateDeps: true, "+byWeight)
	e.member1.field(goats, ".spec.heads").Becomes("3")
	e.member2.field(goats, ".spec.heads").Becomes("1")
	e.holders("configmap/feed").Becomes("member1 member2")
	e.fleet.field("resourcebinding/goats-herd", ".spec.replicaRequirements.resourceRequest.cpu").Is("10m")

	report := func(member target, heads int, ready string) {
		member.kubectl("patch", goats, "--subresource=status", "--type=merge", "-p", fmt.Sprintf("status: {heads: %d, conditions: [{type: Ready, status: %q}]}", heads, ready))
	}
	status := e.fleet.field(goats, ".status.heads} {.status.conditions[*].type} {.status.conditions[*].status")
	report(e.member1, 3, "True")
	report(e.member2, 0, "False")
	status.Becomes("3 Ready Reconciling False True")
	report(e.member2, 1, "True")
	status.Becomes("4 Ready True")
}

func TestHelmDoesNotHangOnACustomResourceThatReportsNothing(t *testing.T) {
	e := parallel(t)
	// v2 is the preferred version, and the policy names v1.
	herds := e.defineHerds(storedV1(anySchema) + ", {name: v2, served: true, storage: false, " + anySchema + "}")
	e.fleet.applyAndUndo(`
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: $NS}
spec:
  resourceSelectors:
    - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: herds.$NS.example}
    - {apiVersion: $NS.example/v1, kind: Herd}
  ` + to("member3"))
	chart := filepath.Dir(expect.TempFile(e.t, "Chart.yaml", "{apiVersion: v2, name: farm, version: 1.0.0}"))
	expect.NoError(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	expect.NoError(t, os.WriteFile(filepath.Join(chart, "templates", "herd.yaml"), []byte(strings.ReplaceAll(herd("goats", "heads: 4"), "$NS", e.ns)), 0o600))

	e.fleet.helm("install", "farm", chart, "--wait", "--timeout=90s")
	e.member3.field(herds+"/goats", ".spec.heads").Is("4")
	e.fleet.field("resourcebinding/goats-herd", ".spec.resource.apiVersion").Is(e.ns + ".example/v1")
	e.fleet.try("skein", "explain", "-n", e.ns, herds+"/goats").OK().Says("member3")
}

func TestScriptsPlaceComponentsSelectDependenciesAndTakeEffectWhenChanged(t *testing.T) {
	e := parallel(t)
	goats := e.defineHerds(storedV1(anySchema)) + "/goats"
	const scripts = `
    componentResource: {luaScript: "function GetComponents(h) return {{name = 'kids', replicas = h.spec.heads, replicaRequirements = {resourceRequest = {cpu = '1'}}}} end"},
    dependencyInterpretation: {luaScript: "function GetDependencies(h) return {{apiVersion = 'v1', kind = 'ConfigMap', labelSelector = {matchLabels = {feeds = h.metadata.name}}}} end"}`
	e.customizeHerds(scripts)
	e.fleet.apply(herd("goats", "heads: 2") + herd("legion", "heads: 1000"))
	e.propagate("$NS.example/v1", "Herd", "propagateDeps: true, placement: {clusterAffinity: {clusterNames: [member2]}, spreadConstraints: [{maxGroups: 1}]}")
	e.fleet.field("resourcebinding/goats-herd", ".spec.clusters[*].name} {.spec.clusters[*].components[*].replicas").Becomes("member2 2")
	e.fleet.field("resourcebinding/legion-herd", scheduledMessage).ComesToContain("capacity for all the components")

	hay := e.member2.field("configmap/hay", ".metadata.name")
	e.fleet.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hay, labels: {feeds: goats}}")
	hay.Becomes("hay")
	e.fleet.kubectl("label", "configmap/hay", "feeds-")
	hay.Becomes("-")

	e.member2.field(goats, ".spec.heads").Becomes("2")
	e.customizeHerds(scripts + `, retention: {luaScript: "function Retain(h) h.spec.barn = 'red' return h end"},
    statusAggregation: {luaScript: "function AggregateStatus(h) error('no tally') end"}`)
	e.member2.field(goats, ".spec.barn").Becomes("red")
	e.fleet.field("resourcebinding/goats-herd", `.status.conditions[?(@.type=="StatusAggregated")].message`).ComesToContain("no tally")
}

// othersStillPropagate floods the fleet with Herds, whose replicas cannot be found out.
func (e *env) othersStillPropagate(failure string) {
	e.t.Helper()
	var flood strings.Builder
	for i := range 30 {
		flood.WriteString(herd(fmt.Sprint("flood-", i), "heads: 4"))
	}
	e.fleet.withInput(flood.String()).kubectl("create", "-f", "-")
	e.fleet.kubectl("create", "configmap", "bystander")
	e.propagate("v1", "ConfigMap", to("member1"))
	e.member1.field("configmap/bystander", ".metadata.name").Becomes("bystander")
	e.fleet.field("resourcebinding/flood-29-herd", scheduledMessage).ComesToContain(failure)
	e.fleet.prints("get", "events", "--field-selector=involvedObject.name=flood-29").ComesToContain(failure)
}

func TestAnEndlessScriptChangesNothingAndHoldsUpNoOtherKind(t *testing.T) {
	e := parallel(t)
	goats := e.defineHerds(storedV1(anySchema)) + "/goats"
	heads := e.member1.field(goats, ".spec.heads")
	e.fleet.apply(herd("goats", "heads: 4"))
	e.propagate("$NS.example/v1", "Herd", "propagateDeps: true, "+to("member1"))
	heads.Becomes("4")

	e.customizeHerds(`replicaResource: {luaScript: "function GetReplicas() while true do end end"}`)
	e.fleet.field("resourcebinding/goats-herd", scheduledMessage).ComesToContain("the script was stopped")
	e.fleet.apply(herd("goats", "heads: 5"))
	e.othersStillPropagate("the script was stopped")
	heads.Is("4")

	e.fleet.kubectl("delete", "resourceinterpretercustomization", e.ns)
	heads.Becomes("5")
}

func TestAWebhookDividesAKindAndWhenItHangsHoldsUpNoOther(t *testing.T) {
	e := parallel(t)
	var hang atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var c configv1alpha1.ResourceInterpreterContext
		if json.NewDecoder(r.Body).Decode(&c) != nil || hang.Load() {
			<-r.Context().Done()
			return
		}
		c.Response = &configv1alpha1.ResourceInterpreterResponse{UID: c.Request.UID, Successful: true, Replicas: new(int32(4))}
		if share := c.Request.Replicas; share != nil {
			c.Response.Patch = fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/heads", "value": %d}]`, *share)
			c.Response.PatchType = new(configv1alpha1.PatchTypeJSONPatch)
		}
		_ = json.NewEncoder(w).Encode(c)
	}))
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	e.fleet.applyAndUndo(fmt.Sprintf(`
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterWebhookConfiguration
metadata: {name: $NS}
webhooks:
  - name: herds.example
    clientConfig: {url: %q, caBundle: %s}
    rules: [{operations: [InterpretReplica, ReviseReplica], apiGroups: [$NS.example], apiVersions: ["*"], kinds: [Herd]}]
    timeoutSeconds: 3
    interpreterContextVersions: [v1alpha1]`, server.URL, base64.StdEncoding.EncodeToString(authority)))
	goats := e.defineHerds(storedV1(anySchema)) + "/goats"
	e.fleet.apply(herd("goats", "heads: 4"))
	e.propagate("$NS.example/v1", "Herd", "propagateDeps: true, "+byWeight)
	e.member1.field(goats, ".spec.heads").Becomes("3")
	e.member2.field(goats, ".spec.heads").Becomes("1")

	hang.Store(true)
	e.othersStillPropagate("did not answer within 3s")
	e.member1.field(goats, ".spec.heads").Is("3")
}
