// Package features says which of the features that need rights on the host an installation has on, and how to turn one on. It reads
// one ConfigMap of the chart, which every user of the host may read.
package features

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const recordName = "skein-features"

// TurnOnPull is the cure for ErrPullOff.
const TurnOnPull = "run `skein init --set pull.enabled=true`, or set that value with `helm upgrade`"

// ErrPullOff means that the controller lacks the rights to serve Pull members.
var ErrPullOff = errors.New("this installation has Pull mode off: " + TurnOnPull)

// Features are what an installation has on.
type Features struct {
	Pull      bool
	HostKinds HostKinds
}

// HostKinds are the host's resources whose objects can be templates, as RESOURCE, RESOURCE.GROUP, or * for all.
type HostKinds []string

// Every returns the HostKinds that have every resource.
func Every() HostKinds { return HostKinds{"*"} }

// Has reports whether the controller may list a resource of the host.
func (k HostKinds) Has(resource schema.GroupResource) bool {
	return slices.Contains(k, "*") || slices.Contains(k, resource.String())
}

// KindOffError means that a resource of the host is not among the HostKinds.
type KindOffError struct{ Resource schema.GroupResource }

func (e KindOffError) Error() string {
	return fmt.Sprintf("Skein may not read the host's %s: add %[1]s to hostObjects.kinds in the chart's values, beside the kinds that the ConfigMap %[2]s/%[3]s has", e.Resource, fleetv1alpha1.SystemNamespace, recordName)
}

// Read returns what the chart has recorded. Without a record, nothing is known to be off.
func Read(ctx context.Context, host corev1client.ConfigMapsGetter) (Features, error) {
	record, err := host.ConfigMaps(fleetv1alpha1.SystemNamespace).Get(ctx, recordName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return Features{Pull: true, HostKinds: Every()}, nil
	} else if err != nil {
		return Features{}, fmt.Errorf("reading which features the installation has on: %w", err)
	}
	return Features{Pull: record.Data["pull"] == "true", HostKinds: strings.FieldsFunc(record.Data["hostKinds"], func(r rune) bool { return r == ',' })}, nil
}

// RequirePull returns ErrPullOff if Pull mode is off.
func RequirePull(ctx context.Context, host corev1client.ConfigMapsGetter) error {
	on, err := Read(ctx, host)
	if err == nil && !on.Pull {
		return ErrPullOff
	}
	return err
}
