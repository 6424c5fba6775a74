// Package custom finds the Kind for a template: a built-in one or a CRD's, with what is known of its operator, and with the
// operations that users' scripts and webhooks replace. It is built from plain lists, and imports no client.
// Its only contact with the outside is to call those webhooks.
package custom

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/interpreter/operators"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
)

// Sources are the CRDs, scripts and webhooks from which Skein learns about kinds.
type Sources struct {
	// Definitions come from interpreter.Define. If two describe the same kind, the first is used.
	Definitions    []interpreter.Definition
	Customizations []*configv1alpha1.ResourceInterpreterCustomization
	Webhooks       []*configv1alpha1.ResourceInterpreterWebhookConfiguration
}

// AddCRD adds a CRD's definitions, replacing any others for the same kind. It does not modify the slices that s may share.
func (s *Sources) AddCRD(obj *unstructured.Unstructured, inFleet bool) error {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd); err != nil {
		return err
	}
	kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
	others := slices.DeleteFunc(slices.Clone(s.Definitions), func(d interpreter.Definition) bool { return d.GroupVersionKind.GroupKind() == kind })
	s.Definitions = slices.Concat(others, interpreter.Define(&crd, inFleet))
	return nil
}

// Patience is how long a caller waits for a script or a webhook, before it gets pending.Err.
type Patience time.Duration

const (
	// Hurried suits a controller, whose workers serve other kinds too.
	Hurried = Patience(250 * time.Millisecond)
	// Unhurried is longer than every script and webhook timeout, and suits a CLI command.
	Unhurried = Patience(time.Hour)
)

// Registry is safe for concurrent use.
type Registry struct {
	builtIn  *interpreter.Registry
	patience Patience

	mu      sync.Mutex
	sources Sources
	// asked caches the Kinds that For has returned. They are built on demand, because a webhook's rules may match any kind.
	asked map[schema.GroupVersionKind]entry
}

type entry struct {
	config kindConfig
	kind   interpreter.Kind
}

// NewRegistry returns a registry of the built-in kinds and of those in sources.
func NewRegistry(sources Sources, patience Patience) *Registry {
	r := &Registry{builtIn: interpreter.NewRegistry(), patience: patience, asked: map[schema.GroupVersionKind]entry{}}
	r.Update(sources)
	return r
}

// For returns what is known of a kind. It never waits for a script or a webhook.
func (r *Registry) For(gvk schema.GroupVersionKind) interpreter.Kind {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, ok := r.asked[gvk]
	if !ok {
		e.config = r.configFor(gvk)
		e.kind = r.build(gvk, e.config)
		r.asked[gvk] = e
	}
	return e.kind
}

// Update replaces the sources. It returns the kinds whose earlier result from For is out of date.
func (r *Registry) Update(sources Sources) (changed []schema.GroupKind) {
	sources.Customizations, sources.Webhooks = byName(sources.Customizations), byName(sources.Webhooks)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources = sources
	for gvk, e := range r.asked {
		config := r.configFor(gvk)
		if !reflect.DeepEqual(config, e.config) {
			r.asked[gvk] = entry{config, r.build(gvk, config)}
			changed = append(changed, gvk.GroupKind())
		}
	}
	return changed
}

func byName[T interface{ GetName() string }](objects []T) []T {
	return slices.SortedFunc(slices.Values(objects), func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

// kindConfig is the part of the sources that concerns one kind.
type kindConfig struct {
	definition *interpreter.Definition
	origins    map[configv1alpha1.Operation][]origin
}

// origin is a script or a webhook that answers for an operation.
type origin struct {
	// Name identifies the script or webhook in error messages.
	Name    string
	Rule    configv1alpha1.Rule
	Webhook *configv1alpha1.ResourceInterpreterWebhook
}

func (r *Registry) configFor(gvk schema.GroupVersionKind) kindConfig {
	made := kindConfig{origins: map[configv1alpha1.Operation][]origin{}}
	if i := slices.IndexFunc(r.sources.Definitions, func(d interpreter.Definition) bool { return d.GroupVersionKind == gvk }); i >= 0 {
		made.definition = new(r.sources.Definitions[i])
	}
	for _, c := range r.sources.Customizations {
		if schema.FromAPIVersionAndKind(c.Spec.Target.APIVersion, c.Spec.Target.Kind) != gvk {
			continue
		}
		for _, rule := range c.Spec.Customizations.Rules() {
			if earlier := made.origins[rule.Operation]; rule.Script != nil && (earlier == nil || rule.Operation == configv1alpha1.InterpretDependency) {
				made.origins[rule.Operation] = append(earlier, origin{Name: rule.Function + " of ResourceInterpreterCustomization " + c.Name, Rule: rule})
			}
		}
	}
	for _, c := range r.sources.Webhooks {
		for _, w := range c.Webhooks {
			for _, operation := range configv1alpha1.Operations() {
				if made.origins[operation] == nil && answers(w, operation, gvk) {
					name := string(operation) + " by webhook " + w.Name + " of ResourceInterpreterWebhookConfiguration " + c.Name
					made.origins[operation] = []origin{{Name: name, Webhook: &w}}
				}
			}
		}
	}
	return made
}

func answers(w configv1alpha1.ResourceInterpreterWebhook, operation configv1alpha1.Operation, gvk schema.GroupVersionKind) bool {
	return slices.ContainsFunc(w.Rules, func(r configv1alpha1.RuleWithOperations) bool {
		// In Karmada "*" does not include Prune, so a webhook that was written for it may not know that operation.
		listed := slices.Contains(r.Operations, operation) || operation != configv1alpha1.Prune && lists(r.Operations, operation)
		return listed && lists(r.APIGroups, gvk.Group) && lists(r.APIVersions, gvk.Version) && lists(r.Kinds, gvk.Kind)
	})
}

func lists[T ~string](values []T, value T) bool {
	return slices.Contains(values, value) || slices.Contains(values, configv1alpha1.Wildcard)
}

func (r *Registry) build(gvk schema.GroupVersionKind, config kindConfig) interpreter.Kind {
	k := customized{Kind: r.builtIn.For(gvk), evaluators: map[configv1alpha1.Operation][]*guardedEvaluator{}}
	if d := config.definition; d != nil {
		k.Kind, k.statusless = *d, !d.HasStatus()
	}
	k.Kind = operators.Extend(gvk.GroupKind(), k.Kind)
	if len(config.origins) == 0 {
		return k.Kind
	}
	for operation, origins := range config.origins {
		for _, o := range origins {
			k.evaluators[operation] = append(k.evaluators[operation], newGuardedEvaluator(o.Name, checked(o.evaluator()), r.patience))
		}
	}
	if origins := config.origins[configv1alpha1.Retain]; origins != nil {
		text, _ := json.Marshal(origins) // API types always encode
		sum := sha256.Sum256(text)
		k.retention = hex.EncodeToString(sum[:])
	}
	return k
}

func (o origin) evaluator() evaluator {
	if o.Webhook != nil {
		return newWebhook(o.Webhook).interpret
	}
	return newLua(o.Rule)
}
