package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// The steps share a demo whose only member pulls. Its host stands in for a second cluster, whose agent never runs.
func TestAPullMemberFromRegistrationToUnregistration(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--members=1", "--pull=1").OK()
	for _, step := range []struct {
		name string
		run  func(*env)
	}{
		{"runs what the fleet places", runsWhatIsPlaced},
		{"has a ClusterProfile once the host has the CRD", hasAClusterProfile},
		{"reports drift", reportsDrift},
		{"judges health by the fleet's scripts", runsCustomizations},
		{"registers only with a good token of its own", registersOnlyWithItsToken},
		{"has an agent that is confined to it", agentIsConfined},
		{"renews its certificate without a restart", renewsItsCertificate},
		{"is Unknown while its agent is silent", silenceMakesUnknown},
		{"can change to a ServiceAccount's token", usesAServiceAccount},
		{"registers again when it has been rebuilt", registersAgainWhenRebuilt},
		{"leaves nothing behind, and no credential of worth", unregisters},
		{"is served from kube-system if it joined there", isServedFromKubeSystem},
		{"is not joined by an address that the hub cannot use", isNotJoinedInVain},
		{"joins again in Push mode when it has been rebuilt", joinsAgainWhenRebuilt},
		{"shares a fleet with the host, which loses nothing by leaving", hostJoinsAndLeaves},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(newEnv(t, e.dir, e.ns)) }) {
			return
		}
	}
}

func (e *env) agentName() string {
	return "skein-" + e.host.field("fleet/default", ".metadata.uid").Read() + "-agent"
}

func (e *env) agentSecret(member target) map[string][]byte {
	e.t.Helper()
	secret, err := member.kubeClient().CoreV1().Secrets(accountNamespace).Get(e.t.Context(), e.agentName(), metav1.GetOptions{})
	expect.NoError(e.t, err)
	return secret.Data
}

// asAgent is the host or the fleet as seen with the credential that a member's agent has now.
func (e *env) asAgent(at, member target) target {
	e.t.Helper()
	data := e.agentSecret(member)
	config, err := clientcmd.LoadFromFile(at.kubeconfig)
	expect.NoError(e.t, err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: data["tls.crt"], ClientKeyData: data["tls.key"], Token: string(data["token"])}
	}
	at.name, at.kubeconfig = at.name+" as an agent", filepath.Join(e.t.TempDir(), "kubeconfig")
	expect.NoError(e.t, clientcmd.WriteToFile(*config, at.kubeconfig))
	return at
}

func (e *env) agentOfLyon() string {
	return e.host.field("cluster/lyon", `.metadata.annotations.fleet\.skein\.dev/agent`).Read()
}

// invite returns the arguments that `skein token create` prints: register, NAME, and then --server, --token and --ca-cert-hash with their values.
func (e *env) invite(args ...string) []string {
	e.t.Helper()
	return strings.Fields(e.fleet.skein(append([]string{"token", "create"}, args...)...))[1:]
}

// register runs an invitation as one who has no rights on the host. Later flags replace its own.
func register(invitation []string, member target, flags ...string) expect.Result {
	return member.withEnv("KUBECONFIG=/dev/null").try("skein", slices.Concat(invitation,
		[]string{"--cluster-kubeconfig", member.kubeconfig, "--image=registry.example/skein", "--wait=false"}, flags)...)
}

// reachesMember1 requires an edit of a template to reach the member.
func (e *env) reachesMember1(value string) {
	e.t.Helper()
	e.fleet.kubectl("annotate", "--overwrite", "deployment/web", "step="+value)
	e.member1.field("deployment/web", ".metadata.annotations.step").Becomes(value)
}

func runsWhatIsPlaced(e *env) {
	e.host.field("cluster/member1", `.spec.syncMode} {.spec.apiEndpoint}{.spec.secretRef}{.metadata.labels.facts\.fleet\.skein\.dev/kubernetes-at-least-1\.25`).Is("Pull true")
	e.fleet.createDeployment("web", 2)
	e.propagate("apps/v1", "Deployment", "placement: {}")
	e.fleet.field("deployment/web", ".status.readyReplicas").Becomes("2")
	e.reachesMember1("<a&b>")
	e.host.in("karmada-es-member1").events("member1").ComesToContain("ClusterReady")
}

func runsCustomizations(e *env) {
	e.fleet.createGadgetCRD("pull.example")
	e.member1.createGadgetCRD("pull.example")
	e.fleet.apply(`{apiVersion: pull.example/v1, kind: Gadget, metadata: {name: one}, spec: {sound: false}}`)
	e.propagate("pull.example/v1", "Gadget", "placement: {}")
	health := e.fleet.field("resourcebinding/one-gadget", ".status.aggregatedStatus[0].health")
	health.Becomes("Healthy")
	e.fleet.applyAndUndo(`
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata: {name: gadget}
spec:
  target: {apiVersion: pull.example/v1, kind: Gadget}
  customizations:
    healthInterpretation: {luaScript: "function InterpretHealth(observed) return observed.spec.sound end"}`)
	health.Becomes("Unhealthy")
}

func registersOnlyWithItsToken(e *env) {
	lyon := e.invite("lyon", "--labels=env=prod", "--region=eu", "--taint=new:NoSchedule")
	id, secret, _ := strings.Cut(lyon[5], ".")
	if list := e.host.try("skein", "token", "list").OK().Says(id, "lyon", "env=prod"); strings.Contains(list.Output(), secret) {
		e.t.Error("token list prints the secret")
	}

	e.host.in("kube-system").apply(`
apiVersion: v1
kind: Secret
metadata: {name: bootstrap-token-nodes1}
type: bootstrap.kubernetes.io/token
stringData: {token-id: nodes1, token-secret: "0123456789abcdef", usage-bootstrap-authentication: "true", usage-bootstrap-signing: "true"}`)
	e.host.kubectl("create", "clusterrolebinding", "nodes", "--clusterrole=system:node-bootstrapper", "--user=system:bootstrap:nodes1")
	expired := e.invite("lyon")
	e.host.in("kube-system").kubectl("patch", "secret", "bootstrap-token-"+expired[5][:6], "-p", `{"stringData":{"expiration":"2000-01-01T00:00:00Z"}}`)

	register(append(lyon[:7:7], "sha256:"+strings.Repeat("0", 64)), e.host).Refused("does not match --ca-cert-hash")
	register(lyon, e.host, "--token=nodes1.0123456789abcdef").Refused("only a token from `skein token create`")
	register(expired, e.host).Refused("expired")
	register(lyon, e.host, "--labels=env=secret").Refused("come from the token")
	register(append([]string{"register", "nice"}, lyon[2:]...), e.host).Refused(`the token is for cluster "lyon"`)
	register(lyon, e.member1).Refused(`already joined as "member1"`)
	register(e.invite("member1"), e.host).Refused(`the name "member1" is taken`)
	e.host.try("skein", "token", "delete", "nodes1").Refused("not made by `skein token create`")
	e.host.prints("get", "clusters", "-o", "jsonpath={.items[*].metadata.name}").Is("member1")
	e.accountKinds(e.host).Is("")

	register(lyon, e.host).OK()
	e.host.field("cluster/lyon", ".metadata.labels.env} {.spec.region} {.spec.taints[0].key").Is("prod eu new")
	e.host.in(accountNamespace).field("deployment/"+e.agentName(), ".spec.template.spec.containers[0].image").Is("registry.example/skein")
	e.host.skein("token", "delete", id)
	register(lyon, e.host).Refused("expired")
}

const reportWork = `
apiVersion: work.karmada.io/v1alpha1
kind: Work
metadata: {name: %s}
spec: {workload: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: reported, namespace: default}}]}}`

func agentIsConfined(e *env) {
	const own, other = "karmada-es-member1", "karmada-es-lyon"
	agent := e.asAgent(e.host, e.member1)
	// write sends an object back as the administrator reads it, but for one replacement.
	write := func(namespace, object, old, updated string, flags ...string) expect.Result {
		var r expect.Result
		expect.Eventually(e.t, patience, func() error {
			text := strings.Replace(e.host.in(namespace).kubectl("get", object, "-o", "yaml"), old, updated, 1)
			if r = agent.in(namespace).withInput(text).try("kubectl", append([]string{"replace", "--validate=false", "-f", "-"}, flags...)...); strings.Contains(r.Output(), "Conflict") {
				return errors.New(r.Output())
			}
			return nil
		})
		return r
	}
	create := func(namespace, manifest string) expect.Result {
		return agent.in(namespace).withInput(manifest).try("kubectl", "create", "--validate=false", "-f", "-")
	}

	e.host.in(other).apply(fmt.Sprintf(reportWork, "theirs"))
	for _, attempt := range []string{
		"get works -n " + other, "get works -A", "get work/theirs -n " + other, "delete work/theirs -n " + other,
		"get clusters", "get cluster/lyon", "delete cluster/lyon", "delete cluster/member1",
		"get lease/skein-agent -n " + other, "delete lease/skein-agent -n " + other, "get lease/skein-controller -n skein-system",
		"get csr", "get csr/" + e.agentOfLyon(), "delete csr/" + e.agentOfLyon(), "certificate approve " + e.agentOfLyon(),
		"get secrets -n skein-system", "get secrets -n " + own, "get resourcebindings", "get propagationpolicies",
	} {
		agent.try("kubectl", strings.Fields(attempt)...).Refused("Forbidden")
	}
	write(other, "work/theirs", "", "", "--subresource=status").Refused("Forbidden")
	write(other, "lease/skein-agent", "", "").Refused("Forbidden")
	write("", "cluster/lyon", "", "", "--subresource=status").Refused("Forbidden")
	create(other, fmt.Sprintf(reportWork, "web.report")).Refused("Forbidden")
	create(other, "{apiVersion: v1, kind: Event, metadata: {name: a}, involvedObject: {namespace: $NS}}").Refused("Forbidden")

	// Not even fleet access lets it reach templates.
	e.host.kubectl("create", "clusterrolebinding", "everyone", "--clusterrole=skein-user", "--group=system:authenticated")
	e.host.kubectl("create", "rolebinding", "everyone", "--clusterrole=skein-edit", "--group=system:authenticated")
	e.asAgent(e.fleet, e.member1).try("kubectl", "get", "--raw", "/api/v1/namespaces/default/secrets").Refused("an agent may not use the fleet")
	agent.try("kubectl", "delete", "propagationpolicy/deployment").Refused("an agent may not use the fleet")
	e.host.kubectl("delete", "clusterrolebinding/everyone", "rolebinding/everyone")

	write("", "cluster/member1", "  labels:\n", "  labels:\n    env: prod\n").Refused("only the labels under facts.fleet.skein.dev/")
	write("", "cluster/member1", "\nspec:\n", "\nspec:\n  region: eu\n").Refused("may not change spec")
	placed := e.host.in(own).kubectl("get", "works", "-o", "jsonpath={.items[?(@.spec.workload.manifests[0].kind=='Deployment')].metadata.name}")
	write(own, "work/"+placed, "app:1", "app:2").Refused("only the status")
	agent.in(own).try("kubectl", "delete", "work/"+placed).Refused("only reports")
	create(own, fmt.Sprintf(reportWork, "web")).Refused("only reports")
	create(own, fmt.Sprintf(reportWork, "web.report")).OK()
	e.reachesMember1("after a report")
	e.member1.field("configmap/reported", ".kind").Is("-")

	pair := e.agentPair()
	request, err := certutil.MakeCSR(pair.PrivateKey, &pkix.Name{CommonName: e.agentOfLyon()}, nil, nil)
	expect.NoError(e.t, err)
	create("", `
apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata: {name: as-lyon}
spec: {signerName: kubernetes.io/kube-apiserver-client, usages: [client auth], request: `+base64.StdEncoding.EncodeToString(request)+`}`).OK()
	e.host.condition("csr/as-lyon", "Denied").Becomes("True")
}

func (e *env) agentPair() tls.Certificate {
	e.t.Helper()
	data := e.agentSecret(e.member1)
	pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
	expect.NoError(e.t, err)
	return pair
}

// The host signs nothing for less than ten minutes, so the test ages the certificate with the demo's authority.
func renewsItsCertificate(e *env) {
	pid, pair := e.pid("member1-agent"), e.agentPair()
	ca, err := tls.LoadX509KeyPair(filepath.Join(e.dir, "state/hub/ca.crt"), filepath.Join(e.dir, "state/hub/ca.key"))
	expect.NoError(e.t, err)
	aged := *pair.Leaf
	aged.NotBefore, aged.NotAfter = time.Now().Add(-100*time.Hour), time.Now().Add(time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, &aged, ca.Leaf, aged.PublicKey, ca.PrivateKey)
	expect.NoError(e.t, err)
	text, err := certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	expect.NoError(e.t, err)
	e.member1.in(accountNamespace).kubectl("patch", "secret", e.agentName(), "-p", fmt.Sprintf(`{"stringData":{"tls.crt":%q}}`, text))

	expect.Eventually(e.t, patience, func() error {
		renewed := e.agentPair().Leaf
		if !renewed.NotAfter.After(aged.NotAfter) || slices.Equal(renewed.RawSubjectPublicKeyInfo, aged.RawSubjectPublicKeyInfo) {
			return errors.New("the agent has no new key and certificate")
		}
		return nil
	})
	e.reachesMember1("renewed")
	if e.pid("member1-agent") != pid {
		e.t.Error("the agent was restarted")
	}
}

func silenceMakesUnknown(e *env) {
	e.stop("member1-agent")
	e.fleet.kubectl("scale", "deployment/web", "--replicas=3")
	e.host.condition("cluster/member1", "Ready").Becomes("Unknown")
	e.host.field("cluster/member1", ".spec.taints[*].key").ComesToContain("cluster.karmada.io/unreachable")
	e.member1.field("deployment/web", ".status.readyReplicas").Is("2")
	e.start("member1-agent")
	e.host.condition("cluster/member1", "Ready").Becomes("True")
	e.fleet.field("deployment/web", ".status.readyReplicas").Becomes("3")

	copyUID := e.member1.field("deployment/web", ".metadata.uid").Read()
	e.stop("hub-apiserver")
	e.start("hub-apiserver")
	e.reachesMember1("after an outage")
	e.member1.field("deployment/web", ".metadata.uid").Is(copyUID)
}

func usesAServiceAccount(e *env) {
	// The second round replaces one token by another.
	for _, round := range []string{"first", "second"} {
		old := e.asAgent(e.host, e.member1)
		watch, err := old.skeinClient().WorkV1alpha1().Works("karmada-es-member1").Watch(e.t.Context(), metav1.ListOptions{})
		expect.NoError(e.t, err)
		e.host.skein("register", "member1", "--service-account", "--cluster-kubeconfig", e.member1.kubeconfig, "--image=registry.example/skein", "--labels=round="+round)
		e.reachesMember1(round)
		for open, late := true, time.After(patience); open; {
			select {
			case _, open = <-watch.ResultChan():
			case <-late:
				e.t.Fatal("the former agent's watch is still open")
			}
		}
		old.try("kubectl", "get", "--raw", "/apis/cluster.karmada.io/v1alpha1/clusters/member1").Refused()
	}
	agent := e.asAgent(e.host, e.member1)
	agent.prints("auth", "whoami", "-o", "jsonpath={.status.userInfo.username}").ComesToContain("system:serviceaccount:skein-system:agent.member1.")
	agent.field("cluster/member1", ".metadata.labels.round").Is("second")
	agent.try("kubectl", "get", "works", "-n", "karmada-es-lyon").Refused("Forbidden")
}

func unregisters(e *env) {
	former := e.asAgent(e.host, e.host)
	if r := e.host.try("skein", "unregister", "member1", "--cluster-kubeconfig", e.member1.kubeconfig).OK(); r.Stderr != "" {
		e.t.Errorf("unregister warns: %s", r.Stderr)
	}
	e.member1.field("deployment/web", ".kind").Is("-")
	e.accountKinds(e.member1).Becomes("")
	e.member1.in(accountNamespace).prints("get", "deployments,secrets", "--field-selector=metadata.name="+e.agentName(), "-o", "name").Becomes("")
	e.member1.field("namespace/"+accountNamespace, ".kind").Becomes("-")
	e.host.field("clusterrolebinding/skein-agent:member1", ".kind").Is("-")
	e.host.in("skein-system").prints("get", "serviceaccounts", "-l", "fleet.skein.dev/credential-for", "-o", "name").Is("")

	// lyon's agent has never run, and another cluster takes its name.
	e.host.try("skein", "unjoin", "lyon").OK().Says("the agent stayed")
	e.host.prints("get", "secrets", "-A", "-l", "fleet.skein.dev/token-for", "-o", "name").Is("")
	register(e.invite("lyon"), e.member1).OK()
	e.asAgent(e.host, e.member1).kubectl("get", "works", "-n", "karmada-es-lyon")
	for _, attempt := range []string{"get works -n karmada-es-lyon", "get cluster/lyon", "get lease/skein-agent -n karmada-es-lyon"} {
		former.try("kubectl", strings.Fields(attempt)...).Refused("Forbidden")
	}
	former.prints("auth", "can-i", "create", "csr", "-A").ComesToContain("no")
}

func TestAPushCredentialIsRotatedWithoutARestart(t *testing.T) {
	e := serial(t)
	name := "rotated-" + e.ns
	system, credential := e.member2.in("kube-system"), "secret/"+e.host.field("cluster/member2", ".spec.secretRef.name").Read()
	system.kubectl("create", "serviceaccount", name)
	system.kubectl("create", "clusterrolebinding", name, "--clusterrole=cluster-admin", "--serviceaccount=kube-system:"+name)
	system.undo("delete", "serviceaccount/"+name, "clusterrolebinding/"+name)
	t.Cleanup(func() { e.host.skein("join", "member2", "--cluster-kubeconfig", e.member2.kubeconfig) })

	e.host.in("skein-system").kubectl("patch", credential, "-p", fmt.Sprintf(`{"stringData":{"token":%q}}`, system.kubectl("create", "token", name)))
	e.member2.kubectl("delete", "clusterrolebinding", "skein-"+e.host.field("fleet/default", ".metadata.uid").Read(), "--cascade=foreground")
	e.fleet.kubectl("create", "configmap", "placed")
	e.propagate("v1", "ConfigMap", to("member2"))
	e.holders("configmap/placed").Becomes("member2")
	e.host.condition("cluster/member2", "Ready").Is("True")
}
