package custom

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// serve returns a configuration whose one webhook answers for everything.
func serve(t *testing.T, handler http.HandlerFunc) *configv1alpha1.ResourceInterpreterWebhookConfiguration {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	all := []string{"*"}
	return &configv1alpha1.ResourceInterpreterWebhookConfiguration{Webhooks: []configv1alpha1.ResourceInterpreterWebhook{{
		Name: "hook", TimeoutSeconds: new(int32(30)),
		Rules: []configv1alpha1.RuleWithOperations{{Operations: []configv1alpha1.Operation{"*"}, APIGroups: all, APIVersions: all, Kinds: all}},
		ClientConfig: admissionregistrationv1.WebhookClientConfig{
			URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		},
	}}}
}

func hooked(c *configv1alpha1.ResourceInterpreterWebhookConfiguration, scripts ...*configv1alpha1.ResourceInterpreterCustomization) interpreter.Kind {
	return NewRegistry(Sources{Webhooks: []*configv1alpha1.ResourceInterpreterWebhookConfiguration{c}, Customizations: scripts}, Unhurried).For(herds)
}

// answering responds with the request's uid and these fields, and keeps the rest of the body in sent.
func answering(fields string, sent *map[string]any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewDecoder(r.Body).Decode(sent)
		request := (*sent)["request"].(map[string]any)
		uid := request["uid"]
		delete(request, "uid")
		fmt.Fprintf(w, `{"response": {"uid": %q, %s}}`, uid, fields)
	}
}

func TestAWebhookIsSpokenToInTheDocumentedFormat(t *testing.T) {
	var sent map[string]any
	patch, _ := json.Marshal([]byte(`[{"op": "replace", "path": "/spec/heads", "value": 3}]`))
	hook := serve(t, answering(`"successful": true, "healthy": true, "patchType": "JSONPatch", "patch": `+string(patch), &sent))
	obj := herd(t, "spec: {heads: 4}")
	err := hooked(hook).SetReplicas(t.Context(), obj, "a", []workv1alpha2.TargetCluster{{Name: "a", Replicas: 3}})
	shows(t, obj.Object["spec"], err, "{heads: 3}")
	shows(t, sent, nil, `{apiVersion: config.karmada.io/v1alpha1, kind: ResourceInterpreterContext, request: {
		operation: ReviseReplica, kind: {group: farm.example, version: v1, kind: Herd}, namespace: farm, name: goats, replicas: 3,
		object: {apiVersion: farm.example/v1, kind: Herd, metadata: {name: goats, namespace: farm}, spec: {heads: 4}}}}`)

	healthy, err := hooked(hook).Health(t.Context(), obj)
	shows(t, healthy.Healthy, err, "true")
	healthy, err = hooked(hook, customization(t, "z", herds, "healthInterpretation", "function InterpretHealth() return false end")).Health(t.Context(), obj)
	shows(t, healthy.Healthy, err, "false")
}

func TestAWebhookIsAskedToPruneOnlyIfItNamesThat(t *testing.T) {
	for operation, want := range map[configv1alpha1.Operation]bool{"*": false, configv1alpha1.Prune: true} {
		var sent map[string]any
		hook := serve(t, answering(`"successful": true`, &sent))
		hook.Webhooks[0].Rules[0].Operations = []configv1alpha1.Operation{operation}
		if err := hooked(hook).Prune(t.Context(), herd(t, "")); err != nil || (sent != nil) != want {
			t.Errorf("under %s it was sent %v: %v", operation, sent, err)
		}
	}
}

func TestReplicasOutrankComponents(t *testing.T) {
	kind := NewRegistry(sourcesOf(
		customization(t, "a", herds, "componentResource", "function GetComponents() return {{name = 'a', replicas = 2}} end"),
		customization(t, "b", herds, "replicaResource", "function GetReplicas() return 4 end"),
	), Unhurried).For(herds)
	got, err := kind.Replicas(t.Context(), herd(t, ""))
	shows(t, got, err, "{Count: 4, Requirements: null, Components: null}")
}

func TestAWebhookThatMisbehavesIsAFailure(t *testing.T) {
	says := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
	}
	for want, handler := range map[string]http.HandlerFunc{
		"no hay (code 409)":                answering(`"status": {"message": "no hay", "code": 409}`, new(map[string]any)),
		"true or false":                    answering(`"successful": true`, new(map[string]any)),
		"patchType":                        answering(`"successful": true, "patch": "W10="`, new(map[string]any)),
		"request's uid":                    says(`{"response": {"uid": "other", "successful": true, "healthy": true}}`),
		"not a ResourceInterpreterContext": says("<html>"),
		"larger than 4 MiB":                says(strings.Repeat(" ", maxResponseBytes+1)),
		"HTTP status 307":                  http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP,
	} {
		_, err := hooked(serve(t, handler)).Health(t.Context(), herd(t, ""))
		fails(t, err, want)
	}

	untrusted := serve(t, says(""))
	untrusted.Webhooks[0].ClientConfig.CABundle = nil
	_, err := hooked(untrusted).Health(t.Context(), herd(t, ""))
	fails(t, err, "certificate")

	hanging := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	hanging.Webhooks[0].TimeoutSeconds = new(int32(1))
	_, err = hooked(hanging).Health(t.Context(), herd(t, ""))
	fails(t, err, "did not answer within 1s")
}

func TestAServiceIsReachedByItsClusterName(t *testing.T) {
	w := parse[configv1alpha1.ResourceInterpreterWebhook](t, "{timeoutSeconds: 1, clientConfig: {service: {namespace: farm, name: vet, port: 8443, path: /ask}}}")
	shows(t, newWebhook(&w).url, nil, "'https://vet.farm.svc:8443/ask'")
}
