package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// convertKilns is a conversion webhook. What v1alpha1 calls hold is paused in v1.
func convertKilns(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		kiln := &unstructured.Unstructured{}
		_ = kiln.UnmarshalJSON(raw.Raw)
		kiln.SetAPIVersion(review.Request.DesiredAPIVersion)
		from, to := "paused", "hold"
		if kiln.GroupVersionKind().Version == "v1" {
			from, to = to, from
		}
		if spec, _ := kiln.Object["spec"].(map[string]any); spec[from] != nil {
			spec[to] = spec[from]
			delete(spec, from)
		}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: kiln})
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(review)
}

func TestNoFieldIsLostInAnotherVersionOfACRDWithAConversionWebhook(t *testing.T) {
	e := parallel(t)
	webhook := httptest.NewTLSServer(http.HandlerFunc(convertKilns))
	t.Cleanup(webhook.Close)
	version := func(name, field string, storage bool) string {
		return fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, required: [spec], "+
			"properties: {spec: {type: object, properties: {heat: {type: integer}, %s: {type: boolean}}}}}}}", name, storage, field)
	}
	crd := "crd/kilns." + e.ns + ".test"
	e.fleet.apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kilns.$NS.test}
spec:
  group: $NS.test
  scope: Namespaced
  names: {kind: Kiln, plural: kilns}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s}}}
  versions: [%s, %s]`, webhook.URL, base64Of(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}))),
		version("v1alpha1", "hold", false), version("v1", "paused", true)))
	t.Cleanup(func() { // The member needs the webhook until its CRD has gone.
		e.fleet.kubectl("delete", crd)
		e.holders(crd).Becomes("none")
	})
	e.fleet.kubectl("wait", "--for=condition=Established", crd)
	kiln := func(version, spec string) string {
		return "apiVersion: $NS.test/" + version + "\nkind: Kiln\nmetadata: {name: one}\nspec: {" + spec + "}"
	}
	v1, v1alpha1 := "kilns."+e.ns+".test/one", "kilns.v1alpha1."+e.ns+".test/one"
	e.fleet.withInput(kiln("v1alpha1", "hold: true")).prints("apply", "-f", "-").ComesToContain("one created")

	// No member has it yet.
	e.fleet.try("kubectl", "get", v1).OK().Says("was written as v1alpha1", "read it as kilns.v1alpha1."+e.ns+".test")
	e.fleet.try("kubectl", "patch", v1, "--type=merge", "-p", `{"spec": {"heat": 1}}`).Refused("would lose fields")
	e.fleet.kubectl("label", v1, "fired=true")
	e.fleet.field(v1alpha1, ".spec} {.metadata.labels.fired").Is(`{"hold":true} true`)
	e.fleet.try("kubectl", "patch", crd, "--type=json", "-p", `[{"op": "replace", "path": "/spec/versions/0/served", "value": false}]`).Refused("is written in v1alpha1")
	e.fleet.withInput(kiln("v1", "paused: false")).try("skein", "preview", "-n", e.ns, "-f", "-").OK()
	e.fleet.apply(kiln("v1", "paused: false"))
	e.fleet.field(v1, ".spec} {.metadata.labels.fired").Is(`{"paused":false} true`)
	e.fleet.apply(kiln("v1alpha1", "hold: true"))

	e.propagate(e.ns+".test/v1", "Kiln", "propagateDeps: true, "+to("member1"))
	e.member1.field(v1, ".spec").Becomes(`{"paused":true}`)
	e.fleet.field(v1, ".spec").Becomes(`{"paused":true}`)
	e.fleet.try("skein", "explain", v1, "-n", e.ns).OK().Says("member1")
	e.fleet.kubectl("patch", v1, "--type=merge", "-p", `{"spec": {"heat": 1}}`)
	e.fleet.field(v1, ".spec").Is(`{"heat":1,"paused":true}`)
	e.member1.field(v1alpha1, ".spec").Becomes(`{"heat":1,"hold":true}`)
	e.fleet.field(v1alpha1, ".spec").Becomes(`{"heat":1,"hold":true}`)

	e.fleet.kubectl("delete", v1alpha1)
	e.holders(crd).Becomes("none") // It goes once its last resource has.
}
