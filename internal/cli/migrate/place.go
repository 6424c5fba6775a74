package migrate

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	kubescheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/placement"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Adoption describes how one template's copies pass from Karmada to Skein.
type Adoption struct {
	Key template.Key
	// Binding has Karmada's placement. It is nil if Skein sends the template nowhere.
	Binding workv1alpha2.Binding
	// New says that the fleet does not have that binding yet.
	New bool
	// Clusters sums up where its copies are.
	Clusters string
	// Differences say what Skein would change in the members.
	Differences []string
	// Delay says why the copies will not be adopted at once, even with no difference.
	Delay string
}

// Suspended reports whether the template waits for a person.
func (a Adoption) Suspended() bool {
	return a.Binding != nil && a.Binding.GetAnnotations()[bindingmeta.SuspendedAnnotation] == bindingmeta.UntilResumed
}

// simulation runs the controllers' own planning functions over the fleet, starting from Karmada's placements.
type simulation struct {
	source   *Source
	snapshot *simulate.Snapshot
	now      time.Time
	// absent are the clusters that will not be ready until someone acts.
	absent sets.Set[string]
}

// candidate is a template whose adoption is being simulated.
type candidate struct {
	*template.Template
	// stored is the fleet's binding, or nil. seed is the binding that planning starts from.
	stored, seed workv1alpha2.Binding
	planned      simulate.Placement
}

// Place computes a binding for each migrating template that has none, and assesses again the templates that an earlier run left
// suspended. It calls the scripts and webhooks that customize a kind.
func Place(ctx context.Context, source *Source, fleet Inventory, now time.Time) ([]Adoption, error) {
	r := &simulation{source: source, now: now, absent: sets.New[string]()}
	candidates, err := r.begin(ctx, fleet)
	if err != nil {
		return nil, err
	}
	// The first round finds each workload's dependencies, and the second places them with the workload.
	for range 2 {
		for _, t := range candidates {
			if t.planned, err = r.snapshot.Place(ctx, t.Template); err != nil {
				return nil, err
			}
			if t.planned.Binding != nil {
				if err := r.assume(t.Template, pin(t.planned.Binding, t.seed)); err != nil {
					return nil, err
				}
			}
		}
	}
	var adoptions []Adoption
	for _, t := range candidates {
		if t.planned.Binding == nil && source.copies[t.Key()] == nil {
			continue
		}
		adoption, err := r.assess(ctx, t)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Key().Title(), err)
		}
		adoptions = append(adoptions, adoption)
	}
	return adoptions, nil
}

// begin builds the snapshot, with the fleet's bindings and a seed binding for each candidate.
func (r *simulation) begin(ctx context.Context, fleet Inventory) (candidates []*candidate, err error) {
	var objects []*unstructured.Unstructured
	stored, names := map[template.Key]workv1alpha2.Binding{}, sets.New[types.NamespacedName]()
	for key, obj := range fleet {
		typed, err := r.afterMigration(key, obj)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key.Title(), err)
		}
		if b, ok := typed.(workv1alpha2.Binding); ok {
			stored[bindingmeta.KeyOf(b)] = b
			names.Insert(types.NamespacedName{Namespace: key.Namespace, Name: key.Name})
			continue
		}
		if obj, err = encode(typed); err != nil {
			return nil, err
		}
		objects = append(objects, obj)
	}
	if r.snapshot, err = simulate.Of(r.now, objects...); err != nil {
		return nil, err
	}

	for _, key := range fleet.keys() {
		t := &candidate{stored: stored[key]}
		if t.Template, err = r.snapshot.Template(ctx, key); err != nil {
			return nil, err
		}
		switch {
		case t.Template == nil: // one of Skein's own kinds
			continue
		case t.stored != nil:
			t.seed = t.stored.DeepCopyObject().(workv1alpha2.Binding)
			if annotations := t.seed.GetAnnotations(); annotations[bindingmeta.SuspendedAnnotation] != "" {
				delete(annotations, bindingmeta.SuspendedAnnotation)
				candidates = append(candidates, t)
			}
		case bindingmeta.Migrating(fleet[key]):
			name := bindingmeta.Name(key, func(name string) bool { return names.Has(types.NamespacedName{Namespace: key.Namespace, Name: name}) })
			names.Insert(types.NamespacedName{Namespace: key.Namespace, Name: name})
			t.seed = r.source.seed(t.Template, name, r.now)
			candidates = append(candidates, t)
		}
		if err := r.assume(t.Template, t.seed); err != nil {
			return nil, err
		}
	}
	return candidates, nil
}

func (r *simulation) assume(t *template.Template, b workv1alpha2.Binding) error {
	return r.snapshot.Keep(t, simulate.Placement{Outcome: placement.Outcome{Binding: b}})
}

// afterMigration returns a copy of the fleet's object as the controller will see it after the migration.
func (r *simulation) afterMigration(key template.Key, obj *unstructured.Unstructured) (runtime.Object, error) {
	obj = obj.DeepCopy()
	unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", bindingmeta.MigratingAnnotation)
	if !template.IsOwnGroup(key.Group) {
		// A custom resource is propagated in the version that its policy names. The fleet converts one by changing only its
		// apiVersion.
		if b := r.source.bindings[key]; b != nil && !kubescheme.Scheme.IsGroupRegistered(key.Group) {
			obj.SetAPIVersion(b.GetSpec().Resource.APIVersion)
		}
		return obj, nil
	}
	typed, err := decode(obj)
	if cluster, ok := typed.(*clusterv1alpha1.Cluster); ok && !meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ConditionReady) {
		karmadas := r.source.clusters[key.Name]
		if karmadas == nil || clustermeta.Down(karmadas) || clustermeta.Down(cluster) || cluster.Spec.SyncMode == clusterv1alpha1.Pull || cluster.Spec.SecretRef == nil {
			r.absent.Insert(key.Name)
		}
		if karmadas != nil { // until Skein has probed the cluster, use Karmada's view of its APIs and capacity
			cluster.Status = karmadas.Status
		}
	}
	return typed, err
}
