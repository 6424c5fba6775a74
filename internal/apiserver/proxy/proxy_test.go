package proxy

import (
	"testing"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

func TestAPathCannotClimbOutOfTheMember(t *testing.T) {
	for path, want := range map[string]string{
		"": "/", "/": "/", "/api/v1/": "/api/v1/", "/api/a..b": "/api/a..b",
		"/..": "", "/../../b/proxy/api": "", "/api/../../x": "",
	} {
		if got, err := memberPath(hubconfig.ProxyPath("a")+path, "a"); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v, want %q", path, got, err, want)
		}
	}
}
