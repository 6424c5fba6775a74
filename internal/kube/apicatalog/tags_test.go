package apicatalog

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

func TestDiscoveryIsUnchangedOnlyWhileTheServerConfirmsBothTags(t *testing.T) {
	type answers struct {
		api, apis string
		code      int
	}
	var now atomic.Pointer[answers]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := now.Load()
		tag := map[string]string{"/api": a.api, "/apis": a.apis}[r.URL.Path]
		w.Header().Set("ETag", tag)
		if a.code != 0 {
			w.WriteHeader(a.code)
		} else if tag != "" && r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
		}
	}))
	defer server.Close()
	client := discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient()

	var tags entityTags
	for _, step := range []struct {
		name string
		answers
		unchanged bool
	}{
		{"the first answer", answers{api: `"a"`, apis: `"b"`}, false},
		{"the same again", answers{api: `"a"`, apis: `"b"`}, true},
		{"a new group", answers{api: `"a"`, apis: `"c"`}, false},
		{"a new core resource", answers{api: `"d"`, apis: `"c"`}, false},
		{"the same after that", answers{api: `"d"`, apis: `"c"`}, true},
		{"a refusal", answers{api: `"d"`, apis: `"c"`, code: http.StatusUnauthorized}, false},
		{"no tags", answers{}, false},
		{"no tags again", answers{}, false},
	} {
		now.Store(&step.answers)
		if got := tags.unchanged(t.Context(), client); got != step.unchanged {
			t.Errorf("%s: unchanged is %t", step.name, got)
		}
	}
}
