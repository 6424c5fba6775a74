package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
)

const (
	fieldManager   = "skein-migrate"
	parallelWrites = 8
)

// untilServed allows some 25 seconds for a new CRD to be served.
var untilServed = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 9}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelWrites)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

func (m *Migration) dryRunOption() []string {
	if m.dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// client returns the fleet's collection for an object of a kind that either server had at the start.
func (m *Migration) client(obj *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, served := m.fleet.apis.Find(obj.GroupVersionKind())
	if !served {
		resource, _ = m.karmadaAPIs.Find(obj.GroupVersionKind())
	}
	return m.fleet.Resource(resource.GroupVersionResource).Namespace(obj.GetNamespace())
}

// serves reports whether the fleet has the object's kind, or a CRD for it.
func (m *Migration) serves(obj *unstructured.Unstructured) bool {
	_, served := m.fleet.apis.Find(obj.GroupVersionKind())
	resource, _ := m.karmadaAPIs.Find(obj.GroupVersionKind())
	return served || m.contents[template.Key{Group: template.CRDKind.Group, Kind: template.CRDKind.Kind, Name: resource.GroupResource().String()}] != nil
}

// prepareClusters lets Skein adopt Karmada's copies in the clusters that have already joined. For the other clusters it stores the
// credentials, and returns the Cluster objects to create.
func (m *Migration) prepareClusters(ctx context.Context, selection *Selection) (clusters []*unstructured.Unstructured, err error) {
	for _, key := range selection.Present {
		if key.GroupKind() == clusterKind.GroupKind() {
			if err := m.annotate(ctx, key, metadataPatch{Annotations: map[string]*string{clustermeta.InheritAnnotation: new("true")}}); err != nil {
				return nil, err
			}
		}
	}
	for _, member := range selection.Members {
		if err := m.members.StoreCredentials(ctx, member.Cluster, member.Credentials, m.dryRunOption()); err != nil {
			return nil, fmt.Errorf("cluster %s: %w", member.Cluster.Name, err)
		}
		cluster, err := encode(member.Cluster)
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, cluster)
	}
	return clusters, nil
}

// creation is one object to create in the fleet, and the fleet's refusal, if any.
type creation struct {
	obj     *unstructured.Unstructured
	refusal *Notice
}

// copyAll creates objects, and notes which the fleet took and which it refused.
func (m *Migration) copyAll(ctx context.Context, objects []*unstructured.Unstructured) error {
	creations := make([]*creation, len(objects))
	for i, obj := range objects {
		creations[i] = &creation{obj: obj}
	}
	if err := inParallel(ctx, creations, m.create); err != nil {
		return err
	}
	for _, c := range creations {
		if key := template.KeyOf(c.obj); c.refusal == nil {
			m.contents[key], m.report.Copied = c.obj, append(m.report.Copied, key)
		} else {
			m.report.Notices = append(m.report.Notices, *c.refusal)
		}
	}
	return nil
}

func (m *Migration) create(ctx context.Context, c *creation) error {
	key := template.KeyOf(c.obj)
	if !m.serves(c.obj) {
		c.refusal = &Notice{key, "the fleet does not serve " + c.obj.GetAPIVersion() + " " + key.Kind, "do without it, or keep it in the members by other means"}
		return nil
	}
	// Validate strictly, so that a field which Skein lacks is not silently dropped.
	options := metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: m.dryRunOption()}
	err := retry.OnError(untilServed, func(err error) bool { return !m.dryRun && apierrors.IsNotFound(err) && !lacksNamespace(err) }, func() error {
		stored, err := m.client(c.obj).Create(ctx, c.obj, options)
		if err == nil {
			c.obj = stored
		}
		return err
	})
	hasNamespace := m.contents[template.Key{Kind: template.NamespaceKind.Kind, Name: key.Namespace}] != nil
	if m.dryRun && hasNamespace && lacksNamespace(err) {
		err = m.tryElsewhere(ctx, c, options)
	}
	switch {
	case err == nil:
	case m.dryRun && apierrors.IsNotFound(err) && (hasNamespace || !lacksNamespace(err)): // a dry run stores no namespace or CRD
	case lacksNamespace(err):
		c.refusal = &Notice{key, "its namespace is not carried", "create the namespace in the fleet, and run again"}
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err):
		c.refusal = &Notice{key, "the fleet refuses it: " + concealed(key, err).Error(), "mend it in Karmada, and run again"}
	default:
		return fmt.Errorf("copying %s: %w", key.Title(), concealed(key, err))
	}
	return nil
}

// tryElsewhere has the fleet check, in the namespace `default`, an object whose own namespace a dry run has not stored. The dry run
// then finds the same refusals and the same defaults as the real one.
func (m *Migration) tryElsewhere(ctx context.Context, c *creation, options metav1.CreateOptions) error {
	moved := c.obj.DeepCopy()
	simulate.Move(moved, metav1.NamespaceDefault)
	checked, err := m.client(moved).Create(ctx, moved, options)
	if err == nil && !template.IsOwnGroup(moved.GroupVersionKind().Group) { // Skein's own kinds are defaulted when they are decoded.
		checked.SetNamespace(c.obj.GetNamespace())
		c.obj = checked
	}
	if apierrors.IsAlreadyExists(err) { // It was found valid first.
		return nil
	}
	return err
}

func lacksNamespace(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
}

// store creates one of the migration's own objects.
func (m *Migration) store(ctx context.Context, typed runtime.Object) error {
	obj, err := encode(typed)
	if err != nil {
		return err
	}
	if _, err := m.client(obj).Create(ctx, obj, metav1.CreateOptions{FieldManager: fieldManager}); err != nil {
		return fmt.Errorf("storing %s: %w", template.KeyOf(obj).Title(), err)
	}
	return nil
}

// release removes an object's migrating annotation, and restores the field managers that it had in Karmada.
func (m *Migration) release(ctx context.Context, key template.Key) error {
	return m.annotate(ctx, key, metadataPatch{Annotations: map[string]*string{bindingmeta.MigratingAnnotation: nil}, ManagedFields: authors(m.source.Inventory[key])})
}

type metadataPatch struct {
	Annotations   map[string]*string          `json:"annotations"`
	ManagedFields []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

func (m *Migration) annotate(ctx context.Context, key template.Key, metadata metadataPatch) error {
	patch, err := json.Marshal(map[string]metadataPatch{"metadata": metadata})
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager, DryRun: m.dryRunOption()}
	if _, err := m.client(m.contents[key]).Patch(ctx, key.Name, types.MergePatchType, patch, options); err != nil {
		return fmt.Errorf("annotating %s: %w", key.Title(), concealed(key, err))
	}
	return nil
}
