package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/testing/expect"
)

// controllerMayNot checks that the host's RBAC refuses the controller each of these, given as arguments of `kubectl auth can-i`.
func (e *env) controllerMayNot(attempts ...string) {
	e.t.Helper()
	for _, attempt := range attempts {
		if r := e.host.as(hubconfig.ControllerUser).try("kubectl", append([]string{"auth", "can-i"}, strings.Fields(attempt)...)...); verdict(r.Stdout) != "no" {
			e.t.Errorf("may the controller %s? %s", attempt, r.Output())
		}
	}
}

// runsOnDefaults follows the main path on an installation with the chart's default values, which has no member yet.
func runsOnDefaults(e *env) {
	e.controllerMayNot("list secrets -A", "list secrets -n kube-system", "get secrets -n kube-system", "watch secrets -n default",
		"list configmaps -n default", "list pods -A", "create clusterrolebindings", "create rolebindings -n default", "patch clusterroles",
		"bind clusterroles/skein-agent", "update certificatesigningrequests --subresource=approval", "update deployments.apps --subresource=status")
	e.host.try("skein", "token", "create", "lyon").Refused("skein init --set pull.enabled=true")

	e.host.skein("join", "member1", "--cluster-kubeconfig", e.member1.kubeconfig)
	e.fleet.kubectl("create", "namespace", "plain")
	plain := newEnv(e.t, e.dir, "plain")
	plain.fleet.createDeployment("web", 2)
	plain.propagate("apps/v1", "Deployment", to("member1"))
	plain.fleet.field("deployment/web", ".status.readyReplicas").Becomes("2")
	plain.fleet.try("skein", "status").Says("web")
	e.host.try("skein", "doctor").Says("ok       Pull mode: off", "ok       host objects: off", "ok       member member1", "ok       changes")

	e.fleet.kubectl("create", "namespace", "shared")
	shared := newEnv(e.t, e.dir, "shared")
	shared.host.apply("{apiVersion: v1, kind: Secret, metadata: {name: theirs, labels: {" + consent + ": 'true'}}}")
	shared.fleet.explain("secret/theirs").Refused("add secrets to hostObjects.kinds")

	e.fleet.kubectl("delete", "namespace", "plain", "shared", "--timeout=90s")
	e.host.field("namespace/plain", ".kind").Is("-")
	plain.member1.field("deployment/web", ".kind").Becomes("-")
	shared.host.prints("get", "secrets,resourcequotas", "-o", "name").Is("secret/theirs")
	e.fleet.events("shared").ComesToContain("there are secrets in it")
	e.host.skein("unjoin", "member1")
	e.host.field("namespace/karmada-es-member1", ".kind").Becomes("-")
}

func TestTheControllerWritesOnTheHostOnlyWhatAgentsAndItsOwnNamespacesNeed(t *testing.T) {
	e := parallel(t)
	e.controllerMayNot("get secrets -n kube-system", "get leases/kube-controller-manager -n kube-system", "list services -A")
	controller := e.host.as(hubconfig.ControllerUser)
	role := func(name, more string) string {
		return "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: " + name + "}, rules: [{verbs: [get], " + more + "}]}"
	}
	const fleets = "apiGroups: [fleet.skein.dev], resources: [fleets]"
	binding := func(kind, name, role, subject string) string {
		return fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {name: %s}, roleRef: {kind: ClusterRole, name: %q}, subjects: [%s]}", kind, name, role, subject)
	}
	const agent = "{kind: User, name: 'skein:agent:member1:0'}"
	for manifest, refusal := range map[string]string{
		role("'skein-agent:$NS'", fleets): "",
		role("$NS", fleets):               "only roles and bindings named",
		role("'skein-agent:$NS'", "apiGroups: [''], resources: [namespaces]"):                                                        "only an agent's rights",
		role("'skein-agent:$NS', labels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}", fleets):                             "may not be aggregated",
		binding("ClusterRoleBinding", "'skein-agent:member1'", "skein-controller", agent):                                            "only an agent's roles",
		binding("ClusterRoleBinding", "'skein-agent:member1'", "skein-agent", agent):                                                 "only an agent's roles",
		binding("RoleBinding", "'skein-agent:member1'", "skein-agent", agent):                                                        "only an agent's roles",
		binding("RoleBinding", "'skein-agent:member1', namespace: karmada-es-member1", "skein-agent", "{kind: User, name: someone}"): "that cluster's agent",
		binding("RoleBinding", "'skein-agent:member1', namespace: karmada-es-member1", "skein-agent", agent):                         "",
		"{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: $NS, namespace: kube-system}}":                           "only an agent's Lease",
		"{apiVersion: v1, kind: ResourceQuota, metadata: {name: skein-contents, namespace: kube-system}}":                            "in a namespace that Skein made",
	} {
		from := controller
		if _, rest, named := strings.Cut(manifest, "namespace: "); named {
			namespace, _, _ := strings.Cut(rest, "}")
			from = from.in(namespace)
		}
		if r := from.withInput(strings.ReplaceAll(manifest, "$NS", e.ns)).try("kubectl", "create", "--dry-run=server", "--validate=false", "-f", "-"); refusal == "" {
			r.OK()
		} else {
			r.Refused(refusal)
		}
	}
	controller.try("kubectl", "delete", "clusterrolebinding/cluster-admin", "--dry-run=server").Refused("only roles and bindings named")
	controller.try("kubectl", "delete", "namespace/kube-node-lease", "--dry-run=server").Refused("only a namespace that Skein made")
	controller.try("kubectl", "annotate", "namespace/kube-node-lease", "fleet.skein.dev/made-by=x", "--dry-run=server").Refused("only a namespace that Skein made")
}

func TestTheControllerCanApproveACertificateOnlyForAnAgentsName(t *testing.T) {
	e := parallel(t)
	small, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	large, err := rsa.GenerateKey(rand.Reader, 2048)
	expect.NoError(t, err)
	request := func(subject pkix.Name) []byte {
		text, err := certutil.MakeCSR(small, &subject, nil, nil)
		expect.NoError(t, err)
		return text
	}
	agent := "skein:agent:" + strings.Repeat("a", 48) + ":" + strings.Repeat("0", 32)
	byRSA, err := certutil.MakeCSR(large, &pkix.Name{CommonName: agent}, nil, nil)
	expect.NoError(t, err)
	// after puts one more attribute behind the agent's name.
	after := func(attribute int, value string) []byte {
		return request(pkix.Name{ExtraNames: []pkix.AttributeTypeAndValue{
			{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "skein:agent:a:0"}, {Type: asn1.ObjectIdentifier{2, 5, 4, attribute}, Value: value},
		}})
	}
	plain, admin := request(pkix.Name{CommonName: agent}), request(pkix.Name{CommonName: "admin"})

	config := rest.CopyConfig(e.host.config())
	config.Impersonate.UserName, config.QPS = hubconfig.ControllerUser, -1
	requests := e.host.kubeClient().CertificatesV1().CertificateSigningRequests()
	asController := kubernetes.NewForConfigOrDie(config).CertificatesV1().CertificateSigningRequests()
	// A signer that nothing serves keeps the running controller from deciding first. The policy treats all signers alike.
	signer := "example.com/" + e.ns
	e.host.applyAndUndo(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [{apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [example.com/$NS], verbs: [approve]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS}, roleRef: {kind: ClusterRole, name: $NS}, subjects: [{kind: ServiceAccount, name: skein-controller, namespace: skein-system}]}`)
	e.host.undo("delete", "csr", "-l", "test="+e.ns)
	for name, c := range map[string]struct {
		request []byte
		allowed bool
	}{
		"an agent":                {plain, true},
		"a short name":            {request(pkix.Name{CommonName: "skein:agent:a:0"}), true},
		"an RSA key":              {byRSA, true},
		"another user":            {admin, false},
		"a group before the name": {request(pkix.Name{CommonName: agent, Organization: []string{"admins"}}), false},
		"a group after it":        {after(10, "admins"), false},
		"a second name":           {after(3, "admin"), false},
		"a damaged first block":   {slices.Concat(plain[:36+65], admin), false},
	} {
		csr := &certificatesv1.CertificateSigningRequest{
			ObjectMeta: metav1.ObjectMeta{GenerateName: e.ns, Labels: map[string]string{"test": e.ns}},
			Spec:       certificatesv1.CertificateSigningRequestSpec{Request: c.request, SignerName: signer, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth}},
		}
		if _, err := asController.Create(t.Context(), csr, metav1.CreateOptions{}); err == nil || !strings.Contains(err.Error(), "grant them to agents") {
			t.Errorf("%s: the controller's own request: %v", name, err)
		}
		csr, err := requests.Create(t.Context(), csr, metav1.CreateOptions{})
		expect.NoError(t, err)
		csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue}}
		expect.Eventually(t, patience, func() error { // The binding may not have taken effect yet.
			_, err := asController.UpdateApproval(t.Context(), csr.Name, csr, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
			if (err == nil) != c.allowed || err != nil && !strings.Contains(err.Error(), "whole subject is an agent's name") {
				return errors.Join(fmt.Errorf("%s: want allowed to be %t", name, c.allowed), err)
			}
			return nil
		})
	}
}
