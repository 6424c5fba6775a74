package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/manifest"
	"github.com/skein-dev/skein/internal/model/template"
)

// Manifests are what a user asks to have applied.
type Manifests struct {
	Objects []manifest.Object
	// Namespace is the default for objects that have none. If Enforced is true, an object in another namespace is an error.
	Namespace string
	Enforced  bool
}

// Apply applies manifests with server-side apply, and pins each template: it writes a policy that selects that template alone.
func (f Fleet) Apply(ctx context.Context, in Manifests, settings Settings) error {
	if err := f.Check(ctx, settings); err != nil {
		return err
	}
	// Namespaces and CRDs go first, wherever they are written, since the rest may need them.
	rank := func(obj manifest.Object) int {
		return -slices.Index([]schema.GroupKind{template.CRDKind, template.NamespaceKind}, obj.GroupVersionKind().GroupKind())
	}
	objects := slices.SortedStableFunc(slices.Values(in.Objects), func(a, b manifest.Object) int { return rank(a) - rank(b) })
	discovery := wait.Backoff{Steps: 1}
	for _, obj := range objects {
		err := retry.OnError(discovery, meta.IsNoMatchError, func() error { return f.apply(ctx, obj, in, settings) })
		if err != nil {
			return fmt.Errorf("%s: %w", obj, err)
		}
		if obj.GroupVersionKind().GroupKind() == template.CRDKind { // its kind takes a moment to be served
			discovery = wait.Backoff{Steps: 40, Duration: 250 * time.Millisecond}
		}
	}
	return nil
}

func (f Fleet) apply(ctx context.Context, obj manifest.Object, in Manifests, settings Settings) error {
	namespaced, err := f.IsObjectNamespaced(obj.Unstructured)
	switch {
	case err != nil:
		return err
	case !namespaced:
		obj.SetNamespace("")
	case obj.GetNamespace() == "":
		obj.SetNamespace(in.Namespace)
	case in.Enforced && obj.GetNamespace() != in.Namespace:
		return fmt.Errorf("metadata.namespace is %q but --namespace is %q: drop one of them", obj.GetNamespace(), in.Namespace)
	}
	send := func(options ...client.ApplyOption) error {
		return f.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj.DeepCopy()), append(options, client.ForceOwnership)...)
	}

	if kind := obj.GroupVersionKind().GroupKind(); kind != template.NamespaceKind && !template.IsOwnGroup(kind.Group) {
		if err := send(client.DryRunAll); err != nil { // so that a refused template leaves no policy
			return err
		}
		if err := f.Pin(ctx, obj.Unstructured, settings); err != nil {
			return err
		}
	}
	if err := send(); err != nil {
		return err
	}
	f.Report(Name(obj.Unstructured) + " applied")
	return nil
}
