package main

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/skein-dev/skein/pkg/generated/openapi"
	"github.com/skein-dev/skein/pkg/registry"
)

const apiIntroduction = `# API reference

Each kind is followed by the types that it holds. ` + "`kubectl explain`" + ` prints the same texts. Types without a link are
[Kubernetes' own](https://kubernetes.io/docs/reference/kubernetes-api/).

| API version | Kinds |
|---|---|
`

// ours matches the name of one of Skein's definitions, and captures the suffix that is used here: policy.v1alpha1.Placement.
var ours = regexp.MustCompile(`\.skein\.(?:.*\.)?(\w+\.\w+\.\w+)$`)

func apiPage() string {
	w := apiWriter{definitions: map[string]spec.Schema{}, written: map[string]bool{}}
	for name, definition := range openapi.GetOpenAPIDefinitions(spec.MustCreateRef) {
		if match := ours.FindStringSubmatch(name); match != nil {
			w.definitions[match[1]] = definition.Schema
		}
	}
	kinds := map[string][]string{} // by API version
	for kind := range registry.NewScheme().AllKnownTypes() {
		group, _, _ := strings.Cut(kind.Group, ".")
		name := group + "." + kind.Version + "." + kind.Kind
		if _, ok := w.definitions[name]; ok && !strings.HasSuffix(name, "List") {
			kinds[kind.GroupVersion().String()] = append(kinds[kind.GroupVersion().String()], name)
		}
	}
	index := apiIntroduction
	for _, version := range slices.Sorted(maps.Keys(kinds)) {
		fmt.Fprintf(&w.page, "\n## %s\n", version)
		var links []string
		for _, name := range slices.Sorted(slices.Values(kinds[version])) {
			links = append(links, link(name))
			w.write(name, "###")
		}
		index += row("`"+version+"`", strings.Join(links, ", "))
	}
	return index + w.page.String()
}

type apiWriter struct {
	definitions map[string]spec.Schema
	written     map[string]bool
	page        strings.Builder
}

// write adds a type's section, and then the sections of its fields' types that are defined in the same package.
func (w *apiWriter) write(name, level string) {
	if w.written[name] {
		return
	}
	w.written[name] = true
	schema := w.definitions[name]
	fmt.Fprintf(&w.page, "\n%s %s\n\n%s\n\n| Field | Type | Meaning |\n|---|---|---|\n", level, title(name), prose(schema.Description))
	var contained []string
	for _, field := range slices.Sorted(maps.Keys(schema.Properties)) {
		if level == "###" && slices.Contains([]string{"apiVersion", "kind", "metadata"}, field) {
			continue
		}
		property := schema.Properties[field]
		text, ref := describe(property)
		if slices.Contains(schema.Required, field) {
			text += ", required"
		}
		w.page.WriteString(row("`"+field+"`", text, meaning(property)))
		if ref != "" {
			contained = append(contained, ref)
		}
	}
	for _, ref := range contained {
		if strings.TrimSuffix(ref, path.Ext(ref)) == strings.TrimSuffix(name, path.Ext(name)) {
			w.write(ref, "####")
		}
	}
}

// describe names a field's type. It also returns the Skein definition that the type refers to, if any.
func describe(schema spec.Schema) (text, ref string) {
	switch name := schema.Ref.String(); {
	case ours.MatchString(name):
		ref = ours.FindStringSubmatch(name)[1]
		return link(ref), ref
	case name != "":
		return path.Ext(name)[1:], ""
	case schema.Items != nil:
		text, ref = describe(*schema.Items.Schema)
		return "list of " + text, ref
	case schema.AdditionalProperties != nil:
		text, ref = describe(*schema.AdditionalProperties.Schema)
		return "map of " + text, ref
	}
	return strings.Join(schema.Type, " or "), ""
}

// meaning is a field's comment, with the values of an enum on lines of their own.
func meaning(schema spec.Schema) string {
	text, values, _ := strings.Cut(prose(schema.Description), "Possible enum values:")
	return strings.TrimSpace(text) + strings.ReplaceAll(values, "\n - ", "<br>")
}

// title turns policy.v1alpha1.Placement into "Placement (policy v1alpha1)", for several groups have types of one name.
func title(name string) string {
	parts := strings.Split(name, ".")
	return fmt.Sprintf("%s (%s %s)", parts[2], parts[0], parts[1])
}

func link(name string) string {
	anchor := strings.NewReplacer(" ", "-", "(", "", ")", "").Replace(strings.ToLower(title(name)))
	return fmt.Sprintf("[%s](#%s)", path.Ext(name)[1:], anchor)
}
