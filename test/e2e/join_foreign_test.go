package e2e

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// This file tests clusters that others run. Its steps are those of TestAPullMemberFromRegistrationToUnregistration.

// autopilot refuses, as GKE Autopilot does, what join and register would write in kube-system. Kubernetes' own controllers may.
const autopilot = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: managed}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ["", apps], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [serviceaccounts, secrets, configmaps, deployments]}]
  validations:
    - expression: "request.namespace != 'kube-system' || request.userInfo.username.matches('^system:(apiserver|kube-|serviceaccount:kube-system:)')"
      message: kube-system is managed
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: managed}
spec: {policyName: managed, validationActions: [Deny]}`

// rebuildMember1 replaces member1 by an empty cluster at the same address, which forbids writes in kube-system.
func (e *env) rebuildMember1() {
	e.t.Helper()
	former := e.member1.field("namespace/kube-system", ".metadata.uid").Read()
	e.demo("stop", "member1").OK()
	expect.NoError(e.t, os.RemoveAll(filepath.Join(e.dir, "state", "member1", "etcd")))
	for _, process := range []string{"kube-apiserver", "kube-controller-manager", "nodes"} {
		e.start("member1-" + process)
	}
	e.member1.field("namespace/kube-system", ".metadata.uid").Leaves(former)
	e.member1.apply(autopilot)
	e.member1.in("kube-system").prints("create", "serviceaccount", "any", "--dry-run=server").ComesToContain("kube-system is managed")
}

func registersAgainWhenRebuilt(e *env) {
	e.rebuildMember1()
	e.host.condition("cluster/member1", "Ready").Becomes("Unknown")
	invitation := e.invite("member1")
	register(invitation, e.member1).Refused("add --replace")
	register(invitation, e.member1, "--replace").OK()
	e.start("member1-agent")
	e.member1.field("deployment/web", ".status.readyReplicas").Becomes("3")
	e.host.field("cluster/member1", ".metadata.labels.round").Is("second")
}

func (e *env) join(name string, member target, flags ...string) expect.Result {
	return e.host.try("skein", append([]string{"join", name, "--cluster-kubeconfig", member.kubeconfig}, flags...)...)
}

// A member that joined with an earlier release has its account in kube-system, and its credentials name no namespace.
func isServedFromKubeSystem(e *env) {
	// With an agent that works, the member leaves its present registration at once.
	e.demo("stop", "member1-agent").OK()
	e.start("member1-agent")
	e.host.skein("unjoin", "lyon", "--cluster-kubeconfig", e.member1.kubeconfig)
	e.demo("stop", "member1-agent").OK()
	e.join("member1", e.member1, "--cluster-namespace=kube-system").Refused("kube-system is managed")
	e.accountKinds(e.member1).Becomes("")
	e.member1.withInput(autopilot).kubectl("delete", "-f", "-")
	e.member1.in("kube-system").prints("create", "serviceaccount", "any", "--dry-run=server", "-o", "name").Becomes("serviceaccount/any")
	e.join("member1", e.member1, "--cluster-namespace=kube-system").OK()
	for _, ref := range []string{"secretRef", "impersonatorSecretRef"} {
		e.host.in("skein-system").kubectl("patch", "secret", e.host.field("cluster/member1", ".spec."+ref+".name").Read(), "-p", `{"data": {"namespace": null}}`)
	}
	e.member1.field("deployment/web", ".kind").Becomes("Deployment")
	e.proxyOf("member1").ComesToContain("kube-system")

	e.join("member1", e.member1).OK()
	e.member1.in("kube-system").field("serviceaccount/"+strings.TrimSuffix(e.agentName(), "-agent"), ".kind").Is("ServiceAccount")
	e.host.skein("unjoin", "member1")
	e.accountKinds(e.member1).Becomes("")
	e.impersonatorKinds(e.member1).Becomes("")
}

// proxyOf reads a member's namespaces through the hub, which needs its impersonator.
func (e *env) proxyOf(cluster string) expect.Probe {
	return e.host.prints("get", "--raw", "/apis/cluster.karmada.io/v1alpha1/clusters/"+cluster+"/proxy/api/v1/namespaces")
}

// behindProxy returns a kubeconfig for a proxy to member1. It acts as the administrator for its own token, and leaves any other
// request to other, which may pass it on as it is.
func (e *env) behindProxy(other func(w http.ResponseWriter, r *http.Request, asItIs http.Handler)) (target, string) {
	e.t.Helper()
	const token = "the-proxys-own"
	backend, err := url.Parse(e.member1.config().Host)
	expect.NoError(e.t, err)
	forward := func(config *rest.Config) http.Handler {
		proxy := httputil.NewSingleHostReverseProxy(backend)
		proxy.Transport, err = rest.TransportFor(config)
		expect.NoError(e.t, err)
		return proxy
	}
	asAdministrator, asItIs := forward(e.member1.config()), forward(rest.AnonymousClientConfig(e.member1.config()))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			other(w, r, asItIs)
			return
		}
		r.Header.Del("Authorization")
		asAdministrator.ServeHTTP(w, r)
	}))
	server.StartTLS()
	e.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	config := clientcmdapi.NewConfig()
	config.Clusters["proxy"] = &clientcmdapi.Cluster{
		Server: server.URL, CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}
	config.AuthInfos["proxy"] = &clientcmdapi.AuthInfo{Token: token}
	config.Contexts["proxy"], config.CurrentContext = &clientcmdapi.Context{Cluster: "proxy", AuthInfo: "proxy"}, "proxy"
	proxied := e.member1
	proxied.kubeconfig = filepath.Join(e.t.TempDir(), "kubeconfig")
	expect.NoError(e.t, clientcmd.WriteToFile(*config, proxied.kubeconfig))
	return proxied, server.URL
}

func isNotJoinedInVain(e *env) {
	rancher, rancherURL := e.behindProxy(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, "must authenticate", http.StatusUnauthorized)
	})
	// The demo's hub shares this machine's loopback, so this address turns away its probes, which join itself does not send.
	laptop, laptopURL := e.behindProxy(func(w http.ResponseWriter, r *http.Request, asItIs http.Handler) {
		if r.URL.Path != "/api/v1/namespaces/kube-system" {
			panic(http.ErrAbortHandler)
		}
		asItIs.ServeHTTP(w, r)
	})
	credentials := e.host.in("skein-system").prints("get", "secrets", "-l", "fleet.skein.dev/credential-for", "-o", "name")
	nothingStayed := func(namespace string) {
		e.host.field("cluster/member1", ".kind").Is("-")
		credentials.Is("")
		e.accountKinds(e.member1).Is("")
		e.member1.prints("get", "namespaces", "--field-selector=status.phase=Active,metadata.name="+namespace, "-o", "name").Is("")
	}
	e.join("member1", rancher, "--cluster-namespace=first").Refused(rancherURL, "Rancher", "--cluster-api-endpoint")
	nothingStayed("first")
	e.join("member1", laptop, "--cluster-namespace=second").Refused("the hub cannot use "+laptopURL, "in its pod")
	nothingStayed("second")

	direct := e.member1.config().Host
	e.join("member1", rancher, "--cluster-api-endpoint="+direct, "--cluster-namespace=tools", "--labels=env=prod").OK()
	e.proxyOf("member1").ComesToContain("kube-system")
	e.join("member1", laptop, "--labels=env=test").Refused("the hub cannot use " + laptopURL)
	e.host.field("cluster/member1", ".spec.apiEndpoint} {.metadata.labels.env").Is(direct + " prod")
	e.host.condition("cluster/member1", "Connected").Becomes("True")
	e.host.condition("cluster/member1", "Ready").Becomes("True")
}

const beforeTheRebuild = `
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: all}
spec:
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap}, {apiVersion: v1, kind: PersistentVolumeClaim}, {apiVersion: batch/v1, kind: Job}]
  driftPolicy: Report
  placement: {clusterAffinity: {clusterNames: [member1]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: app}]}}}`

func joinsAgainWhenRebuilt(e *env) {
	// A team that gets the name of the account's namespace later has nothing placed in it.
	for _, namespace := range []string{"shop", "tools"} {
		e.fleet.kubectl("create", "namespace", namespace)
		e.fleet.in(namespace).apply(beforeTheRebuild)
	}
	fleet, member := e.fleet.in("shop"), e.member1.in("shop")
	e.fleet.in("tools").prints("get", "resourcebindings", "-o", "jsonpath={..appliedMessage}").ComesToContain("has Skein's account")
	e.member1.in("tools").prints("get", "jobs,pvc", "-o", "name").Is("")
	e.fleet.kubectl("delete", "namespace", "tools")
	e.member1.field("namespace/tools", ".status.phase").Is("Active")
	fleet.condition("job/once", "Complete").Becomes("True")
	member.field("pvc/data", ".kind").Becomes("PersistentVolumeClaim")
	member.field("configmap/settings", ".kind").Becomes("ConfigMap")

	e.rebuildMember1()
	e.host.condition("cluster/member1", "Ready").Becomes("False")
	e.join("member1", e.host).Refused("add --replace")
	e.join("member1", e.member1).OK().Says("PersistentVolumeClaim shop/data")
	member.field("configmap/settings", ".kind").Becomes("ConfigMap")
	member.field("pvc/data", ".kind").Becomes("PersistentVolumeClaim")
	e.host.in("karmada-es-member1").prints("get", "works", "-o", "jsonpath={..reason}").ComesToContain("Finished")
	member.field("job/once", ".kind").Is("-")
	fleet.condition("job/once", "Complete").Is("True")
	e.host.field("cluster/member1", ".metadata.labels.env").Is("prod")
	e.member1.field("namespace/tools", ".status.phase").Is("Active")
	e.proxyOf("member1").ComesToContain("kube-system")
	e.host.in("skein-system").prints("get", "secrets", "-l", "fleet.skein.dev/credential-for", "-o", "jsonpath={.items[*].kind}").Is("Secret Secret")

	e.host.try("skein", "status").Says("shop/data")
	e.host.kubectl("annotate", "cluster", "member1", "fleet.skein.dev/rebuilt-")
	e.host.condition("cluster/member1", "DataLost").Becomes("")
}

func hostJoinsAndLeaves(e *env) {
	e.host.skein("unregister", "lyon", "--cluster-kubeconfig", e.host.kubeconfig) // An earlier step left its agent here.
	e.host.kubectl("create", "namespace", "team")
	e.host.in("team").kubectl("create", "rolebinding", "editors", "--clusterrole=edit", "--user=ann")
	e.join("home", e.host, "--cluster-namespace=team").Refused("has RoleBinding editors")

	e.join("home", e.host, "--cluster-namespace=shared").OK()
	e.host.in("shared").kubectl("create", "serviceaccount", "of-another-fleet")
	e.host.try("skein", "unjoin", "home").OK().Says("namespace shared stays in the member: it has ServiceAccount of-another-fleet")
	e.accountKinds(e.host).Is("")
	e.host.prints("get", "namespaces", "skein-system", "shared", "-o", "jsonpath={.items[*].status.phase}").Is("Active Active")
}

// hasAClusterProfile needs a host of its own, since a new CRD there delays the deletion of namespaces.
func hasAClusterProfile(e *env) {
	e.host.apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterprofiles.multicluster.x-k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a test's"}
spec:
  group: multicluster.x-k8s.io
  scope: Namespaced
  names: {kind: ClusterProfile, plural: clusterprofiles}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`)
	system := e.host.in("skein-system")
	system.condition("clusterprofile/member1", "ControlPlaneHealthy").Becomes("True")
	system.field("clusterprofile/member1", ".status.version.kubernetes").Is(e.host.field("cluster/member1", ".status.kubernetesVersion").Read())

	system.apply("{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile, metadata: {name: left}, spec: {clusterManager: {name: skein}}}")
	system.field("clusterprofile/left", ".kind").Becomes("-")
}
