package apiserver

import (
	"context"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/klog/v2"
	mcscrd "sigs.k8s.io/mcs-api/config/crd"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein-dev/skein/internal/storage"
)

// installCRDs has the fleet serve the Multi-Cluster Services API, and tries until it does or ctx ends.
// The apply is not forced, so a CRD that an administrator has changed stays theirs.
func installCRDs(ctx context.Context, fleet metadata.Interface) {
	crds := fleet.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	for name, manifest := range map[string][]byte{
		mcsv1beta1.ServiceExportFullName: mcscrd.ServiceExportCRD,
		mcsv1beta1.ServiceImportFullName: mcscrd.ServiceImportCRD,
	} {
		_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
			_, err := crds.Patch(ctx, name, types.ApplyYAMLPatchType, manifest, metav1.PatchOptions{FieldManager: "skein"})
			if err != nil {
				klog.FromContext(ctx).Error(err, "Cannot install a CRD in the fleet", "crd", name)
			}
			return err == nil || apierrors.IsConflict(err) || apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || storage.IsFull(err), nil
		})
	}
}
