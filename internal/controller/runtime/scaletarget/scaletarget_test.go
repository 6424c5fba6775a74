package scaletarget_test

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skein-dev/skein/internal/controller/runtime/scaletarget"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

var web = template.NewKey("apps/v1", "Deployment", "default", "web")

func start(t *testing.T, inFleet, onHost string) *fakehub.Hub {
	t.Helper()
	t.Parallel()
	h := fakehub.New(t)
	h.Fleet.Apply(inFleet)
	h.Host.Apply(onHost)
	h.Run()
	return h
}

// find waits until the fleet and the host have been listed.
func find(t *testing.T, h *fakehub.Hub, key template.Key) (target *scaletarget.Target, err error) {
	t.Helper()
	h.Eventually("the kinds are known", func() bool {
		_, onHost := h.Cache.Templates.Get(key, true)
		target, err = scaletarget.Find(t.Context(), h.Cache, interpreter.NewRegistry(), key)
		return onHost == nil && !errors.Is(err, templatecache.ErrUnknown)
	})
	return target, err
}

func TestReplicasAreSetInTheTemplateOrElseThroughItsScaleSubresource(t *testing.T) {
	for _, c := range []struct {
		key                       template.Key
		object, ref, field, write string
	}{
		{web, manifest.Deployment("web", 2, ""), "deployments/web", manifest.Replicas, "patch deployments default/web"},
		{template.NewKey("example.com/v1", "Gadget", "default", "one"), manifest.Object("example.com/v1", "Gadget", "one", "spec: {size: 2}"),
			"gadgets/one", "{.spec.size}", "patch gadgets/scale default/one"},
	} {
		t.Run(c.key.Kind, func(t *testing.T) {
			h := start(t, c.object, "")
			target, err := find(t, h, c.key)
			if err != nil || target.Replicas != 2 || target.InMembers != "" {
				t.Fatalf("Got %+v and %v", target, err)
			}
			if err := errors.Join(target.Scale(t.Context(), 2), target.Scale(t.Context(), 5)); err != nil {
				t.Fatal(err)
			}
			h.Fleet.Want(c.ref, c.field, "5")
			h.Fleet.WantRequests(c.write, 1)
		})
	}
}

func TestWhatCannotBeScaledSaysWhy(t *testing.T) {
	h := start(t, manifest.Object("example.com/v1", "Widget", "one", ""), manifest.Deployment("hosts, "+manifest.OnHost, 1, ""))
	for key, why := range map[template.Key]string{
		web: "the fleet has no such template",
		template.NewKey("apps/v1", "Deployment", "default", "hosts"):  "it is a host object",
		template.NewKey("example.com/v1", "Widget", "default", "one"): "it has no scale subresource",
	} {
		if _, err := find(t, h, key); !errors.Is(err, scaletarget.ErrUnscalable) || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: got %v, want %q", key, err, why)
		}
	}
}

func TestAKindThatIsNotListedYetIsNotCalledUnscalable(t *testing.T) {
	h := start(t, manifest.Deployment("web", 1, ""), "")
	h.Fleet.Delay("watch deployments")
	if _, err := scaletarget.Find(t.Context(), h.Cache, interpreter.NewRegistry(), web); !errors.Is(err, templatecache.ErrUnknown) {
		t.Errorf("Got %v, want ErrUnknown", err)
	}
}

func TestATargetSaysWhenItsMembersDecideItsReplicas(t *testing.T) {
	plain := manifest.Deployment("web", 1, "") +
		manifest.Object("autoscaling/v2", "HorizontalPodAutoscaler", "own", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}")
	for _, c := range []struct{ name, objects, want string }{
		{"label", manifest.Deployment("web, labels: {resourcetemplate.karmada.io/retain-replicas: 'true'}", 1, ""), "the members keep their own replicas"},
		{"placed autoscaler", plain + manifest.Binding("autoscaling/v2", "HorizontalPodAutoscaler", "own", "clusters: [{name: east}]"), "the HorizontalPodAutoscaler own scales it in the members"},
		{"autoscaler without a place", plain + manifest.Binding("autoscaling/v2", "HorizontalPodAutoscaler", "own", ""), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			target, err := find(t, start(t, c.objects, ""), web)
			if err != nil {
				t.Fatal(err)
			}
			if why, _, _ := strings.Cut(target.InMembers, ";"); why != c.want {
				t.Errorf("Got %q, want %q", target.InMembers, c.want)
			}
		})
	}
}

func TestScalingDoesNotUndoAnEditMadeSinceTheTargetWasFound(t *testing.T) {
	h := start(t, manifest.Deployment("web", 1, ""), "")
	target, err := find(t, h, web)
	if err != nil {
		t.Fatal(err)
	}
	h.Fleet.Patch("deployments/web", "spec: {replicas: 0}")
	if err := target.Scale(t.Context(), 5); !apierrors.IsConflict(err) {
		t.Errorf("Got %v, want a conflict", err)
	}
	h.Fleet.Want("deployments/web", manifest.Replicas, "0")
}
