package e2e

import (
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// accountNamespace is where join and register put the account.
const accountNamespace = "skein-member"

// borrowMember3 lets a test unjoin member3 or join it under another name, and joins it afresh when the test ends.
func (e *env) borrowMember3(otherNames ...string) {
	// Skein keeps a namespace that it did not make, so no join has to wait for that to be deleted.
	e.member3.kubectl("label", "namespace", accountNamespace, "fleet.skein.dev/made-for-accounts-")
	e.t.Cleanup(func() {
		for _, name := range append(otherNames, "member3") {
			e.host.skein("unjoin", name)
		}
		e.host.skein("join", "member3", "--cluster-kubeconfig", e.member3.kubeconfig)
		e.fleet.field("cluster/member3", ".status.nodeSummary.readyNum").Becomes("2")
	})
}

// placeInMember3 propagates a ConfigMap, and puts beside it one that is the member's own.
func (e *env) placeInMember3() {
	e.t.Helper()
	e.fleet.kubectl("create", "configmap", "placed")
	e.fleet.apply(`
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: placed}
spec:
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: placed}]
  placement: {clusterAffinity: {clusterNames: [member3]}}`)
	e.holders("configmap/placed").Becomes("member3")
	e.member3.kubectl("create", "configmap", "own")
	e.member3.undo("delete", "namespace", e.ns, "--wait=false", "--ignore-not-found")
}

// accountKinds reads the kinds of the objects that join made in a member.
func (e *env) accountKinds(member target) expect.Probe {
	return kindsNamed(member, "skein-"+e.host.field("fleet/default", ".metadata.uid").Read())
}

// impersonatorKinds reads the same of the proxy's account.
func (e *env) impersonatorKinds(member target) expect.Probe {
	return kindsNamed(member, "skein-"+e.host.field("fleet/default", ".metadata.uid").Read()+"-impersonator")
}

func kindsNamed(member target, name string) expect.Probe {
	return member.prints("get", "clusterroles,clusterrolebindings,serviceaccounts,secrets", "--all-namespaces",
		"--field-selector=metadata.name="+name, "-o", "jsonpath={.items[*].kind}")
}

const wholeAccount = "ClusterRoleBinding ServiceAccount Secret"

func TestUnjoinRemovesWhatSkeinMadeAndNothingElse(t *testing.T) {
	e := serial(t)
	e.borrowMember3()
	e.placeInMember3()
	e.accountKinds(e.member3).Is(wholeAccount)
	credential := "secret/" + e.host.field("cluster/member3", ".spec.secretRef.name").Read()

	if r := e.fleet.try("skein", "unjoin", "member3").OK(); r.Stderr != "" {
		t.Errorf("unjoin warns: %s", r.Stderr)
	}
	e.host.field("cluster/member3", ".kind").Is("-")
	e.host.in("skein-system").field(credential, ".kind").Is("-")
	e.accountKinds(e.member3).Is("")
	e.holders("configmap/placed").Is("none")
	e.holders("configmap/own").Is("member3")
	e.member3.field("namespace/"+e.ns, ".status.phase").Is("Active")
	e.member3.field("namespace/"+accountNamespace, ".status.phase").Is("Active")

	e.fleet.try("skein", "unjoin", "member3").OK().Says("not in the fleet")
}

func TestUnjoinLeavesAndNamesDataWhichANewJoinTakesBack(t *testing.T) {
	e := serial(t)
	e.borrowMember3()
	e.fleet.apply(booksWithAClaim)
	e.propagate("apps/v1", "Deployment", "propagateDeps: true, "+to("member3"))
	e.holders("deployment/books").Becomes("member3")
	claim := e.member3.field("pvc/data", identity).Read()

	e.host.try("skein", "unjoin", "member3").OK().Says("PersistentVolumeClaim " + e.ns + "/data stays")
	e.holders("deployment/books").Is("none")
	e.member3.field("pvc/data", identity+"}{.metadata.labels").Is(claim)

	e.host.skein("join", "member3", "--cluster-kubeconfig", e.member3.kubeconfig)
	e.holders("deployment/books").Becomes("member3")
	e.member3.field("pvc/data", identity+"}{.metadata.labels.karmada\\.io/managed").Is(claim + "true")
	e.member3.undo("delete", "namespace", e.ns, "--wait=false")
}

func TestUnjoinCanKeepWorkloads(t *testing.T) {
	e := serial(t)
	e.borrowMember3()
	e.placeInMember3()
	e.impersonatorKinds(e.member3).Becomes("ClusterRole " + wholeAccount)
	e.host.try("skein", "unjoin", "member3", "--keep-workloads", "--cluster-kubeconfig", e.member3.kubeconfig).OK().Says("workloads stayed")
	e.impersonatorKinds(e.member3).Becomes("")
	e.holders("configmap/placed").Is("member3")
	e.accountKinds(e.member3).Is("")
}

func TestUnjoinOfADeadMemberEndsAndSaysWhatStayed(t *testing.T) {
	e := serial(t)
	e.borrowMember3()
	e.placeInMember3()
	e.stop("member3-kube-apiserver")
	e.host.try("skein", "join", "member3", "--cluster-kubeconfig", e.member3.kubeconfig).Refused("cannot reach the member")
	e.host.try("skein", "unjoin", "member3").OK().Says(e.ns+"/placed", "ServiceAccount skein-")
	e.host.field("cluster/member3", ".kind").Is("-")

	e.start("member3-kube-apiserver")
	e.accountKinds(e.member3).Is(wholeAccount)
	e.host.skein("unjoin", "member3", "--cluster-kubeconfig", e.member3.kubeconfig)
	e.accountKinds(e.member3).Is("")
}

func TestUnjoinOfAMemberThatRefusesTheCredentialEndsAndSaysWhatStayed(t *testing.T) {
	e := serial(t)
	e.borrowMember3()
	e.placeInMember3()
	credential := "secret/" + e.host.field("cluster/member3", ".spec.secretRef.name").Read()
	e.host.in("skein-system").kubectl("patch", credential, "-p", `{"stringData": {"token": "revoked"}}`)
	e.host.try("skein", "unjoin", "member3").OK().Says(e.ns+"/placed", "ServiceAccount skein-")
	e.host.field("cluster/member3", ".kind").Is("-")
	e.holders("configmap/placed").Is("member3")
}

func TestASecondJoinUpdatesWhatItsFlagsNameAndRepairsTheCredential(t *testing.T) {
	e := serial(t)
	e.borrowMember3("paris")
	e.host.skein("unjoin", "member3")
	e.host.skein("join", "paris", "--cluster-kubeconfig", e.member3.kubeconfig,
		"--labels=env=test,team=a", "--taint=gpu=yes:NoSchedule", "--provider=acme", "--region=west", "--zone=a,b")
	e.host.condition("cluster/paris", "Ready").Is("True")
	traits := e.host.field("cluster/paris", ".metadata.labels.env} {.metadata.labels.team} {.spec.provider} {.spec.region} {.spec.zones[*]} {.spec.taints[?(@.key=='gpu')].value")
	traits.Is("test a acme west a b yes")

	e.member3.kubectl("delete", "clusterrolebinding", "skein-"+e.host.field("fleet/default", ".metadata.uid").Read(), "--cascade=foreground")
	e.accountKinds(e.member3).Is("")

	// This time the member is a context, and its authority is a file.
	config, err := clientcmd.LoadFromFile(e.member3.kubeconfig)
	expect.NoError(t, err)
	server := config.Clusters["member3"]
	server.CertificateAuthority, server.CertificateAuthorityData = expect.TempFile(e.t, "ca.crt", string(server.CertificateAuthorityData)), nil
	text, err := clientcmd.Write(*config)
	expect.NoError(t, err)
	both := e.fleet.withEnv("KUBECONFIG=" + e.fleet.kubeconfig + ":" + expect.TempFile(e.t, "member", string(text)))
	both.skein("join", "paris", "--cluster-context=member3", "--labels=env=prod", "--region=east")
	traits.Is("prod a acme east a b yes")
	e.accountKinds(e.member3).Is(wholeAccount)
	e.host.skein("unjoin", "paris") // with the stored credential
	e.accountKinds(e.member3).Is("")
}

func TestARefusedJoinOrUnjoinChangesNothing(t *testing.T) {
	e := parallel(t)
	clusters := e.host.prints("get", "clusters", "-o", "jsonpath={.items[*].metadata.uid} {.items[*].spec.id}")
	credentials := e.host.in("skein-system").prints("get", "secrets", "-l", "fleet.skein.dev/credential-for", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	clustersBefore, credentialsBefore := clusters.Read(), credentials.Read()

	// The host stands in for a cluster that has not joined.
	for _, c := range []struct {
		hub, member     target
		command, reason string
	}{
		{e.host, e.host, "join member1", `the name "member1" is taken`},
		{e.host, e.member1, "join twin", `already joined as "member1"`},
		{e.host, e.host, "join member1 --replace", "which is ready"},
		{e.host, e.host, "join home --cluster-namespace=skein-system", "has another use"},
		{e.host, e.host, "join home --cluster-namespace=" + e.ns, "is one of the fleet's"},
		{e.host, e.member1, "join member1 --cluster-namespace=elsewhere", "has its account in " + accountNamespace},
		{e.host, e.fleet, "join itself", "is a fleet endpoint"},
		{e.host, e.host.as("nobody"), "join home", "an administrator's credentials are needed"},
		{e.host.as("nobody"), e.host, "join home", "forbidden"},
		{e.member1, e.host, "join home", "no Skein is installed"},
		{e.host, e.member2, "unjoin member1", `is "member2", not "member1"`},
		{e.host, e.member2, "unjoin absent", `is "member2", not "absent"`},
		{e.host, e.host, "unjoin member1", `is not "member1"`},
	} {
		r := c.hub.try("skein", append(strings.Fields(c.command), "--cluster-kubeconfig", c.member.kubeconfig)...).Refused(c.reason)
		if strings.Contains(r.Output(), "\n") {
			t.Errorf("%s takes more than a line:\n%s", r.Command, r.Output())
		}
	}
	clusters.Is(clustersBefore)
	credentials.Is(credentialsBefore)
	e.accountKinds(e.host).Is("")
	e.accountKinds(e.member2).Is(wholeAccount)
}

func TestKubeconfigLeadsToTheFleetAsTheSameUser(t *testing.T) {
	e := parallel(t)
	e.fleet.kubectl("create", "configmap", "template")
	printed := e.fleet
	printed.kubeconfig = expect.TempFile(e.t, "admin", e.host.skein("kubeconfig"))
	printed.field("configmap/template", ".kind").Is("ConfigMap")

	printed.kubeconfig = expect.TempFile(e.t, "nobody", e.host.as("nobody").skein("kubeconfig"))
	printed.try("kubectl", "get", "--raw", "/api/v1/namespaces").Refused(`"nobody"`)

	e.member1.try("skein", "kubeconfig").Refused("no Skein is installed")
}
