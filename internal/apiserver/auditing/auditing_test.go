package auditing

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	genericapiserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
)

// logging returns a configuration that logs to a file under a policy, which is the default one if it is empty.
func logging(t *testing.T, policy string) (config *genericapiserver.Config, log string) {
	t.Helper()
	options, config := genericoptions.NewAuditOptions(), &genericapiserver.Config{}
	options.LogOptions.Path = filepath.Join(t.TempDir(), "audit.log")
	if policy != "" {
		options.PolicyFile = filepath.Join(t.TempDir(), "policy.yaml")
		if err := os.WriteFile(options.PolicyFile, []byte("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: "+policy), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := Apply(*options, config); err != nil {
		t.Fatal(err)
	}
	return config, options.LogOptions.Path
}

// levelOf takes a request as "USER VERB RESOURCE[.GROUP][/SUBRESOURCE]" or "USER VERB /PATH".
func levelOf(config *genericapiserver.Config, request string) auditinternal.Level {
	words := strings.Fields(request)
	a := authorizer.AttributesRecord{User: &user.DefaultInfo{Name: words[0]}, Verb: words[1], Path: words[2]}
	if name, subresource, _ := strings.Cut(words[2], "/"); name != "" {
		resource := schema.ParseGroupResource(name)
		a.ResourceRequest, a.APIGroup, a.Resource, a.Subresource = true, resource.Group, resource.Resource, subresource
	}
	return config.AuditPolicyRuleEvaluator.EvaluatePolicyRule(a).Level
}

func TestNoPolicyRecordsTheBodyOfWhatMayHoldASecret(t *testing.T) {
	config, _ := logging(t, "[{level: None, users: [quiet]}, {level: RequestResponse}]")
	for want, requests := range map[auditinternal.Level][]string{
		auditinternal.LevelMetadata: {
			"ann get secrets", "ann patch works.work.karmada.io/status", "ann list rolloutsnapshots.fleet.skein.dev",
			"ann delete clusterrolloutsnapshots.fleet.skein.dev", "ann create overridepolicies.policy.karmada.io",
			"ann create clusteroverridepolicies.policy.karmada.io", "ann update clusters.cluster.karmada.io", "ann get clusters.cluster.karmada.io/proxy",
			"ann create tokenreviews.authentication.k8s.io", "ann get proxying.search.karmada.io/proxy", "ann get search.search.karmada.io/cache", "ann post /skein/backup",
		},
		auditinternal.LevelRequestResponse: {"ann create deployments.apps", "ann create propagationpolicies.policy.karmada.io", "ann get resourceregistries.search.karmada.io"},
		auditinternal.LevelNone:            {"quiet get secrets"},
	} {
		for _, request := range requests {
			if got := levelOf(config, request); got != want {
				t.Errorf("%s is at the level %s, want %s", request, got, want)
			}
		}
	}
}

func TestTheDefaultPolicyRecordsPeopleAndNotRoutine(t *testing.T) {
	const controller = "system:serviceaccount:skein-system:skein-controller"
	config, _ := logging(t, "")
	for request, recorded := range map[string]bool{
		"ann get secrets":                               true,
		"ann get pods/exec":                             true,
		"ann create works.work.karmada.io":              true,
		"ann post /skein/backup":                        true,
		"ann update clusters.cluster.karmada.io/status": true,
		"skein:agent:east:0123456789abcdef update clusters.cluster.karmada.io/status": false,
		controller + " update deployments.apps/scale":                                 true,
		controller + " update deployments.apps/status":                                false,
		controller + " create works.work.karmada.io":                                  false,
		controller + " watch secrets":                                                 false,
		"system:apiserver list namespaces":                                            false,
		"ann get /readyz":                                                             false,
	} {
		if got := levelOf(config, request); got != map[bool]auditinternal.Level{true: auditinternal.LevelMetadata, false: auditinternal.LevelNone}[recorded] {
			t.Errorf("%s is at the level %s", request, got)
		}
	}
}

func TestTheRefusalOfASecretIsRecordedWithoutItsWords(t *testing.T) {
	config, log := logging(t, "")
	for resource, quoted := range map[string]string{"secrets": "hunter2", "configmaps": "harmless"} {
		config.AuditBackend.ProcessEvents(&auditinternal.Event{
			ObjectRef:      &auditinternal.ObjectReference{Resource: resource},
			Annotations:    map[string]string{"authorization.k8s.io/reason": "may write " + resource, "policy.example/why": quoted},
			ResponseStatus: &metav1.Status{Code: 422, Message: quoted, Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Message: quoted}}}},
		})
	}
	content, err := os.ReadFile(log)
	if text := string(content); err != nil || strings.Contains(text, "hunter2") || strings.Count(text, "harmless") != 3 ||
		strings.Count(text, `"code":422`) != 2 || !strings.Contains(text, "may write secrets") {
		t.Errorf("got %v and the log:\n%s", err, text)
	}
}

func TestAPolicyWithoutABackendIsRefused(t *testing.T) {
	if err := Apply(genericoptions.AuditOptions{PolicyFile: "policy.yaml"}, &genericapiserver.Config{}); err == nil || !strings.Contains(err.Error(), "--audit-log-path") {
		t.Errorf("got %v", err)
	}
}
