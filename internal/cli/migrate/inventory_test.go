package migrate

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// pagedKarmada serves Karmada's groups with nothing in them, and two ConfigMaps in two pages. One path may be broken.
func pagedKarmada(t *testing.T, broken string) *rest.Config {
	t.Helper()
	resources := func(gv schema.GroupVersion, kind string) string {
		return fmt.Sprintf(`{"groupVersion": %q, "resources": [{"name": "%ss", "kind": %q, "verbs": ["list", "watch", "delete"]}]}`, gv, strings.ToLower(kind), kind)
	}
	page := `{"apiVersion": "v1", "kind": "ConfigMapList", "metadata": {"continue": %q}, "items": [{"metadata": {"name": %q}}]}`
	answers := map[string]string{
		"/api": `{"versions": ["v1"]}`, "/api/v1": resources(schema.GroupVersion{Version: "v1"}, "ConfigMap"),
		"/api/v1/configmaps": fmt.Sprintf(page, "-next", "first"), "/api/v1/configmaps-next": fmt.Sprintf(page, "", "second"),
	}
	var groups []string
	for _, kind := range []schema.GroupVersionKind{clusterKind, policyKind, bindingKind, workKind} {
		gv := kind.GroupVersion()
		groups = append(groups, fmt.Sprintf(`{"name": %q, "versions": [{"groupVersion": %q, "version": %q}]}`, gv.Group, gv, gv.Version))
		answers["/apis/"+gv.String()] = resources(gv, kind.Kind)
		answers["/apis/"+gv.String()+"/"+strings.ToLower(kind.Kind)+"s"] = `{"apiVersion": "v1", "kind": "List", "items": []}`
	}
	answers["/apis"] = `{"groups": [` + strings.Join(groups, ",") + `]}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("the source was sent a %s", r.Method)
		}
		path := r.URL.Path + r.URL.Query().Get("continue")
		w.Header().Set("Content-Type", "application/json")
		if path == broken {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			fmt.Fprint(w, answers[path])
		}
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestTheSourceIsReadWholeOrNotAtAll(t *testing.T) {
	for broken, want := range map[string]string{
		"":                                  "[ConfigMap//first ConfigMap//second]",
		"/api/v1/configmaps-next":           "listing configmaps",
		"/apis/cluster.karmada.io/v1alpha1": "some APIs do not answer",
	} {
		m := &Migration{}
		got := fmt.Sprint(m.readKarmada(t.Context(), pagedKarmada(t, broken)))
		if m.source != nil {
			got = fmt.Sprint(m.source.keys())
		}
		if !strings.Contains(got, want) {
			t.Errorf("with %q broken: want %q in %q", broken, want, got)
		}
	}
}

func TestNoWriteCanReachTheSource(t *testing.T) {
	source, err := connectToKarmada(t.Context(), pagedKarmada(t, ""))
	if err != nil {
		t.Fatal(err)
	}
	err = source.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Delete(t.Context(), "first", metav1.DeleteOptions{})
	if err == nil || !strings.Contains(err.Error(), "the source is only read") {
		t.Errorf("got %v", err)
	}
}
