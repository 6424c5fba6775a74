package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/cli/membership"
	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Migration is one run. Its steps are ordered so that it may die between any two writes. It creates the objects with an annotation
// that makes the controller skip them, then their bindings, then the migration record, and only then removes the annotations.
type Migration struct {
	source *Source
	// karmadaAPIs maps a kind to its resource, even before the fleet serves that kind.
	karmadaAPIs *apicatalog.APIs
	fleet       server
	members     *membership.Fleet
	dryRun      bool
	progress    func(string)

	// contents are the fleet's objects, with those that this run has created or would create.
	contents Inventory
	report   Report
}

// Open reads Karmada and the fleet.
func Open(ctx context.Context, karmada *rest.Config, h hubconfig.Hub, dryRun bool, progress func(string)) (*Migration, error) {
	m := &Migration{dryRun: dryRun, progress: progress}
	if err := m.readKarmada(ctx, karmada); err != nil {
		return nil, fmt.Errorf("--from-kubeconfig: the server at %s: %w", karmada.Host, err)
	}
	if m.source.running(time.Now()) {
		const running = "karmada-controller-manager is running, and would fight Skein over every copy: stop it, and wait for its Lease to run out"
		if !dryRun {
			return nil, errors.New(running)
		}
		progress("Before the real run: " + running)
	}
	if len(m.source.leases) == 0 {
		progress("Found no Lease named " + managerLease + " in any namespace, so cannot tell whether Karmada's controllers run: make sure that they are stopped")
	}
	var err error
	if m.members, err = membership.Open(ctx, h); err != nil {
		return nil, err
	}
	if m.fleet, err = connect(ctx, h.Fleet); err == nil {
		m.contents, err = m.fleet.read(ctx, func(kind schema.GroupKind) bool {
			return kind != workKind.GroupKind() && kind.Group != fleetv1alpha1.GroupName
		})
	}
	if err != nil {
		return nil, fmt.Errorf("the fleet: %w", err)
	}
	return m, nil
}

func (m *Migration) readKarmada(ctx context.Context, config *rest.Config) error {
	karmada, err := connectToKarmada(ctx, config)
	if err != nil {
		return err
	}
	inventory, err := karmada.read(ctx, func(schema.GroupKind) bool { return true })
	if err != nil {
		return err
	}
	m.karmadaAPIs = karmada.apis
	m.source, err = NewSource(inventory)
	return err
}

// Run copies what is missing, and hands it to the controllers.
func (m *Migration) Run(ctx context.Context) (*Report, error) {
	selection, err := Select(ctx, m.source, m.contents)
	if err != nil {
		return nil, err
	}
	m.report = Report{DryRun: m.dryRun, Earlier: selection.Earlier + len(selection.Present), Notices: selection.Notices, Activations: m.source.activations()}
	if err := m.copySelection(ctx, selection); err != nil {
		return nil, fmt.Errorf("%w\nNothing in the members is disturbed: run the command again to go on", err)
	}
	return &m.report, nil
}

func (m *Migration) copySelection(ctx context.Context, selection *Selection) (err error) {
	clusters, err := m.prepareClusters(ctx, selection)
	if err != nil {
		return err
	}
	var foundations, others []*unstructured.Unstructured
	for _, obj := range selection.Objects {
		if kind := obj.GroupVersionKind().GroupKind(); kind == template.NamespaceKind || kind == template.CRDKind {
			foundations = append(foundations, obj)
		} else {
			others = append(others, obj)
		}
	}
	for _, objects := range [][]*unstructured.Unstructured{clusters, foundations, others} {
		if err := m.copyAll(ctx, objects); err != nil {
			return err
		}
	}

	// The fleet has now defaulted or refused each object, so this is what the controller will work from.
	if m.report.Adoptions, err = Place(ctx, m.source, m.contents, time.Now()); err != nil || m.dryRun {
		return err
	}
	var bindings, pages []runtime.Object
	for _, a := range m.report.Adoptions {
		if a.New {
			bindings = append(bindings, a.Binding)
		}
	}
	for _, page := range recordPages(slices.Concat(m.report.Copied, selection.Present)) {
		pages = append(pages, page)
	}
	for _, objects := range [][]runtime.Object{bindings, pages} {
		if err := inParallel(ctx, objects, m.store); err != nil {
			return err
		}
	}
	return inParallel(ctx, slices.DeleteFunc(m.contents.keys(), func(key template.Key) bool { return !bindingmeta.Migrating(m.contents[key]) }), m.release)
}

// Await returns when the controllers have adopted the copies of every template that is neither suspended nor delayed.
func (m *Migration) Await(ctx context.Context, adoptions []Adoption) error {
	pending := sets.New[template.Key]()
	for _, a := range adoptions {
		if !a.Suspended() && a.Delay == "" {
			pending.Insert(a.Key)
		}
	}
	total := pending.Len()
	if total == 0 {
		return nil
	}
	m.progress(fmt.Sprintf("Waiting for the copies of %d templates to be adopted", total))
	err := wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		bindings, err := m.fleet.read(ctx, isBinding)
		for _, obj := range bindings {
			typed, err := decode(obj)
			if err != nil {
				return false, err
			}
			if b := typed.(workv1alpha2.Binding); meta.IsStatusConditionTrue(b.GetStatus().Conditions, workv1alpha2.ConditionFullyApplied) {
				pending.Delete(bindingmeta.KeyOf(b))
			}
		}
		return pending.Len() == 0, err
	})
	if err == nil {
		m.progress("They are adopted")
		return nil
	}
	var titles []string
	for _, key := range slices.SortedFunc(slices.Values(pending.UnsortedList()), template.Key.Compare) {
		titles = append(titles, key.Title())
	}
	return fmt.Errorf("all is copied, but %d of %d templates are not adopted yet (%s); the controller goes on trying, and `skein explain` says why: %w",
		len(titles), total, bindingmeta.Abridge(titles), err)
}
