package store

import (
	"path"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/versioning"
	"k8s.io/apiserver/pkg/registry/generic"

	"github.com/skein-dev/skein/internal/kube/jsoncodec"
)

// stored fixes how a resource is stored in etcd, whatever the server's defaults are:
// under GROUP/RESOURCE, as JSON, in one version. Changing any of these needs a migration.
type stored struct {
	getter  generic.RESTOptionsGetter
	scheme  *runtime.Scheme
	version schema.GroupVersion
	// afterDecode edit each object that is read.
	afterDecode []func(runtime.Object)
}

func (s stored) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := s.getter.GetRESTOptions(resource, example)
	if err != nil {
		return generic.RESTOptions{}, err
	}
	options.ResourcePrefix = path.Join(resource.Group, resource.Resource)
	options.StorageConfig = new(*options.StorageConfig)
	json := jsoncodec.Typed(s.scheme)
	options.StorageConfig.Codec = versioning.NewDefaultingCodecForScheme(s.scheme, json, json, s.version, runtime.InternalGroupVersioner)
	for _, edit := range s.afterDecode {
		options.StorageConfig.Codec = editing{options.StorageConfig.Codec, edit}
	}
	options.StorageConfig.EncodeVersioner = s.version
	return options, nil
}

type editing struct {
	runtime.Codec
	edit func(runtime.Object)
}

func (e editing) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj, kind, err := e.Codec.Decode(data, defaults, into)
	if err == nil {
		e.edit(obj)
	}
	return obj, kind, err
}
