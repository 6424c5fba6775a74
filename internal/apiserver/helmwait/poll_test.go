package helmwait_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/testing/hubtest"
)

// poller returns a function that reads as Helm's polling wait does, and names the objects that it would wait for.
func poller(t *testing.T, h *hubtest.Hub, userAgent string) func() string {
	config := rest.CopyConfig(h.Fleet.Config)
	config.UserAgent, config.ContentConfig = userAgent, rest.ContentConfig{}
	core := kubernetes.NewForConfigOrDie(config).CoreV1()
	return func() (awaited string) {
		pod, err1 := core.Pods("default").Get(t.Context(), "app", metav1.GetOptions{})
		claim, err2 := core.PersistentVolumeClaims("default").Get(t.Context(), "data", metav1.GetOptions{})
		service, err3 := core.Services("default").Get(t.Context(), "front", metav1.GetOptions{})
		if err1 != nil || err2 != nil || err3 != nil {
			t.Fatal(err1, err2, err3)
		}
		if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }) {
			awaited += "pod."
		}
		if claim.Status.Phase != corev1.ClaimBound {
			awaited += "claim."
		}
		if service.Spec.ClusterIP == "" || service.Status.LoadBalancer.Ingress == nil {
			awaited += "service."
		}
		return awaited
	}
}

func TestHelmsPollPassesOnlyWhatIsReadyInEveryMember(t *testing.T) {
	const podRef, claimRef, serviceRef = "pods/default/app", "persistentvolumeclaims/default/data", "services/default/front"
	h := hubtest.Start(t, hubtest.Member{Name: "east"}, hubtest.Member{Name: "west"})
	east, west := h.Member("east"), h.Member("west")
	h.Fleet.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: app, ` + release + `}, spec: {containers: [{name: c, image: "app:1"}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, ` + release + `}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: front, ` + release + `}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
---
{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: shop}, spec: {placement: {clusterAffinity: {clusterNames: [east, west]}},
  resourceSelectors: [{apiVersion: v1, kind: Pod}, {apiVersion: v1, kind: PersistentVolumeClaim}, {apiVersion: v1, kind: Service}]}}`)
	for _, member := range []*hubtest.Server{east, west} {
		for _, ref := range []string{podRef, claimRef, serviceRef} {
			member.AwaitPresent(ref)
		}
		member.PatchStatus(podRef, `{phase: Running, conditions: [{type: Ready, status: "True"}]}`)
		member.PatchStatus(claimRef, "{phase: Bound, capacity: {storage: 1Gi}}")
	}
	helm3, legacy, kubectl := poller(t, h, "Helm/3.19.0"), poller(t, h, "Helm/4.2.0"), poller(t, h, "kubectl")
	await := func(want string) {
		t.Helper()
		h.Eventually("only Helm waits, for: "+want, func() bool { return kubectl() == "" && helm3() == want && legacy() == want })
	}

	east.PatchStatus(serviceRef, "{loadBalancer: {ingress: [{hostname: east.example}]}}")
	await("service.")
	west.PatchStatus(serviceRef, "{loadBalancer: {ingress: [{hostname: west.example}]}}")
	await("")

	h.StopControllers()
	h.Fleet.Patch(podRef, `spec: {containers: [{name: c, image: "app:2"}]}`)
	h.Fleet.Patch(claimRef, "metadata: {labels: {edited: 'yes'}}")
	h.Fleet.Patch(serviceRef, "spec: {selector: {app: new}}")
	if got := helm3(); got != "pod.claim.service." {
		t.Errorf("Right after the edits Helm waits for %q", got)
	}
	config := rest.CopyConfig(h.Fleet.Config)
	config.UserAgent = "Helm/3.19.0"
	toPatch, err := dynamic.NewForConfigOrDie(config).Resource(corev1.SchemeGroupVersion.WithResource("services")).Namespace("default").Get(t.Context(), "front", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if address, _, _ := unstructured.NestedString(toPatch.Object, "spec", "clusterIP"); address == "" {
		t.Error("Helm's other reads lack the cluster IP")
	}

	west.PatchStatus(podRef, `{conditions: [{type: Ready, status: "False"}]}`)
	h.StartControllers()
	h.Eventually("Helm waits for the pod alone", func() bool { return helm3() == "pod." })
	west.PatchStatus(podRef, `{conditions: [{type: Ready, status: "True"}]}`)
	await("")
	west.Want(podRef, "{.spec.containers[0].image}", "app:2")
	west.Want(claimRef, "{.metadata.labels.edited}", "yes")
}

func TestHelmsListsHaveTheViews(t *testing.T) {
	h := hubtest.Start(t)
	h.Fleet.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: app}]}}}}`)
	config := rest.CopyConfig(h.Fleet.Config)
	config.UserAgent = "Helm/4.2.0"
	replicaSets := dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "replicasets"})
	h.Eventually("the Deployment's revision is listed", func() bool {
		list, err := replicaSets.Namespace("default").List(t.Context(), metav1.ListOptions{})
		return err == nil && len(list.Items) == 1
	})
}
