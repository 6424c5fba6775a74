package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/testing/expect"
	searchv1alpha1 "github.com/skein-dev/skein/pkg/apis/search/v1alpha1"
)

const searchPath = "/apis/search.karmada.io/v1alpha1"

// under points the kubeconfig at a path of its server.
func (c target) under(path string) target {
	c.t.Helper()
	config, err := clientcmd.LoadFromFile(c.kubeconfig)
	expect.NoError(c.t, err)
	for _, server := range config.Clusters {
		server.Server += path
	}
	c.name, c.kubeconfig = path+" on "+c.name, c.t.TempDir()+"/kubeconfig"
	expect.NoError(c.t, clientcmd.WriteToFile(*config, c.kubeconfig))
	return c
}

// found reads the objects that a path lists, as "member1/a member2/a", or the error.
func (c target) found(path string) expect.Probe {
	return newProbe(c.t, path+" on "+c.name, func() string {
		var list metav1.PartialObjectMetadataList
		r := c.try("kubectl", "get", "--raw", path)
		if r.Code != 0 || json.Unmarshal([]byte(r.Stdout), &list) != nil {
			return r.Output()
		}
		var names []string
		for _, item := range list.Items {
			names = append(names, item.Annotations[searchv1alpha1.CachedFromAnnotation]+"/"+item.Name)
		}
		slices.Sort(names)
		return strings.Join(names, " ")
	})

}

// plant makes, in each member, a Secret of its own and one that all have.
func (e *env) plant() {
	e.t.Helper()
	for _, member := range e.members() {
		member.awaitNamespace()
		member.apply(`{apiVersion: v1, kind: Secret, metadata: {name: all, labels: {in: all}}}`)
		member.kubectl("create", "secret", "generic", "only-"+member.name)
	}
}

func TestSearchAndProxyingShowWhatRegistriesNameAndNoMore(t *testing.T) {
	e := parallel(t)
	e.plant()
	secrets := searchPath + "/search/cache/api/v1/secrets"
	e.host.try("kubectl", "get", "--raw", secrets).OK().Says("no ResourceRegistry names secrets")
	registry := `{apiVersion: search.karmada.io/v1alpha1, kind: ResourceRegistry, metadata: {name: $NS}, spec: {targetCluster: {clusterNames: [member1, member2]},
  resourceSelectors: [{apiVersion: v1, kind: Secret, namespace: $NS}, {apiVersion: v1, kind: Namespace}, {apiVersion: storage.k8s.io/v1, kind: CSINode}]%s}}`
	e.host.tryApply(fmt.Sprintf(registry, ", backendStore: {openSearch: {addresses: [a], secretRef: {namespace: a, name: a}}}")).Refused("spec.backendStore.openSearch", "leave out")
	e.host.applyAndUndo(fmt.Sprintf(registry, ""))
	for _, server := range []target{e.host, e.fleet} {
		server.found(secrets).Becomes("member1/all member1/only-member1 member2/all member2/only-member2")
	}
	e.host.found(secrets + "?labelSelector=in%3Dall").Is("member1/all member2/all")
	e.host.found(searchPath + "/search/cache/api/v1/namespaces/" + e.ns + "/secrets/all").Is("member1/all member2/all")
	e.host.found(searchPath + "/search/cache/api/v1/namespaces/kube-system/secrets").Is("")
	e.host.found(searchPath + "/search/cache/api/v1/namespaces/default").Becomes("member1/default member2/default")
	e.host.as(e.userWith(true, "admin")).try("kubectl", "get", "--raw", secrets).Refused("Forbidden")

	t.Log("Proxying is a cluster that kubectl can use")
	proxying := e.host.under(searchPath + "/proxying/karmada/proxy")
	proxying.try("kubectl", "get", "secrets").OK().Says("CLUSTER", "TYPE", "only-member2   member2   Opaque")
	proxying.try("kubectl", "api-resources", "--api-group=storage.k8s.io").OK().Says("csinodes", "storageclasses")
	proxying.try("kubectl", "get", "secret", "all").Refused("Conflict", "member1, member2")
	proxying.try("kubectl", "delete", "secret", "all").Refused("Conflict")
	proxying.try("kubectl", "create", "secret", "generic", "new").Refused("use the fleet endpoint")
	w, err := proxying.kubeClient().CoreV1().Secrets(e.ns).Watch(t.Context(), metav1.ListOptions{LabelSelector: "seen=yes"})
	expect.NoError(t, err)
	proxying.kubectl("label", "secret", "only-member2", "seen=yes")
	e.member2.field("secret/only-member2", ".metadata.labels.seen").Is("yes")
	if event := <-w.ResultChan(); event.Type != watch.Added || event.Object.(*corev1.Secret).Name != "only-member2" {
		t.Errorf("the watch shows %v", event)
	}
	proxying.kubectl("create", "configmap", "template")
	e.fleet.field("configmap/template", ".kind").Is("ConfigMap")
	proxying.through("member3").prints("get", "secrets", "-l", "in", "-o", "name").Is("secret/all")

	t.Log("The right to use it gives no right in the fleet, and none to write in a member")
	reader := e.userWith(true, "view")
	e.host.applyAndUndo(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS},
  rules: [{apiGroups: [search.karmada.io], resources: [proxying/proxy], verbs: ['*']}]}`)
	e.bindOnHost(e.ns, "--user", reader)
	proxying.as(reader).field("secret/only-member1", ".kind").Becomes("Secret")
	proxying.as(reader).try("kubectl", "delete", "secret", "only-member1").Refused("Forbidden", "clusters/proxy")
	proxying.as(reader).try("kubectl", "delete", "configmap", "template").Refused("Forbidden")

	e.host.kubectl("patch", "resourceregistry", e.ns, "--type=merge", "-p", "spec: {targetCluster: {clusterNames: [member3]}}")
	e.host.found(secrets).Becomes("member3/all member3/only-member3")
	e.host.kubectl("delete", "resourceregistry", e.ns)
	e.host.found(secrets).Is("")
}

func TestTheProxyOfAllClustersAsksEachAsTheCaller(t *testing.T) {
	e := parallel(t)
	e.plant()
	secrets := proxyPath("*") + "/api/v1/namespaces/" + e.ns + "/secrets"
	e.host.found(secrets + "?labelSelector=in").Is("member1/all member2/all member3/all")
	everywhere := e.host.through("*")
	everywhere.field("secret/only-member3", `.metadata.annotations.cluster\.karmada\.io/name`).Is("member3")
	everywhere.try("kubectl", "get", "nodes").OK().Says("STATUS", "member1", "member3")
	everywhere.try("kubectl", "delete", "secret", "only-member3").Refused("can only be read")

	e.host.applyAndUndo(fmt.Sprintf(proxyRole, "'*', member1, member2"))
	e.bindOnHost(e.ns, "--user", e.ns)
	e.member1.kubectl("create", "rolebinding", "edit", "--clusterrole=edit", "--user", e.ns)
	e.member3.kubectl("create", "rolebinding", "edit", "--clusterrole=edit", "--user", e.ns)
	e.host.as(e.ns).found(secrets).Becomes("member1/all member1/only-member1")
	e.host.as(e.ns).try("kubectl", "get", "--raw", secrets).OK().Says("cluster member2 are not known", "cluster member3 are not known")
	e.host.as(e.ns).try("kubectl", "get", "--raw", proxyPath("*")+"/api/v1/nodes").Refused("Forbidden", "cannot list")
}

func TestTheSearchPageWorksAsWritten(t *testing.T) {
	e := parallel(t)
	e.host.applyAndUndo(codeBlocks(t, "docs/search.md", "yaml")[0])
	expect.Eventually(t, patience, func() error {
		if out := e.host.script(codeBlocks(t, "docs/search.md", "sh")[0]); strings.Count(out, `"`+searchv1alpha1.CachedFromAnnotation+`"`) != 14 {
			return fmt.Errorf("want four nodes twice, and then six, in:\n%s", out)
		}
		return nil
	})
}
