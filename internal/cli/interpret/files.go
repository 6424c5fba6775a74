// Package interpret tries customizations on objects from files, with the code that the controllers run.
// It imports no client, and calls no webhook.
package interpret

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/skein-dev/skein/internal/cli/manifest"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter/custom"
	configvalidation "github.com/skein-dev/skein/internal/validation/config"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

var customizationKind = configv1alpha1.SchemeGroupVersion.WithKind("ResourceInterpreterCustomization")

// Load takes the customizations and CRDs from among objects. It refuses a customization that the server would.
func Load(objects []manifest.Object) (sources custom.Sources, err error) {
	for _, obj := range objects {
		switch kind := obj.GroupVersionKind(); {
		case kind.GroupKind() == template.CRDKind:
			err = sources.AddCRD(obj.Unstructured, true)
		case kind == customizationKind:
			var c configv1alpha1.ResourceInterpreterCustomization
			if err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.Object, &c, true); err == nil {
				err = configvalidation.ValidateCustomization(&c).ToAggregate()
			}
			sources.Customizations = append(sources.Customizations, &c)
		}
		if err != nil {
			return sources, fmt.Errorf("%s: %w", obj, err)
		}
	}
	if len(sources.Customizations) == 0 && len(sources.Definitions) == 0 {
		return sources, errors.New("the files have no ResourceInterpreterCustomization and no CRD")
	}
	return sources, nil
}

// Check writes a line for each script, and returns an error if any fails to define its function.
func Check(ctx context.Context, sources custom.Sources, out io.Writer) error {
	failed := 0
	for _, c := range sources.Customizations {
		for _, rule := range c.Spec.Customizations.Rules() {
			if rule.Script == nil {
				continue
			}
			verdict := "ok"
			if err := custom.Check(ctx, rule); err != nil {
				verdict, failed = err.Error(), failed+1
			}
			fmt.Fprintf(out, "%s %s: %s\n", c.Name, rule.Field, verdict)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of the scripts failed the check", failed)
	}
	return nil
}

// ReadItems reads what members report, as a list or as a document for each.
func ReadItems(path string) (items []workv1alpha2.AggregatedStatusItem, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	documents := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))), len(text))
	for {
		var document json.RawMessage
		var more []workv1alpha2.AggregatedStatusItem
		switch err = documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return items, nil
		case err != nil || len(document) == 0:
		case document[0] == '{':
			more = make([]workv1alpha2.AggregatedStatusItem, 1)
			err = json.Unmarshal(document, &more[0])
		default:
			err = json.Unmarshal(document, &more)
		}
		if err != nil {
			return nil, fmt.Errorf("%s must contain items of a binding's status.aggregatedStatus: %w", path, err)
		}
		items = append(items, more...)
	}
}
