package promote

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/apply"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// checkPlacement refuses to pin a template that the fleet has, if that would disturb its other copies.
func (p *Promotion) checkPlacement(ctx context.Context, live *unstructured.Unstructured) error {
	var bindings client.ObjectList = &workv1alpha2.ResourceBindingList{}
	if live.GetNamespace() == "" {
		bindings = &workv1alpha2.ClusterResourceBindingList{}
	}
	if err := p.Fleet.List(ctx, bindings, client.InNamespace(live.GetNamespace())); err != nil {
		return fmt.Errorf("looking for the binding of %s: %w", apply.Name(live), err)
	}
	return meta.EachListItem(bindings, func(item runtime.Object) error {
		b := item.(workv1alpha2.Binding)
		switch record := bindingmeta.RecordOf(b); {
		case bindingmeta.KeyOf(b) != template.KeyOf(live) || record.Automatic:
		case record.Policy.Name == apply.PolicyName(live):
			if b.GetSpec().PropagateDeps != p.Dependencies {
				return fmt.Errorf("the policy %s places %s with propagateDeps: %t: promote it likewise, or edit that policy",
					record.Policy.Name, apply.Name(live), b.GetSpec().PropagateDeps)
			}
		case record.Claimed():
			return fmt.Errorf("%s %s places the fleet's %s: add %s to that policy, with conflictResolution: Overwrite",
				record.Policy.Kind, record.Policy.Name, apply.Name(live), p.Cluster)
		case len(b.GetSpec().Clusters) > 0:
			return fmt.Errorf("the fleet's %s has frozen copies, which would be withdrawn: write a policy for their clusters and %s, with conflictResolution: Overwrite",
				apply.Name(live), p.Cluster)
		}
		return nil
	})
}

// checkSkipped is for a dependency that is skipped because a controller in the member manages it. It fails if the fleet has a
// template that would overwrite the dependency.
func (p *Promotion) checkSkipped(ctx context.Context, live *unstructured.Unstructured) error {
	if managed(live) {
		return nil
	}
	stored := named(live.GetAPIVersion(), live.GetKind(), live.GetNamespace(), live.GetName())
	switch err := p.Fleet.Get(ctx, client.ObjectKeyFromObject(stored), stored); {
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("the fleet has a %s, which would overwrite the one that a controller in %s keeps: delete the fleet's, or promote without dependencies",
		apply.Name(live), p.Cluster)
}
