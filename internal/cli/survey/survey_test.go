package survey

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/cli/overview"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

// forbidding refuses the requests for some resources, as RBAC would.
type forbidding struct {
	next      http.RoundTripper
	resources []string
}

func (f forbidding) RoundTrip(r *http.Request) (*http.Response, error) {
	if slices.ContainsFunc(f.resources, func(resource string) bool { return strings.HasSuffix(r.URL.Path, "/"+resource) }) {
		return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader("forbidden")), Request: r}, nil
	}
	return f.next.RoundTrip(r)
}

func troubles(o *overview.Overview) string {
	var lines []string
	for _, trouble := range o.Troubles {
		lines = append(lines, trouble.State+" "+trouble.Kind+" "+trouble.Name)
	}
	return strings.Join(lines, ", ")
}

func TestTemplatesThatRunNowhereAreFound(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"})
	open := func(namespaces []string, forbidden ...string) *Survey {
		config := rest.CopyConfig(h.Fleet.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return forbidding{next, forbidden} })
		s, err := Open(t.Context(), hubconfig.New(config), namespaces, "default")
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	read := func(s *Survey) *overview.Overview {
		o, err := s.Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return o
	}
	live, err := open(nil).Follow(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// comesTo waits for the live overview, and then expects the same of one that is read once.
	comesTo := func(want string) {
		t.Helper()
		h.Eventually("the troubles: "+want, func() bool {
			o, _ := live.Latest()
			return troubles(o) == want && len(o.Source.Unread) == 0
		})
		if o := read(open(nil)); troubles(o) != want || len(o.Source.Unread) > 0 {
			t.Fatalf("got %s without %q, want %s", troubles(o), o.Source.Unread, want)
		}
	}
	comesTo("")

	h.Fleet.Apply(manifest.ConfigMap("placed", "") + manifest.Policy("placed", "apiVersion: v1, kind: ConfigMap, name: placed", manifest.To("east")) +
		manifest.Object("v1", "Secret", "sh.helm.release.v1.shop.v1, labels: {owner: helm}", "") + manifest.Object("v1", "Secret", "keys", "") +
		manifest.ConfigMap("stuck, finalizers: [example.com/keep]", "") + manifest.GadgetCRD("example.com"))
	h.Fleet.Apply(manifest.Object("example.com/v1", "Gadget", "late", ""))
	h.Fleet.Delete("configmaps/stuck")
	const crd = "Unclaimed CustomResourceDefinition gadgets.example.com, "
	comesTo(crd + "Unclaimed Secret keys, Unclaimed Gadget late, Deleting ConfigMap stuck")

	o := read(open([]string{"default"}, "secrets", "roles"))
	if want := []string{"templates of Role, Secret: unclaimed ones are not shown"}; troubles(o) != "Unclaimed Gadget late, Deleting ConfigMap stuck" || !slices.Equal(o.Source.Unread, want) {
		t.Errorf("one namespace has %s without %q", troubles(o), o.Source.Unread)
	}
	if got := troubles(read(open(nil, "resourcebindings"))) + ", "; got != crd {
		t.Errorf("without the namespaces' bindings, got %s", got)
	}

	h.Fleet.Delete("customresourcedefinitions/gadgets.example.com")
	h.Fleet.Patch("configmaps/stuck", "metadata: {finalizers: []}")
	h.Fleet.Patch("secrets/keys", "metadata: {annotations: {fleet.skein.dev/unplaced: 'true'}}")
	comesTo("")
}
