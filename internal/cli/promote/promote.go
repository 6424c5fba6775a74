// Package promote takes what already runs in a member under the fleet's management, in place. It
// reads the member and writes templates and a policy to the fleet; the controllers do the adopting.
package promote

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/apply"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Promotion brings one object of a member under the fleet's management.
type Promotion struct {
	Fleet   apply.Fleet
	Member  client.Client
	Cluster string
	Kinds   interpreter.Finder
	// Dependencies promotes what the object refers to as well.
	Dependencies bool

	// taken are the member's objects that the fleet will manage.
	taken []*unstructured.Unstructured
}

// Run writes the templates and their policy. It checks all of them before it writes any, and can be run twice.
func (p *Promotion) Run(ctx context.Context, live *unstructured.Unstructured) error {
	if owner := metav1.GetControllerOf(live); owner != nil {
		return fmt.Errorf("%s is controlled by %s %s: promote that instead", apply.Name(live), owner.Kind, owner.Name)
	}
	if managed(live) {
		p.Fleet.Report(apply.Name(live) + " is managed by a fleet already")
		return nil
	}
	dependencies, err := p.dependencies(ctx, live)
	if err != nil {
		return err
	}
	p.taken = slices.Concat(dependencies, []*unstructured.Unstructured{live})
	var missing []*unstructured.Unstructured
	for _, obj := range p.taken {
		t, err := p.missingTemplate(ctx, obj)
		if err != nil {
			return err
		}
		if t != nil {
			missing = append(missing, t)
		} else if obj == live {
			if err := p.checkPlacement(ctx, live); err != nil {
				return err
			}
		}
	}

	if err := p.ensureNamespace(ctx, live.GetNamespace()); err != nil {
		return err
	}
	if err := p.Fleet.Pin(ctx, live, apply.Settings{Clusters: []string{p.Cluster}, Adopt: true, Dependencies: p.Dependencies}); err != nil {
		return err
	}
	for _, t := range missing {
		if err := p.Fleet.Create(ctx, t); err != nil {
			return fmt.Errorf("%s: %w", apply.Name(t), err)
		}
		p.Fleet.Report(apply.Name(t) + " promoted")
	}
	return nil
}

// Await returns when the member's objects bear the fleet's mark.
func (p *Promotion) Await(ctx context.Context) error {
	for _, obj := range p.taken {
		err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			err := p.Member.Get(ctx, client.ObjectKeyFromObject(obj), obj)
			return managed(obj), err
		})
		if err != nil {
			return fmt.Errorf("%s has not been adopted yet (`skein explain %[1]s` says why): %w", apply.Name(obj), err)
		}
	}
	return nil
}

// dependencies reads from the member what live refers to and the fleet can take over.
func (p *Promotion) dependencies(ctx context.Context, live *unstructured.Unstructured) (found []*unstructured.Unstructured, err error) {
	if !p.Dependencies {
		return nil, nil
	}
	refs, err := p.Kinds.For(live.GroupVersionKind()).Dependencies(ctx, live)
	for _, ref := range refs {
		if ref.Name == "" {
			p.Fleet.Report(ref.Kind + " skipped: what is chosen by labels must be promoted by name")
			continue
		}
		obj := named(ref.APIVersion, ref.Kind, ref.Namespace, ref.Name)
		switch err := p.Member.Get(ctx, client.ObjectKeyFromObject(obj), obj); {
		case apierrors.IsNotFound(err):
			p.Fleet.Report(apply.Name(obj) + " skipped: " + p.Cluster + " does not have it")
		case err != nil:
			return nil, err
		case metav1.GetControllerOf(obj) != nil || ref.Name == "kube-root-ca.crt":
			if err := p.checkSkipped(ctx, obj); err != nil {
				return nil, err
			}
			p.Fleet.Report(apply.Name(obj) + " skipped: a controller in " + p.Cluster + " keeps it")
		case !managed(obj):
			found = append(found, obj)
		}
	}
	return found, err
}

// missingTemplate returns the template for live, or nil if the fleet has it already.
func (p *Promotion) missingTemplate(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	wanted, err := p.templateOf(ctx, live)
	if err != nil {
		return nil, err
	}
	stored := named(live.GetAPIVersion(), live.GetKind(), live.GetNamespace(), live.GetName())
	switch err := p.Fleet.Get(ctx, client.ObjectKeyFromObject(stored), stored); {
	case meta.IsNoMatchError(err):
		return nil, fmt.Errorf("the fleet does not serve %s %s: promote its CRD first", live.GetAPIVersion(), live.GetKind())
	case apierrors.IsNotFound(err):
		return wanted, p.leaveScalingToTheMember(ctx, wanted)
	case err != nil:
		return nil, err
	}
	if stored, err = p.templateOf(ctx, stored); err != nil {
		return nil, err
	}
	stored.Object["metadata"] = wanted.Object["metadata"]
	if !reflect.DeepEqual(stored, wanted) {
		return nil, fmt.Errorf("the fleet has a different %s, which would overwrite %s's: make the two alike, or delete the fleet's", apply.Name(live), p.Cluster)
	}
	return nil, nil
}

func (p *Promotion) ensureNamespace(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	namespace := named(corev1.SchemeGroupVersion.String(), "Namespace", "", name)
	err := p.Fleet.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
	if apierrors.IsNotFound(err) {
		err = p.Fleet.Create(ctx, namespace)
	}
	if apierrors.IsForbidden(err) {
		return nil // if the host has it, the first template creates the fleet's
	}
	return err
}

func managed(obj *unstructured.Unstructured) bool {
	return obj.GetLabels()[fleetv1alpha1.FleetLabel] != ""
}

func named(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(apiVersion)
	obj.SetKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}
