package fleetendpoint

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensionsserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresourcedefinition"
	"k8s.io/apimachinery/pkg/api/apitesting/roundtrip"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/registry/generic"
	apistorage "k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/apiserver/authz"
	"github.com/skein-dev/skein/pkg/registry"
)

// A resourceStorage is the storage of one resource, as the server opens it.
type resourceStorage struct {
	apistorage.Interface
	codec     runtime.Codec
	key       func(runtime.Object) (string, error)
	newObject func() runtime.Object
}

// recorder is a Store that notes each resource that is opened.
type recorder struct {
	t        *testing.T
	store    Store
	codec    runtime.Codec
	storages map[string]*resourceStorage
}

func (r recorder) Options(codec runtime.Codec) generic.RESTOptionsGetter {
	r.codec = codec
	return r
}

func (r recorder) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := r.store.Options(r.codec).GetRESTOptions(resource, example)
	options.CountMetricPollPeriod = 0
	options.Decorator = func(
		config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, _ apistorage.AttrFunc, _ apistorage.IndexerFuncs, _ *cache.Indexers,
	) (apistorage.Interface, factory.DestroyFunc, error) {
		store, destroy, err := generic.NewRawStorage(config, newObject, newList, prefix)
		r.t.Cleanup(destroy)
		r.storages[resource.String()] = &resourceStorage{store, config.Codec, key, newObject}
		return store, destroy, err
	}
	return options, err
}

var (
	ownScheme = registry.NewScheme()
	schemes   = []*runtime.Scheme{ownScheme, legacyscheme.Scheme, extensionsserver.Scheme, aggregatorscheme.Scheme}
)

// openEveryResource returns the storages by resource. Those named large- are for an object that is compressed.
func openEveryResource(t *testing.T, store Store, host kubernetes.Interface) map[string]*resourceStorage {
	r := recorder{t: t, store: store, storages: map[string]*resourceStorage{}}
	_, err := registry.APIGroups(ownScheme, r.Options(nil))
	must(t, err)
	config := Config{Store: r, Host: host, Authorizer: authorizerfactory.NewAlwaysAllowAuthorizer()}
	groups, err := config.builtinGroups(host)
	must(t, err)
	_, err = config.keepHistories(groups)
	must(t, err)
	_, err = customresourcedefinition.NewREST(extensionsserver.Scheme, r.Options(protobufCodec(extensionsserver.Scheme, apiextensionsv1.SchemeGroupVersion)))
	must(t, err)

	custom, err := r.Options(unstructured.UnstructuredJSONScheme).GetRESTOptions(schema.GroupResource{Group: "example.com", Resource: "gadgets"}, nil)
	must(t, err)
	prefix := "/" + custom.ResourcePrefix
	_, _, err = custom.Decorator(custom.StorageConfig, prefix, func(obj runtime.Object) (string, error) { return apistorage.NamespaceKeyFunc(prefix+"/", obj) },
		func() runtime.Object { return &unstructured.Unstructured{} }, func() runtime.Object { return &unstructured.UnstructuredList{} }, nil, nil, nil)
	must(t, err)

	r.storages["large-configmaps"], r.storages["large-secrets"] = r.storages["configmaps"], r.storages["secrets"]
	return r.storages
}

func (s *resourceStorage) storedKind(t *testing.T, obj runtime.Object) schema.GroupVersionKind {
	t.Helper()
	encoded, err := runtime.Encode(s.codec, obj)
	must(t, err)
	var stored runtime.Unknown
	if envelope, isProtobuf := bytes.CutPrefix(encoded, []byte("k8s\x00")); isProtobuf {
		must(t, stored.Unmarshal(envelope))
	} else {
		must(t, json.Unmarshal(encoded, &stored.TypeMeta))
	}
	return stored.GroupVersionKind()
}

func schemeOf(kind schema.GroupVersionKind) *runtime.Scheme {
	for _, scheme := range schemes {
		if scheme.Recognizes(kind) {
			return scheme
		}
	}
	return nil
}

// asJSON returns obj in the version that it is stored in.
func (s *resourceStorage) asJSON(t *testing.T, obj runtime.Object) []byte {
	t.Helper()
	kind, obj := s.storedKind(t, obj), obj.DeepCopyObject()
	must(t, s.Versioner().PrepareObjectForStorage(obj))
	var err error
	if scheme := schemeOf(kind); scheme != nil {
		obj, err = scheme.ConvertToVersion(obj, kind.GroupVersion())
		must(t, err)
	}
	data, err := json.Marshal(obj)
	must(t, err)
	return data
}

// contents are those of the samples that have more than metadata. Kubernetes freezes the fields of its own kinds.
var contents = map[string]string{
	"configmaps":          "data: {a: <b>}",
	"secrets":             "data: {password: aHVudGVyMg==}",
	"large-configmaps":    "data: {a: " + strings.Repeat("ab", 33<<10) + "}",
	"large-secrets":       "data: {a: " + strings.Repeat("abcd", 22<<10) + "}",
	"deployments.apps":    "spec: {replicas: 3, selector: {matchLabels: {a: b}}, template: {spec: {containers: [{name: app, image: 'app:1'}]}}}",
	"deployments.history": "data: {uid: uid, generation: 1, past: [{number: 1, hash: '4444444444', ends: [7], template: {spec: {containers: [{name: app}]}}}]}",
	"gadgets.example.com": "apiVersion: example.com/v1, kind: Gadget, spec: {size: 3, parts: [a, {b: null}]}",
	"customresourcedefinitions.apiextensions.k8s.io": "spec: {group: example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, " +
		"versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}",
}

var fillers = map[reflect.Type]roundtrip.FillFunc{
	reflect.TypeFor[*metav1.TypeMeta]():   func(string, int, any) {},
	reflect.TypeFor[*metav1.ObjectMeta](): func(string, int, any) {},
	reflect.TypeFor[*metav1.Time]():       func(_ string, _ int, v any) { *v.(*metav1.Time) = metav1.Unix(1e9, 0) },
	reflect.TypeFor[*resource.Quantity](): func(_ string, _ int, v any) { *v.(*resource.Quantity) = resource.MustParse("1Gi") },
	reflect.TypeFor[*apiextensionsv1.JSON](): func(_ string, _ int, v any) {
		v.(*apiextensionsv1.JSON).Raw = []byte(`{"a":[1]}`)
	},
	reflect.TypeFor[*runtime.RawExtension](): func(_ string, _ int, v any) {
		v.(*runtime.RawExtension).Raw = []byte(`{"apiVersion":"v1","kind":"Secret"}`)
	},
}

// sample returns an object to freeze. One of Skein's own kinds has every field set.
func (s *resourceStorage) sample(t *testing.T, name string) runtime.Object {
	t.Helper()
	obj := s.newObject()
	kind := s.storedKind(t, obj)
	scheme := schemeOf(kind)
	var err error
	if authz.IsOwn(kind.Group) {
		obj, err = roundtrip.CompatibilityTestObject(scheme, kind, fillers)
	} else if scheme != nil {
		obj, err = scheme.New(kind)
	}
	must(t, err)
	must(t, yaml.Unmarshal([]byte("{metadata: {name: name, namespace: namespace, uid: uid, labels: {a: b}}, "+contents[name]+"}"), obj))
	if key, _ := s.key(obj); !strings.Contains(key, "/namespace/") {
		obj.(metav1.Object).SetNamespace("")
	}
	if scheme == nil {
		return obj
	}
	scheme.Default(obj)
	if scheme == ownScheme {
		return obj
	}
	inMemory := s.newObject()
	must(t, scheme.Convert(obj, inMemory, nil))
	return inMemory
}
