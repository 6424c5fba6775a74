package jsoncodec

import (
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Dynamic returns a dynamic client that sends its requests through client.
func Dynamic(config *rest.Config, client *http.Client) (dynamic.Interface, error) {
	config = dynamic.ConfigFor(config)
	standard := jsonOf(config.NegotiatedSerializer)
	config.GroupVersion = nil
	config.NegotiatedSerializer = negotiated{config.NegotiatedSerializer, untyped{standard.Serializer}}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(config, client)
	return dynamic.New(restClient), err
}

// Group returns what a generated client of one group and version is made from.
func Group(config *rest.Config, scheme *runtime.Scheme, version schema.GroupVersion) (rest.Interface, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &version
	config.NegotiatedSerializer = negotiated{serializer.NewCodecFactory(scheme).WithoutConversion(), Typed(scheme)}
	return rest.RESTClientFor(config)
}

// negotiated offers only JSON, with another serializer of objects.
type negotiated struct {
	runtime.NegotiatedSerializer
	objects runtime.Serializer
}

func (n negotiated) SupportedMediaTypes() []runtime.SerializerInfo {
	info := jsonOf(n.NegotiatedSerializer)
	stream := *info.StreamSerializer
	stream.Serializer = envelope{stream.Serializer}
	info.Serializer, info.StreamSerializer = n.objects, &stream
	return []runtime.SerializerInfo{info}
}

func jsonOf(s runtime.NegotiatedSerializer) runtime.SerializerInfo {
	info, _ := runtime.SerializerInfoForMediaType(s.SupportedMediaTypes(), runtime.ContentTypeJSON)
	return info
}
