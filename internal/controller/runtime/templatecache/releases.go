package templatecache

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/model/template"
)

// The indexes of records.
const (
	byHook    = "hook"
	byRelease = "release"
)

var onlyRecords = metav1.ListOptions{LabelSelector: helm.RecordSelector}

// releases follows the records of the Helm releases in the fleet, from when a selector first names a release.
type releases struct {
	start    sync.Once
	records  atomic.Pointer[informer.Informer[*helm.Record]]
	known    func(*unstructured.Unstructured) []string
	onChange informer.Handlers[func(*unstructured.Unstructured)]
}

// RememberHooksBy sets where the releases that a hook was found to belong to earlier are looked up. Call it before Run.
func (s *Cache) RememberHooksBy(known func(*unstructured.Unstructured) []string) {
	s.releases.known = known
}

// OnRelease calls f with each template of which a Helm release's records may say something new.
func (s *Cache) OnRelease(f func(*unstructured.Unstructured)) { s.releases.onChange.Add(f) }

// FollowReleases starts watching Helm's records, and reports whether they have been listed. The OnServed handlers are called once
// they have.
func (s *Cache) FollowReleases() bool {
	s.releases.start.Do(func() {
		ctx := s.fleet.lifetime
		feed := informer.From(s.secrets(), &unstructured.Unstructured{}, onlyRecords)
		records := informer.New[*helm.Record](informer.Reduced(feed, func(secret *unstructured.Unstructured) *helm.Record { return readRecord(ctx, secret) }))
		records.Index(byRelease, func(r *helm.Record) []string { return []string{r.Release().String()} })
		records.Index(byHook, func(r *helm.Record) (keys []string) {
			for _, hook := range r.Hooks {
				keys = append(keys, hook.String())
			}
			return keys
		})
		records.Subscribe(s.recordChanged)
		s.releases.records.Store(records)
		go records.Run(ctx)
		go func() {
			if records.AwaitSync(ctx) != nil {
				return
			}
			s.announceReleases(metav1.NamespaceAll, func(*unstructured.Unstructured) bool { return true })
			for handle := range s.onServed.All {
				handle()
			}
		}()
	})
	return s.releases.records.Load().Synced()
}

// Marked returns one of the fleet's objects with what Helm's records say of it. The templates that the cache returns are marked
// already, and those that it gives to the OnChange handlers are not.
func (s *Cache) Marked(obj *unstructured.Unstructured) *unstructured.Unstructured {
	records := s.releases.records.Load()
	if records == nil || !helm.Concerns(obj) {
		return obj
	}
	var found []*helm.Record
	var known []string
	if owner, owned := helm.Owner(obj); owned {
		found = records.ByIndex(byRelease, owner.String())
	}
	if helm.IsHook(obj) {
		found = append(found, records.ByIndex(byHook, helm.HookKey(template.KeyOf(obj)).String())...)
		if s.releases.known != nil {
			known = s.releases.known(obj)
		}
	}
	return helm.Mark(obj, found, known)
}

// Confirmed returns t, and asks the server first if t is a hook that no cached record lists. Helm stores the record just before
// the hook, but each has its own watch. A hook that was planned in between would miss its release's policies.
func (s *Cache) Confirmed(ctx context.Context, t *template.Template) (*template.Template, error) {
	if s.releases.records.Load() == nil || t.OnHost || !helm.IsHook(t.Unstructured) || len(helm.HookOf(t.Unstructured)) > 0 {
		return t, nil
	}
	list, err := s.secrets().Namespace(t.GetNamespace()).List(ctx, onlyRecords)
	if err != nil {
		return nil, fmt.Errorf("looking for the Helm release of %s: %w", t.Key().Title(), err)
	}
	records := make([]*helm.Record, len(list.Items))
	for i := range list.Items {
		secret := &list.Items[i]
		records[i] = s.releases.records.Load().Get(secret.GetNamespace(), secret.GetName())
		if records[i] == nil || records[i].ResourceVersion != secret.GetResourceVersion() {
			records[i] = readRecord(ctx, secret)
		}
	}
	confirmed := *t
	confirmed.Unstructured = helm.Mark(t.Unstructured, records, nil)
	return &confirmed, nil
}

func (s *Cache) secrets() dynamic.NamespaceableResourceInterface {
	return s.fleet.dynamic.Resource(helm.RecordKind.GroupVersion().WithResource("secrets"))
}

func readRecord(ctx context.Context, secret *unstructured.Unstructured) *helm.Record {
	record, err := helm.ReadRecord(secret)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot read a Helm release's record, so its hooks and CRDs are not known", "secret", klog.KObj(secret))
	}
	return record
}

func (s *Cache) recordChanged(c informer.Change[*helm.Record]) {
	unchanged := len(c.Versions()) == 2 && c.Old.Release() == c.New.Release() && slices.Equal(c.Old.Hooks, c.New.Hooks) && slices.Equal(c.Old.CRDs, c.New.CRDs)
	if c.Replay || unchanged { // Helm rewrites a record at every step.
		return
	}
	for _, r := range c.Versions() {
		if len(r.Hooks)+len(r.CRDs) == 0 {
			continue
		}
		s.announceReleases(r.Namespace, func(obj *unstructured.Unstructured) bool {
			owner, _ := helm.Owner(obj)
			return owner == r.Release() && len(r.CRDs) > 0 || slices.Contains(r.Hooks, helm.HookKey(template.KeyOf(obj)))
		})
	}
}

// announceReleases calls the OnRelease handlers with the chosen objects of Helm's, in a namespace and at cluster scope.
func (s *Cache) announceReleases(namespace string, chosen func(*unstructured.Unstructured) bool) {
	for kind, namespaced := range s.fleet.watchedKinds() {
		within := namespace
		if !namespaced {
			within = metav1.NamespaceAll
		}
		for _, obj := range s.fleet.list(kind, within) {
			if !helm.Concerns(obj) || !chosen(obj) {
				continue
			}
			for handle := range s.releases.onChange.All {
				handle(obj)
			}
		}
	}
}

// watchedKinds says of each kind that is being watched whether it is namespaced.
func (o *origin) watchedKinds() map[schema.GroupKind]bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	kinds := map[schema.GroupKind]bool{}
	for kind, w := range o.kinds {
		if w.informer != nil {
			kinds[kind.GroupKind()] = w.resource.Namespaced
		}
	}
	return kinds
}
