package helmwait_test

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/skein-dev/skein/internal/testing/hubtest"
)

const release = "annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: default}"

var (
	configMaps  = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	autoscalers = schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}
)

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {v: %s}}\n---\n", name, release, value)
}

func autoscaler(limit int) string {
	return fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, %s},
  spec: {maxReplicas: %d, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`+"\n---\n", release, limit)
}

// listsFirst makes an informer list and then watch, in place of one watch that begins with all objects.
type listsFirst struct{ *cache.ListWatch }

func (listsFirst) IsWatchListSemanticsUnSupported() bool { return true }

// follow starts an informer as a client of that name. It returns what kstatus says of an object in its cache, or "".
func follow(t *testing.T, h *hubtest.Hub, userAgent string, resource schema.GroupVersionResource, streams bool) func(name string) kstatus.Status {
	config := rest.CopyConfig(h.Fleet.Config)
	config.UserAgent = userAgent
	client := dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(h.Namespace)
	both := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, options)
		},
	}
	feed := cache.ListerWatcher(both)
	if !streams {
		feed = listsFirst{both}
	}
	informer := cache.NewSharedInformer(feed, &unstructured.Unstructured{}, 0)
	go informer.RunWithContext(t.Context())
	h.Eventually("the informer has its first list", informer.HasSynced)
	return func(name string) kstatus.Status {
		obj, exists, _ := informer.GetStore().GetByKey(h.Namespace + "/" + name)
		if !exists {
			return ""
		}
		result, err := kstatus.Compute(obj.(*unstructured.Unstructured))
		if err != nil {
			t.Fatal(err)
		}
		return result.Status
	}
}

func TestHelmSeesAnObjectAsCurrentOnlyOnceItsMembersHaveIt(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"})
	east := h.Member("east")
	h.Fleet.Apply(configMap("claimed", "a") + configMap("needed", "a") + configMap("unchanged", "a") + autoscaler(2) + `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {volumes: [{name: v, configMap: {name: needed}}], containers: [{name: c, image: app}]}}}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: shop}
spec:
  propagateDeps: true
  placement: {clusterAffinity: {clusterNames: [east]}}
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment}
  - {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler}
  - {apiVersion: v1, kind: ConfigMap, name: claimed}
  - {apiVersion: v1, kind: ConfigMap, name: unchanged}
  - {apiVersion: v1, kind: ConfigMap, name: new}`)
	for _, binding := range []string{"claimed-configmap", "needed-configmap", "unchanged-configmap", "web-horizontalpodautoscaler"} {
		h.Fleet.Await("resourcebindings/default/"+binding, "{.status.aggregatedStatus[*].applied}", "true")
	}

	h.StopControllers()
	h.Fleet.Apply(configMap("claimed", "b") + configMap("needed", "b") + configMap("new", "b") + configMap("unplaced", "b") + autoscaler(3))
	helms := []func(string) kstatus.Status{follow(t, h, "Helm/4.2.0", configMaps, true), follow(t, h, "Helm/4.2.0", configMaps, false)}
	inOtherVersion, kubectl := follow(t, h, "Helm/4.2.0", autoscalers, true), follow(t, h, "kubectl", configMaps, true)
	for name, want := range map[string]kstatus.Status{
		"claimed": kstatus.InProgressStatus, "needed": kstatus.InProgressStatus, "new": kstatus.InProgressStatus,
		"unchanged": kstatus.CurrentStatus, "unplaced": kstatus.CurrentStatus,
	} {
		for _, statusOf := range helms {
			if got := statusOf(name); got != want {
				t.Errorf("Helm sees %s as %s", name, got)
			}
		}
		if got := kubectl(name); got != kstatus.CurrentStatus {
			t.Errorf("Another client sees %s as %s", name, got)
		}
	}
	if got := inOtherVersion("web"); got != kstatus.InProgressStatus {
		t.Errorf("Helm sees the autoscaler as %s", got)
	}

	h.StartControllers()
	for _, statusOf := range helms {
		for _, name := range []string{"claimed", "needed", "new"} {
			h.Eventually(name+" is Current", func() bool { return statusOf(name) == kstatus.CurrentStatus })
			east.Want("configmaps/default/"+name, "{.data.v}", "b")
		}
	}
	h.Eventually("the autoscaler is Current", func() bool { return inOtherVersion("web") == kstatus.CurrentStatus })
	east.Want("horizontalpodautoscalers/default/web", "{.spec.maxReplicas}", "3")

	h.Fleet.Delete("configmaps/default/claimed")
	for _, statusOf := range helms {
		h.Eventually("the deletion is seen", func() bool { return statusOf("claimed") == "" })
	}
}
