package registry

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/storage/etcd3/testserver"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	generatedopenapi "github.com/skein-dev/skein/pkg/generated/openapi"
)

// caller makes every request.
const caller = "ann"

// server is the registry in a generic API server, on a real etcd.
type server struct {
	t       *testing.T
	handler http.Handler
	groups  []*genericapiserver.APIGroupInfo
	etcd    clientv3.KV
}

func newServer(t *testing.T) *server {
	t.Helper()
	etcd := testserver.RunEtcd(t, nil)
	storage := storagebackend.NewDefaultConfig("/skein", nil)
	storage.Transport.ServerList = etcd.Endpoints()

	scheme := NewScheme()
	groups, err := APIGroups(scheme, generic.RESTOptions{
		StorageConfig: &storagebackend.ConfigForResource{Config: *storage},
		Decorator:     generic.UndecoratedStorage,
	})
	if err != nil {
		t.Fatal(err)
	}
	config := genericapiserver.NewConfig(serializer.NewCodecFactory(scheme))
	config.ExternalAddress = "127.0.0.1:443"
	config.Authorization.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()
	config.LoopbackClientConfig = &rest.Config{}
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(generatedopenapi.GetOpenAPIDefinitions, openapi.NewDefinitionNamer(scheme))
	s, err := config.Complete(nil).New("test", genericapiserver.NewEmptyDelegate())
	if err != nil {
		t.Fatal(err)
	}
	if err := s.InstallAPIGroups(groups...); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Destroy)
	return &server{t: t, handler: s.Handler, groups: groups, etcd: etcd.KV}
}

type response struct {
	t *testing.T
	*httptest.ResponseRecorder
}

func (s *server) do(method, path string, header http.Header, body io.Reader) response {
	request := httptest.NewRequestWithContext(apirequest.WithUser(s.t.Context(), &user.DefaultInfo{Name: caller}), method, "/apis/"+path, body)
	request.Header = header
	recorder := httptest.NewRecorder()
	s.handler.ServeHTTP(recorder, request)
	return response{s.t, recorder}
}

// write sends the fields of a YAML mapping, given without its braces, as JSON.
func (s *server) write(method, path, contentType, fields string) response {
	s.t.Helper()
	body, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	if err != nil {
		s.t.Fatal(err)
	}
	return s.do(method, path, http.Header{"Content-Type": {contentType}}, strings.NewReader(string(body)))
}

func (s *server) get(path string) response { return s.do(http.MethodGet, path, http.Header{}, nil) }

func (s *server) table(path string) response {
	return s.do(http.MethodGet, path, http.Header{"Accept": {"application/json;as=Table;g=meta.k8s.io;v=v1"}}, nil)
}

func (s *server) create(path, fields string) response {
	return s.write(http.MethodPost, path, "application/json", fields)
}

func (s *server) patch(path, fields string) response {
	return s.write(http.MethodPatch, path, "application/merge-patch+json", fields)
}

func (s *server) apply(path, manager, fields string) response {
	return s.write(http.MethodPatch, path+"?fieldManager="+manager, "application/apply-patch+yaml", fields)
}

// shows requires success, and that a JSONPath template prints want.
func (r response) shows(template, want string) {
	r.t.Helper()
	var body any
	if err := json.Unmarshal(r.Body.Bytes(), &body); err != nil || r.Code >= http.StatusMultipleChoices {
		r.t.Fatalf("got %d: %s", r.Code, r.Body)
	}
	path := jsonpath.New("").AllowMissingKeys(true)
	if err := path.Parse(template); err != nil {
		r.t.Fatal(err)
	}
	var got strings.Builder
	if err := path.Execute(&got, body); err != nil {
		r.t.Fatal(err)
	}
	if got.String() != want {
		r.t.Errorf("%s is %q, want %q", template, got.String(), want)
	}
}

func (r response) succeeds() {
	r.t.Helper()
	r.shows("", "")
}

func (r response) fails(code int, text string) {
	r.t.Helper()
	if r.Code != code || !strings.Contains(r.Body.String(), text) {
		r.t.Errorf("got %d: %s\nwant %d with %q", r.Code, r.Body, code, text)
	}
}
