package simulate

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/skein-dev/skein/internal/kube/features"
)

// CheckHostKind returns a features.KindOffError if the controller may not read the host's objects of a kind. It returns nil if
// the controller may, or if that cannot be learned.
func (r *reader) CheckHostKind(ctx context.Context, kind schema.GroupKind) error {
	if r.features == nil {
		r.features = &features.Features{HostKinds: features.Every()}
		if host, err := corev1client.NewForConfig(r.hub.host.config); err == nil {
			if on, err := features.Read(ctx, host); err == nil {
				r.features = &on
			}
		}
	}
	if mapping, err := r.hub.host.RESTMapper().RESTMapping(kind); err == nil && !r.features.HostKinds.Has(mapping.Resource.GroupResource()) {
		return features.KindOffError{Resource: mapping.Resource.GroupResource()}
	}
	return nil
}
