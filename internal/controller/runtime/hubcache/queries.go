package hubcache

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Binding returns a template's binding, or nil.
func (h *Hub) Binding(key template.Key) workv1alpha2.Binding {
	found := h.Bindings.ByIndex(byTemplate, key.String())
	if len(found) == 0 {
		return nil
	}
	// There are several only if someone made one by hand. Always choose the same one.
	return slices.MinFunc(found, func(a, b workv1alpha2.Binding) int { return strings.Compare(a.GetName(), b.GetName()) })
}

// WorksOf returns a template's Works, in every execution namespace.
func (h *Hub) WorksOf(key template.Key) []*workv1alpha1.Work {
	return h.Works.ByIndex(byTemplate, key.String())
}

// Template returns a template or its stand-in, or nil if there is none. It also reports whether the binding or the Works were made from a host
// object. The error is templatecache.ErrUnknown while the kind has not been listed.
func (h *Hub) Template(key template.Key) (t *template.Template, wasOnHost bool, err error) {
	if b := h.Binding(key); b != nil {
		wasOnHost = bindingmeta.RecordOf(b).OnHost
	} else if works := h.WorksOf(key); len(works) > 0 {
		origin, _ := workmeta.OriginOf(works[0])
		wasOnHost = origin.OnHost
	}
	t, err = h.get(key, wasOnHost)
	return t, wasOnHost, err
}

// Unwatched returns a host object's binding if the object's kind has been turned off, and a sentence that says so. Otherwise the
// binding is nil.
func (h *Hub) Unwatched(key template.Key) (workv1alpha2.Binding, string) {
	_, _, err := h.Template(key)
	if off, is := errors.AsType[features.KindOffError](err); is {
		return h.Binding(key), "Its copies keep running and follow no edit, because " + off.Error()
	}
	return nil, ""
}

// KeysOfKind returns the templates of a kind that exist, or that have left a binding or a Work.
func (h *Hub) KeysOfKind(kind schema.GroupKind) []template.Key {
	keys := h.BoundOfKind(kind)
	for _, t := range h.list(kind, metav1.NamespaceAll) {
		keys = append(keys, t.Key())
	}
	for _, work := range h.Works.All() {
		if origin, ok := workmeta.OriginOf(work); ok && origin.Key.GroupKind() == kind {
			keys = append(keys, origin.Key)
		}
	}
	return keys
}

// Dependencies returns the templates that a binding depends on, by name or by labels.
func (h *Hub) Dependencies(b workv1alpha2.Binding) (keys []template.Key) {
	record := bindingmeta.RecordOf(b)
	for _, key := range record.Dependencies {
		if key.Name != "" {
			keys = append(keys, key)
			continue
		}
		for _, t := range h.list(key.GroupKind(), key.Namespace) {
			if record.Selects(t) {
				keys = append(keys, t.Key())
			}
		}
	}
	return keys
}

// References returns what a template refers to, whether that follows it or has a policy of its own. Its binding may be nil. No
// script is run: if a policy has asked for that, the binding has the result.
func (h *Hub) References(ctx context.Context, b workv1alpha2.Binding, t *template.Template, kind interpreter.Kind) (keys []template.Key) {
	if b != nil {
		keys = h.Dependencies(b)
	}
	if kind.Scripted() {
		return keys
	}
	named, _ := kind.Dependencies(ctx, t.Unstructured) // A template that cannot be read is refused by its members.
	for _, d := range named {
		if key := d.Key(); key.Name != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Credential returns the Secret that a cluster names, or nil.
func (h *Hub) Credential(cluster *clusterv1alpha1.Cluster) *corev1.Secret {
	return credential(h.Credentials, cluster)
}

func credential(secrets *Collection[*corev1.Secret], cluster *clusterv1alpha1.Cluster) *corev1.Secret {
	if ref := cluster.Spec.SecretRef; ref != nil {
		return secrets.Get(ref.Namespace, ref.Name)
	}
	return nil
}

// OnCredential calls f with the name of each cluster whose Secret changes.
func (h *Hub) OnCredential(f func(cluster string)) {
	h.Credentials.Subscribe(func(c informer.Change[*corev1.Secret]) {
		for _, cluster := range h.Clusters.All() {
			if ref := cluster.Spec.SecretRef; ref != nil && ref.Name == c.Latest().Name {
				f(cluster.Name)
			}
		}
	})
}

// BoundTemplate returns a template with its binding, or nil for both unless both are known and belong together.
func (h *Hub) BoundTemplate(key template.Key) (workv1alpha2.Binding, *template.Template) {
	b := h.Binding(key)
	if b == nil {
		return nil, nil
	}
	t, _ := h.get(key, bindingmeta.RecordOf(b).OnHost)
	resource := b.GetSpec().Resource
	if t != nil {
		t, _ = h.Templates.In(schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind).Version, t)
	}
	if t == nil || t.GetUID() != resource.UID {
		return nil, nil
	}
	return b, t
}

// Bound returns the templates that have a binding, in one namespace or, given "", anywhere.
func (h *Hub) Bound(namespace string) []template.Key {
	if namespace == metav1.NamespaceAll {
		return Keys(h.Bindings.All())
	}
	return Keys(h.Bindings.In(namespace))
}

// BoundOfKind returns the templates of one kind that have a binding.
func (h *Hub) BoundOfKind(kind schema.GroupKind) []template.Key {
	return slices.DeleteFunc(h.Bound(metav1.NamespaceAll), func(key template.Key) bool { return key.GroupKind() != kind })
}

// Keys returns the templates of bindings.
func Keys(bindings []workv1alpha2.Binding) []template.Key {
	keys := make([]template.Key, len(bindings))
	for i, b := range bindings {
		keys[i] = bindingmeta.KeyOf(b)
	}
	return keys
}

// OverridesFor returns the override policies that can reach a template in namespace.
func (h *Hub) OverridesFor(namespace string) []policyv1alpha1.Overrider {
	if namespace == "" {
		return h.Overrides.In("")
	}
	return append(h.Overrides.In(""), h.Overrides.In(namespace)...)
}

// OverrideExists reports whether an override policy of that name can reach a template in namespace.
func (h *Hub) OverrideExists(namespace, name string) bool {
	return h.Overrides.Get(namespace, name) != nil || h.Overrides.Get("", name) != nil
}

// Warn records a failure on a binding, and on the template that its user looks at.
func (h *Hub) Warn(b workv1alpha2.Binding, t *template.Template, reason, message string) {
	h.Events.Event(b, corev1.EventTypeWarning, reason, message)
	if t != nil {
		h.Events.Event(t.Unstructured, corev1.EventTypeWarning, reason, message)
	}
}
