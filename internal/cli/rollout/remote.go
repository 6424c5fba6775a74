// Package rollout is what `skein rollout` does. It reads and writes with its user's own credentials, so that
// nothing can be done through it that could not be done with kubectl, and no value of a Secret leaves it.
package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

// Rollout is one user's handle on one rollout policy.
type Rollout struct {
	// Policy is as it was last read.
	Policy fleetv1alpha1.Rollout

	hub         *simulate.Hub
	fleet, host client.Client
}

// Open finds a policy by its NAME, as KIND/NAME, or by the KIND/NAME of a template that follows it.
func Open(ctx context.Context, h hubconfig.Hub, namespace string, args []string) (*Rollout, error) {
	connected, err := simulate.Connect(ctx, h)
	if err != nil {
		return nil, err
	}
	fleet, err1 := client.New(h.Fleet, client.Options{Scheme: skeinscheme.Scheme})
	host, err2 := client.New(h.Host, client.Options{Scheme: skeinscheme.Scheme})
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	r := &Rollout{hub: connected, fleet: fleet, host: host}
	if len(args) == 1 && !strings.Contains(args[0], "/") {
		return r, r.findByName(ctx, namespace, args[0])
	}
	obj, err := simulate.Fetch(h.Fleet, namespace, args)
	if err != nil {
		return nil, err
	}
	typed, err := simulate.Decode(obj)
	if policy, ok := typed.(fleetv1alpha1.Rollout); ok || err != nil {
		r.Policy = policy
		return r, err
	}
	policies, err := readable[fleetv1alpha1.Rollout](ctx, fleet, obj.GetNamespace(), &fleetv1alpha1.RolloutPolicyList{}, &fleetv1alpha1.ClusterRolloutPolicyList{})
	if err != nil {
		return nil, err
	}
	if obj, err = connected.MarkHook(ctx, obj); err != nil {
		return nil, err
	}
	selecting := rollout.Selecting(policies, obj)
	if len(selecting) == 0 {
		return nil, fmt.Errorf("no rollout policy that you may read selects %s", template.KeyOf(obj).Title())
	}
	r.Policy = selecting[0]
	return r, nil
}

func (r *Rollout) findByName(ctx context.Context, namespace, name string) error {
	r.Policy = &fleetv1alpha1.RolloutPolicy{}
	err := r.fleet.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, r.Policy)
	if !apierrors.IsNotFound(err) {
		return err
	}
	r.Policy = &fleetv1alpha1.ClusterRolloutPolicy{}
	if err = r.fleet.Get(ctx, client.ObjectKey{Name: name}, r.Policy); apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("there is no RolloutPolicy %q in namespace %s: see `kubectl get rolloutpolicies,clusterrolloutpolicies -A`", name, namespace)
	}
	return err
}

// readable lists a namespaced kind in one namespace or, given "", in all, and then its cluster-scoped form. For one namespace,
// being forbidden to list the cluster-scoped form is not an error.
func readable[T runtime.Object](ctx context.Context, c client.Client, namespace string, namespaced, clusterScoped client.ObjectList, options ...client.ListOption) (items []T, err error) {
	if err := c.List(ctx, namespaced, append(options, client.InNamespace(namespace))...); err != nil {
		return nil, err
	}
	if err := c.List(ctx, clusterScoped, options...); err != nil && (namespace == "" || !apierrors.IsForbidden(err)) {
		return nil, err
	}
	add := func(obj runtime.Object) error {
		items = append(items, obj.(T))
		return nil
	}
	err = errors.Join(meta.EachListItem(namespaced, add), meta.EachListItem(clusterScoped, add))
	return items, err
}

// Pause keeps further clusters from getting a new revision.
func (r *Rollout) Pause(ctx context.Context) error {
	return r.edit(ctx, func(spec *fleetv1alpha1.RolloutSpec) { spec.Paused = new(true) })
}

// Resume undoes Pause, and has a revision that failed tried again.
func (r *Rollout) Resume(ctx context.Context) error {
	return r.edit(ctx, func(spec *fleetv1alpha1.RolloutSpec) {
		if ptr.Deref(spec.Paused, false) {
			spec.Paused = new(false)
		}
		if rollout.Failed(r.Policy.GetStatus().Phase) {
			spec.Retry = new(ptr.Deref(spec.Retry, 0) + 1)
		}
	})
}

func (r *Rollout) edit(ctx context.Context, change func(*fleetv1alpha1.RolloutSpec)) error {
	patch := client.MergeFrom(r.Policy.DeepCopyObject().(fleetv1alpha1.Rollout))
	change(r.Policy.GetSpec())
	return r.fleet.Patch(ctx, r.Policy, patch)
}

// Approve lets a revision into a stage. The revision defaults to the newest, and the stage to the one that awaits approval.
func (r *Rollout) Approve(ctx context.Context, revision int64, stage string) (fleetv1alpha1.RolloutApproval, error) {
	status := r.Policy.GetStatus()
	approval := fleetv1alpha1.RolloutApproval{Revision: cmp.Or(revision, status.Revision), Stage: cmp.Or(stage, status.Stage)}
	if stage == "" && status.Phase != fleetv1alpha1.RolloutAwaitingApproval {
		return approval, fmt.Errorf("no stage awaits approval, as revision %d is %s: name one with --stage to approve it ahead of time", status.Revision, status.Phase)
	}
	return approval, r.ask(ctx, fleetv1alpha1.RolloutStatus{Approvals: []fleetv1alpha1.RolloutApproval{approval}})
}

// ask sends a request to the approval subresource.
func (r *Rollout) ask(ctx context.Context, asked fleetv1alpha1.RolloutStatus, options ...client.SubResourcePatchOption) error {
	// The UID keeps the request from applying to a recreated policy, whose revision numbers may start again.
	request := &fleetv1alpha1.RolloutPolicy{Status: asked}
	request.UID = r.Policy.GetUID()
	patch, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return r.fleet.SubResource("approval").Patch(ctx, r.Policy, client.RawPatch(types.MergePatchType, patch), options...)
}
