package fleetendpoint

import (
	"net/http"
	"net/http/httptest"
	"sync"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/apiserver/pkg/server/routes"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const openAPIV2Path = "/openapi/v2"

// serveOpenAPIV2 builds that document when it is first asked for. It is a fifth of an idle server's heap, and kubectl reads only v3.
// The controller that merges CRDs into it is given the document empty, and does not read it before a request does.
func serveOpenAPIV2(server *genericapiserver.GenericAPIServer, config *common.Config) {
	server.StaticOpenAPISpec = &spec.Swagger{}
	server.OpenAPIVersionedService = handler.NewOpenAPIService(server.StaticOpenAPISpec)
	merged := http.NewServeMux()
	server.OpenAPIVersionedService.RegisterOpenAPIVersionedService(openAPIV2Path, merged)

	build := sync.OnceFunc(func() {
		_, built := routes.OpenAPI{Config: config}.InstallV2(server.Handler.GoRestfulContainer, mux.NewPathRecorderMux("unused"))
		*server.StaticOpenAPISpec = *built
	})
	server.Handler.NonGoRestfulMux.HandleFunc(openAPIV2Path, func(w http.ResponseWriter, r *http.Request) {
		build()
		merged.ServeHTTP(w, r)
	})
}

// keepOpenAPIV3AsText returns what to call once PrepareRun has built the v3 documents. It has them encoded, and then
// empties them: the handler serves the text from then on, which is far smaller and contains no pointers.
func keepOpenAPIV3AsText(server *genericapiserver.GenericAPIServer, config *common.OpenAPIV3Config) (release func()) {
	var documents []*spec3.OpenAPI
	config.PostProcessSpec = func(document *spec3.OpenAPI) (*spec3.OpenAPI, error) {
		documents = append(documents, document)
		return document, nil
	}
	return func() {
		// The index names each document by the hash of its text.
		server.OpenAPIV3VersionedService.HandleDiscovery(httptest.NewRecorder(), &http.Request{Method: http.MethodGet})
		for _, document := range documents {
			*document = spec3.OpenAPI{}
		}
		config.Definitions = nil
	}
}
