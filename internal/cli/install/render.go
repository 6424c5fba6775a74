package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/skein-dev/skein/artifacts"
)

// Render returns what `helm template` would, in the order in which to apply it. It asks no cluster.
func Render(options Options) ([]*unstructured.Unstructured, error) {
	merged, err := options.merge()
	if err != nil {
		return nil, err
	}
	const manifests = "chart/templates/*.yaml"
	templates, err := template.New("").Funcs(template.FuncMap{"toJson": toJSON, "required": required}).
		ParseFS(artifacts.Chart, manifests, "chart/templates/*.tpl")
	if err != nil {
		return nil, err
	}
	files, err := fs.Glob(artifacts.Chart, manifests)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	for _, file := range files {
		text.WriteString("\n---\n")
		err := templates.ExecuteTemplate(&text, path.Base(file), struct{ Values values }{merged})
		if missing, ok := errors.AsType[missingError](err); ok {
			return nil, missing
		} else if err != nil {
			return nil, err
		}
	}
	infos, err := resource.NewLocalBuilder().Unstructured().Stream(&text, "the chart").Do().Infos()
	if err != nil {
		return nil, fmt.Errorf("the values do not make manifests: %w", err)
	}
	objects := make([]*unstructured.Unstructured, len(infos))
	for i, info := range infos {
		objects[i] = info.Object.(*unstructured.Unstructured)
	}
	return objects, nil
}

// A missingError is the chart's own message, without the place in the template.
type missingError string

func (e missingError) Error() string { return string(e) }

func required(message missingError, value any) (any, error) {
	if value == nil || value == "" {
		return nil, message
	}
	return value, nil
}

func toJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

// APIServiceNames returns the names of the chart's APIServices, which do not depend on the values.
func APIServiceNames() ([]string, error) {
	objects, err := Render(Options{Image: "any"})
	return apiServiceNames(objects), err
}

func apiServiceNames(objects []*unstructured.Unstructured) []string {
	var names []string
	for _, object := range objects {
		if object.GetKind() == "APIService" {
			names = append(names, object.GetName())
		}
	}
	return names
}
