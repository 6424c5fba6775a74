package hubcache_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/testing/fixture"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

var web = template.NewKey("apps/v1", "Deployment", "default", "web")

func start(t *testing.T, objects string) *fakehub.Hub {
	t.Helper()
	t.Parallel()
	h := fakehub.New(t)
	h.Fleet.Apply(objects)
	h.Run()
	return h
}

func TestStartReturnsOnlyWhenEveryCacheIsFilled(t *testing.T) {
	t.Parallel()
	h := fakehub.New(t)
	h.Fleet.Apply(manifest.Cluster("east", ""))
	h.Fleet.Delay("watch works")
	ctx, cancel := context.WithCancel(t.Context())
	started := make(chan error)
	go func() { started <- h.Cache.Start(ctx) }()
	h.Eventually("the Clusters are listed", func() bool { return h.Cache.Cluster("east") != nil })
	cancel()
	if <-started == nil {
		t.Error("Start succeeded without the Works")
	}
}

func TestAPairOfKindsIsOneCollection(t *testing.T) {
	const selector = "apiVersion: v1, kind: ConfigMap"
	h := start(t, manifest.Policy("p", selector, "priority: 1")+manifest.Policy("p, namespace: other", selector, "")+manifest.ClusterPolicy("p", "{"+selector+"}", "priority: 2"))
	policies := h.Cache.Policies
	got := fmt.Sprint(policies.Get("default", "p").GetSpec().Priority, policies.Get("", "p").GetSpec().Priority, len(policies.In("default")), len(policies.In("")), len(policies.All()))
	if got != "1 2 1 1 3" {
		t.Errorf("The two priorities, and the numbers in default, in no namespace and in all, are %s", got)
	}
}

func TestAWriteReturnsOnceTheCacheShowsItAndAStaleOneConflicts(t *testing.T) {
	h := start(t, manifest.Cluster("east", ""))
	stale := h.Cache.Cluster("east").DeepCopy()
	for i := range 20 {
		cluster := h.Cache.Cluster("east").DeepCopy()
		cluster.Spec.Region = fmt.Sprint(i)
		if err := h.Cache.Clusters.Update(t.Context(), cluster); err != nil || h.Cache.Cluster("east").Spec.Region != cluster.Spec.Region {
			t.Fatalf("After write %d, which returned %v, the cache has %q", i, err, h.Cache.Cluster("east").Spec.Region)
		}
	}
	if err := h.Cache.Clusters.Update(t.Context(), stale); !apierrors.IsConflict(err) {
		t.Errorf("Got %v, want a conflict", err)
	}
}

func TestADeletionIsOfTheVeryObjectThatWasRead(t *testing.T) {
	h := start(t, manifest.Cluster("east", "")+manifest.Cluster("west", ""))
	clusters, east, west := h.Cache.Clusters, h.Cache.Cluster("east"), h.Cache.Cluster("west")
	h.Fleet.Delete("clusters/east")
	if err := clusters.Delete(t.Context(), east); err != nil {
		t.Errorf("Deleting what has gone: %v", err)
	}
	h.Fleet.Apply(manifest.Cluster("east", "") + manifest.Cluster("west", "region: edited"))
	if err := clusters.Delete(t.Context(), east); !apierrors.IsConflict(err) {
		t.Errorf("Deleting what was made anew: got %v, want a conflict", err)
	}
	if err := clusters.DeleteUnchanged(t.Context(), west); !apierrors.IsConflict(err) {
		t.Errorf("DeleteUnchanged of what was edited: got %v, want a conflict", err)
	}
	if err := clusters.Delete(t.Context(), west); err != nil {
		t.Errorf("Deleting what was edited: %v", err)
	}
	h.Fleet.Want("clusters/east", manifest.Name, "east")
	h.Fleet.WantAbsent("clusters/west")
}

func TestABindingIsFoundByItsResourceAndBelongsToOneTemplateOfThatName(t *testing.T) {
	h := start(t, manifest.Deployment("web", 1, ""))
	h.Fleet.Apply(manifest.Object("work.karmada.io/v1alpha2", "ResourceBinding", "any-name",
		"spec: {resource: {apiVersion: apps/v1, kind: Deployment, namespace: default, name: web, uid: '"+h.Fleet.Field("deployments/web", manifest.UID)+"'}}"))
	h.Eventually("they are bound", func() bool { b, _ := h.Cache.BoundTemplate(web); return b != nil && b.GetName() == "any-name" })

	h.Fleet.Delete("deployments/web")
	h.Fleet.Apply(manifest.Deployment("web", 2, ""))
	uid := h.Fleet.Get("deployments/web").GetUID()
	h.Eventually("the cache has the new template", func() bool { found, _, _ := h.Cache.Template(web); return found != nil && found.GetUID() == uid })
	if b, _ := h.Cache.BoundTemplate(web); b != nil || h.Cache.Binding(web) == nil {
		t.Error("Want the binding to be found, but not as that of the new template")
	}
}

func TestATemplateThatWasBoundOnTheHostIsUnknownWhileTheHostIsNotListed(t *testing.T) {
	h := start(t, manifest.Binding("apps/v1", "Deployment", "web, annotations: {fleet.skein.dev/on-host: 'true'}", ""))
	h.Host.Delay("watch deployments")
	h.Eventually("the fleet is listed", func() bool { return h.Cache.Templates.Known(web.GroupKind()) })
	if _, wasOnHost, err := h.Cache.Template(web); !wasOnHost || !errors.Is(err, templatecache.ErrUnknown) {
		t.Errorf("Got %t and %v, want true and ErrUnknown", wasOnHost, err)
	}
}

func TestConvergeWritesOnlyTheDifference(t *testing.T) {
	h := start(t, "")
	work := func(cluster, value string) *workv1alpha1.Work {
		return workmeta.AddManifest(workmeta.NewOwned(web, cluster, "part"), fixture.Parse[corev1.ConfigMap]("{apiVersion: v1, kind: ConfigMap, data: {v: "+value+"}}"))
	}
	converge := func(wanted ...*workv1alpha1.Work) {
		t.Helper()
		if err := h.Cache.Converge(t.Context(), h.Cache.OwnedWorks(web), wanted); err != nil {
			t.Fatal(err)
		}
	}
	converge(work("same", "a"), work("edited", "a"), work("dropped", "a"))
	converge(work("same", "a"), work("edited", "b"), work("added", "a"))
	h.Fleet.WantRequests("create works", 4)
	h.Fleet.WantRequests("update works karmada-es-edited", 1)
	h.Fleet.WantRequests("delete works karmada-es-dropped", 1)

	t.Log("A Work that is being deleted is neither changed nor deleted again.")
	h.Eventually("the cache shows the deletion", func() bool { return h.Cache.Works.In("karmada-es-dropped")[0].DeletionTimestamp != nil })
	converge(work("same", "a"), work("edited", "b"), work("added", "a"), work("dropped", "b"))
	converge(work("same", "a"), work("edited", "b"), work("added", "a"))
	h.Fleet.WantRequests("create works", 4)
	h.Fleet.WantRequests("update works", 1)
	h.Fleet.WantRequests("delete works", 1)
}

func TestAViewServesOnlyThePushMembersThatItOwns(t *testing.T) {
	h := start(t, manifest.Cluster("east", "")+manifest.Cluster("west", "")+strings.Replace(manifest.Cluster("pulling", ""), "Push", "Pull", 1))
	view := h.Cache.Owning(func(name string) bool { return name != "west" })
	for name, want := range map[string]string{"east": "true true", "west": "true false", "pulling": "false false", "absent": "false false"} {
		if got := fmt.Sprint(h.Cache.Serves(h.Cache.Cluster(name)), view.Serves(view.Cluster(name))); got != want {
			t.Errorf("Whether the hub and the view serve %s: got %s, want %s", name, got, want)
		}
	}
}

func TestManyDifferentEventsAboutOneObjectAreAllKept(t *testing.T) {
	h := start(t, manifest.Cluster("east", ""))
	const count = 40 // client-go by itself combines them after 10, and drops them after 25
	for i := range count {
		h.Cache.Events.Eventf(h.Cache.Cluster("east"), corev1.EventTypeWarning, "LeftBehind", "object %d", i)
	}
	h.Fleet.AwaitEvent("east", fmt.Sprint("LeftBehind: object ", count-1))
	if events := h.Fleet.Events("east"); strings.Count(events, "LeftBehind: object") != count {
		t.Errorf("Want %d Events:\n%s", count, events)
	}
}
