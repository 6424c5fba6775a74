package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/artifacts"
	"github.com/skein-dev/skein/internal/kube/version"
)

// Options say what to install.
type Options struct {
	// Values override the chart's defaults, in YAML or JSON. If they are nil, an upgrade keeps the installed values.
	Values []byte
	// Image, if set, replaces the one in the values. Where neither names one, a release installs its own.
	Image string
	// Set replaces single values after that. Each is PATH=YAML, such as pull.enabled=true.
	Set []string

	// recorded is true if Values are the complete values of the last installation. A key that is missing from one of their
	// sections, such as a memory limit, was removed on purpose, so only new sections get their defaults.
	recorded bool
}

// values are the chart's complete values, in the shape that its templates read. values.schema.json is their type.
type values map[string]any

// merge lays the options over the chart's defaults as Helm does: maps are merged, lists replaced, and null removes.
func (o Options) merge() (values, error) {
	defaults, err := artifacts.Chart.ReadFile("chart/values.yaml")
	if err != nil {
		return nil, err
	}
	if defaults, err = yaml.YAMLToJSON(defaults); err != nil {
		return nil, err
	}
	given := values{}
	if err := yaml.UnmarshalStrict(o.Values, &given); err != nil {
		return nil, fmt.Errorf("the values must be a YAML map, as in the chart's values.yaml: %w", err)
	}
	if given == nil { // an empty document
		given = values{}
	}
	image, _ := given["image"].(string)
	switch {
	case o.Image != "":
		given["image"] = o.Image
	case o.recorded || given["image"] == nil || given["image"] == "":
		given["image"] = version.ImageAfter(image)
	}
	if o.recorded {
		var merged values
		if err := json.Unmarshal(defaults, &merged); err != nil {
			return nil, err
		}
		maps.Copy(merged, given)
		text, err := json.Marshal(merged)
		if err != nil {
			return nil, err
		}
		if merged, err = o.finish(text); err != nil {
			return nil, err
		}
		return merged, o.checkKeptImage(merged)
	}
	patch, err := json.Marshal(given)
	if err != nil {
		return nil, err
	}
	text, err := jsonpatch.MergePatch(defaults, patch)
	if err != nil {
		return nil, err
	}
	return o.finish(text)
}

// checkKeptImage refuses to put a release's chart around an installed image that may hold another version, unless the user names it.
func (o Options) checkKeptImage(merged values) error {
	image, _ := merged["image"].(string)
	if o.Image != "" || version.Matches(image) || slices.ContainsFunc(o.Set, func(s string) bool { return strings.HasPrefix(s, "image=") }) {
		return nil
	}
	return fmt.Errorf("the installed image is %s, and this skein belongs to %s: name the image to run with --image, or use the installed version's skein", image, version.Image)
}

// finish applies Set to values in JSON, and validates the result.
func (o Options) finish(text []byte) (values, error) {
	for _, setting := range o.Set {
		path, value, found := strings.Cut(setting, "=")
		patch, err := yaml.YAMLToJSON([]byte(value))
		if !found || value == "" || err != nil {
			return nil, fmt.Errorf("--set takes PATH=YAML, such as pull.enabled=true or hostObjects.kinds=[secrets], not %q", setting)
		}
		for _, key := range slices.Backward(strings.Split(path, ".")) {
			if patch, err = json.Marshal(map[string]json.RawMessage{key: patch}); err != nil {
				return nil, err
			}
		}
		if text, err = jsonpatch.MergePatch(text, patch); err != nil {
			return nil, err
		}
	}
	var merged values
	if err := json.Unmarshal(text, &merged); err != nil {
		return nil, err
	}
	return merged, merged.validate()
}

func (v values) validate() error {
	text, err := artifacts.Chart.ReadFile("chart/values.schema.json")
	if err != nil {
		return err
	}
	var schema spec.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		return err
	}
	var faults []string
	for _, err := range validate.NewSchemaValidator(&schema, nil, "values", strfmt.Default).Validate(map[string]any(v)).Errors {
		faults = append(faults, strings.Replace(err.Error(), " in body", "", 1))
	}
	if len(faults) > 0 {
		slices.Sort(faults)
		return errors.New(strings.Join(faults, "; ") + ": see the chart's values.yaml")
	}
	return nil
}
