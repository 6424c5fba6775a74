package proxy

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

// FuzzMemberPaths checks that a proxied request stays within the member that the caller was authorized for.
func FuzzMemberPaths(f *testing.F) {
	for _, seed := range []string{"east/proxy", "east/proxy/api/v1/pods?watch=1", "east/proxy/../../west/proxy/", "east/proxy/%2e%2e%2f", "east/proxy//a/./b", "east%2fproxy/x", "../proxy/a"} {
		f.Add(seed)
	}
	resolver := request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}
	f.Fuzz(func(t *testing.T, rest string) {
		target, err := url.ParseRequestURI("/apis/cluster.karmada.io/v1alpha1/clusters/" + rest)
		if err != nil {
			t.Skip()
		}
		info, err := resolver.NewRequestInfo(&http.Request{Method: http.MethodGet, URL: target})
		if err != nil || !isProxied(info) {
			t.Skip()
		}
		inMember, err := memberPath(info.Path, info.Name)
		if err != nil {
			return
		}
		if !strings.HasPrefix(path.Clean("/gateway/east"+inMember)+"/", "/gateway/east/") {
			t.Errorf("%s leaves the member, as %s", target, inMember)
		}
		if whole := hubconfig.ProxyPath(info.Name) + inMember; whole != target.Path && whole != target.Path+"/" {
			t.Errorf("%s is forwarded as %s", target, inMember)
		}
	})
}
