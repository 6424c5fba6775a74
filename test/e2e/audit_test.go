package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/skein-dev/skein/internal/testing/expect"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// audited probes a log's events of one stage about a user, each as "[CALLER as] VERB RESOURCE/SUBRESOURCE NAME CODE" on its own line.
func (e *env) audited(log, user string, stage auditv1.Stage) expect.Probe {
	return newProbe(e.t, "the audit events of "+user, func() string {
		var found strings.Builder
		for line := range strings.Lines(expect.ReadFile(e.t, log)) {
			var event auditv1.Event

			if !strings.Contains(line, user) || json.Unmarshal([]byte(line), &event) != nil || event.Stage != stage || event.ObjectRef == nil {
				continue
			}
			if event.ImpersonatedUser != nil && event.ImpersonatedUser.Username == user {
				found.WriteString(event.User.Username + " as ")
			} else if event.User.Username != user {
				continue
			}
			ref := event.ObjectRef
			fmt.Fprintf(&found, "%s %s/%s %s %d\n", event.Verb, ref.Resource, ref.Subresource, ref.Name, event.ResponseStatus.Code)
		}
		return found.String()
	})

}

func TestTheAuditLogHasTheUserVerbAndObject(t *testing.T) {
	e := parallel(t)
	e.runDB("member1")
	user := e.userWith(true, "edit")
	e.fleet.as(user).kubectl("create", "configmap", "once")
	e.host.as(user).apply(idlePolicy)
	e.fleet.as(user).kubectl("exec", "db-0.member1", "--", "date")
	e.fleet.as(user).try("kubectl", "get", "--raw", "/apis/cluster.karmada.io/v1alpha1/clusters/member1/proxy/version").Refused("Forbidden")
	e.direct(fleetv1alpha1.ProxyPath).as(user).kubectl("delete", "configmap", "once")

	log := e.hubFile("audit.log")
	e.audited(log, user, auditv1.StageResponseStarted).ComesToContain("pods/exec db-0.member1 101")
	events := e.audited(log, user, auditv1.StageResponseComplete)
	for _, event := range []string{"create configmaps/ once 201", "create propagationpolicies/ idle 201", "get clusters/proxy member1 403", " as delete configmaps/ once 200"} {
		events.ComesToContain(event)
		if all := events.Read(); strings.Count(all, event) != 1 {
			t.Errorf("%q is recorded more than once:\n%s", event, all)
		}
	}
}

func TestNoAuditPolicyRecordsASecretsValues(t *testing.T) {
	e := parallel(t)
	log := expect.TempFile(e.t, "audit.log", "")
	server := e.startSideServer("--data-dir="+t.TempDir(), "--audit-log-path="+log,
		"--audit-policy-file="+expect.TempFile(e.t, "policy.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: RequestResponse}]"))
	fleet := server.fleet.in("default")
	fleet.apply("{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: hunter2}}")
	fleet.kubectl("get", "secrets", "-o", "yaml")
	fleet.try("kubectl", "patch", "secret/key", "-p", `{"stringData": {"password": ["hunter2"]}}`).Refused("hunter2")
	server.own.in("default").apply(`{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {name: o},
		spec: {overriders: {plaintext: [{path: /stringData/password, operator: add, value: hunter2}]}}}`)
	fleet.kubectl("create", "configmap", "last", "--from-literal=a=harmless")

	events := newProbe(t, "the audit log", func() string { return expect.ReadFile(t, log) })
	events.ComesToContain("harmless")
	if all := events.Read(); !strings.Contains(all, `"resource":"secrets"`) || strings.Contains(all, "hunter2") || strings.Contains(all, base64.StdEncoding.EncodeToString([]byte("hunter2"))) {
		t.Error("the audit log lacks the Secret's events, or has its value")
	}
}
