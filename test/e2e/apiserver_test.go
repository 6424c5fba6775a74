package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/testing/expect"
)

const (
	gadgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.$NS.test}
spec:
  group: $NS.test
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {teeth: {type: integer, description: How many teeth it has.}}}}
`
	gadget = `{apiVersion: $NS.test/v1, kind: Gadget, metadata: {name: g}, teeth: 3}`
)

// A servedKind is one kind, as one of the two servers serves it through the host.
type servedKind struct {
	target
	resource schema.GroupVersionResource
	// manifest has a %s for the name.
	manifest string
}

func (k servedKind) client() dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(k.config()).Resource(k.resource).Namespace(k.ns)
}

func (e *env) servedKinds() []servedKind {
	return []servedKind{
		{e.host, schema.GroupVersionResource{Group: "policy.karmada.io", Version: "v1alpha1", Resource: "propagationpolicies"}, strings.Replace(idlePolicy, "idle", "%s", 1)},
		{e.fleet, schema.GroupVersionResource{Version: "v1", Resource: "podtemplates"}, `
apiVersion: v1
kind: PodTemplate
metadata: {name: %s}
template: {spec: {containers: [{name: c, image: registry.example/web:1}]}}`},
	}
}

// next returns the first event that satisfies wanted.
func next(t *testing.T, w watch.Interface, wanted func(watch.Event) bool) watch.Event {
	t.Helper()
	for timeout := time.After(patience); ; {
		select {
		case event, open := <-w.ResultChan():
			if !open {
				t.Fatal("the watch has ended")
			}
			if wanted(event) {
				return event
			}
		case <-timeout:
			t.Fatal("the event has not come")
		}
	}
}

func TestBothServersListAndWatchAsKubernetesDoes(t *testing.T) {
	e := parallel(t)
	ctx := t.Context()
	for _, kind := range e.servedKinds() {
		client := kind.client()
		kind.apply(fmt.Sprintf(kind.manifest+"\n---"+kind.manifest+"\n---"+kind.manifest, "a", "b", "c"))

		page, err := client.List(ctx, metav1.ListOptions{Limit: 2})
		expect.NoError(t, err)
		rest, err := client.List(ctx, metav1.ListOptions{Limit: 2, Continue: page.GetContinue()})
		expect.NoError(t, err)
		if len(page.Items) != 2 || len(rest.Items) != 1 || rest.Items[0].GetName() != "c" {
			t.Errorf("%s: pages of %d and %d", kind.resource, len(page.Items), len(rest.Items))
		}
		kind.prints("get", kind.resource.Resource, "--field-selector", "metadata.name!=b", "-o", "jsonpath={.items[*].metadata.name}").Is("a c")

		stream, err := client.Watch(ctx, metav1.ListOptions{
			SendInitialEvents: ptr.To(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
		})
		expect.NoError(t, err)
		added := 0
		bookmark := next(t, stream, func(event watch.Event) bool {
			if event.Type == watch.Added {
				added++
			}
			return event.Type == watch.Bookmark
		})
		stream.Stop()
		if end := bookmark.Object.(*unstructured.Unstructured).GetAnnotations()[metav1.InitialEventsAnnotationKey]; added != 3 || end != "true" {
			t.Errorf("%s: a streaming list gave %d objects, and a bookmark with %q", kind.resource, added, end)
		}
	}
}

func TestAnExpiredResourceVersionIsGone(t *testing.T) {
	e := parallel(t)
	for _, kind := range e.servedKinds() {
		// The first revision is older than any of the server's caches.
		expired, err := kind.client().Watch(t.Context(), metav1.ListOptions{ResourceVersion: "1"})
		expect.NoError(t, err)
		event := next(t, expired, func(watch.Event) bool { return true })
		expired.Stop()
		if status, ok := event.Object.(*metav1.Status); !ok || status.Code != http.StatusGone {
			t.Errorf("%s: got %v", kind.resource, event)
		}
	}
}

func TestBothServersApplyAndDryRun(t *testing.T) {
	e := parallel(t)
	for _, kind := range e.servedKinds() {
		owned := func(owner string) string { return fmt.Sprintf(kind.manifest, "x, labels: {owner: "+owner+"}") }
		owner := kind.field(kind.resource.Resource+"/x", ".metadata.labels.owner")

		kind.apply(owned("one"), "--server-side", "--dry-run=server")
		owner.Is("-")
		kind.apply(owned("one"), "--server-side", "--field-manager=one")
		kind.tryApply(owned("two"), "--server-side", "--field-manager=two").Refused(`with "one"`, ".metadata.labels.owner")
		kind.apply(owned("two"), "--server-side", "--field-manager=two", "--force-conflicts")
		owner.Is("two")
		kind.tryApply(fmt.Sprintf(kind.manifest, "z, colour: red")).Refused("metadata.colour")
	}
}

func TestApplyingAPolicyAgainWritesNothing(t *testing.T) {
	e := parallel(t)
	// The selector's namespace is defaulted, so what is applied always differs from what is stored.
	const policy = `
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: o}
spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]}`
	applied := e.host.withInput(policy).prints("apply", "--server-side", "-f", "-", "-o", "jsonpath={.metadata.resourceVersion}")
	applied.Stays(applied.Read(), 2*time.Second)
}

func TestATemplateIsValidatedAndHasItsSubresources(t *testing.T) {
	e := parallel(t)
	e.fleet.kubectl("create", "deployment", "web", "--image", "registry.example/web:1")
	e.fleet.kubectl("scale", "deployment/web", "--replicas", "4")
	e.fleet.try("kubectl", "set", "image", "deployment/web", "web=").Refused("spec.template.spec.containers[0].image")

	e.fleet.kubectl("patch", "deployment/web", "--subresource=status", "--type=merge", "-p", `{"spec": {"replicas": 9}, "status": {"collisionCount": 7}}`)
	e.fleet.field("deployment/web", ".spec.replicas").Is("4")
	e.fleet.field("deployment/web", ".status.collisionCount").Is("7")

	e.fleet.try("kubectl", "describe", "deployment/web").OK().Says("Events:")
	e.fleet.try("kubectl", "version").OK().Says("Server Version: v1.")
}

func TestEveryBuiltInGroupStoresItsTemplates(t *testing.T) {
	e := parallel(t)
	manifests := expect.ReadFile(t, "testdata/less-common-kinds.yaml")
	e.fleet.applyAndUndo(manifests)
	if stored := e.fleet.withInput(manifests).kubectl("get", "-f", "-", "-o", "name"); strings.Count(stored, "\n") != strings.Count(manifests, "\n---\n") {
		t.Errorf("only these are stored:\n%s", stored)
	}
	e.fleet.field("events/seen", ".message").Is("Somebody looked.")
	e.fleet.kubectl("scale", "rc/rc", "--replicas", "2")
	e.fleet.field("rc/rc", ".spec.replicas").Is("2")
}

func TestCustomResourcesAreServedAndCaptureNoBuiltInName(t *testing.T) {
	e := parallel(t)
	e.fleet.applyAndUndo(gadgetCRD + "---" + strings.NewReplacer("$NS.test", "aaa.$NS.test", "gadgets", "deployments", "Gadget", "Deployment").Replace(gadgetCRD))
	e.fleet.kubectl("wait", "--for=condition=Established", "crd/gadgets."+e.ns+".test", "crd/deployments.aaa."+e.ns+".test")
	e.fleet.apply(gadget)
	e.fleet.tryApply(strings.Replace(gadget, "3", "many", 1)).Refused("teeth")
	e.fleet.prints("explain", "gadgets.teeth", "--api-version", e.ns+".test/v1").ComesToContain("How many teeth it has.")
	for resource, text := range map[string]string{"gadgets.teeth": "How many teeth it has.", "deployments.spec.paused": "is paused"} {
		e.fleet.prints("explain", resource, "--output", "plaintext-openapiv2").ComesToContain(text)
	}
	e.fleet.prints("get", "--raw", "/apis").ComesToContain(`"groupVersion":"` + e.ns + `.test/v1"`)

	e.fleet.kubectl("create", "deployment", "web", "--image", "registry.example/web:1")
	e.fleet.withEnv("KUBECACHEDIR="+t.TempDir()).prints("get", "deployments", "-o", "name").Is("deployment.apps/web")
}

func TestTemplatesKeepWhatOnlyAMemberCanJudge(t *testing.T) {
	e := parallel(t)
	const service = `
apiVersion: v1
kind: Service
metadata: {name: front}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]}
`
	e.fleet.apply(service + `---
apiVersion: v1
kind: Service
metadata: {name: six}
spec: {ipFamilies: [IPv6], ports: [{port: 80}]}
---
apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  nodeName: node-0
  os: {name: linux}
  containers: [{name: c, image: registry.example/web:1, securityContext: {privileged: true}, lifecycle: {stopSignal: SIGUSR1}}]`)
	e.fleet.field("pod/p", ".spec.containers[0].lifecycle.stopSignal").Is("SIGUSR1")
	e.fleet.kubectl("delete", "pod/p", "--wait=false")
	e.fleet.field("pod/p", ".kind").Is("-")

	e.fleet.withInput(service).kubectl("replace", "-f", "-")
	e.fleet.field("service/front", ".spec.clusterIP").Is("192.0.2.1")
	for _, allocated := range []string{".spec.ports[0].nodePort", ".spec.healthCheckNodePort", ".spec.ipFamilies"} {
		e.fleet.field("service/front", allocated).Is("")
	}
	e.fleet.apply(`{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: ExternalName, externalName: example.com}}`)
	e.fleet.field("service/front", ".spec.clusterIP").Is("")
}

func TestOnlyTheFleetIsToldThatPoliciesAndWorksCanBeDeleted(t *testing.T) {
	e := parallel(t)
	for _, unaggregated := range []bool{false, true} {
		for via, want := range map[*target]bool{&e.host: false, &e.fleet: true} {
			client := discovery.NewDiscoveryClientForConfigOrDie(via.config())
			client.UseLegacyDiscovery = unaggregated
			_, lists, err := client.ServerGroupsAndResourcesWithContext(t.Context())
			// Another test's CRD may be going.
			if !discovery.IsGroupDiscoveryFailedError(err) {
				expect.NoError(t, err)
			}
			seen := 0
			for _, list := range lists {
				for _, r := range list.APIResources {
					if slices.Contains([]string{"works", "resourcebindings", "propagationpolicies"}, r.Name) {
						seen++
						if slices.Contains(r.Verbs, "delete") != want || slices.Contains(r.Verbs, "deletecollection") != want {
							t.Errorf("%s advertises %v for %s (unaggregated: %t)", via.name, r.Verbs, r.Name, unaggregated)
						}
					}
				}
			}
			if seen != 3 {
				t.Errorf("%s lists %d of the resources (unaggregated: %t)", via.name, seen, unaggregated)
			}
		}
	}

	// No collector would ever finish a foreground deletion.
	e.host.apply(idlePolicy)
	e.host.kubectl("delete", "pp", "idle", "--cascade=foreground", "--timeout=1m")
	if _, err := e.host.skeinClient().PolicyV1alpha1().PropagationPolicies(e.ns).Get(t.Context(), "idle", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the deleted policy gave %v", err)
	}
}
