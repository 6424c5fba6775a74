package templatecache_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	"github.com/skein-dev/skein/internal/testing/hubtest/testclient"
)

var (
	settings = template.NewKey("v1", "ConfigMap", "default", "settings")
	gadget   = template.NewKey("example.com/v1", "Gadget", "default", "one")
	unserved = template.NewKey("unserved.example/v1", "Gadget", "default", "one")
)

type cache struct {
	*templatecache.Cache
	t           *testing.T
	fleet, host *fakehub.Server
}

// newCache returns a cache that has not asked its servers anything yet.
func newCache(t *testing.T, dedicatedHost bool) cache {
	t.Helper()
	return newCacheOf(t, features.Every(), dedicatedHost)
}

func newCacheOf(t *testing.T, hostKinds features.HostKinds, dedicatedHost bool) cache {
	t.Helper()
	t.Parallel()
	c := cache{t: t, fleet: fakehub.NewServer(t, "fleet"), host: fakehub.NewServer(t, "host")}
	var err error
	if c.Cache, err = templatecache.New(t.Context(), c.fleet.Config, c.host.Config, hostKinds, dedicatedHost); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c cache) run() { go c.Run(c.t.Context()) }

// get returns where a template is: fleet, host, absent or unknown.
func (c cache) get(key template.Key, onHost bool) string {
	c.t.Helper()
	switch found, err := c.Get(key, onHost); {
	case errors.Is(err, templatecache.ErrUnknown):
		return "unknown"
	case err != nil:
		return err.Error()
	case found == nil:
		return "absent"
	case found.OnHost:
		return "host"
	}
	return "fleet"
}

// await waits until both servers have listed a kind, and get returns want.
func (c cache) await(key template.Key, want string) {
	c.t.Helper()
	absent := key
	absent.Name = "absent"
	testclient.Eventually(c.t, key.String()+" is "+want, func() bool { return c.get(absent, true) == "absent" && c.get(key, true) == want })
}

// fetch returns what the server proves: template, object, absent or unknown.
func (c cache) fetch(key template.Key, onHost bool) string {
	switch obj, isTemplate, err := c.Fetch(c.t.Context(), key, onHost); {
	case err != nil:
		return "unknown"
	case isTemplate:
		return "template"
	case obj != nil:
		return "object"
	}
	return "absent"
}

func want(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %s, want %s", what, got, want)
	}
}

func TestAKindIsUnknownUntilItsFirstListWhichIsAnnounced(t *testing.T) {
	c := newCache(t, false)
	c.fleet.Apply(manifest.ConfigMap("settings", ""))
	var announced atomic.Bool
	c.OnKind(func(kind schema.GroupKind) {
		if kind == settings.GroupKind() && c.Known(kind) {
			announced.Store(true)
		}
	})
	want(t, "Get before discovery", c.get(settings, false), "unknown")
	want(t, "Fetch before discovery", c.fetch(settings, false), "unknown")

	answer := c.fleet.Delay("watch configmaps")
	c.run()
	c.fleet.AwaitRequests("watch configmaps", 1)
	want(t, "Get before the list", c.get(settings, false), "unknown")
	if c.Known(settings.GroupKind()) || !c.Listing() {
		t.Error("The kind is known, or is not being listed, before its list")
	}

	answer()
	testclient.Eventually(t, "the kind is announced", announced.Load)
	want(t, "Get after the list", c.get(settings, false), "fleet")
	if c.Listing() {
		t.Error("A kind is still being listed")
	}
}

func TestAKindWhoseGroupDoesNotAnswerIsUnknownAndOneThatIsNotServedIsAbsent(t *testing.T) {
	c := newCache(t, false)
	answer := c.fleet.Refuse("get /apis/example.com/v1", http.StatusServiceUnavailable)
	c.fleet.Apply(manifest.Object("example.com/v1", "Gadget", "one", ""))
	c.run()
	c.await(unserved, "absent")
	want(t, "Get", c.get(gadget, false), "unknown")
	want(t, "Fetch", c.fetch(gadget, false), "unknown")

	answer()
	c.fleet.Apply(manifest.GadgetCRD("example.com"))
	c.await(gadget, "fleet")
}

func TestAHostThatCannotBeListedHidesOnlyItsOwnTemplates(t *testing.T) {
	c := newCache(t, false)
	c.host.Refuse("watch configmaps", http.StatusForbidden)
	c.host.Refuse("list configmaps", http.StatusForbidden)
	c.run()
	testclient.Eventually(t, "the fleet has been listed", func() bool { return c.Known(settings.GroupKind()) })
	want(t, "A template that was last seen in the fleet", c.get(settings, false), "absent")
	want(t, "A template that was last seen on the host", c.get(settings, true), "unknown")
	want(t, "Fetch from the host", c.fetch(settings, true), "unknown")

	c.fleet.Apply(manifest.ConfigMap("settings", ""))
	testclient.Eventually(t, "the fleet's template is found", func() bool { return c.get(settings, true) == "fleet" })
}

func TestTheFleetsTemplateHidesTheHostsOfTheSameName(t *testing.T) {
	c := newCache(t, false)
	c.host.Apply(manifest.ConfigMap("settings, "+manifest.OnHost, ""))
	c.run()
	c.await(settings, "host")
	c.fleet.Apply(manifest.ConfigMap("settings", ""))
	c.await(settings, "fleet")
	if listed := c.List(settings.GroupKind(), ""); len(listed) != 1 || listed[0].OnHost {
		t.Errorf("Want only the fleet's, got %v", listed)
	}
	c.fleet.Delete("configmaps/settings")
	c.await(settings, "host")
}

func TestAHostObjectIsATemplateByItsLabelOrOnADedicatedHost(t *testing.T) {
	for dedicated, names := range map[bool]string{false: "labelled system-labelled", true: "labelled plain system-labelled"} {
		t.Run(fmt.Sprint("dedicated=", dedicated), func(t *testing.T) {
			c := newCache(t, dedicated)
			c.host.Apply(manifest.ConfigMap("plain", "") + manifest.ConfigMap("labelled, "+manifest.OnHost, "") +
				manifest.ConfigMap("system, namespace: kube-system", "") + manifest.ConfigMap("system-labelled, namespace: kube-system, "+manifest.OnHost, "") +
				manifest.ConfigMap("skeins, namespace: skein-system, "+manifest.OnHost, "") + manifest.Namespace("shop, "+manifest.OnHost))
			c.run()
			c.await(settings, "absent")
			var got []string
			for _, found := range c.List(settings.GroupKind(), "") {
				got = append(got, found.GetName())
				if c.TakesStatus(found) != dedicated {
					t.Errorf("TakesStatus of %s is %t", found.GetName(), !dedicated)
				}
			}
			slices.Sort(got)
			want(t, "The templates", strings.Join(got, " "), names)
			c.await(template.NewKey("v1", "Namespace", "", "shop"), "absent")
		})
	}
}

func TestFetchAsksTheServerWhateverTheCacheSays(t *testing.T) {
	c := newCache(t, false)
	c.run()
	c.await(settings, "absent")
	resume := c.fleet.Delay("watch configmaps")
	c.fleet.Apply(manifest.ConfigMap("settings", ""))
	want(t, "Get of a new template", c.get(settings, false), "absent")
	want(t, "Fetch of a new template", c.fetch(settings, false), "template")

	resume()
	c.await(settings, "fleet")
	c.fleet.Delay("watch configmaps")
	c.fleet.Delete("configmaps/settings")
	want(t, "Get of a deleted template", c.get(settings, false), "fleet")
	want(t, "Fetch of a deleted template", c.fetch(settings, false), "absent")
}

func TestFetchTellsAHostObjectThatLostItsLabelFromOneThatWasDeleted(t *testing.T) {
	c := newCache(t, false)
	c.host.Apply(manifest.ConfigMap("settings, "+manifest.OnHost, "") + manifest.ConfigMap("other", ""))
	c.run()
	c.await(settings, "host")
	want(t, "With the label", c.fetch(settings, true), "template")
	c.host.Patch("configmaps/settings", "metadata: {labels: null}")
	c.await(settings, "absent")
	want(t, "Without the label", c.fetch(settings, true), "object")
	c.host.Delete("configmaps/settings")
	want(t, "Deleted", c.fetch(settings, true), "absent")
	// The right to get every resource would include running commands in pods.
	c.host.WantRequests("get configmaps", 0)
}

func TestAFailedFetchProvesNothing(t *testing.T) {
	c := newCache(t, false)
	c.fleet.Apply(manifest.GadgetCRD("example.com"))
	c.run()
	c.await(gadget, "absent")
	want(t, "The object is not found", c.fetch(gadget, false), "absent")
	for _, code := range []int{http.StatusForbidden, http.StatusInternalServerError, http.StatusNotFound} {
		end := c.fleet.Refuse("get gadgets", code)
		want(t, "The route answers "+http.StatusText(code), c.fetch(gadget, false), "unknown")
		end()
	}
}

func TestAKindThatIsNotServedIsProvedAbsentOnlyOnceItsCRDHasGone(t *testing.T) {
	c := newCache(t, false)
	c.fleet.Apply(manifest.GadgetCRD("unserved.example") + manifest.GadgetCRD("other.example"))
	c.run()
	c.await(unserved, "absent")
	want(t, "With the CRD", c.fetch(unserved, false), "unknown")
	c.fleet.Delete("customresourcedefinitions/gadgets.unserved.example")
	want(t, "Without the CRD", c.fetch(unserved, false), "absent")
	c.fleet.Refuse("list customresourcedefinitions", http.StatusForbidden)
	want(t, "Without a list of CRDs", c.fetch(unserved, false), "unknown")
}

func TestAWriteIsSeenAtOnceAndAStaleOneConflicts(t *testing.T) {
	c := newCache(t, false)
	c.fleet.Apply(manifest.Object("example.com/v1", "Gadget", "one", "spec: {size: 1}"))
	edits := make(chan bool, 10)
	c.OnChange(func(change informer.Change[*unstructured.Unstructured]) { edits <- templatecache.Edited(change) })
	c.run()
	c.await(gadget, "fleet")
	latest := func() *template.Template {
		found, _ := c.Get(gadget, false)
		return found
	}
	resize := func(found *template.Template) error {
		edited := found.DeepCopy()
		edited.Object["spec"] = map[string]any{"size": int64(2)}
		return c.Edit(t.Context(), gadget, found.Unstructured, edited)
	}

	stale := latest()
	if err := c.UpdateStatus(t.Context(), stale, map[string]any{"ready": true}); err != nil {
		t.Fatal(err)
	}
	if err := resize(stale); !apierrors.IsConflict(err) {
		t.Errorf("A stale edit: got %v, want a conflict", err)
	}
	if err := c.UpdateStatus(t.Context(), stale, map[string]any{}); !apierrors.IsConflict(err) {
		t.Errorf("A stale status: got %v, want a conflict", err)
	}
	if err := resize(latest()); err != nil {
		t.Fatal(err)
	}
	want(t, "The template", fmt.Sprint(latest().Object["spec"], latest().Object["status"]), "map[size:2] map[ready:true]")
	want(t, "Edited, of the status and of the spec", fmt.Sprint(<-edits, <-edits), "false true")
}

func TestEditNeverWritesAHostObject(t *testing.T) {
	c := newCache(t, false)
	c.host.Apply(manifest.ConfigMap("settings, "+manifest.OnHost, ""))
	c.run()
	c.await(settings, "host")
	found, _ := c.Get(settings, true)
	edited := found.DeepCopy()
	edited.SetAnnotations(map[string]string{"edited": "yes"})
	if err := c.Edit(t.Context(), settings, found.Unstructured, edited); !apierrors.IsNotFound(err) {
		t.Errorf("Got %v, want NotFound", err)
	}
	c.host.WantRequests("patch", 0)
}

func TestAHostKindThatIsOffIsNeverAskedForAndNeverProvenAbsent(t *testing.T) {
	c := newCacheOf(t, features.HostKinds{"gadgets.example.com"}, false)
	c.host.Apply(manifest.ConfigMap("settings, "+manifest.OnHost, "") + manifest.Object("example.com/v1", "Gadget", "one, "+manifest.OnHost, ""))
	c.run()
	c.await(gadget, "host")
	testclient.Eventually(t, "the fleet's kind is listed", func() bool { return c.get(settings, false) == "absent" })
	want(t, "Get of what was a host object", c.get(settings, true), "unknown")
	want(t, "Fetch", c.fetch(settings, true), "unknown")
	c.host.WantRequests("watch configmaps", 0)
	c.host.WantRequests("list configmaps", 0)
}
