package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/testing/expect"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// gitopsBlock returns the block of docs/gitops.md that has a text, with the test's namespace for shop.
func (e *env) gitopsBlock(language, text string) string {
	e.t.Helper()
	blocks := codeBlocks(e.t, "docs/gitops.md", language)
	i := slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, text) })
	if i < 0 {
		e.t.Fatalf("docs/gitops.md has no %s block with %q", language, text)
	}
	return strings.ReplaceAll(blocks[i], "shop", e.ns)
}

func (c target) shell(script string) {
	c.t.Helper()
	shell(c.t, c.t.TempDir(), fmt.Sprintf("export KUBECONFIG=%q\n%s", c.kubeconfig, script))
}

// fluxAccount makes, or makes again, the account that is named after the test, and returns the fleet as Flux would see it.
func (e *env) fluxAccount(flags ...string) target {
	e.t.Helper()
	e.host.undo("delete", "clusterrolebinding", "skein-deployer-"+e.ns, "--ignore-not-found")
	made := e.host.try("skein", append([]string{"kubeconfig", "--for", "flux", "--account", e.ns}, flags...)...).OK()
	var secret corev1.Secret
	expect.NoError(e.t, yaml.UnmarshalStrict([]byte(made.Stdout), &secret))
	tool := e.fleetWith(secret.StringData["value"])
	if strings.Contains(made.Stderr, tool.config().BearerToken) {
		e.t.Error("the token is on standard error")
	}
	tool.prints("auth", "can-i", "create", "deployments").Becomes("yes")
	return tool
}

func (e *env) fleetWith(kubeconfig string) target {
	tool := e.fleet
	tool.name, tool.kubeconfig = "the fleet as a tool", expect.TempFile(e.t, "kubeconfig", kubeconfig)
	return tool
}

// hostWithTokenOf returns the host's own API, with a tool's credentials.
func (e *env) hostWithTokenOf(tool target) target {
	e.t.Helper()
	config, err := clientcmd.LoadFromFile(tool.kubeconfig)
	expect.NoError(e.t, err)
	for _, cluster := range config.Clusters {
		cluster.Server = e.host.config().Host
	}
	tool.name, tool.kubeconfig = "the host as a tool", expect.TempFile(e.t, "kubeconfig", "")
	expect.NoError(e.t, clientcmd.WriteToFile(*config, tool.kubeconfig))
	return tool
}

// fillCache lists and watches every resource as Argo CD does, and returns those that are forbidden.
func fillCache(t *testing.T, config *rest.Config, namespace string) (forbidden []schema.GroupResource) {
	t.Helper()
	config.WarningHandler = rest.NoWarnings{}
	served, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	expect.NoError(t, err)
	objects, cached := dynamic.NewForConfigOrDie(config), 0
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch"}}, served) {
		for _, api := range list.APIResources {
			if namespace != "" && !api.Namespaced {
				continue
			}
			resource := schema.FromAPIVersionAndKind(list.GroupVersion, "").GroupVersion().WithResource(api.Name)
			client := objects.Resource(resource).Namespace(namespace)
			_, err := client.List(t.Context(), metav1.ListOptions{Limit: 1})
			if apierrors.IsForbidden(err) {
				forbidden = append(forbidden, resource.GroupResource())
				continue
			} else if err == nil {
				watch, watchErr := client.Watch(t.Context(), metav1.ListOptions{})
				if err = watchErr; err == nil {
					watch.Stop()
					cached++
				}
			}
			if err != nil && !apierrors.IsNotFound(err) { // Other tests' CRDs come and go.
				t.Errorf("%s: %v", resource, err)
			}
		}
	}
	if cached == 0 {
		t.Fatal("no resource can be listed and watched")
	}
	return forbidden
}

func TestArgosSecretFillsItsClusterCache(t *testing.T) {
	e := parallel(t)
	e.host.kubectl("create", "namespace", "argocd")
	e.host.undo("delete", "namespace", "argocd", "--wait=false")
	e.host.undo("delete", "clusterrolebinding", "skein-deployer-argocd", "--ignore-not-found")
	e.host.shell(e.gitopsBlock("sh", "--for argocd"))

	secrets, err := e.host.kubeClient().CoreV1().Secrets("argocd").List(t.Context(), metav1.ListOptions{LabelSelector: "argocd.argoproj.io/secret-type=cluster"})
	expect.NoError(t, err)
	if len(secrets.Items) != 1 || string(secrets.Items[0].Data["server"]) != "https://kubernetes.default.svc"+fleetv1alpha1.ProxyPath {
		t.Fatalf("Argo CD finds %d clusters, or another server than the host's Service", len(secrets.Items))
	}
	var cluster struct {
		BearerToken     string
		TLSClientConfig struct{ CAData []byte }
	}
	expect.NoError(t, json.Unmarshal(secrets.Items[0].Data["config"], &cluster))
	// The demo has no Service network.
	config := &rest.Config{Host: e.fleet.config().Host, QPS: -1, BearerToken: cluster.BearerToken, TLSClientConfig: rest.TLSClientConfig{CAData: cluster.TLSClientConfig.CAData}}
	expect.Eventually(t, patience, func() error {
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{})
		return err
	})
	if forbidden := fillCache(t, config, ""); len(forbidden) > 0 {
		t.Errorf("skein-deployer cannot list %v", forbidden)
	}

	e.host.shell(e.gitopsBlock("sh", "delete clusterrolebinding"))
	expect.Eventually(t, patience, func() error {
		if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{}); !apierrors.IsUnauthorized(err) {
			return fmt.Errorf("a revoked token gets: %w", err)
		}
		return nil
	})
}

// With respectRBAC: strict, Argo CD gives up on a cluster in which a list is forbidden and this review is allowed.
func TestAReviewWithoutAGroupAgreesWithAForbiddenList(t *testing.T) {
	e := parallel(t)
	e.host.undo("delete", "clusterrolebinding", e.ns)
	user := e.userWith(true, "skein-view")
	e.host.kubectl("create", "clusterrolebinding", e.ns, "--clusterrole", "skein-view", "--user", user)
	viewer := e.fleet.as(user)
	viewer.prints("auth", "can-i", "list", "configmaps", "--all-namespaces").Becomes("yes")

	allowed := func(resource string) bool {
		review, err := viewer.kubeClient().AuthorizationV1().SelfSubjectAccessReviews().Create(t.Context(), &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "*", Verb: "list", Resource: resource}},
		}, metav1.CreateOptions{})
		expect.NoError(t, err)
		return review.Status.Allowed
	}
	forbidden := fillCache(t, viewer.config(), "")
	if len(forbidden) == 0 || !allowed("configmaps") {
		t.Fatalf("a viewer is refused only %v, or may not list ConfigMaps", forbidden)
	}
	for _, resource := range forbidden {
		if allowed(resource.Resource) {
			t.Errorf("listing %s is forbidden, and a review allows it", resource)
		}
	}
}

func TestADeployerWritesWhatBelongsInGitAndNothingOnTheHost(t *testing.T) {
	e := parallel(t)
	tool := e.fluxAccount()
	manifests := `
{apiVersion: v1, kind: Namespace, metadata: {name: $NS-more}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: small, namespace: $NS-more}, spec: {hard: {pods: "9"}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS}
rules: [{apiGroups: [""], resources: [nodes], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}
subjects: [{kind: ServiceAccount, name: web, namespace: $NS}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.$NS.example}
spec:
  group: $NS.example
  scope: Namespaced
  names: {plural: gadgets, kind: Gadget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: $NS}
spec:
  resourceSelectors: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: $NS}]
  placement: {clusterAffinity: {clusterNames: [member1]}}`
	// The namespace of a manifest must not differ from the flag's.
	tool.in("").applyAndUndo(strings.ReplaceAll(manifests, "$NS", e.ns))
	e.holders("clusterrole/" + e.ns).Becomes("member1")
	e.host.field("clusterrole/"+e.ns, ".metadata.name").Is("-")

	for _, question := range []string{
		"patch rolloutpolicies.fleet.skein.dev/approval", "update clusterrolloutpolicies.fleet.skein.dev/approval",
		"patch rolloutpolicies.fleet.skein.dev/status", "patch fleets.fleet.skein.dev",
		"patch clusters.cluster.karmada.io", "get clusters.cluster.karmada.io/proxy", "create clustertaintpolicies.policy.karmada.io",
		"create works.work.karmada.io", "patch resourcebindings.work.karmada.io", "delete clusterresourcebindings.work.karmada.io",
		"create resourceregistries.search.karmada.io", "create resourceinterpreterwebhookconfigurations.config.karmada.io",
	} {
		if e.fleet.can(question) != "yes" || tool.can(question) != "no" {
			t.Errorf("a deployer can %s, or an administrator cannot", question)
		}
	}
	host := e.hostWithTokenOf(tool)
	host.try("kubectl", "auth", "whoami").OK().Says("system:serviceaccount:kube-system:skein-deployer-" + e.ns)
	for _, question := range []string{
		"list secrets", "get configmaps", "list pods", "create deployments.apps", "create namespaces", "impersonate serviceaccounts",
		"create rolebindings.rbac.authorization.k8s.io", "bind clusterroles.rbac.authorization.k8s.io", "create customresourcedefinitions.apiextensions.k8s.io",
	} {
		if host.can(question) != "no" {
			t.Errorf("a deployer can %s on the host", question)
		}
	}
}

func TestAToolsAccountIsNarrowedAndRevoked(t *testing.T) {
	e := parallel(t)
	name := "skein-deployer-" + e.ns
	tryFor := func(flags ...string) expect.Result {
		return e.host.try("skein", append([]string{"kubeconfig", "--for", "flux", "--account", e.ns}, flags...)...)
	}
	tryFor("--target-namespaces", e.ns+"-absent").Refused("--target-namespaces", "create it on the fleet endpoint")
	e.host.as(e.userWith(true, "admin")).try("skein", "kubeconfig", "--for", "flux", "--account", e.ns).Refused("needs the host's administrator")
	e.host.field("clusterrolebinding/"+name, ".metadata.name").Is("-")
	e.host.kubectl("create", "clusterrolebinding", name, "--clusterrole", "skein-user", "--user", e.ns)
	tryFor().Refused("--account", "did not make")
	e.host.kubectl("delete", "clusterrolebinding", name)

	tool := e.fluxAccount()
	token := tool.config().BearerToken
	mayWriteIn := func(namespace string) expect.Probe {
		return newProbe(t, "whether the tool may write in "+namespace, func() string { return tool.in(namespace).can("create configmaps") })
	}
	mayWriteIn("kube-public").Becomes("yes")
	if e.fluxAccount("--target-namespaces", e.ns+",default").config().BearerToken != token {
		t.Error("a second run gives another token")
	}
	mayWriteIn("kube-public").Becomes("no")
	mayWriteIn("default").Becomes("yes")
	e.fluxAccount("--target-namespaces", e.ns)
	mayWriteIn("default").Becomes("no")
	if forbidden := fillCache(t, tool.config(), e.ns); len(forbidden) > 0 {
		t.Errorf("in its own namespace it cannot list %v", forbidden)
	}

	t.Log("An account that is made again does not revive its old token, even if the garbage collector has not deleted that")
	e.host.kubectl("delete", "clusterrolebinding", name, "--cascade=orphan")
	if e.fluxAccount("--target-namespaces", e.ns).config().BearerToken == token {
		t.Error("the revoked token is printed again")
	}
	tool.prints("get", "--raw", "/api").ComesToContain("logged in")

	e.host.kubectl("delete", "clusterrolebinding", name)
	e.host.field("rolebinding/"+name, ".metadata.name").Becomes("-")
	e.host.in("kube-system").prints("get", "serviceaccount,secret", name, "--ignore-not-found", "-o", "name").Becomes("")
}

func TestFluxsServiceAccountNameNeedsTheManualsThreeGrants(t *testing.T) {
	e := parallel(t)
	e.host.undo("delete", "clusterrolebinding", "skein-deployer-"+e.ns, e.ns+"-tenant", "--ignore-not-found")
	e.host.shell(e.gitopsBlock("sh", "--for flux"))
	secret, err := e.host.kubeClient().CoreV1().Secrets(e.ns).Get(t.Context(), "skein-"+e.ns, metav1.GetOptions{})
	expect.NoError(t, err)
	tenant := e.fleetWith(string(secret.Data["value"])).as("system:serviceaccount:" + e.ns + ":tenant")
	reading := tenant.prints("get", "--raw", "/api/v1/namespaces/"+e.ns+"/configmaps")

	// Each grant begins with a comment.
	grants := strings.Split(e.gitopsBlock("sh", "--verb impersonate"), "# ")[1:]
	if len(grants) != 3 {
		t.Fatalf("the manual has %d grants", len(grants))
	}
	for i, lacking := range []string{"cannot impersonate", "fleets/proxy", fleetv1alpha1.TemplatesGroup} {
		reading.ComesToContain(lacking)
		e.host.shell("# " + grants[i])
	}
	tenant.prints("auth", "can-i", "patch", "propagationpolicies").Becomes("yes")
	tenant.apply(idlePolicy, "--server-side")
	tenant.kubectl("create", "configmap", "settings")
	tenant.in("default").try("kubectl", "create", "configmap", e.ns).Refused("forbidden")
}

func TestArgosClusterAddIsRefusedWithTheCure(t *testing.T) {
	e := parallel(t)
	config := e.fleet.config()
	config.UserAgent = "argocd/v0.0.0 (linux/amd64) kubernetes/$Format"
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().ServiceAccounts(e.ns).Create(t.Context(),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "argocd-manager"}}, metav1.CreateOptions{})
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "skein kubeconfig --for argocd") {
		t.Errorf("got %v", err)
	}
	e.fleet.kubectl("create", "serviceaccount", "argocd-manager")
}

func TestTheManualsPolicyForHooksRunsOneOnce(t *testing.T) {
	e := parallel(t)
	e.fleet.apply(e.gitopsBlock("yaml", "argocd.argoproj.io/hook"))
	e.fleet.apply(`
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, labels: {hook: $NS}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: registry.example/migrate:1}]}}}`)
	e.fleet.condition("job/migrate", "Complete").Becomes("True")
	e.holders("job/migrate").Is("member1")
}
