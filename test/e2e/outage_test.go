package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// stampDeployments has a member's webhook rewrite each Deployment in the test's namespace, and
// differently each time. It returns how often that has happened.
func (e *env) stampDeployments(member target) expect.Probe {
	var calls atomic.Int32
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: fmt.Appendf(nil, `[{"op": "add", "path": "/metadata/labels/app", "value": "stamp-%d"},
				{"op": "add", "path": "/spec/template/spec/containers/0/image", "value": "mirror.example/app:1"}]`, calls.Add(1)),
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	e.t.Cleanup(webhook.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	member.applyAndUndo(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: stamp.test.example
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None`, webhook.URL, base64.StdEncoding.EncodeToString(ca)))
	member.prints("create", "deployment", "trial", "--image=x", "--dry-run=server", "-o", "yaml").ComesToContain("stamp-")
	return newProbe(e.t, "the webhook's calls", func() string { return fmt.Sprint(calls.Load()) })
}

func TestAtRestNothingIsWrittenEvenAcrossARestartUnderAWebhookAndWithDrift(t *testing.T) {
	e := serial(t)
	e.member1.awaitNamespace()
	calls := e.stampDeployments(e.member1)
	e.fleet.createDeployment("web", 2)
	e.fleet.kubectl("create", "service", "nodeport", "web", "--tcp=80")
	e.propagate("apps/v1", "Deployment", to("member1", "member2"))
	e.propagate("v1", "Service", "driftPolicy: Report, "+to("member1", "member2"))
	e.fleet.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
	e.fleet.prints("get", "pp", "-o", "jsonpath={.items[*].status.claimed}").Becomes("1 1")
	e.member1.field("deployment/web", ".spec.template.spec.containers[0].image").Is("mirror.example/app:1")
	e.fleet.condition("resourcebinding/web-service", "FullyApplied").Becomes("True")
	e.member1.kubectl("set", "selector", "service/web", "app=other")
	e.member2.kubectl("delete", "service/web")
	e.fleet.field("resourcebinding/web-service", ".status.aggregatedStatus[*].applied").Becomes("")

	const versions = "jsonpath={.items[*].metadata.resourceVersion}"
	everything := newProbe(t, "every resourceVersion", func() string {
		return fmt.Sprintln(calls.Read(),
			e.fleet.prints("get", "deployments,services,resourcebindings,propagationpolicies,events", "-o", versions).Read(),
			e.fleet.prints("get", "works", "-A", "-o", `jsonpath={.items[?(@.metadata.annotations.resourcebinding\.karmada\.io/namespace=="`+e.ns+`")].metadata.resourceVersion}`).Read(),
			e.fleet.field("cluster/member3", ".metadata.resourceVersion").Read(),
			e.member1.prints("get", "deployments,services", "-o", versions).Read())
	})

	var rest string
	expect.Eventually(t, patience, func() error { // the last of the status takes a moment to arrive
		rest = everything.Read()
		return expect.HoldsFor(2*time.Second, everything.Equals(rest))
	})
	e.kill("hub-controller")
	e.start("hub-controller")
	everything.Stays(rest, 7*time.Second) // longer than the pause between two probes of a member
}

func TestWhatTheControllerCannotSeeIsNotTakenToBeGone(t *testing.T) {
	e := serial(t)
	group := e.ns + ".example"
	e.fleet.createGadgetCRD(group)
	e.member1.createGadgetCRD(group)
	e.fleet.apply("{apiVersion: $NS.example/v1, kind: Gadget, metadata: {name: one}}")
	e.fleet.kubectl("create", "configmap", "fleets")
	e.host.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: hosts, labels: {fleet.skein.dev/template: 'true'}}}")
	e.propagate("v1", "ConfigMap, hostObjects: true", to("member1"))
	e.propagate(group+"/v1", "Gadget", to("member1"))
	e.fleet.prints("get", "resourcebindings", "-o", "jsonpath={.items[*].status.aggregatedStatus[*].applied}").Becomes("true true true")
	copies := e.member1.prints("get", "configmap/fleets", "configmap/hosts", "gadgets."+group+"/one", "-o", "jsonpath={.items[*].metadata.uid}")
	before := copies.Read()

	// A kind that is no longer served, a member whose discovery is partial, and a hub that is away.
	serve := func(served bool) []string {
		return []string{"patch", "crd/gadgets." + group, "--type=json", "-p", fmt.Sprintf(`[{"op": "replace", "path": "/spec/versions/0/served", "value": %t}]`, served)}
	}
	e.fleet.kubectl(serve(false)...)
	e.fleet.undo(serve(true)...)
	e.member1.applyAndUndo(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.silent.$NS.example},
    spec: {group: silent.$NS.example, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: $NS, name: absent}}}`)
	e.kill("hub-apiserver")
	e.kill("hub-controller")
	e.start("hub-apiserver")
	e.start("hub-controller")
	e.fleet.condition("cluster/member1", "CompleteAPIEnablements").Becomes("False")
	e.fleet.kubectl("create", "configmap", "fresh")
	e.holders("configmap/fresh").Becomes("member1")
	copies.Stays(before, 3*time.Second)
}

func TestADeadMemberDelaysNoOtherAndCatchesUp(t *testing.T) {
	e := serial(t)
	e.fleet.kubectl("create", "configmap", "edited", "--from-literal=v=1")
	e.fleet.kubectl("create", "configmap", "deleted")
	e.propagate("v1", "ConfigMap", to("member1", "member2"))
	e.holders("configmap/edited").Becomes("member1 member2")
	e.holders("configmap/deleted").Becomes("member1 member2")

	e.kill("member2-kube-apiserver")
	e.fleet.kubectl("patch", "configmap/edited", "-p", `{"data": {"v": "2"}}`)
	e.member1.field("configmap/edited", ".data.v").Becomes("2")
	e.kill("hub-controller")
	e.fleet.kubectl("delete", "configmap/deleted")
	e.start("hub-controller")
	e.member1.field("configmap/deleted", ".kind").Becomes("-")

	e.start("member2-kube-apiserver")
	e.member2.field("configmap/edited", ".data.v").Becomes("2")
	e.holders("configmap/deleted").Becomes("none")
	e.fleet.condition("cluster/member2", "Ready").Becomes("True")
}

func TestWhatHappenedWhileTheControllerWasDownIsHonoured(t *testing.T) {
	e := serial(t)
	e.member1.undo("delete", "namespace", e.ns, "--wait=false", "--ignore-not-found")
	e.fleet.kubectl("create", "configmap", "precious")
	e.fleet.kubectl("create", "secret", "generic", "remade")
	e.propagate("v1", "ConfigMap", to("member1"))
	e.propagate("v1", "Secret", to("member1"))
	e.holders("configmap/precious").Becomes("member1")
	e.holders("secret/remade").Becomes("member1")

	e.kill("hub-controller")
	e.propagate("v1", "ConfigMap", "preserveResourcesOnDeletion: true, "+to("member1"))
	e.fleet.kubectl("delete", "configmap/precious", "secret/remade")
	e.fleet.kubectl("create", "secret", "generic", "remade", "--type=example.com/other")
	e.start("hub-controller")

	e.member1.field("configmap/precious", ".kind}{.metadata.labels").Becomes("ConfigMap")
	e.member1.field("secret/remade", ".type").Becomes("example.com/other")
	e.fleet.prints("get", "resourcebindings", "-o", "jsonpath={.items[*].metadata.name}").Becomes("remade-secret")
}
