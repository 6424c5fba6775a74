package revisions

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/apps"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/apiserver/view"
	"github.com/skein-dev/skein/internal/plan/revision"
)

// Source derives the views of one resource from the workloads of some kinds.
type Source struct {
	resource schema.GroupResource
	kinds    []*Workloads
	looks    *view.Shared[string, *look]
}

var _ view.Source = (*Source)(nil)

// A look is the cache of one namespace, or of all, while somebody is reading it.
type look struct {
	cache     *view.Cache
	refresher *view.Refresher
	// derived is by namespace and workload. Only the refresher's goroutine uses it.
	derived map[string]map[types.UID]*derived
}

// derived is what was worked out for one version of a workload.
type derived struct {
	resourceVersion string
	generation      int64
	history         revision.History
	entries         []view.Entry
}

// NewSource returns the source of replicasets or controllerrevisions. Its watches end with ctx.
func NewSource(ctx context.Context, resource string, kinds ...*Workloads) *Source {
	s := &Source{resource: appsv1.Resource(resource), kinds: kinds}
	s.looks = view.NewShared(ctx, clock.RealClock{}, view.Linger, s.start)
	return s
}

func (s *Source) start(ctx context.Context, namespace string) *look {
	l := &look{view.NewCache(), view.NewRefresher(), map[string]map[types.UID]*derived{}}
	go l.refresher.Run(ctx, func(ctx context.Context, changed string) error { return s.refresh(ctx, l, changed) })
	for _, kind := range s.kinds {
		go wait.UntilWithContext(ctx, func(ctx context.Context) { kind.markChanges(ctx, namespace, l.refresher) }, time.Second)
	}
	return l
}

// markChanges marks the namespace of each workload that changes, until its watch ends.
func (w *Workloads) markChanges(ctx context.Context, namespace string, refresher *view.Refresher) {
	changes, err := w.templates.Watch(request.WithNamespace(ctx, namespace), &metainternalversion.ListOptions{SendInitialEvents: new(false)})
	if err != nil {
		return
	}
	defer changes.Stop()
	refresher.Mark(namespace)
	for event := range changes.ResultChan() {
		if workload, ok := event.Object.(metav1.Object); ok {
			refresher.Mark(workload.GetNamespace())
		}
	}
}

// Look shows every write that has been answered, so that `kubectl rollout undo` may follow an edit at once.
func (s *Source) Look(ctx context.Context, namespace string) (view.Sight, error) {
	l := s.looks.Hold(ctx, namespace)
	return view.Sight{Cache: l.cache}, l.refresher.Await(ctx, namespace)
}

func (s *Source) refresh(ctx context.Context, l *look, namespace string) error {
	var entries []view.Entry
	fresh := map[string]map[types.UID]*derived{}
	for _, kind := range s.kinds {
		list, err := kind.templates.List(request.WithNamespace(ctx, namespace), &metainternalversion.ListOptions{})
		if err != nil {
			return err
		}
		if err := meta.EachListItem(list, func(template runtime.Object) error {
			m := template.(metav1.Object)
			d, err := kind.derive(ctx, template, l.derived[m.GetNamespace()][m.GetUID()])
			if err != nil {
				return err
			}
			if fresh[m.GetNamespace()] == nil {
				fresh[m.GetNamespace()] = map[types.UID]*derived{}
			}
			fresh[m.GetNamespace()][m.GetUID()], entries = d, append(entries, d.entries...)
			return nil
		}); err != nil {
			return err
		}
	}
	maps.DeleteFunc(l.derived, func(known string, _ map[types.UID]*derived) bool {
		return namespace == metav1.NamespaceAll || known == namespace
	})
	maps.Copy(l.derived, fresh)
	l.cache.Replace(ctx, "", namespace, entries)
	return nil
}

// derive works out a template's views, with as much of earlier, which may be nil, as still holds.
func (w *Workloads) derive(ctx context.Context, template runtime.Object, earlier *derived) (_ *derived, err error) {
	if earlier != nil && earlier.resourceVersion == template.(metav1.Object).GetResourceVersion() {
		return earlier, nil
	}
	workload := workloadOf(template.DeepCopyObject()) // An item of a list would keep the whole list alive.
	d := &derived{resourceVersion: workload.ResourceVersion, generation: workload.Generation}
	if earlier != nil && earlier.generation == d.generation {
		d.history = earlier.history
	} else if d.history, err = w.history(ctx, workload); err != nil {
		return nil, err
	}
	for _, v := range d.history.Views(workload) {
		content, _ := json.Marshal(v) // Kubernetes' types always encode.
		m, sum := v.(metav1.Object), sha256.Sum256(content)
		d.entries = append(d.entries, view.Entry{
			Namespace: m.GetNamespace(), Name: m.GetName(), UID: m.GetUID(), Version: string(sum[:]),
			Build: func() runtime.Object { return internal(v, d.resourceVersion) },
		})
	}
	return d, nil
}

func internal(v runtime.Object, resourceVersion string) runtime.Object {
	obj, err := legacyscheme.Scheme.UnsafeConvertToVersion(v, apps.SchemeGroupVersion)
	utilruntime.Must(err)
	obj.(metav1.Object).SetResourceVersion(resourceVersion)
	return obj
}

// MayName is true of a name that ends in a hash.
func (*Source) MayName(name string) bool {
	_, ok := revision.WorkloadName(name)
	return ok
}

// Get derives one view from the store.
func (s *Source) Get(ctx context.Context, name string) (runtime.Object, error) {
	owner, _ := revision.WorkloadName(name)
	for _, kind := range s.kinds {
		workload, history, err := kind.get(ctx, request.NamespaceValue(ctx), owner)
		if err != nil {
			return nil, err
		} else if workload.ObjectMeta == nil {
			continue
		}
		for _, v := range history.Views(workload) {
			if v.(metav1.Object).GetName() == name {
				return internal(v, workload.ResourceVersion), nil
			}
		}
	}
	return nil, nil
}

// Delete refuses.
func (s *Source) Delete(_ context.Context, v runtime.Object, _ *metav1.DeleteOptions) (runtime.Object, error) {
	return nil, view.ReadOnly(s.resource, v.(metav1.Object))
}
