package hubcache

import (
	"context"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/interpreter/custom"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
	configclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/config/v1alpha1"
)

// Interpreters finds the interpreter of each kind, and is kept up to date with CRDs and customizations. It is complete once its
// View has started.
type Interpreters struct {
	*custom.Registry
	onChange informer.Handlers[func(schema.GroupKind)]

	mu             sync.Mutex
	informers      []runner
	crds           []*informer.Informer[*definedKind]
	customizations *informer.Informer[*configv1alpha1.ResourceInterpreterCustomization]
	webhooks       *informer.Informer[*configv1alpha1.ResourceInterpreterWebhookConfiguration]
}

// definedKind is all that is kept of a CRD, whose schema may run to megabytes.
type definedKind struct {
	metav1.ObjectMeta
	versions []interpreter.Definition
}

// WatchInterpreters adds to the view informers for the fleet's customizations, and for the CRDs of crdServers. List those servers
// in order of precedence, with the fleet first.
func (v *View) WatchInterpreters(fleet *rest.Config, crdServers ...*rest.Config) (*Interpreters, error) {
	config, err := configclient.NewForConfig(fleet)
	if err != nil {
		return nil, err
	}
	var every metav1.ListOptions
	k := &Interpreters{Registry: custom.NewRegistry(custom.Sources{}, custom.Hurried)}
	k.customizations = follow[*configv1alpha1.ResourceInterpreterCustomization](k,
		informer.From(config.ResourceInterpreterCustomizations(), &configv1alpha1.ResourceInterpreterCustomization{}, every))
	k.webhooks = follow[*configv1alpha1.ResourceInterpreterWebhookConfiguration](k,
		informer.From(config.ResourceInterpreterWebhookConfigurations(), &configv1alpha1.ResourceInterpreterWebhookConfiguration{}, every))
	for _, server := range crdServers {
		client, err := apiextensions.NewForConfig(server)
		if err != nil {
			return nil, err
		}
		whole := informer.From(client.CustomResourceDefinitions(), &apiextensionsv1.CustomResourceDefinition{}, every)
		k.crds = append(k.crds, follow[*definedKind](k, informer.Reduced(whole, func(crd *apiextensionsv1.CustomResourceDefinition) *definedKind {
			return &definedKind{
				ObjectMeta: metav1.ObjectMeta{Name: crd.Name, UID: crd.UID, Generation: crd.Generation, ResourceVersion: crd.ResourceVersion},
				versions:   interpreter.Define(crd, server == fleet),
			}
		})))
	}
	v.addInformer(k)
	return k, nil
}

func follow[T informer.Object](k *Interpreters, feed informer.Feed) *informer.Informer[T] {
	m := informer.New[T](feed)
	m.Subscribe(func(c informer.Change[T]) {
		if !c.Replay && c.SpecChanged() {
			k.update()
		}
	})
	k.informers = append(k.informers, m)
	return m
}

// Run keeps the registry current until ctx ends.
func (k *Interpreters) Run(ctx context.Context) {
	for _, m := range k.informers {
		go m.Run(ctx)
	}
}

// AwaitSync returns once the registry has all that was there at the start.
func (k *Interpreters) AwaitSync(ctx context.Context) error {
	for _, m := range k.informers {
		if err := m.AwaitSync(ctx); err != nil {
			return err
		}
	}
	k.update()
	return nil
}

func (k *Interpreters) update() {
	k.mu.Lock() // Without the lock, an older set of sources could be stored last.
	defer k.mu.Unlock()
	sources := custom.Sources{Customizations: k.customizations.List(metav1.NamespaceAll), Webhooks: k.webhooks.List(metav1.NamespaceAll)}
	for _, crds := range k.crds {
		for _, crd := range crds.List(metav1.NamespaceAll) {
			sources.Definitions = append(sources.Definitions, crd.versions...)
		}
	}
	for _, kind := range k.Update(sources) {
		k.changed(kind)
	}
}

func (k *Interpreters) changed(kind schema.GroupKind) {
	for handle := range k.onChange.All {
		handle(kind)
	}
}

// OnChange calls f for each kind whose interpreter has changed.
func (k *Interpreters) OnChange(f func(schema.GroupKind)) { k.onChange.Add(f) }

// Until returns the same registry for a user that ends with ctx. Handlers that are added to the result are dropped when ctx ends.
func (k *Interpreters) Until(ctx context.Context) *Interpreters {
	scoped := &Interpreters{Registry: k.Registry}
	context.AfterFunc(ctx, k.onChange.Add(scoped.changed))
	return scoped
}
