package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/podcheck"
	"github.com/skein-dev/skein/internal/storage"
)

const (
	// trialName names the pod in which the chart tries a new image and new flags.
	trialName = "skein-trial"
	// writeTimeout bounds the writes that must be made although the command's own time is up.
	writeTimeout = time.Minute
	// podGrace is longer than a server's pod takes to end.
	podGrace = 2 * time.Minute
)

// Try runs the plan's trial pod, if it has one, and changes nothing else.
func (h *Host) Try(ctx context.Context, plan Plan, waiting func(obstacle string)) error {
	if plan.Trial == nil {
		return nil
	}
	pods := h.resource(plan.Trial.GroupVersionKind(), namespace)
	if err := h.deleteTrial(ctx); err != nil {
		return err
	}
	if _, err := pods.Create(ctx, plan.Trial, metav1.CreateOptions{FieldManager: fieldManager}); err != nil {
		return fmt.Errorf("nothing was changed, since the host refuses %s: %w", Name(plan.Trial), err)
	}
	err := podcheck.Await(ctx, podcheck.Baseline{}, waiting, func(ctx context.Context) error { return h.pods().Succeeded(ctx, trialName) })
	if err != nil {
		err = fmt.Errorf("nothing was changed, since the new image and flags did not pass their trial: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	return errors.Join(err, h.deleteTrial(ctx))
}

// deleteTrial does not wait for the kubelet, since the pod has no state.
func (h *Host) deleteTrial(ctx context.Context) error {
	if err := h.client.CoreV1().Pods(namespace).Delete(ctx, trialName, *metav1.NewDeleteOptions(0)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Pod %s/%s: %w", namespace, trialName, err)
	}
	return nil
}

// Upgrade carries out a plan whose Serving is set, and returns when Skein is ready. If a new pod fails, or ctx ends first, it puts the
// earlier objects back, and waits up to patience for those. Once the new server has raised the storage format, it leaves the new ones.
func (h *Host) Upgrade(ctx context.Context, plan Plan, patience time.Duration, waiting func(obstacle string)) error {
	// Only values that have worked are recorded, even if this process is killed. A volume that has grown cannot shrink again.
	var first, last []*unstructured.Unstructured
	for _, object := range plan.Objects {
		if object.GetKind() == "PersistentVolumeClaim" || object.GetName() == recordName {
			last = append(last, object)
		} else {
			first = append(first, object)
		}
	}
	earlier, err1 := h.snapshot(ctx, slices.Concat(first, plan.Obsolete))
	baseline, err2 := h.pods().Baseline(ctx)
	led, err3 := h.pods().LedByPod(ctx, Controller)
	lastRaise, err4 := storage.LastRaise(ctx, h.secrets())
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	failure := h.Apply(ctx, Plan{Objects: first, Obsolete: plan.Obsolete})
	if failure == nil {
		failure = podcheck.Await(ctx, baseline, waiting, func(ctx context.Context) error {
			if err := h.checkReady(ctx); err != nil || !led {
				return err
			}
			return h.pods().Leads(ctx, Controller)
		})
	}
	if failure != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		failure = fmt.Errorf("--timeout ran out: %w", failure)
	}

	deadline := time.Now().Add(max(patience, writeTimeout))
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	if failure == nil {
		return h.apply(ctx, last)
	}
	// The new server may be starting at this moment.
	err := storage.ForbidRaise(ctx, h.secrets(), lastRaise, deadline.Add(podGrace))
	if errors.Is(err, storage.ErrFormatRaised) {
		// With the earlier values recorded, the next upgrade would start from the earlier image.
		return errors.Join(fmt.Errorf("the upgrade failed: %w\nthe new version stays, because %w, which the earlier one does not know: "+
			"mend the cause and run `skein init` again, or go back by restoring a backup from before the upgrade", failure, err), h.apply(ctx, last))
	}
	if err == nil {
		waiting("the upgrade has failed, so the earlier version is being put back")
		err = h.restore(ctx, earlier)
	}
	if err != nil {
		return fmt.Errorf("the upgrade failed: %w\nit could not be undone: %w\nthe earlier values are still recorded: see `skein doctor`", failure, err)
	}
	if err := h.AwaitReady(ctx, waiting); err != nil {
		return fmt.Errorf("the upgrade failed: %w\nthe earlier version is put back, but %w: see `skein doctor`", failure, err)
	}
	return fmt.Errorf("the upgrade failed, and the earlier version is back and ready: %w", failure)
}

// A snapshot is how the host was before an upgrade.
type snapshot struct {
	// present are the objects as the host had them, and absent those of the plan that it did not have.
	present, absent []*unstructured.Unstructured
}

func (h *Host) snapshot(ctx context.Context, objects []*unstructured.Unstructured) (s snapshot, _ error) {
	for _, object := range objects {
		switch found, err := h.resource(object.GroupVersionKind(), object.GetNamespace()).Get(ctx, object.GetName(), metav1.GetOptions{}); {
		case err == nil:
			s.present = append(s.present, found)
		case apierrors.IsNotFound(err):
			s.absent = append(s.absent, object)
		default:
			return s, fmt.Errorf("reading %s: %w", Name(object), err)
		}
	}
	return s, nil
}

// restore goes on after an error, to put back as much as it can.
func (h *Host) restore(ctx context.Context, s snapshot) error {
	var errs []error
	for _, object := range s.present {
		if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return h.putBack(ctx, object.DeepCopy()) }); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", Name(object), err))
		}
	}
	return errors.Join(append(errs, h.delete(ctx, s.absent))...)
}

// putBack writes the whole object, since the chart that rendered it may be an earlier one.
func (h *Host) putBack(ctx context.Context, earlier *unstructured.Unstructured) error {
	objects := h.resource(earlier.GroupVersionKind(), earlier.GetNamespace())
	current, err := objects.Get(ctx, earlier.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		earlier.SetResourceVersion("")
		current, err = objects.Create(ctx, earlier, metav1.CreateOptions{FieldManager: fieldManager})
	case err != nil || current.GetResourceVersion() == earlier.GetResourceVersion():
		return err
	default:
		earlier.SetResourceVersion(current.GetResourceVersion())
		earlier.SetUID(current.GetUID())
		current, err = objects.Update(ctx, earlier, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return err
	}
	// That write became the owner of what it changed, so a later apply could no longer remove those fields.
	return h.setManagedFields(ctx, current, earlier.GetManagedFields())
}
