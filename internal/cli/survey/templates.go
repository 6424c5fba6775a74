package survey

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/skein-dev/skein/internal/cli/overview"
	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/model/template"
)

// listsAtOnce bounds the requests for templates. A fleet has some fifty kinds, most of them empty.
const listsAtOnce = 16

// unreadKinds is the entry of Unread for a user to whom the fleet endpoint does not even say what it serves.
const unreadKinds = "templates: those that are unclaimed, or hang on a finalizer, are not shown"

// templates reads the metadata of the objects in the fleet endpoint. It covers only the places whose bindings are read too, as
// every template would seem unclaimed elsewhere.
type templates struct {
	discovery discovery.DiscoveryInterfaceWithContext
	client    metadata.Interface
	// namespaces may be the one that stands for all.
	namespaces    []string
	clusterScoped bool
}

// A shelf is one kind's templates, in one namespace or in all.
type shelf struct {
	apicatalog.Resource
	namespace string
}

func (s shelf) reduce(obj *metav1.PartialObjectMetadata) *overview.Template {
	return overview.TemplateOf(s.GroupVersionKind().GroupKind(), obj)
}

func newTemplates(fleet *rest.Config) (*templates, error) {
	config := rest.CopyConfig(fleet)
	config.WarningHandlerWithContext = rest.NoWarnings{} // That a kind is deprecated concerns only those who use it.
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(config)
	return &templates{discovery: discoverer, client: client}, err
}

// shelves returns what there is to read now, and the API groups that did not say what they serve.
func (t *templates) shelves(ctx context.Context) (shelves []shelf, silent sets.Set[string], _ error) {
	groups, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, t.discovery)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, nil, err
	}
	silent = sets.New[string]()
	for version := range failed {
		silent.Insert(version.Group)
	}
	for _, resource := range apicatalog.NewAPIs(groups, lists, failed).Preferred() {
		kind := resource.GroupVersionKind().GroupKind()
		switch {
		case kind == (schema.GroupKind{Kind: "PodTemplate"}) && !t.clusterScoped: // No role of a namespace reads them, and they run nothing.
		case !resource.Stored, template.IsOwnGroup(kind.Group), template.IsRecord(kind), kind == template.NamespaceKind:
		case resource.Namespaced:
			for _, namespace := range t.namespaces {
				shelves = append(shelves, shelf{resource, namespace})
			}
		case t.clusterScoped:
			shelves = append(shelves, shelf{Resource: resource})
		}
	}
	return shelves, silent, nil
}

func (t *templates) on(s shelf) metadata.ResourceInterface {
	return t.client.Resource(s.GroupVersionResource).Namespace(s.namespace)
}

// read returns all templates, and the entries of Unread for the kinds that it could not read, whatever the cause.
func (t *templates) read(ctx context.Context) (found []*overview.Template, unread []string) {
	shelves, missed, err := t.shelves(ctx)
	if err != nil {
		return nil, []string{unreadKinds}
	}
	lists := make([][]*overview.Template, len(shelves))
	errs := forEach(shelves, func(i int, s shelf) error {
		list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return t.on(s).List(ctx, options)
		}
		return pager.New(list).EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
			lists[i] = append(lists[i], s.reduce(obj.(*metav1.PartialObjectMetadata)))
			return nil
		})
	})
	for i, err := range errs {
		if err != nil && !apierrors.IsNotFound(err) { // Its CRD has just been deleted.
			missed.Insert(shelves[i].Kind)
		}
	}
	return slices.Concat(lists...), unreadTemplates(missed)
}

// forEach calls do for several shelves at once, and returns the error of each.
func forEach(shelves []shelf, do func(int, shelf) error) []error {
	errs := make([]error, len(shelves))
	var group errgroup.Group
	group.SetLimit(listsAtOnce)
	for i, s := range shelves {
		group.Go(func() error {
			errs[i] = do(i, s)
			return nil
		})
	}
	_ = group.Wait() // errs has them
	return errs
}

// unreadTemplates returns at most one entry of Unread, however many kinds and groups were missed.
func unreadTemplates(missed sets.Set[string]) []string {
	const most = 5
	names := sets.List(missed)
	if len(names) == 0 {
		return nil
	}
	listed := strings.Join(names[:min(len(names), most)], ", ")
	if len(names) > most {
		listed += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return []string{"templates of " + listed + ": unclaimed ones are not shown"}
}
