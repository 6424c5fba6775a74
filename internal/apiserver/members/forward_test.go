package members

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/skein-dev/skein/internal/kube/memberconfig"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// forward sends a request, as ann, to a member that is one path of a server.
func forward(t *testing.T, r *http.Request, serve http.HandlerFunc) *httptest.ResponseRecorder {
	t.Helper()
	server := httptest.NewTLSServer(serve)
	defer server.Close()
	address, err := memberconfig.ImpersonatorAddressOf(&clusterv1alpha1.Cluster{Spec: clusterv1alpha1.ClusterSpec{
		APIEndpoint: server.URL + "/gateway/", InsecureSkipTLSVerification: new(true), ImpersonatorSecretRef: &clusterv1alpha1.LocalSecretReference{},
	}}, &corev1.Secret{Data: map[string][]byte{"token": []byte("impersonator")}})
	if err != nil {
		t.Fatal(err)
	}
	connection, err := newConnection(t.Context(), "east", address.Config)
	if err != nil {
		t.Fatal(err)
	}
	ann := &user.DefaultInfo{Name: "ann", Groups: []string{"dev"}}
	answer := httptest.NewRecorder()
	connection.As(ann).Forward("/api/%2e%2e", "dryRun=All").ServeHTTP(answer, r)
	return answer
}

func TestNoHeaderOfTheCallersSaysWhoIsCalling(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	for name, value := range map[string]string{
		"Authorization": "Bearer mine", "Proxy-Authorization": "Basic mine", "Cookie": "mine", "X-Remote-User": "root",
		"Impersonate-User": "root", "Impersonate-Group": "system:masters", "Impersonate-Uid": "0", "Impersonate-Extra-Scopes": "all",
		"Connection": "Impersonate-User", "Sec-WebSocket-Protocol": "v5.channel.k8s.io, " + tokenProtocol + "bWluZQ",
		"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "kubectl",
	} {
		r.Header.Set(name, value)
	}
	var got *http.Request
	if answer := forward(t, r, func(_ http.ResponseWriter, r *http.Request) { got = r }); answer.Code != http.StatusOK {
		t.Fatal(answer.Body)
	}
	want := http.Header{
		"Authorization": {"Bearer impersonator"}, "Impersonate-User": {"ann"}, "Impersonate-Group": {"dev"},
		"Accept": {"application/json"}, "Accept-Encoding": {"identity"}, "User-Agent": {"kubectl"}, protocolHeader: {"v5.channel.k8s.io"},
	}
	if !reflect.DeepEqual(got.Header, want) {
		t.Errorf("the member got %v, want %v", got.Header, want)
	}
	if want := "/gateway/api/%252e%252e?dryRun=All"; got.RequestURI != want {
		t.Errorf("the member was asked for %s, want %s", got.RequestURI, want)
	}
}

func TestAMemberCannotRedirectTheCaller(t *testing.T) {
	answer := forward(t, httptest.NewRequest(http.MethodGet, "/", nil), http.RedirectHandler("/elsewhere", http.StatusFound).ServeHTTP)
	if answer.Code != http.StatusServiceUnavailable || answer.Header().Get("Location") != "" {
		t.Error("the redirect was passed on")
	}
}
