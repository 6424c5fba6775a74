package install

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/storage"
)

const fieldManager = "skein-init"

// A Plan is an installation or an upgrade that the host has been checked for.
type Plan struct {
	// Objects are to be applied, and Obsolete ones, which only the earlier installation has, to be deleted.
	Objects, Obsolete []*unstructured.Unstructured
	// Upgrade is set if Skein is installed already.
	Upgrade bool
	// Serving is set if an API server is ready, and its values are recorded, so that there is something to go back to.
	Serving bool
	// Trial is the pod that must succeed before the objects are applied, if any.
	Trial *unstructured.Unstructured
}

// Plan checks the host, and changes nothing.
func (h *Host) Plan(ctx context.Context, options Options) (Plan, error) {
	found, err := h.inspect(ctx)
	if err != nil {
		return Plan{}, err
	}
	if options.Values == nil {
		options.Values, options.recorded = []byte(found.record), true
	}
	objects, err := renderWith(options, h.lookup(ctx))
	if err != nil {
		return Plan{}, err
	}
	if err := found.check(objects); err != nil {
		return Plan{}, err
	}
	plan := Plan{Upgrade: len(found.installed) > 0, Serving: found.record != "" && slices.ContainsFunc(found.installed, isReadyServer)}
	if i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetName() == trialName }); i >= 0 {
		plan.Trial = objects[i]
		objects = slices.Delete(objects, i, i+1)
	}
	plan.Objects = objects
	plan.Obsolete = slices.DeleteFunc(found.installed, func(old *unstructured.Unstructured) bool {
		return slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return Name(o) == Name(old) })
	})
	// Dry-run an upgrade first, so that a change which the host refuses, such as a smaller volume, does not leave it half done.
	if plan.Upgrade {
		err = h.apply(ctx, objects, metav1.DryRunAll)
	}
	return plan, err
}

func isReadyServer(object *unstructured.Unstructured) bool {
	available, _, _ := unstructured.NestedInt64(object.Object, "status", "availableReplicas")
	return object.GetName() == Server && available > 0
}

// Apply carries out a plan. Fields that the chart does not set, such as a caBundle, stay as they are.
func (h *Host) Apply(ctx context.Context, plan Plan) error {
	if err := storage.AllowRaise(ctx, h.secrets()); err != nil {
		return err
	}
	if err := h.apply(ctx, plan.Objects); err != nil {
		return err
	}
	return h.delete(ctx, plan.Obsolete)
}

func (h *Host) apply(ctx context.Context, objects []*unstructured.Unstructured, dryRun ...string) error {
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: dryRun}
	for _, object := range objects {
		_, err := h.resource(object.GroupVersionKind(), object.GetNamespace()).Apply(ctx, object.GetName(), object, options)
		// A dry run does not create the namespace, so the objects in it get NotFound.
		if err != nil && (dryRun == nil || !apierrors.IsNotFound(err)) {
			return fmt.Errorf("the host refuses %s: %w", Name(object), err)
		}
	}
	return nil
}
