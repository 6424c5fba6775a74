package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const plainConfigMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}`

func TestANamespaceIsOnTheHostWhenTheCreateReturns(t *testing.T) {
	e := parallel(t)
	e.host.field("namespace/"+e.ns, `.metadata.annotations.fleet\.skein\.dev/made-by`).Is(e.host.field("fleet/default", ".metadata.uid").Read())
	e.host.field("namespace/"+e.ns, ".metadata.finalizers[*]").Is("")
	e.fleet.field("namespace/"+e.ns, ".spec.finalizers[*]").Is("fleet.skein.dev/twin kubernetes")

	e.fleet.kubectl("create", "namespace", e.ns+"-dry", "--dry-run=server")
	e.host.field("namespace/"+e.ns+"-dry", ".kind").Is("-")
	e.fleet.try("kubectl", "delete", "namespace", "default", "--dry-run=server").Refused("may not be deleted")
}

func TestAFirstObjectInAHostNamespaceCreatesTheFleets(t *testing.T) {
	e := parallel(t)
	for name, first := range map[string]struct {
		via      target
		manifest string
	}{e.ns + "-template": {e.fleet, plainConfigMap}, e.ns + "-policy": {e.host, idlePolicy}} {
		via, inFleet := first.via.in(name), e.fleet.field("namespace/"+name, ".status.phase")
		via.tryApply(first.manifest).Refused(`namespaces "` + name + `" not found`)

		e.host.kubectl("create", "namespace", name)
		e.host.undo("delete", "namespace", name, "--wait=false")
		e.fleet.undo("delete", "namespace", name, "--wait=false", "--ignore-not-found")
		via.withInput(first.manifest).try("kubectl", "diff", "-f", "-").Says("+kind: ")
		via.tryApply(strings.Replace(first.manifest, "{name: ", "{name: NOT_A_NAME", 1)).Refused("metadata.name")
		inFleet.Is("-")

		via.apply(first.manifest)
		inFleet.Is("Active")
		e.host.field("namespace/"+name, ".metadata.finalizers[*]").Is("")
		e.host.field("namespace/"+name, `.metadata.annotations.fleet\.skein\.dev/made-by`).Is("")
	}
}

func TestATerminatingNamespaceTakesNothingNew(t *testing.T) {
	e := parallel(t)
	const held = `{apiVersion: v1, kind: Namespace, metadata: {name: $NS, finalizers: [example.com/hold]}}`
	release := func(c target) {
		c.undo("patch", "namespace", c.ns, "--type=strategic", "-p", `{"metadata":{"$deleteFromPrimitiveList/finalizers":["example.com/hold"]}}`)
	}

	fleet := e.fleet.in(e.ns + "-fleet")
	fleet.apply(held)
	release(fleet)
	fleet.kubectl("delete", "namespace", fleet.ns, "--wait=false")
	fleet.tryApply(plainConfigMap).Refused("is being terminated")
	e.host.in(fleet.ns).tryApply(idlePolicy).Refused(fleet.ns) // the host namespace is terminating, or has gone already

	host := e.host.in(e.ns + "-host")
	host.apply(held)
	release(host)
	host.kubectl("delete", "namespace", host.ns, "--wait=false")
	e.fleet.try("kubectl", "create", "namespace", host.ns).Refused("the host's namespace of this name is being terminated")
	e.fleet.in(host.ns).tryApply(plainConfigMap).Refused("is being terminated")
}

func TestAProtectedObjectCannotBeDeleted(t *testing.T) {
	e := parallel(t)
	const label = "resourcetemplate.karmada.io/deletion-protected"
	e.fleet.apply(plainConfigMap + "\n---" + idlePolicy)
	for object, via := range map[string]target{"configmap/plain": e.fleet, "pp/idle": e.host, "namespace/" + e.ns: e.fleet} {
		via.kubectl("label", object, label+"=Always")
		via.try("kubectl", "delete", object).Refused("remove the label " + label)
		via.kubectl("label", object, label+"-")
		via.kubectl("delete", object, "--dry-run=server")
	}
}

func TestTheHostsWebhooksAndPoliciesJudgeTemplatesOnlyByFlag(t *testing.T) {
	e := parallel(t)
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch),
			Patch: []byte(`[{"op": "add", "path": "/metadata/labels", "value": {"seen": "by-webhook"}}]`),
		}
		if err := json.NewEncoder(w).Encode(review); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(webhook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	const (
		here  = `{matchLabels: {kubernetes.io/metadata.name: $NS}}`
		rules = `[{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: [configmaps, propagationpolicies]}]`
	)
	e.host.applyAndUndo(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: label.example.com
  clientConfig: {url: "` + webhook.URL + `", caBundle: ` + base64.StdEncoding.EncodeToString(authority) + `}
  namespaceSelector: ` + here + `
  rules: ` + rules + `
  sideEffects: None
  admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints: {namespaceSelector: ` + here + `, resourceRules: ` + rules + `}
  validations: [{expression: "object.metadata.name != 'banned'", message: the host says no}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}`)

	judged := func(c target, manifest string) {
		t.Helper()
		create := []string{"create", "-f", "-", "--dry-run=server", "-o", "jsonpath={.metadata.labels.seen}"}
		c.withInput(manifest).prints(create...).Becomes("by-webhook")
		banned := strings.NewReplacer("name: idle", "name: banned", "name: plain", "name: banned").Replace(manifest)
		c.withInput(banned).prints(create...).ComesToContain("the host says no")
	}
	judged(e.host, idlePolicy)
	judged(e.fleet, idlePolicy)
	e.fleet.prints("create", "configmap", "banned", "-o", "jsonpath={.metadata.labels}").Is("")
	judged(e.startSideServer("--data-dir="+t.TempDir(), "--admit-templates-on-host").fleet, plainConfigMap)
}

func TestTemplatesDoNotActOnTheHub(t *testing.T) {
	e := parallel(t)
	e.fleet.applyAndUndo(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: none}
spec: {hard: {pods: "0"}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults}
spec: {limits: [{type: Container, default: {cpu: "1"}}]}`)
	e.fleet.kubectl("run", "p", "--image", "registry.example/web:1")
	e.fleet.field("pod/p", ".spec.containers[0].resources").Is("{}")
	e.host.field("pod/p", ".kind").Is("-")
}

func TestACRDMayNotTakeAServedGroupOrCallAWebhook(t *testing.T) {
	e := parallel(t)
	for _, group := range []string{"policy.karmada.io", "templates.fleet.skein.dev"} {
		e.fleet.tryApply(strings.ReplaceAll(gadgetCRD, "$NS.test", group)).Refused("spec.group", "the fleet serves this group itself")
	}
	converted := gadgetCRD + `  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: absent}}}}`

	e.fleet.applyAndUndo(converted)
	e.fleet.kubectl("wait", "--for=condition=Established", "crd/gadgets."+e.ns+".test")
	e.fleet.apply(gadget)
}

func TestAClusterCannotJoinUnderASecondName(t *testing.T) {
	e := parallel(t)
	id := e.host.field("cluster/member1", ".spec.id").Read()
	e.host.tryApply(`
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: $NS}
spec: {syncMode: Pull, id: `+id+`}`, "--dry-run=server").Refused("spec.id", `already joined as "member1"`)
}

func TestAPolicyIsWarnedOfWhatItNamesInVain(t *testing.T) {
	e := parallel(t)
	e.fleet.kubectl("create", "configmap", "present")
	policy := func(selector, cluster string) string {
		return fmt.Sprintf(`
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: p}
spec: {resourceSelectors: [{%s}], placement: {clusterAffinity: {clusterNames: [%s]}}}`, selector, cluster)
	}
	warnings := func(c target, manifest string) expect.Result { return c.apply(manifest, "--dry-run=server") }
	const absentSecret = "apiVersion: v1, kind: Secret, name: absent"

	warnings(e.host, policy(absentSecret, "member1")).Says("spec.resourceSelectors[0]: matches no template", "skein kubeconfig", "fleet.skein.dev/template")
	warnings(e.fleet, policy("apiVersion: v1, kind: ConfigMap, labelSelector: {matchLabels: {a: b}}", "member1")).Says("matches no template")
	warnings(e.host, policy("apiVersion: apps/v1, kind: Deploymnet", "member1")).Says("does not serve the kind Deploymnet in apps/v1")
	warnings(e.host, policy("apiVersion: example.test/v1, kind: Thing", "member1")).Says("does not serve the kind Thing")
	warnings(e.host, policy("apiVersion: v1, kind: PersistentVolume", "member1")).Says("only a ClusterPropagationPolicy")
	warnings(e.host, policy("apiVersion: v1, kind: ConfigMap", "menber1")).Says(`spec.placement.clusterAffinity.clusterNames[0]: no cluster named "menber1"`)
	if r := warnings(e.host, policy("apiVersion: v1, kind: ConfigMap, name: present", "member1")); r.Stderr != "" {
		t.Errorf("a sound policy drew: %s", r.Stderr)
	}

	// Someone who may not list Secrets does not learn which exist.
	user := e.userWith(true, "view")
	e.host.kubectl("create", "role", "author", "--verb", "create", "--resource", "propagationpolicies")
	e.host.kubectl("create", "rolebinding", "author", "--role", "author", "--user", user)
	e.fleet.as(user).prints("auth", "can-i", "create", "propagationpolicies").Becomes("yes")
	if r := warnings(e.host.as(user), policy(absentSecret, "member1")); r.Stderr != "" {
		t.Errorf("a viewer was told: %s", r.Stderr)
	}
}
