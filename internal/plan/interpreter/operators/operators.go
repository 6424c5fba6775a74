// Package operators has what Skein knows of the custom resources of well-known operators: their health, their pods and what
// they refer to. The knowledge is data, in one file of projects/ for each project. The package imports no client.
package operators

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/plan/interpreter"
)

//go:embed projects/*.yaml
var projects embed.FS

// knowledge is an entry of a project's file. It holds for every version of its kinds.
type knowledge struct {
	Group string   `json:"group"`
	Kinds []string `json:"kinds"`
	// Health is nil for a kind that need not have a status. The general rules judge it.
	Health *health `json:"health"`
	// Scalable says that spec.replicas counts pods of the one spec in Pods, and may be divided.
	Scalable bool `json:"scalable"`
	// Components gives a list of component.
	Components *expression `json:"components"`
	// Pods are the paths of pod specs, whose dependencies are the resource's.
	Pods       []path      `json:"pods"`
	References []reference `json:"references"`
}

var catalog = sync.OnceValue(func() map[schema.GroupKind]*knowledge {
	all, err := load(projects)
	if err != nil {
		panic(err) // The files are part of the program, and every test of this package reads them.
	}
	return all
})

func load(files fs.FS) (map[schema.GroupKind]*knowledge, error) {
	names, err := fs.Glob(files, "projects/*.yaml")
	if err != nil {
		return nil, err
	}
	all := map[schema.GroupKind]*knowledge{}
	for _, name := range names {
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		var entries []*knowledge
		if err := yaml.UnmarshalStrict(text, &entries); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, entry := range entries {
			if err := entry.validate(); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", name, entry.Kinds, err)
			}
			for _, kind := range entry.Kinds {
				key := schema.GroupKind{Group: entry.Group, Kind: kind}
				if all[key] != nil {
					return nil, fmt.Errorf("%s: %s is described twice", name, key)
				}
				all[key] = entry
			}
		}
	}
	return all, nil
}

func (k *knowledge) validate() error {
	for _, r := range k.References {
		for _, kind := range r.Kinds {
			if referable[kind] == "" {
				return fmt.Errorf("a reference cannot name the kind %s", kind)
			}
		}
	}
	if k.Health == nil {
		return nil
	}
	return k.Health.validate()
}

func lookUp(kind schema.GroupKind) *knowledge {
	if !strings.Contains(kind.Group, ".") { // No CRD has such a group, so the files need not be read.
		return nil
	}
	return catalog()[kind]
}

// Knows reports whether there is knowledge of a kind.
func Knows(kind schema.GroupKind) bool { return lookUp(kind) != nil }

// Extend adds the knowledge of a kind, if there is any, to what its CRD or the general rules give.
func Extend(kind schema.GroupKind, base interpreter.Kind) interpreter.Kind {
	if k := lookUp(kind); k != nil {
		return known{base, k}
	}
	return base
}

// known is the Kind of an operator's resource.
type known struct {
	interpreter.Kind
	knowledge *knowledge
}
