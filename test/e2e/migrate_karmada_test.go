package e2e

import (
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// A karmada stands in for that control plane: a real kube-apiserver, with its kinds as CRDs and no controller.
// Its methods leave in it, and in the members, what Karmada's controllers would have.
type karmada struct {
	target
	e *env
	// pending holds manifests, by the name of the server that commit is to create them in.
	pending map[string][]string
}

// startKarmada borrows member1's certificates, and so its administrator.
func (e *env) startKarmada() *karmada {
	t, file := e.t, func(name string) string { return filepath.Join(e.dir, "state", "member1", name) }
	store, port := "127.0.0.1:"+freePort(t), freePort(t)
	e.startDaemon("demo", "etcd", "--data-dir="+filepath.Join(t.TempDir(), "etcd"), "--address="+store, "--health-address=127.0.0.1:"+freePort(t),
		"--cert-file="+file("etcd.crt"), "--key-file="+file("etcd.key"), "--trusted-ca-file="+file("etcd-ca.crt"))
	server := exec.CommandContext(t.Context(), program("kube-apiserver"),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+file("serving.crt"), "--tls-private-key-file="+file("serving.key"), "--client-ca-file="+file("ca.crt"),
		"--etcd-servers=https://"+store, "--etcd-cafile="+file("etcd-ca.crt"), "--etcd-certfile="+file("etcd.crt"), "--etcd-keyfile="+file("etcd.key"),
		"--authorization-mode=RBAC", "--service-cluster-ip-range=10.80.0.0/16", "--service-account-issuer=https://karmada.example",
		"--service-account-key-file="+file("service-account.key"), "--service-account-signing-key-file="+file("service-account.key"))
	expect.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test's context has killed it

	k := &karmada{target: e.member1.via("karmada", &url.URL{Scheme: "https", Host: "127.0.0.1:" + port}).in("shop"), e: e, pending: map[string][]string{}}
	k.prints("get", "--raw", "/readyz").Becomes("ok")
	for _, kind := range []string{
		"cluster v1alpha1 Cluster clusters Cluster", "search v1alpha1 ResourceRegistry resourceregistries Cluster",
		"policy v1alpha1 PropagationPolicy propagationpolicies Namespaced", "policy v1alpha1 ClusterPropagationPolicy clusterpropagationpolicies Cluster",
		"policy v1alpha1 OverridePolicy overridepolicies Namespaced", "policy v1alpha1 FederatedResourceQuota federatedresourcequotas Namespaced",
		"work v1alpha2 ResourceBinding resourcebindings Namespaced", "work v1alpha2 ClusterResourceBinding clusterresourcebindings Cluster",
		"work v1alpha1 Work works Namespaced",
	} {
		f := strings.Fields(kind)
		k.put(k.name, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s.karmada.io},
			spec: {group: %[1]s.karmada.io, scope: %[5]s, names: {kind: %[3]s, plural: %[4]s},
			versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			f[0], f[1], f[2], f[3], f[4])
	}
	for _, namespace := range []string{"system", "cluster", "es-member1", "es-member2", "es-edge"} {
		k.put(k.name, "{apiVersion: v1, kind: Namespace, metadata: {name: karmada-%s}}", namespace)
	}
	k.commit()
	k.kubectl("wait", "--for=condition=Established", "crd", "--all")
	return k
}

// via is the same user at another server.
func (c target) via(name string, server *url.URL) target {
	config, err := clientcmd.LoadFromFile(c.kubeconfig)
	expect.NoError(c.t, err)
	for _, cluster := range config.Clusters {
		cluster.Server = server.String()
	}
	c.name, c.kubeconfig = name, filepath.Join(c.t.TempDir(), "kubeconfig")
	expect.NoError(c.t, clientcmd.WriteToFile(*config, c.kubeconfig))
	return c
}

func (k *karmada) put(server, format string, args ...any) {
	k.pending[server] = append(k.pending[server], fmt.Sprintf(format, args...))
}

// commit creates what is pending, as Karmada's field manager. Unlike the harness's kubectl, it names no namespace.
func (k *karmada) commit() {
	for _, server := range []target{k.target, k.e.member1, k.e.member2} {
		if manifests := k.pending[server.name]; len(manifests) > 0 {
			server.in("").withInput("---\n"+strings.Join(manifests, "\n---\n")).kubectl("create", "--field-manager=karmada-controller-manager", "-f", "-")
		}
	}
	clear(k.pending)
}

// join gives Karmada an account in a member, and a Cluster with its token.
func (k *karmada) join(member target) {
	system := member.in("kube-system")
	system.kubectl("create", "serviceaccount", "karmada")
	system.kubectl("create", "clusterrolebinding", "karmada", "--clusterrole=cluster-admin", "--serviceaccount=kube-system:karmada")
	token, err := yaml.Marshal(map[string]string{"token": system.kubectl("create", "token", "karmada"), "caBundle": expect.ReadFile(k.t, filepath.Join(k.e.dir, "state", member.name, "ca.crt"))})
	expect.NoError(k.t, err)
	k.put(k.name, "{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-cluster, name: %s}, stringData: %s}", member.name, k.json(token))
	k.put(k.name, `{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %[1]s, labels: {site: %[1]s}, finalizers: [karmada.io/cluster-controller]},
		spec: {syncMode: Push, id: %q, apiEndpoint: %q, secretRef: {namespace: karmada-cluster, name: %[1]s}}, status: {conditions: [{type: Ready, status: "True"}]}}`,
		member.name, member.field("namespace/kube-system", ".metadata.uid").Read(), member.config().Host)
}

func (k *karmada) json(text []byte) []byte {
	text, err := yaml.YAMLToJSON(text)
	expect.NoError(k.t, err)
	return text
}

// A decision is what Karmada did with one template.
type decision struct {
	object, policy, group string
	// shares are by cluster. Those of a kind without replicas are 0.
	shares map[string]int64
	// edits holds, by cluster, a text of the template and what its copy has instead.
	edits map[string][2]string
}

// place marks a template as claimed, and gives it its binding, its Works and its copies.
func (k *karmada) place(p decision) {
	obj := &unstructured.Unstructured{}
	expect.NoError(k.t, obj.UnmarshalJSON([]byte(k.kubectl("get", p.object, "-o", "json"))))
	name, scope, claim := strings.ToLower(obj.GetName()+"-"+obj.GetKind()), "", "propagationpolicy.karmada.io/"
	if obj.GetNamespace() == "" {
		scope, claim = "Cluster", "cluster"+claim
	}
	if p.policy != "" {
		k.kubectl("patch", p.object, "--type=merge", "--field-manager=karmada-controller-manager", "-p",
			fmt.Sprintf(`{"metadata": {"labels": {"%spermanent-id": "1"}, "annotations": {"%[1]sname": %q}}}`, claim, p.policy))
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{claim + "permanent-id": "1"}))
	}
	var shares []string
	var total int64
	for cluster, replicas := range p.shares {
		shares, total = append(shares, fmt.Sprintf("{name: %s, replicas: %d}", cluster, replicas)), total+replicas
		k.send(cluster, name, obj, replicas, p.edits[cluster])
	}
	if slices.Sort(shares); p.policy != "" {
		k.put(k.name, `{apiVersion: work.karmada.io/v1alpha2, kind: %sResourceBinding,
			metadata: {namespace: %q, name: %s, annotations: {%sname: %s}, finalizers: [karmada.io/binding-controller]},
			spec: {resource: {apiVersion: %s, kind: %s, namespace: %[2]q, name: %[8]s, uid: %q}, replicas: %d, clusters: [%s]}, status: {schedulerObservingAffinityName: %q}}`,
			scope, obj.GetNamespace(), name, claim, p.policy, obj.GetAPIVersion(), obj.GetKind(), obj.GetName(), obj.GetUID(), total, strings.Join(shares, ", "), p.group)
	}
}

// send writes a cluster's copy of a template into a Work and into the member.
func (k *karmada) send(cluster, work string, from *unstructured.Unstructured, replicas int64, edit [2]string) {
	obj := from.DeepCopy()
	for _, path := range []string{"status", "metadata", "spec clusterIP", "spec clusterIPs", "spec finalizers"} {
		unstructured.RemoveNestedField(obj.Object, strings.Fields(path)...)
	}
	switch obj.GetKind() {
	case "Deployment":
		expect.NoError(k.t, unstructured.SetNestedField(obj.Object, replicas, "spec", "replicas"))
	case "Job":
		unstructured.RemoveNestedField(obj.Object, "spec", "selector")
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			unstructured.RemoveNestedField(obj.Object, "spec", "template", "metadata", "labels", label)
		}
	}
	obj.SetNamespace(from.GetNamespace())
	obj.SetName(from.GetName())
	obj.SetLabels(labels.Merge(from.GetLabels(), labels.Set{"karmada.io/managed": "true", "work.karmada.io/permanent-id": "2"}))
	obj.SetAnnotations(labels.Merge(from.GetAnnotations(), labels.Set{
		"work.karmada.io/name": work, "work.karmada.io/namespace": "karmada-es-" + cluster, "resourcetemplate.karmada.io/uid": string(from.GetUID()),
		"resourcetemplate.karmada.io/managed-labels": "karmada.io/managed", "work.karmada.io/conflict-resolution": "abort",
	}))
	text, err := obj.MarshalJSON()
	expect.NoError(k.t, err)
	manifest := strings.Replace(string(text), edit[0], edit[1], 1)
	k.put(cluster, "%s", manifest)
	k.put(k.name, `{apiVersion: work.karmada.io/v1alpha1, kind: Work, metadata: {namespace: karmada-es-%s, name: %s, finalizers: [karmada.io/execution-controller]},
		spec: {workload: {manifests: [%s]}}, status: {conditions: [{type: Applied, status: %q}]}}`, cluster, work, manifest, metav1.ConditionTrue)
}
