package render

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/plan/affinity"
	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const (
	opAdd     = policyv1alpha1.OverriderOpAdd
	opRemove  = policyv1alpha1.OverriderOpRemove
	opReplace = policyv1alpha1.OverriderOpReplace
)

// rulesOf returns a policy's rules. The top-level spec.overriders counts as one.
func rulesOf(spec *policyv1alpha1.OverrideSpec) []policyv1alpha1.RuleWithCluster {
	if len(spec.OverrideRules) == 0 && !reflect.ValueOf(spec.Overriders).IsZero() {
		return []policyv1alpha1.RuleWithCluster{{TargetCluster: spec.TargetCluster, Overriders: spec.Overriders}}
	}
	return spec.OverrideRules
}

// override applies to obj the rules of one policy that target the cluster, and returns their indexes.
func override(obj *unstructured.Unstructured, spec *policyv1alpha1.OverrideSpec, cluster *clusterv1alpha1.Cluster, written *fieldpath.Set) ([]int, error) {
	rules := rulesOf(spec)
	path := field.NewPath("spec", "overrideRules").Index
	if len(spec.OverrideRules) == 0 {
		path = func(int) *field.Path { return field.NewPath("spec") }
	}

	e := &editor{obj: obj, written: written, identity: identityOf(obj), values: values{cluster: cluster, expand: ptr.Deref(spec.ExpandVariables, false)}}
	var applied []int
	for i, rule := range rules {
		if _, ok := affinity.Check(rule.TargetCluster, cluster); !ok {
			continue
		}
		o := rule.Overriders
		each(e, "imageOverrider", o.ImageOverrider, e.image)
		each(e, "commandOverrider", o.CommandOverrider, e.words("command"))
		each(e, "argsOverrider", o.ArgsOverrider, e.words("args"))
		each(e, "envOverrider", o.EnvOverrider, e.environment)
		each(e, "labelsOverrider", o.LabelsOverrider, e.entries("labels"))
		each(e, "annotationsOverrider", o.AnnotationsOverrider, e.entries("annotations"))
		each(e, "fieldOverrider", o.FieldOverrider, e.field)
		each(e, "plaintext", o.Plaintext, e.plaintext)
		if e.err != nil {
			return nil, fmt.Errorf("%s.%w", path(i).Child("overriders"), e.err)
		}
		applied = append(applied, i)
	}
	return applied, nil
}

// editor applies one policy's overriders to one copy, and stops at the first that fails.
type editor struct {
	obj *unstructured.Unstructured
	// written, unless it is nil, is given the fields that patches set.
	written  *fieldpath.Set
	identity identity
	values   values
	err      error
}

func each[O any](e *editor, name string, overriders []O, apply func(O) error) {
	for i := 0; i < len(overriders) && e.err == nil; i++ {
		err := apply(overriders[i])
		if err == nil {
			err = e.identity.check(e.obj)
		}
		if err == nil {
			err = mendMetadata(e.obj)
		}
		if err != nil {
			e.err = fmt.Errorf("%s[%d]: %w", name, i, err)
		}
	}
}

// words edits the command or the args of a container.
func (e *editor) words(name string) func(policyv1alpha1.CommandArgsOverrider) error {
	return func(o policyv1alpha1.CommandArgsOverrider) error {
		for _, container := range interpreter.Containers(e.obj) {
			if container["name"] != o.ContainerName {
				continue
			}
			words, _ := container[name].([]any)
			for _, value := range o.Value {
				word, err := e.values.text(value)
				if err != nil {
					return err
				}
				if o.Operator == opAdd {
					words = append(words, word)
				} else {
					words = slices.DeleteFunc(words, func(w any) bool { return w == word })
				}
			}
			delete(container, name)
			if len(words) > 0 {
				container[name] = words
			}
		}
		return nil
	}
}

// environment edits containers' variables. A variable that exists keeps its place, since later ones may refer to it.
func (e *editor) environment(o policyv1alpha1.EnvOverrider) error {
	for _, container := range interpreter.Containers(e.obj) {
		if o.ContainerName != "" && container["name"] != o.ContainerName {
			continue
		}
		env, _ := container["env"].([]any)
		for _, name := range slices.Sorted(maps.Keys(o.Value)) {
			named := func(variable any) bool {
				its, _ := child(variable, "name")
				return its == name
			}
			place := slices.IndexFunc(env, named)
			env = slices.DeleteFunc(env, named) // A name may be listed several times.
			if o.Operator == opRemove || o.Operator == opReplace && place < 0 {
				continue
			}
			value, err := e.values.text(o.Value[name])
			if err != nil {
				return err
			}
			if place < 0 {
				place = len(env)
			}
			env = slices.Insert(env, place, any(map[string]any{"name": name, "value": value}))
		}
		delete(container, "env")
		if len(env) > 0 {
			container["env"] = env
		}
	}
	return nil
}

// entries edits the labels or the annotations.
func (e *editor) entries(name string) func(policyv1alpha1.LabelAnnotationOverrider) error {
	return func(o policyv1alpha1.LabelAnnotationOverrider) error {
		entries := metadataMap(e.obj, name)
		for _, key := range slices.Sorted(maps.Keys(o.Value)) { // In order, so that a failure always reads the same.
			_, present := entries[key]
			switch {
			case o.Operator == opRemove:
				delete(entries, key)
			case o.Operator == opAdd || present:
				value, err := e.values.text(o.Value[key])
				if err != nil {
					return err
				}
				entries[key] = value
			}
		}
		return nil
	}
}

func (e *editor) plaintext(o policyv1alpha1.PlaintextOverrider) error {
	value, err := e.values.tree(o.Value)
	if err != nil {
		return err
	}
	if err := patch(e.obj.Object, o.Path, o.Operator, value); err != nil {
		return err
	}
	if e.written != nil && o.Operator != opRemove {
		authored.Add(e.written, fieldPath(e.obj.Object, o.Path), value)
	}
	return nil
}
