package robustness

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// A place is an object's in a member.
type place struct {
	member string
	ref
}

func (p place) String() string { return p.member + "'s " + p.ref.String() }

// A world is one look at a seed's part of the fleet, with what the player knows. The checks read nothing else.
type world struct {
	ledger    ledger
	past      *past
	unmanaged map[place]client.Object

	// hub has what histories write, and bindings are by template.
	hub       map[ref]client.Object
	bindings  map[ref]*workv1alpha2.ResourceBinding
	snapshots []*fleetv1alpha1.RolloutSnapshot
	// works counts the Works for each place.
	works map[place]int
	// held is what the members have, but for the pods and claims that they made. running has the workloads that have pods.
	held    map[place]client.Object
	running sets.Set[place]
	// lives are from the witnesses. They have caught up if those alive are the ones in listed.
	lives  []life
	listed sets.Set[types.UID]
	// hostNamespaceMissing is true from the deletion of the host's namespace until there is a new one.
	hostNamespaceMissing bool
	// abandoned are the copies that an unjoin gave up on, and said so.
	abandoned []place
}

var (
	templateKinds = []string{"Deployment", "StatefulSet", "Job", "ConfigMap", "Secret", "PersistentVolumeClaim", "Service"}
	memberKinds   = append([]string{"Pod"}, templateKinds...)
	hubKinds      = append([]string{"Cluster", "PropagationPolicy", "OverridePolicy", "RolloutPolicy", "RolloutSnapshot", "ResourceBinding"}, templateKinds...)
)

func (p *player) observe(ctx context.Context) (*world, error) {
	w := &world{
		ledger: p.ledger, past: p.past, unmanaged: p.unmanaged, hub: map[ref]client.Object{}, running: sets.New[place](), listed: sets.New[types.UID](),
		bindings: map[ref]*workv1alpha2.ResourceBinding{}, works: map[place]int{}, held: map[place]client.Object{},
	}
	stored, err := list(ctx, p.fleet.hub, p.namespace.name, hubKinds...)
	if err != nil {
		return nil, err
	}
	for _, obj := range stored {
		switch o := obj.(type) {
		case *workv1alpha2.ResourceBinding:
			w.bindings[ref{o.Spec.Resource.Kind, o.Spec.Resource.Name}] = o
		case *fleetv1alpha1.RolloutSnapshot:
			w.snapshots = append(w.snapshots, o)
		default:
			w.hub[refOf(obj)] = obj
		}
	}
	for _, name := range members {
		if err := p.observeMember(ctx, w, name); err != nil {
			return nil, err
		}
	}
	w.lives = p.lives()
	return w, errors.Join(p.observeWorks(ctx, w), p.observeAbandoned(ctx, w), p.observeHostNamespace(ctx, w))
}

func (p *player) lives() (lives []life) {
	for _, name := range members {
		lives = append(lives, p.witnesses[name].record()...)
	}
	return lives
}

func (p *player) observeHostNamespace(ctx context.Context, w *world) error {
	if p.deletedHostNamespace == "" {
		return nil
	}
	onHost, err := p.fleet.host.CoreV1().Namespaces().Get(ctx, p.namespace.name, metav1.GetOptions{})
	w.hostNamespaceMissing = err != nil || onHost.UID == p.deletedHostNamespace
	return client.IgnoreNotFound(err)
}

func (p *player) observeMember(ctx context.Context, w *world, name string) error {
	held, err := list(ctx, p.fleet.members[name].client, p.namespace.name, memberKinds...)
	if err != nil {
		return err
	}
	for _, obj := range held {
		if obj.GetName() == rootCA {
			continue
		}
		if obj.GetDeletionTimestamp() == nil {
			w.listed.Insert(obj.GetUID())
		}
		switch workload, derived := workloadOf(obj); {
		case !derived:
			w.held[place{name, refOf(obj)}] = obj
		case refOf(obj).kind == "Pod":
			w.running.Insert(place{name, workload})
		}
	}
	if at := (place{name, p.namespace}); p.unmanaged[at] != nil {
		w.held[at], err = get(ctx, p.members[name], p.namespace)
	}
	return err
}

func (p *player) observeWorks(ctx context.Context, w *world) error {
	var works workv1alpha1.WorkList
	if err := p.fleet.hub.List(ctx, &works); err != nil {
		return err
	}
	for _, work := range works.Items {
		if work.Annotations[workv1alpha2.ResourceBindingNamespaceAnnotation] != p.namespace.name {
			continue
		}
		member, _ := clusterv1alpha1.ClusterOfNamespace(work.Namespace)
		for _, manifest := range work.Spec.Workload.Manifests {
			var obj metav1.PartialObjectMetadata
			if err := json.Unmarshal(manifest.Raw, &obj); err != nil {
				return err
			}
			w.works[place{member, ref{obj.Kind, obj.Name}}]++
		}
	}
	return nil
}

func (p *player) observeAbandoned(ctx context.Context, w *world) error {
	var events corev1.EventList
	err := p.fleet.hub.List(ctx, &events, client.InNamespace(metav1.NamespaceDefault), client.MatchingFields{"reason": "LeftBehind"})
	for _, event := range events.Items {
		for r := range p.ledger {
			if strings.Contains(event.Message, r.kind+" "+p.namespace.name+"/"+r.name) {
				w.abandoned = append(w.abandoned, place{event.InvolvedObject.Name, r})
			}
		}
	}
	return err
}

// list returns the objects of some kinds that are in a namespace, or in none.
func list(ctx context.Context, c client.Client, namespace string, listed ...string) (objects []client.Object, err error) {
	for _, kind := range listed {
		items := blankList(kind)
		if err := c.List(ctx, items, client.InNamespace(namespace)); err != nil {
			return nil, err
		}
		objects = append(objects, itemsOf(items)...)
	}
	return objects, nil
}

// dump writes down what the hub and the members hold, to be read after a failure.
func (p *player) dump(ctx context.Context) error {
	stored, err := list(ctx, p.fleet.hub, p.namespace.name, hubKinds...)
	state, errs := map[string][]client.Object{"hub": stored}, []error{err}
	for name, m := range p.fleet.members {
		held, err1 := list(ctx, m.client, p.namespace.name, memberKinds...)
		works, err2 := list(ctx, p.fleet.hub, clusterv1alpha1.ExecutionNamespace(name), "Work")
		state[name], errs = append(held, works...), append(errs, err1, err2)
	}
	text, err := json.MarshalIndent(state, "", "  ")
	return errors.Join(append(errs, err, os.WriteFile(filepath.Join(p.fleet.dir, p.namespace.name+".json"), text, 0o600))...)
}

// all returns the hub's objects of one type.
func all[T client.Object](w *world) (found []T) {
	for _, obj := range w.hub {
		if typed, ok := obj.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}
