package e2e

import (
	"regexp"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein-dev/skein/internal/testing/expect"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// idlePolicy selects nothing that a test creates.
const idlePolicy = `
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: idle}
spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: absent}]}
`

// can answers "yes" or "no" to a question of the form "VERB RESOURCE[.GROUP][/SUBRESOURCE] [NAME]".
func (c target) can(question string) string {
	c.t.Helper()
	words := append(strings.Fields(question), "")
	name, subresource, _ := strings.Cut(words[1], "/")
	resource := schema.ParseGroupResource(name)
	review, err := c.kubeClient().AuthorizationV1().SelfSubjectAccessReviews().Create(c.t.Context(), &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: c.ns, Verb: words[0], Group: resource.Group, Resource: resource.Resource, Subresource: subresource, Name: words[2],
		}},
	}, metav1.CreateOptions{})
	expect.NoError(c.t, err)
	if review.Status.Allowed {
		return "yes"
	}
	return "no"
}

func TestAnEditorWorksInOneNamespaceAlone(t *testing.T) {
	e := parallel(t)
	user := e.userWith(true, "edit")
	fleet := e.fleet.as(user)

	fleet.kubectl("create", "deployment", "web", "--image", "registry.example/web:1")
	fleet.kubectl("scale", "deployment/web", "--replicas", "3")
	fleet.apply(idlePolicy)
	e.host.as(user).kubectl("delete", "pp", "idle")
	fleet.try("kubectl", "auth", "whoami").OK().Says(user)

	chart := t.TempDir() + "/chart"
	fleet.helm("create", chart)
	fleet.helm("install", "app", chart)
	fleet.helm("upgrade", "app", chart, "--set", "replicaCount=2")
	fleet.helm("uninstall", "app", "--wait")

	elsewhere := fleet.in("default")
	elsewhere.try("kubectl", "get", "deployments").Refused("Forbidden", `"deployments.apps" in API group "templates.fleet.skein.dev"`)
	elsewhere.tryApply(idlePolicy).Refused("Forbidden")
	fleet.try("kubectl", "create", "namespace", e.ns+"-more").Refused("Forbidden", "restricted.fleet.skein.dev")
}

func TestWithoutFleetAccessAnEditorReachesNothing(t *testing.T) {
	e := parallel(t)
	user := e.userWith(false, "edit")
	deployments := "/apis/apps/v1/namespaces/" + e.ns + "/deployments"

	for _, server := range []target{e.host, e.direct("")} {
		server.as(user).try("kubectl", "get", "--raw", fleetv1alpha1.ProxyPath+deployments).Refused("Forbidden", "fleets/proxy")
		server.as(user).tryApply(idlePolicy).Refused("Forbidden", "skein-user")
		server.as(user).kubectl("get", "pp")
	}
}

func TestFleetAccessIsGrantedByHTTPMethodAndCanISaysSo(t *testing.T) {
	e := parallel(t)
	user := e.userWith(false, "edit")
	e.host.applyAndUndo(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS}
rules: [{apiGroups: [fleet.skein.dev], resources: [fleets/proxy], verbs: [get, create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}
subjects: [{kind: User, name: ` + user + `}]`)
	fleet := e.direct(fleetv1alpha1.ProxyPath).as(user)
	fleet.prints("auth", "can-i", "watch", "configmaps").Becomes("yes")

	fleet.kubectl("create", "configmap", "kept")
	fleet.try("kubectl", "delete", "configmap", "kept").Refused(`"delete" on fleets/proxy`)
	fleet.try("kubectl", "auth", "can-i", "delete", "configmaps").Refused("no - ", "fleets/proxy")
	list := fleet.kubectl("auth", "can-i", "--list")
	if !regexp.MustCompile(`(?m)^deployments.apps .*\[create get list watch\]$`).MatchString(list) || strings.Contains(list, "delete") || strings.Contains(list, "rolebindings") {
		t.Errorf("can-i --list:\n%s", list)
	}
}

func TestImpersonationOnSkeinsPortNeedsTheHostsRight(t *testing.T) {
	e := parallel(t)
	// Every verb on every template, and so "impersonate" on those named users and groups.
	e.host.applyAndUndo(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS}
rules:
- {apiGroups: [templates.fleet.skein.dev, fleet.skein.dev], resources: ["*"], verbs: ["*"]}
- {apiGroups: [""], resources: [users], resourceNames: [colleague], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}
subjects: [{kind: ServiceAccount, name: robot, namespace: $NS}]`)
	e.host.kubectl("create", "serviceaccount", "robot")
	robot := e.direct(fleetv1alpha1.ProxyPath)
	config, err := clientcmd.LoadFromFile(robot.kubeconfig)
	expect.NoError(t, err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: e.host.kubectl("create", "token", "robot")}
	}
	expect.NoError(t, clientcmd.WriteToFile(*config, robot.kubeconfig))
	robot.prints("auth", "can-i", "list", "configmaps").Becomes("yes")

	const secrets = "/api/v1/secrets"
	robot.as("admin", "system:masters").try("kubectl", "get", "--raw", secrets).Refused("cannot impersonate")
	robot.as("colleague").try("kubectl", "get", "--raw", secrets).Refused(`User "colleague" cannot list`, "skein-user")
}

func TestEachRoleGrantsItsShareAndNoneWritesWhatSkeinOwns(t *testing.T) {
	e := parallel(t)
	// The answers for view, edit and admin.
	want := map[string]string{
		"list deployments.apps":                                     "yes yes yes",
		"list resourcebindings.work.karmada.io":                     "yes yes yes",
		"get resourcequotas":                                        "yes yes yes",
		"update deployments.apps/scale":                             "no yes yes",
		"create widgets.example.com":                                "no yes yes",
		"list widgets.example.com":                                  "yes yes yes",
		"create endpointslices.discovery.k8s.io":                    "no no no",
		"update deployments.apps/status":                            "no no no",
		"get secrets":                                               "no yes yes",
		"get works.work.karmada.io":                                 "no yes yes",
		"create overridepolicies.policy.karmada.io":                 "no yes yes",
		"create rolebindings.rbac.authorization.k8s.io":             "no no yes",
		"bind clusterroles.rbac.authorization.k8s.io edit":          "no no yes",
		"bind clusterroles.rbac.authorization.k8s.io cluster-admin": "no no no",
		"update resourcequotas":                                     "no no no",
		"delete limitranges":                                        "no no no",
		"delete namespaces " + e.ns:                                 "no no no",
		"update resourcebindings.work.karmada.io":                   "no no no",
		"create works.work.karmada.io":                              "no no no",
		"patch propagationpolicies.policy.karmada.io/status":        "no no no",
	}
	for _, prefix := range []string{"", "skein-"} {
		var users []target
		for _, role := range []string{"view", "edit", "admin"} {
			users = append(users, e.fleet.as(e.userWith(true, prefix+role)))
		}
		for question, answers := range want {
			if got := users[0].can(question) + " " + users[1].can(question) + " " + users[2].can(question); got != answers {
				t.Errorf("can %sview, %[1]sedit and %[1]sadmin %s? want %s, got %s", prefix, question, answers, got)
			}
		}
		// Bound alone, Skein's roles give nothing on the host.
		if onHost := e.host.as(e.ns + "-" + prefix + "admin-true").can("list deployments.apps"); (onHost == "yes") != (prefix == "") {
			t.Errorf("can %sadmin list the host's Deployments? %s", prefix, onHost)
		}
	}
}

func TestRBACTemplatesGrantNothingOnTheHub(t *testing.T) {
	e := parallel(t)
	viewer, admin := e.userWith(true, "view"), e.userWith(true, "admin")
	e.fleet.applyAndUndo(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
	e.fleet.kubectl("create", "rolebinding", "all", "--clusterrole", e.ns, "--user", viewer, "--user", admin)

	e.fleet.as(viewer).try("kubectl", "get", "secrets").Refused("Forbidden")
	e.host.as(viewer).try("kubectl", "get", "secrets").Refused("Forbidden")

	fleet := e.fleet.as(admin)
	fleet.try("kubectl", "create", "rolebinding", "more", "--clusterrole", e.ns, "--user", "friend").Refused(`must grant "bind"`)
	fleet.kubectl("create", "rolebinding", "editors", "--clusterrole", "edit", "--user", "friend")
	fleet.kubectl("create", "role", "reader", "--verb", "get", "--resource", "pods")
	fleet.kubectl("create", "rolebinding", "readers", "--role", "reader", "--user", "friend")
}

func TestAnOverrideRecordsWhichGuardedKindsItsAuthorMayWrite(t *testing.T) {
	e := parallel(t)
	editor, admin := e.fleet.as(e.userWith(true, "edit")), e.host.as(e.userWith(true, "admin"))
	override := func(selectors, value string) string {
		return `
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: o}
spec:
  resourceSelectors: [` + selectors + `]
  overrideRules: [{overriders: {labelsOverrider: [{operator: add, value: {by: ` + value + `}}]}}]`
	}
	recorded := e.fleet.field("overridepolicy/o", `.metadata.annotations.fleet\.skein\.dev/may-override`)

	editor.tryApply(override("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role}", "editor")).Refused("spec.resourceSelectors[0]", "any Role")
	admin.tryApply(override("{apiVersion: v1, kind: ResourceQuota}", "admin")).Refused("any ResourceQuota")
	editor.tryApply(override("{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice}", "editor")).Refused("any EndpointSlice")

	const rbac = "Role.rbac.authorization.k8s.io,RoleBinding.rbac.authorization.k8s.io"
	admin.apply(override("", "admin"))
	recorded.Is(rbac)
	editor.kubectl("annotate", "overridepolicy/o", "--overwrite", "fleet.skein.dev/may-override=ResourceQuota")
	recorded.Is(rbac)
	editor.apply(override("", "editor"))
	recorded.Is("")
}
