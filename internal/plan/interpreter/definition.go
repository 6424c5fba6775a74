package interpreter

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Definition is the Kind that one version of a CRD describes. It keeps little of the schema.
type Definition struct {
	defaultKind
	GroupVersionKind schema.GroupVersionKind

	// crd is the CRD's name if the CRD is stored in the fleet, and empty if it is the host's.
	crd string
	// specReplicas and statusReplicas are the paths of the scale subresource, if there is one.
	specReplicas, statusReplicas []string
	// podSpecs are the paths at which the schema may have a pod spec.
	podSpecs [][]string
	// status is the schema of the status subresource, or nil if there is none.
	status *structuralschema.Structural
	// defaults has the schema's defaults. It is nil if there are none.
	defaults *structuralschema.Structural
}

// each, in a path, stands for every item of a list or value of a map.
const each = "*"

// Define returns a Definition for each served version of a CRD. inFleet is true if the CRD is stored in the fleet, and false if
// it is the host's.
func Define(crd *apiextensionsv1.CustomResourceDefinition, inFleet bool) []Definition {
	var definitions []Definition
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		d := Definition{GroupVersionKind: schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}}
		if inFleet {
			d.crd = crd.Name
		}
		var root apiextensionsv1.JSONSchemaProps
		if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			root = *version.Schema.OpenAPIV3Schema
		}
		d.podSpecs, d.defaults = findPodSpecs(root.Properties["spec"], inSpec), defaultsIn(&root)
		if sub := version.Subresources; sub != nil {
			if sub.Scale != nil {
				d.specReplicas, d.statusReplicas = splitPath(sub.Scale.SpecReplicasPath), splitPath(sub.Scale.StatusReplicasPath)
			}
			if sub.Status != nil {
				d.status = statusSchema(root)
			}
		}
		definitions = append(definitions, d)
	}
	return definitions
}

// Scaled returns the Definition of a kind of which only the paths of a scale subresource are known.
func Scaled(specReplicas, statusReplicas []string) Definition {
	return Definition{specReplicas: specReplicas, statusReplicas: statusReplicas}
}

// CRD implements Kind.
func (d Definition) CRD() string { return d.crd }

func splitPath(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

// findPodSpecs returns the paths of the objects with a list of containers, and of the pod templates
// that a CRD leaves undescribed to stay small.
func findPodSpecs(s apiextensionsv1.JSONSchemaProps, path []string) (found [][]string) {
	under := func(name string) []string { return append(slices.Clone(path), name) }
	switch {
	case s.Properties["containers"].Type == "array":
		return [][]string{path}
	case s.Items != nil && s.Items.Schema != nil:
		return findPodSpecs(*s.Items.Schema, under(each))
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return findPodSpecs(*s.AdditionalProperties.Schema, under(each))
	case len(s.Properties) == 0 && open(s) && strings.Contains(strings.ToLower(path[len(path)-1]), "template"):
		return [][]string{under("spec")}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		found = append(found, findPodSpecs(s.Properties[name], under(name))...)
	}
	return found
}

func open(s apiextensionsv1.JSONSchemaProps) bool {
	return s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields
}

// statusSchema returns the schema of the status, or nil if the API server would prune the whole status.
func statusSchema(root apiextensionsv1.JSONSchemaProps) *structuralschema.Structural {
	status, described := root.Properties["status"]
	if !described {
		if !open(root) {
			return nil
		}
		status = apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	}
	var internal apiextensions.JSONSchemaProps
	if apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&status, &internal, nil) != nil {
		return nil
	}
	structural, _ := structuralschema.NewStructural(&internal) // a server accepts no other schema
	return structural
}
