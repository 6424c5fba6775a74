// Package jsoncodec reads Kubernetes' JSON with fewer passes. The standard decoders scan a watch event up to eleven
// times, to learn the kind of the envelope and of the object before reading each, and that was a third of the
// controller's CPU. The bytes and the objects are the same. It opens no connection of its own.
package jsoncodec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/runtime/serializer/json"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Typed returns a serializer of the kinds in scheme, for JSON that an API server wrote.
func Typed(scheme *runtime.Scheme) runtime.Serializer {
	return kjson.NewSerializerWithOptions(header{}, scheme, scheme, kjson.SerializerOptions{})
}

// header reads a document only as far as its apiVersion and kind, which come first.
type header struct{}

func (header) Interpret(data []byte) (*schema.GroupVersionKind, error) {
	var meta metav1.TypeMeta
	fields := json.NewDecoder(bytes.NewReader(data))
	_, err := fields.Token()
	for err == nil && (meta.APIVersion == "" || meta.Kind == "") && fields.More() {
		var name json.Token
		name, err = fields.Token()
		switch name {
		case "apiVersion":
			err = fields.Decode(&meta.APIVersion)
		case "kind":
			err = fields.Decode(&meta.Kind)
		default:
			err = errors.Join(err, fields.Decode(new(json.RawMessage)))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading apiVersion and kind: %w", err)
	}
	return new(meta.GroupVersionKind()), nil
}

// untyped decodes any object as Unstructured, and leaves lists and the server's Status to the serializer within.
type untyped struct{ runtime.Serializer }

func (s untyped) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj, single := into.(*unstructured.Unstructured)
	if into == nil {
		obj, single = &unstructured.Unstructured{}, true
	}
	if !single {
		return s.Serializer.Decode(data, defaults, into)
	}
	obj.Object = nil
	if utiljson.Unmarshal(data, &obj.Object) != nil || obj.GetKind() == "" {
		return nil, nil, errors.New("the server's answer is not a Kubernetes object") // the decoder's error may quote a Secret
	}
	if into == nil && obj.GetAPIVersion() == "v1" && obj.GetKind() == "Status" {
		return s.Serializer.Decode(data, defaults, nil)
	}
	return obj, new(obj.GroupVersionKind()), nil
}

// envelope decodes a watch event without scanning the object in it, which is decoded next.
type envelope struct{ runtime.Serializer }

func (s envelope) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	rest, opens := bytes.CutPrefix(data, []byte(`{"type":"`))
	kind, rest, typed := bytes.Cut(rest, []byte(`","object":`))
	object, closes := bytes.CutSuffix(rest, []byte(`}`))
	event, isEvent := into.(*metav1.WatchEvent)
	if !isEvent || !opens || !typed || !closes { // not the exact layout that Kubernetes writes
		return s.Serializer.Decode(data, defaults, into)
	}
	event.Type, event.Object.Raw = string(kind), object
	return event, new(metav1.Unversioned.WithKind(metav1.WatchEventKind)), nil
}
