// Package manifest reads Kubernetes objects from files, directories and standard input, as kubectl does.
// It asks no API server, so it also reads kinds that none serves yet.
// Its errors never quote a document, which may be a Secret.
package manifest

import (
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"
)

// Object is one manifest.
type Object struct {
	*unstructured.Unstructured
	// Source is the file that it came from, or STDIN.
	Source string
}

// String names the object in an error.
func (o Object) String() string { return fmt.Sprintf("%s: %s %s", o.Source, o.GetKind(), o.GetName()) }

// Read returns the objects in the order they are written, with the items of a List in its place.
func Read(files resource.FilenameOptions) ([]Object, error) {
	builder := resource.NewLocalBuilder().Unstructured().Schema(typed{}).Flatten().ContinueOnError()
	if err := addInput(builder, files); err != nil {
		return nil, err
	}
	infos, err := builder.Do().Infos()
	if err != nil {
		return nil, err
	}
	if len(infos) == 0 {
		return nil, errors.New("the input has no objects")
	}
	objects := make([]Object, len(infos))
	for i, info := range infos {
		objects[i] = Object{Unstructured: info.Object.(*unstructured.Unstructured), Source: info.Source}
		if err := checkMetadata(objects[i]); err != nil {
			return nil, fmt.Errorf("%s: a %s: %w", info.Source, objects[i].GetKind(), err)
		}
	}
	return objects, nil
}

// checkMetadata refuses what Unstructured would read as absent, such as a label that is a number.
func checkMetadata(o Object) error {
	text, err := json.Marshal(o.Object["metadata"])
	if err != nil {
		return err
	}
	var metadata metav1.ObjectMeta
	if err := json.Unmarshal(text, &metadata); err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	if metadata.Name == "" {
		return errors.New("metadata.name is required")
	}
	return nil
}

// typed rejects a document that is not a Kubernetes object before the decoder sees it. The decoder's error would quote the
// document.
type typed struct{}

func (v typed) ValidateBytes(document []byte) error {
	var t metav1.TypeMeta
	if json.Unmarshal(document, &t) != nil || t.APIVersion == "" || t.Kind == "" {
		return errors.New("every document must be an object with an apiVersion and a kind")
	}
	if t.Kind != "List" {
		return nil
	}
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal(document, &list); err != nil {
		return err
	}
	for i, item := range list.Items {
		if err := v.ValidateBytes(item); err != nil {
			return fmt.Errorf("items[%d]: %w", i, err)
		}
	}
	return nil
}
