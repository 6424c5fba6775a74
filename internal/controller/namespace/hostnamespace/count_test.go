package hostnamespace_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const quota = "resourcequotas/shop/skein-contents"

// count plays the host's quota controller. It reports 1 for the given resources, nothing for uncounted, and 0 for the rest.
func count(t *testing.T, h *fakehub.Hub, uncounted string, ones ...string) {
	t.Helper()
	h.Host.AwaitPresent(quota)
	var asked corev1.ResourceQuota
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(h.Host.Get(quota).Object, &asked); err != nil {
		t.Fatal(err)
	}
	used := corev1.ResourceList{}
	for name := range asked.Spec.Hard {
		used[name] = resource.MustParse("0")
	}
	for _, name := range append(ones, "resourcequotas") {
		used[corev1.ResourceName("count/"+name)] = resource.MustParse("1")
	}
	delete(used, corev1.ResourceName("count/"+uncounted))
	text, err := json.Marshal(used)
	if err != nil {
		t.Fatal(err)
	}
	h.Host.PatchStatus(quota, "{used: "+string(text)+"}")
}

func TestAHostNamespaceThatCannotBeListedIsDeletedIfTheHostCountsNothingInIt(t *testing.T) {
	h := startWith(t, nil, clocktesting.NewFakePassiveClock(time.Time{}))
	h.Host.Apply(manifest.Object("v1", "ServiceAccount", "default, namespace: shop", ""))
	h.Fleet.Delete(shop)
	count(t, h, "", "serviceaccounts")
	h.Host.AwaitGone(shop)
	awaitRelease(h)
	h.Host.WantRequests("list configmaps", 0)
}

func TestAHostNamespaceThatCannotBeListedIsKeptUnlessItIsKnownToBeEmpty(t *testing.T) {
	for name, c := range map[string]struct{ uncounted, one, why string }{
		"it has a Secret":                      {one: "secrets", why: "there are secrets in it"},
		"its one ConfigMap is not Kubernetes'": {one: "configmaps", why: "there are configmaps in it"},
		"a kind is never counted":              {uncounted: "gadgets.example.com", one: "resourcequotas", why: "the host's quota controller has not counted its gadgets.example.com"},
	} {
		t.Run(name, func(t *testing.T) {
			h := startWith(t, nil, clocktesting.NewFakePassiveClock(time.Now().Add(time.Hour)))
			h.Fleet.Delete(shop)
			count(t, h, c.uncounted, c.one)
			awaitRelease(h)
			h.Fleet.AwaitEvent("shop", "TwinKept: The host keeps its namespace shop, because "+c.why)
			h.Host.WantRequests("delete namespaces", 0)
			h.Host.WantAbsent(quota)
		})
	}
}

func TestAHostNamespaceThatCanBeNeitherListedNorCountedIsKeptAtOnce(t *testing.T) {
	h := startWith(t, features.Every(), clocktesting.NewFakePassiveClock(time.Time{}))
	h.Host.Refuse("list gadgets", http.StatusForbidden)
	h.Host.Refuse("create resourcequotas", http.StatusForbidden)
	h.Fleet.Delete(shop)
	awaitRelease(h)
	h.Fleet.AwaitEvent("shop", "TwinKept: The host keeps its namespace shop, because what is in it can be neither listed nor counted")
	h.Host.WantRequests("delete namespaces", 0)
}
