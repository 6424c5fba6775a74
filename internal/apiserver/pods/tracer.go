package pods

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/plan/podview"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	// maxDepth is how many owners may lie between a pod and its copy.
	maxDepth = 6
	// An owner is read again after ownerValidity, since it may have been adopted or orphaned. It is not watched.
	ownerValidity = 30 * time.Second
	// maxGets is how many owners of a kind are read singly before they are listed.
	maxGets = 3
)

// A tracer follows the owner references of one namespace's pods to the copies that they descend from. It serves one pass, and takes
// what it can from the pass before.
type tracer struct {
	// connection is nil if the member cannot be asked.
	connection  *members.Connection
	replicaSets ReplicaSets
	namespace   string
	copies      map[types.UID]podview.Copy
	began       time.Time

	pods    sets.Set[types.UID]
	owners  map[types.UID]*owner
	earlier *tracer
	// outdated is true if a copy is new since the earlier pass. It may have adopted what was there.
	outdated bool
	gets     map[schema.GroupVersionKind]int
	// failed has the kinds that could not be read in this pass.
	failed map[schema.GroupVersionKind]error
	listed map[schema.GroupVersionKind]map[string]*metav1.PartialObjectMetadata
}

// An owner is an object in the member between a pod and its copy, or one of another's.
type owner struct {
	read   time.Time
	parent *metav1.OwnerReference
	// generation is the template's, of the last copy that this owner was current for. A Deployment hands its annotations down.
	generation int64
	// replicaSet is the one in the fleet, if that has been looked up.
	replicaSet *podview.ReplicaSet
	lookedUp   bool
}

func newTracer(connection *members.Connection, replicaSets ReplicaSets, namespace string, copies map[types.UID]podview.Copy, earlier *tracer) *tracer {
	t := &tracer{
		connection: connection, replicaSets: replicaSets, namespace: namespace, copies: copies, began: time.Now(),
		pods: sets.New[types.UID](), owners: map[types.UID]*owner{}, earlier: cmp.Or(earlier, &tracer{}),
		gets: map[schema.GroupVersionKind]int{}, failed: map[schema.GroupVersionKind]error{},
		listed: map[schema.GroupVersionKind]map[string]*metav1.PartialObjectMetadata{},
	}
	for uid, c := range copies {
		t.outdated = t.outdated || t.earlier.copies[uid].Template.UID != c.Template.UID
	}
	return t
}

// trace returns what a pod descends from, or nil if that is no copy. If an owner cannot be read, it goes on with what the earlier
// pass knew, and returns the error too.
func (t *tracer) trace(ctx context.Context, pod *corev1.Pod) (_ *podview.Lineage, failure error) {
	t.pods.Insert(pod.UID)
	if c, ok := t.copies[pod.UID]; ok {
		return &podview.Lineage{Copy: c}, nil
	}
	var last *owner
	for ref, depth := podview.OwnerOf(pod), 0; ref != nil && depth <= maxDepth; ref, depth = last.parent, depth+1 {
		if c, ok := t.copies[ref.UID]; ok {
			if last == nil || !c.IsDeployment() {
				return &podview.Lineage{Copy: c}, failure
			}
			err := t.findReplicaSet(ctx, c, last)
			return &podview.Lineage{Copy: c, ReplicaSet: last.replicaSet}, cmp.Or(failure, err)
		}
		var err error
		// A new pod may mean that an old ReplicaSet is current again.
		last, err = t.owner(ctx, ref, !t.earlier.pods.Has(pod.UID))
		failure = cmp.Or(failure, err)
	}
	return nil, failure
}

func (t *tracer) findReplicaSet(ctx context.Context, deployment podview.Copy, o *owner) error {
	if o.lookedUp {
		return nil
	}
	replicaSet, err := t.replicaSets.ReplicaSetAt(ctx, t.namespace, deployment.Template, o.generation)
	if err == nil {
		o.replicaSet, o.lookedUp = replicaSet, true
	}
	return err
}

// owner never returns nil. An owner that is gone stays as it was known, so that its pods are shown until they have ended.
func (t *tracer) owner(ctx context.Context, ref *metav1.OwnerReference, reread bool) (*owner, error) {
	o := cmp.Or(t.owners[ref.UID], t.earlier.owners[ref.UID], &owner{})
	t.owners[ref.UID] = o
	if t.connection == nil || o.read.Equal(t.began) || !reread && !t.outdated && t.began.Sub(o.read) < ownerValidity {
		return o, nil
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	if t.failed[kind] != nil {
		return o, t.failed[kind]
	}
	live, err := t.read(ctx, kind, ref)
	if err != nil {
		t.failed[kind] = fmt.Errorf("reading %s %s, which owns pods: %w", ref.Kind, ref.Name, hubconfig.Cause(err))
		return o, t.failed[kind]
	}
	if o.read = t.began; live != nil && live.UID == ref.UID {
		generation, _ := strconv.ParseInt(live.Annotations[workv1alpha2.TemplateGenerationAnnotation], 10, 64) // Without one it counts as the newest.
		o.parent, o.generation, o.lookedUp = podview.OwnerOf(live), cmp.Or(generation, math.MaxInt64), false
	}
	return o, nil
}

// read returns the metadata of the object that has an owner's name, or nil if the namespace has none.
func (t *tracer) read(ctx context.Context, kind schema.GroupVersionKind, ref *metav1.OwnerReference) (*metav1.PartialObjectMetadata, error) {
	if listed, ok := t.listed[kind]; ok {
		return listed[ref.Name], nil
	}
	resource, err := t.connection.Resource(ctx, kind)
	if err != nil || !resource.Namespaced || len(rest.IsValidPathSegmentName(ref.Name)) > 0 {
		return nil, client.IgnoreNotFound(err)
	}
	objects := metadata.NewForConfigOrDie(t.connection.Config()).Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(t.namespace)
	if t.gets[kind]++; t.gets[kind] <= maxGets {
		live, err := objects.Get(ctx, ref.Name, metav1.GetOptions{})
		return live, client.IgnoreNotFound(err)
	}
	list, err := objects.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	t.listed[kind] = map[string]*metav1.PartialObjectMetadata{}
	for i := range list.Items {
		t.listed[kind][list.Items[i].Name] = &list.Items[i]
	}
	return t.listed[kind][ref.Name], nil
}
