package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"text/template"

	sprig "github.com/go-task/slim-sprig/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/skein-dev/skein/artifacts"
)

// Render returns what `helm template` would, in the order in which to apply it. It asks no cluster.
func Render(options Options) ([]*unstructured.Unstructured, error) {
	return renderWith(options, func(_, _, _, _ string) (map[string]any, error) { return map[string]any{}, nil })
}

// A lookup is Helm's function of that name. It returns an object, a list if the name is empty, or an empty map.
type lookup func(apiVersion, kind, namespace, name string) (map[string]any, error)

func renderWith(options Options, find lookup) ([]*unstructured.Unstructured, error) {
	merged, err := options.merge()
	if err != nil {
		return nil, err
	}
	const manifests = "chart/templates/*.yaml"
	templates, err := template.New("").Funcs(sprig.HermeticTxtFuncMap()).
		Funcs(template.FuncMap{"toJson": toJSON, "required": required, "fail": fail, "lookup": find}).
		ParseFS(artifacts.Chart, manifests, "chart/templates/*.tpl")
	if err != nil {
		return nil, err
	}
	files, err := fs.Glob(artifacts.Chart, manifests)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	top := map[string]any{"Values": merged}
	for _, file := range files {
		text.WriteString("\n---\n")
		err := templates.ExecuteTemplate(&text, path.Base(file), top)
		if refusal, ok := errors.AsType[chartError](err); ok {
			return nil, refusal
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

// A chartError is the chart's own message, without the place in the template.
type chartError string

func (e chartError) Error() string { return string(e) }

func required(message chartError, value any) (any, error) {
	if value == nil || value == "" {
		return nil, message
	}
	return value, nil
}

func fail(message string) (string, error) { return "", chartError(message) }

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
