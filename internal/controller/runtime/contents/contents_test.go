package contents_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"

	"github.com/skein-dev/skein/internal/controller/runtime/contents"
	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

// cluster returns a server with the given objects, and a function that lists what deleting its namespace default would lose.
func cluster(t *testing.T, objects string) (*fakehub.Server, func() (string, error)) {
	t.Helper()
	t.Parallel()
	s := fakehub.NewServer(t, "member")
	s.Apply(objects)
	return s, func() (string, error) {
		found, err := contents.InNamespace(t.Context(), metadata.NewForConfigOrDie(s.Config), discover(t, s), "default")
		return fmt.Sprint(found), err
	}
}

func discover(t *testing.T, s *fakehub.Server) *apicatalog.APIs {
	t.Helper()
	apis, err := apicatalog.Discover(t.Context(), discovery.NewDiscoveryClientForConfigOrDie(s.Config))
	if err != nil {
		t.Fatal(err)
	}
	return apis
}

func gadget(name string) string { return manifest.Object("example.com/v1", "Gadget", name, "") }

func ownedBy(apiVersion, kind string) string {
	return "ownerReferences: [{apiVersion: " + apiVersion + ", kind: " + kind + ", name: owner, uid: some}]"
}

func TestOnlyWhatStandsOnItsOwnCountsAsANamespacesContents(t *testing.T) {
	core := func(kind, name string) string { return manifest.Object("v1", kind, name, "") }
	for _, c := range []struct{ name, objects, want string }{
		{"built-in and custom kinds count", core("Secret", "key") + gadget("one"), "[Secret key Gadget one]"},
		{"another namespace's objects do not", core("Secret", "key, namespace: other") + manifest.Namespace("default"), "[]"},
		{"what every namespace has does not", core("ServiceAccount", "default") + core("ConfigMap", "kube-root-ca.crt"), "[]"},
		{"the same names count in another kind", core("ConfigMap", "default") + core("ServiceAccount", "kube-root-ca.crt"), "[ConfigMap default ServiceAccount kube-root-ca.crt]"},
		{"Events and Leases do not", core("Event", "e") + manifest.Object("coordination.k8s.io/v1", "Lease", "l", ""), "[]"},
		{"only Endpoints that were written by hand do",
			core("Endpoints", "a, annotations: {endpoints.kubernetes.io/last-change-trigger-time: now}") +
				core("Endpoints", "b, labels: {endpoints.kubernetes.io/managed-by: endpoint-controller}") + core("Endpoints", "c"), "[Endpoints c]"},
		{"an owner counts for its dependent", manifest.Deployment("owner", 1, "") + core("Pod", "p, "+ownedBy("apps/v1", "Deployment")), "[Deployment owner]"},
		{"a dependent of a cluster-scoped owner counts", core("Pod", "p, "+ownedBy("v1", "Node")), "[Pod p]"},
		{"a dependent of an unknown kind counts", core("Pod", "p, "+ownedBy("gone.example/v1", "Thing")), "[Pod p]"},
		{"a claim counts even with an owner", core("PersistentVolumeClaim", "data, "+ownedBy("apps/v1", "Deployment")), "[PersistentVolumeClaim data]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, list := cluster(t, c.objects)
			if got, err := list(); got != c.want || err != nil {
				t.Errorf("Got %s and %v, want %s", got, err, c.want)
			}
		})
	}
}

func TestAnObjectThatIsBeingDeletedIsNotCounted(t *testing.T) {
	s, list := cluster(t, gadget("going, finalizers: [example.com/slow]")+gadget("staying"))
	s.Delete("gadgets/going")
	if got, err := list(); got != "[Gadget staying]" || err != nil {
		t.Errorf("Got %s and %v", got, err)
	}
}

func TestANamespaceIsNeverTakenToBeEmptyWhileAPartOfItIsUnknown(t *testing.T) {
	for _, c := range []struct {
		request string
		code    int
		want    string
	}{
		{"get /apis/example.com/v1", http.StatusServiceUnavailable, "some APIs do not answer"},
		{"list gadgets", http.StatusForbidden, "listing gadgets.example.com"},
		{"list gadgets", http.StatusInternalServerError, "listing gadgets.example.com"},
	} {
		t.Run(http.StatusText(c.code), func(t *testing.T) {
			s, list := cluster(t, gadget("one"))
			s.Refuse(c.request, c.code)
			if got, err := list(); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("Got %s and %v, want the error %q", got, err, c.want)
			}
		})
	}
}

func TestNothingIsKnownOfANamespaceBeforeDiscovery(t *testing.T) {
	if found, err := contents.InNamespace(t.Context(), nil, nil, "default"); err == nil {
		t.Errorf("Got %v and no error", found)
	}
}

func TestAKindThatHasGoneSinceDiscoveryHasNoObjects(t *testing.T) {
	s, list := cluster(t, manifest.ConfigMap("settings", ""))
	s.Refuse("list gadgets", http.StatusNotFound)
	if got, err := list(); got != "[ConfigMap settings]" || err != nil {
		t.Errorf("Got %s and %v", got, err)
	}
}

func TestACRDsContentsAreItsResourcesInEveryNamespace(t *testing.T) {
	s, _ := cluster(t, gadget("one")+gadget("owned, namespace: other, "+ownedBy("apps/v1", "Deployment"))+
		gadget("going, finalizers: [example.com/slow]")+manifest.Object("example.com/v1", "Widget", "w", ""))
	s.Delete("gadgets/going")
	of := func(crd string) ([]contents.Object, error) {
		return contents.OfCRD(t.Context(), metadata.NewForConfigOrDie(s.Config), discover(t, s), crd)
	}
	if got, err := of("gadgets.example.com"); fmt.Sprint(got) != "[Gadget one Gadget owned]" || err != nil {
		t.Errorf("Got %v and %v", got, err)
	}
	if got, err := of("unserved.example.com"); err == nil {
		t.Errorf("A CRD that is not served was said to have %v", got)
	}
	s.Refuse("list gadgets", http.StatusForbidden)
	if got, err := of("gadgets.example.com"); err == nil {
		t.Errorf("A CRD that cannot be listed was said to have %v", got)
	}
}
